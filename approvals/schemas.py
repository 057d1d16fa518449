"""Checking an edited input against its tool's JSON Schema. Pure, so that it can run in another process."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any

import jsonschema_rs
from jsonschema_rs import ValidationError
from jsonschema_rs import ValidationErrorKind as Kind

from common.errors import MOST_ERRORS, FieldError
from effects.masking import mask_text

FORMAT_EXAMPLES = {
    "date": "2030-12-31",
    "date-time": "2030-12-31T17:30:00Z",
    "time": "17:30:00",
    "duration": "P1DT12H",
    "email": "name@example.com",
    "hostname": "www.example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/page",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
}


def place(path: Iterable[str | int]) -> str:
    return ".".join(mask_text(str(part)) for part in ["input", *path])


def missing(name: str) -> str:
    """The cause that an object is given for lacking this field."""
    return f'"{name}" is a required property'


def validator_of(schema: Any, registry: jsonschema_rs.Registry | None = None) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(
        schema,
        registry=registry,
        # The schema is the agent's: it may not make us fetch a URL or a file, nor run a slow pattern.
        offline=True,
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000),
        # A message must not quote the value, which may be a secret.
        mask="This value",
        validate_formats=True,
        # The standard demands a time zone, but tools written in Python take and send times without.
        formats={"date-time": _is_date_and_time, "time": _is_time},
    )


def first_line(error: Exception) -> str:
    return mask_text(str(error).partition("\n")[0])[:200]


def faults(schema_json: str, input_json: str, original_json: str) -> list[FieldError]:
    """The edit's own faults: what the agent sent, and the reviewer left alone, is not held against it."""
    texts = schema_json, input_json, original_json
    schema, input, original = (json.loads(text, parse_float=Decimal) for text in texts)
    try:
        validator = validator_of(schema)
        inherited = Counter(
            mark for each in _narrowed(validator.iter_errors(original)) for mark in _marks(each)
        )
        found = _narrowed(validator.iter_errors(input))
        failures = list(islice(_not_among(inherited, found), MOST_ERRORS))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = first_line(error)
        return [
            FieldError(
                field="input", cause=f"The tool's schema is unusable, so an edit can't be checked: {cause}"
            )
        ]
    return [_worded(each) for each in failures]


def unusable(schema_json: str) -> str:
    """Why no value can be checked against it. Empty if one can."""
    try:
        validator_of(json.loads(schema_json, parse_float=Decimal))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return first_line(error)
    return ""


def value_faults(schema_json: str, value_json: str) -> list[FieldError]:
    schema, value = (json.loads(text, parse_float=Decimal) for text in (schema_json, value_json))
    return list(islice(all_faults(validator_of(schema), value), MOST_ERRORS))


def all_faults(validator: jsonschema_rs.Validator, input: Any) -> Iterator[FieldError]:
    return map(_worded, _narrowed(validator.iter_errors(input)))


def _worded(failure: ValidationError) -> FieldError:
    return FieldError(field=place(failure.instance_path), cause=_cause(failure))


def _marks(failure: ValidationError) -> Iterator[str]:
    """What a fault is known by, before and after an edit elsewhere."""
    path, rule = failure.instance_path, (failure.schema_path, failure.message)
    value = failure.instance
    if isinstance(failure.kind, Kind.Required):
        yield repr((rule, path))  # whatever became of the object's other fields
    if isinstance(failure.kind, Kind.AdditionalProperties | Kind.UnevaluatedProperties):
        assert isinstance(value, dict)
        value = {name: value[name] for name in failure.kind.unexpected}
    # Without positions, which shift when an earlier item is removed.
    names = [part for part in path if isinstance(part, str)]
    yield json.dumps([rule, names, value], sort_keys=True, default=repr)


def _not_among(inherited: Counter[str], failures: Iterable[ValidationError]) -> Iterator[ValidationError]:
    for failure in failures:
        if marks := [mark for mark in _marks(failure) if inherited[mark] > 0]:
            inherited.subtract(marks)
        else:
            yield failure


def _narrowed(failures: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """Of several alternatives, the faults of the only one that the value can have been meant for."""
    for failure in failures:
        meant = []
        if isinstance(failure.kind, Kind.AnyOf | Kind.OneOfNotValid):
            depth = len(failure.instance_path)
            meant = [each for each in failure.kind.context if not any(_rules_out(e, depth) for e in each)]
        yield from _narrowed(meant[0]) if len(meant) == 1 and meant[0] else [failure]


def _rules_out(failure: ValidationError, depth: int) -> bool:
    below = len(failure.instance_path) - depth
    if isinstance(failure.kind, Kind.Constant):
        return below <= 1
    return below == 0 and isinstance(failure.kind, Kind.Type | Kind.Required)


def _cause(failure: ValidationError) -> str:
    if isinstance(failure.kind, Kind.Format) and (example := FORMAT_EXAMPLES.get(failure.kind.format)):
        return f"This is not a valid {failure.kind.format}, such as {example}"
    if isinstance(failure.kind, Kind.AnyOf | Kind.OneOfNotValid):
        return "This value has none of the forms that the tool takes here"
    return mask_text(failure.message)[:300]


def _is_date_and_time(text: str) -> bool:
    try:
        datetime.fromisoformat(text.upper())
    except ValueError:
        return False
    return text[4:5] == "-" and text[10:11] in ("T", "t", " ") and text[13:14] == ":"


def _is_time(text: str) -> bool:
    try:
        time.fromisoformat(text.upper())
    except ValueError:
        return False
    return text[2:3] == ":"


def names_a_secret(schema_json: str) -> bool:
    """Whether a name in it would be masked."""
    names, parts = set[str](), [json.loads(schema_json)]
    for part in parts:
        if isinstance(part, dict):
            required = part.get("required")
            names.update(part, map(str, required) if isinstance(required, list) else ())
            parts.extend(part.values())
        elif isinstance(part, list):
            parts.extend(part)
    return any(mask_text(name) != name for name in names)

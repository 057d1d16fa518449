"""Checking an edited input against its tool's JSON Schema."""

import json
from decimal import Decimal
from itertools import islice
from typing import Any

import jsonschema_rs

import effects
from approvals.models import Call
from common import exactjson
from common.errors import MOST_ERRORS, FieldError, Invalid


def schema_for(call: Call) -> Any:
    return call.schema or effects.schema_of(call.tool)


def check_input(call: Call, input: dict[str, Any]) -> None:
    schema = schema_for(call)
    if schema is None:
        return
    try:
        # The schema is the agent's: it may not make us fetch a URL or a file, nor run a slow pattern.
        patterns = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)
        validator = jsonschema_rs.validator_for(_plain(schema), offline=True, pattern_options=patterns)
        failures = list(islice(validator.iter_errors(_plain(input)), MOST_ERRORS))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise Invalid(
            "input", f"The tool's schema is unusable, so an edit can't be checked: {cause}"
        ) from None
    errors = [
        FieldError(field=".".join(map(str, ["input", *failure.instance_path])), cause=failure.message[:300])
        for failure in failures
    ]
    if errors:
        raise Invalid(errors[0]["field"], errors[0]["cause"], *errors[1:])


def _plain(value: Any) -> Any:
    """The validator takes Decimal, but no subclass of it."""
    return json.loads(exactjson.encode(value), parse_float=Decimal)

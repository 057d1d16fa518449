"""Checking an edited input against its tool's JSON Schema. Pure, so that it can run in another process."""

import json
from decimal import Decimal
from itertools import islice

import jsonschema_rs

from common.errors import MOST_ERRORS, FieldError
from effects.masking import mask_text


def faults(schema_json: str, input_json: str) -> list[FieldError]:
    schema, input = (json.loads(text, parse_float=Decimal) for text in (schema_json, input_json))
    try:
        # The schema is the agent's: it may not make us fetch a URL or a file, nor run a slow pattern.
        patterns = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)
        # A message must not quote the value, which may be a secret that was just put back.
        validator = jsonschema_rs.validator_for(
            schema, offline=True, pattern_options=patterns, mask="This value"
        )
        failures = list(islice(validator.iter_errors(input), MOST_ERRORS))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = mask_text(str(error).partition("\n")[0])[:200]
        return [
            FieldError(
                field="input", cause=f"The tool's schema is unusable, so an edit can't be checked: {cause}"
            )
        ]
    return [
        FieldError(
            field=".".join(mask_text(str(part)) for part in ["input", *failure.instance_path]),
            cause=mask_text(failure.message)[:300],
        )
        for failure in failures
    ]

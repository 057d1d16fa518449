"""A function as the model sees it, and the model's input as its arguments."""

import inspect
import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from .. import exact_json
from ..asking import FORM_DESCRIPTION, FORM_INPUT, FORM_TOOL, never_runs
from ..errors import ConfigError, InvalidInput
from ..evidence.checks import Rubric
from ..evidence.sampling import checked_count
from ..records import JsonObject
from ..signature import Signature

KEY_PARAMETER = "idempotency_key"
LONGEST_COMPLAINT = 1000


class Tool:
    """Without a `schema`, the function's signature is used. `definition` adds fields such as `strict`."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        schema: JsonObject | None = None,
        expires_in: float | None = None,
        rubric: Rubric | None = None,
        best_of: int = 1,
        **definition: Any,
    ) -> None:
        if not callable(function):
            raise ConfigError("A tool is a function or a Tool. Anthropic's own tools go in server_tools.")
        self._signature = Signature(function, supplied=[KEY_PARAMETER])
        self._function, self._typed = function, schema is None
        self._wants_key = KEY_PARAMETER in inspect.signature(function).parameters
        self.name = name or self._signature.name.rpartition(".")[2]
        self.expires_in, self.rubric, self.best_of = expires_in, rubric, checked_count(best_of)
        if not isinstance(rubric, Rubric | None):
            raise ConfigError("rubric takes a Rubric, such as Rubric([criterion, ...]).")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", self.name):
            raise ConfigError(f"{self.name!r} can't name a tool. Use letters, digits, _ and - in name=.")
        if self._signature.kind != "plain":
            raise ConfigError(f"{self.name} is async or a generator. The loop runs only plain functions.")
        self.schema = self._signature.schema if schema is None else schema
        if self._wants_key and KEY_PARAMETER in self.schema.get("properties", {}):
            raise ConfigError(f"The loop supplies {KEY_PARAMETER}. Take it out of the schema of {self.name}.")
        self._validator = _validator(self.name, self.schema)
        self.definition = definition | {
            "name": self.name,
            "description": description or inspect.getdoc(function) or "",
            "input_schema": _plain(self.schema),
        }

    def shown(self, input: JsonObject) -> JsonObject:
        """What a reviewer decides on, the function's defaults included. Raises `InvalidInput`."""
        input = _plain(input)
        self.prepare(input, "")
        described = self.schema["properties"] if self._typed else {}
        return input | {
            name: about["default"]
            for name, about in described.items()
            if "default" in about and name not in input and self._accepts(name, about["default"], input)
        }

    def _accepts(self, name: str, default: object, input: JsonObject) -> bool:
        """Not so for `limit: int = None`."""
        return bool(self._validator.is_valid(_exact(input | {name: default})))

    def prepare(self, input: JsonObject, key: str) -> Callable[[], Any]:
        """The function, ready to be called. Raises `InvalidInput`."""
        try:
            error = best_match(self._validator.iter_errors(_exact(input)))
        except ArithmeticError:
            raise InvalidInput("A number is too large to check.") from None
        if error:
            raise InvalidInput(f"{error.json_path}: {error.message}"[:LONGEST_COMPLAINT])
        supplied = {KEY_PARAMETER: key} if self._wants_key else {}
        try:
            arguments = (
                self._signature.build(input, supplied)
                if self._typed
                else self._signature.bind((), input | supplied)
            )
        except TypeError as misfit:
            raise InvalidInput(str(misfit)) from None
        return partial(self._function, *arguments.args, **arguments.kwargs)


def ask_tool() -> Tool:
    """Lets the model ask a person to fill in a form."""
    return Tool(never_runs, name=FORM_TOOL, description=FORM_DESCRIPTION, schema=FORM_INPUT)


def _exact(value: JsonObject) -> Any:
    """With fractions as Decimal: as floats, 0.07 is no multiple of 0.01."""
    return exact_json.loads(exact_json.dumps(value))


def _plain(value: JsonObject) -> JsonObject:
    return dict(exact_json.numbers_like(None, value))


def _is_integer(_: object, value: object) -> bool:
    return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral_value())


def _validator(name: str, schema: JsonObject) -> Any:
    dialect = validators.validator_for(schema, Draft202012Validator)
    try:
        dialect.check_schema(_plain(schema))
    except SchemaError as error:
        raise ConfigError(f"The schema of {name} is not valid: {error.message}") from None
    if schema.get("type") != "object":
        raise ConfigError(f'The schema of {name} must have "type": "object".')
    checker = dialect.TYPE_CHECKER.redefine("integer", _is_integer)
    exact = validators.extend(dialect, type_checker=checker)  # type: ignore[no-untyped-call]
    # With a registry of its own, a $ref is never fetched.
    return exact(_exact(schema), registry=Registry())

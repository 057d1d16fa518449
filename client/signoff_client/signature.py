"""A function's arguments as a call's input, and an approved input as arguments again."""

import inspect
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from . import exact_json, values
from .errors import InvalidInput
from .records import JsonObject


class Signature:
    def __init__(self, function: Callable[..., Any], supplied: Collection[str] = ()) -> None:
        """The `supplied` parameters are no part of the input."""
        self._signature = inspect.signature(function)
        if isinstance(function, partial):
            raise TypeError(
                "A partial would hide arguments from the reviewer. Gate the function, then bind them."
            )
        # A callable object is described by its __call__.
        self._body = (
            function if inspect.isroutine(function) or inspect.isclass(function) else type(function).__call__
        )
        self.name = self._body.__qualname__.rpartition("<locals>.")[2].removesuffix(".__call__")
        self._parameters = {
            name: each for name, each in self._signature.parameters.items() if name not in supplied
        }
        # A method's receiver is part of the tool, like the variables of a closure.
        if "." in self.name and (first := next(iter(self._parameters), "")) in ("self", "cls"):
            del self._parameters[first]
        self.kind = (
            "coroutine"
            if inspect.iscoroutinefunction(self._body)
            else "generator"
            if inspect.isgeneratorfunction(self._body)
            else "async_generator"
            if inspect.isasyncgenfunction(self._body)
            else "plain"
        )

    @cached_property
    def _hints(self) -> dict[str, Any]:
        # Resolved at the first call, when the names that annotations refer forward to exist.
        module = sys.modules.get(getattr(self._body, "__module__", ""))
        hints = {}
        for name, parameter in self._parameters.items():
            given = parameter.annotation is not parameter.empty
            hint: Any = values.resolve(parameter.annotation, module) if given else Any
            if parameter.kind is parameter.VAR_POSITIONAL:
                hint = tuple[hint, ...]
            elif parameter.kind is parameter.VAR_KEYWORD:
                hint = dict[str, hint]
            hints[name] = hint
        return hints

    @cached_property
    def schema(self) -> JsonObject:
        properties = {name: values.schema(hint) for name, hint in self._hints.items()}
        required = []
        for name, parameter in self._parameters.items():
            if parameter.default is not parameter.empty:
                with suppress(InvalidInput):
                    properties[name]["default"] = values.show(parameter.default, (name,))
            elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                required.append(name)
        schema = values.object_schema(properties, required)
        if description := inspect.getdoc(self._body):
            schema["description"] = description.partition("\n\n")[0]
        return schema

    def bind(self, args: Any, kwargs: Any) -> inspect.BoundArguments:
        arguments = self._signature.bind(*args, **kwargs)
        arguments.apply_defaults()
        return arguments

    def build(self, input: JsonObject, supplied: dict[str, Any]) -> inspect.BoundArguments:
        """Arguments of the annotated types, from an input that fits the schema."""
        built = {name: values.build(value, self._hints[name], None, (name,)) for name, value in input.items()}
        arguments = inspect.BoundArguments(self._signature, built | supplied)
        arguments.apply_defaults()
        return arguments

    def show(self, arguments: inspect.BoundArguments) -> JsonObject:
        shown = {}
        for name, parameter in self._parameters.items():
            value = arguments.arguments[name]
            try:
                shown[name] = values.show(value, (name,))
            except InvalidInput:
                # A default such as a sentinel object is the function's own, not something the agent chose.
                if value is not parameter.default:
                    raise
        return shown

    def approved(self, arguments: inspect.BoundArguments, input: JsonObject) -> inspect.BoundArguments:
        """The caller's own objects where they still equal what was approved, and new ones elsewhere."""
        if unknown := input.keys() - self._parameters.keys():
            raise InvalidInput(f"The approved input has {min(unknown)!r}, which the function doesn't take.")
        if missing := set(self.schema["required"]) - input.keys():
            raise InvalidInput(f"The approved input lacks {min(missing)!r}.")
        chosen = {name: value for name, value in arguments.arguments.items() if name not in self._parameters}
        for name, value in input.items():
            own = arguments.arguments[name]
            chosen[name] = (
                own if _shows_as(own, value) else values.build(value, self._hints[name], own, (name,))
            )
        approved = inspect.BoundArguments(self._signature, chosen)
        approved.apply_defaults()
        return approved


def _shows_as(own: object, value: object) -> bool:
    # Compared as text, since 1 == 1.0 == True.
    try:
        return exact_json.dumps(values.show(own, ())) == exact_json.dumps(value)
    except InvalidInput:
        return False

"""Python values as JSON for a reviewer (`show`), their JSON Schema (`schema`), and the way back (`build`)."""

import dataclasses
import sys
import typing
from collections import abc
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import ModuleType, NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from uuid import UUID

from . import exact_json
from .errors import InvalidInput
from .exact_json import MAX_NESTING, refusal
from .records import JsonObject

Where = tuple[str | int, ...]

JSON_TYPES = {
    NoneType: "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    str: "string",
}
# datetime comes before date, its base class.
TEXT_FORMATS = {datetime: "date-time", date: "date", time: "time", UUID: "uuid", PurePath: "path"}
SEQUENCES: dict[Any, Callable[[Any], Any]] = {
    list: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
    abc.Sequence: list,
    abc.Iterable: list,
    abc.Collection: list,
    abc.Set: frozenset,
}
MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)


def resolve(annotation: Any, module: ModuleType | None) -> Any:
    """An annotation as a type, or Any if it names something that exists only for type checkers."""
    holder = SimpleNamespace(__annotations__={"value": annotation})
    try:
        return typing.get_type_hints(holder, vars(module) if module else {})["value"]
    except (NameError, TypeError, AttributeError, SyntaxError):
        return Any


def show(value: Any, where: Where) -> Any:
    if len(where) >= MAX_NESTING:
        raise refusal(where[:1], f"is nested more than {MAX_NESTING} deep")
    if isinstance(value, Enum):
        return show(value.value, where)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | PurePath):
        return str(value)
    if not isinstance(value, dict) and (fields := _fields(type(value))) is not None:
        # Not the object's own serializer, which may mask or leave out fields.
        extra = getattr(value, "model_extra", None) or {}
        value = {name: getattr(value, name) for name in fields} | extra
    if isinstance(value, abc.Mapping):
        if odd := [key for key in value if not isinstance(key, str)]:
            raise refusal(where, f"has a key of type {type(odd[0]).__name__}; keys must be text")
        return {key: show(item, (*where, key)) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [show(item, (*where, index)) for index, item in enumerate(value)]
        return sorted(items, key=exact_json.dumps) if isinstance(value, set | frozenset) else items
    exact_json.check(value, where)
    return value


def _fields(kind: Any) -> dict[str, Any] | None:
    """The field types of a dataclass, a named tuple, a TypedDict or a Pydantic model."""
    if not isinstance(kind, type) or kind in JSON_TYPES:
        return None
    if hasattr(kind, "model_validate") and hasattr(kind, "model_fields"):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        annotations = {field.name: field.type for field in dataclasses.fields(kind)}
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        annotations = {name: getattr(kind, "__annotations__", {}).get(name, Any) for name in kind._fields}
    elif hasattr(kind, "__required_keys__"):
        annotations = kind.__annotations__
    else:
        return None
    return {name: resolve(hint, sys.modules.get(kind.__module__)) for name, hint in annotations.items()}


def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    while get_origin(hint) is Annotated or isinstance(hint, typing.NewType):
        hint = hint.__supertype__ if isinstance(hint, typing.NewType) else get_args(hint)[0]
    origin = get_origin(hint) or hint
    return Union if origin is UnionType else origin, get_args(hint)


def _base(kind: Any, bases: abc.Iterable[type]) -> type | None:
    return next((base for base in bases if isinstance(kind, type) and issubclass(kind, base)), None)


def object_schema(properties: JsonObject, required: abc.Iterable[str]) -> JsonObject:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def schema(hint: Any, inside: tuple[Any, ...] = ()) -> JsonObject:
    kind, args = _parts(hint)
    if kind is Union:
        return {"anyOf": [schema(arg, inside) for arg in args]}
    if kind is Literal or _base(kind, [Enum]):
        with suppress(InvalidInput):
            return {"enum": [show(choice, ()) for choice in args or kind]}
    if kind in JSON_TYPES:
        return {"type": JSON_TYPES[kind]}
    if text := _base(kind, TEXT_FORMATS):
        return {"type": "string", "format": TEXT_FORMATS[text]}
    if kind is tuple and args and args[-1] is not ...:
        items = [schema(arg, inside) for arg in args]
        return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
    if kind in SEQUENCES:
        return {"type": "array", "items": schema(args[0], inside) if args else {}}
    if kind in MAPPINGS:
        return {"type": "object", "additionalProperties": schema(args[1], inside) if args else {}}
    if kind not in inside and (fields := _fields(kind)) is not None:
        properties = {name: schema(field, (*inside, kind)) for name, field in fields.items()}
        described = object_schema(properties, sorted(getattr(kind, "__required_keys__", fields)))
        return described | {"additionalProperties": getattr(kind, "model_config", {}).get("extra") == "allow"}
    return {}


def build(value: Any, hint: Any, like: Any, where: Where) -> Any:
    """`value` as the type that `hint` names, or else as the type of `like`, the caller's own value."""
    kind, args = _parts(hint)
    if kind is Union:
        # The caller's type goes first, so that an edited `str | Path` stays what it was.
        for arg in sorted(args, key=lambda arg: not _base(type(like), filter(_is_class, [_parts(arg)[0]]))):
            with suppress(InvalidInput):
                return build(value, arg, like, where)
        raise refusal(where, f"was changed to a value that is not a {hint}")
    if not schema(hint):
        kind, args = type(like), ()
        if value is None or not schema(kind) or (kind in JSON_TYPES and kind is not Decimal):
            return value
    elif _base(kind, [PurePath]) or _fields(kind) is not None:
        kind = type(like) if _is_class(kind) and isinstance(like, kind) else kind  # A subclass stays one.
    try:
        return _convert(value, kind, args, like, where)
    except (ValueError, TypeError, ArithmeticError) as error:
        name = getattr(kind, "__name__", kind)
        raise refusal(where, f"was changed to a value that is not a valid {name} ({error})") from error


def _is_class(kind: Any) -> bool:
    """Whether isinstance() works on it."""
    return (
        isinstance(kind, type)
        and kind is not Any
        and not hasattr(kind, "__required_keys__")
        and not getattr(kind, "_is_protocol", False)
    )


def _convert(value: Any, kind: Any, args: tuple[Any, ...], like: Any, where: Where) -> Any:
    if kind is Literal or _base(kind, [Enum]):
        for choice in args or kind:
            shown = show(choice, where)
            if shown == value and isinstance(shown, bool) == isinstance(value, bool):
                return choice
        raise ValueError("it is none of the choices")
    if kind in (int, float, Decimal) and type(value) in (int, float, Decimal):
        exact = Decimal(str(value))
        number = kind(exact)
        if Decimal(str(number)) != exact:
            raise ValueError("it would be rounded")
        return number
    if kind in JSON_TYPES and type(value) is kind:
        return value
    if _base(kind, TEXT_FORMATS) and isinstance(value, str):
        return getattr(kind, "fromisoformat", kind)(value.strip() if not _base(kind, [PurePath]) else value)
    if kind in SEQUENCES and isinstance(value, list):
        fixed = kind is tuple and args and args[-1] is not ...
        hints = args if fixed else [args[0] if args else Any] * len(value)
        own = list(like) if isinstance(like, list | tuple | set | frozenset) and like else [None]
        return SEQUENCES[kind](
            build(item, hint, own[min(index, len(own) - 1)], (*where, index))
            for index, (item, hint) in enumerate(zip(value, hints, strict=True))
        )
    fields = _fields(kind)
    if (kind in MAPPINGS or fields is not None) and isinstance(value, dict):
        built = {
            name: build(
                item,
                fields.get(name, Any) if fields is not None else args[1] if args else Any,
                like.get(name) if isinstance(like, abc.Mapping) else getattr(like, name, None),
                (*where, name),
            )
            for name, item in value.items()
        }
        if hasattr(kind, "model_validate"):
            return kind.model_validate(built, by_name=True)
        return built if fields is None else kind(**built)
    raise TypeError(f"it is of type {type(value).__name__}")

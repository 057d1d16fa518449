"""Fields that an admin has marked secret. `pin` is that field at any depth, `card.pin` one in a `card`."""

from collections.abc import Callable, Sequence
from typing import Any

from effects.masking import MASK, Replace


def hidden(
    exact: Any,
    shown: Any,
    fields: Sequence[str],
    replace: Replace = lambda _: MASK,
    otherwise: Callable[[Any], Any] = lambda value: value,
) -> Any:
    """`shown` is `exact`, or a masked copy. Each text and number in a marked field is replaced in it."""
    endings = tuple(f".{each.lower()}" for each in fields)
    longest = max(map(len, endings), default=0)

    def walk(value: Any, copy: Any, path: str, is_marked: bool) -> Any:
        if isinstance(value, dict):
            members = {}
            for (name, item), (shown_name, shown_item) in zip(value.items(), copy.items(), strict=True):
                below = f"{path}.{name.lower()}"[-longest:]
                members[shown_name] = walk(item, shown_item, below, is_marked or below.endswith(endings))
            return members
        if isinstance(value, list):
            return [walk(*pair, path, is_marked) for pair in zip(value, copy, strict=True)]
        if value is None or value == "" or isinstance(value, bool):
            return copy
        return replace(value) if is_marked else otherwise(copy)

    return walk(exact, shown, "", False) if fields else shown

"""Which parameter each origin is about, and whether it still is after an edit."""

import re
from typing import Any

from approvals.evidence.findings import OriginFinding
from approvals.evidence.shape import Origin
from effects.masking import mask_text


def _text_of(value: Any) -> str:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return "\n".join(map(_text_of, value)) if isinstance(value, list) else str(value).casefold()


def _holders(value: str, texts: dict[str, str]) -> list[str]:
    """The parameters that have it whole: bob@example.com is not in jimbob@example.com."""
    # The literal comes first, so that the search is as quick as a plain one.
    whole = re.compile(rf"{re.escape(value)}(?<![\w.-].{{{len(value)}}})(?![\w@-]|\.\w)", re.DOTALL)
    return [name for name, text in texts.items() if value and whole.search(text)]


def placed(origins: list[Origin], input: dict[str, Any], edit: dict[str, Any] | None) -> list[OriginFinding]:
    texts = {name: _text_of(value) for name, value in edit.items()} if edit and origins else {}
    untouched = {name for name in texts if edit and name in input and edit[name] == input[name]}
    found = []
    for n, origin in enumerate(origins):
        field = origin.field
        parameter = field if field in input else re.split(r"[.\[]", field, maxsplit=1)[0]
        if edit is not None and parameter not in untouched:
            holders = _holders(_text_of(origin.value).strip(), texts)
            if not holders:
                continue
            if parameter not in holders:
                field = parameter = holders[0]
        found.append(OriginFinding(n, mask_text(field), mask_text(parameter), origin.kind, origin.seen))
    return found

"""Secrets as people get them: `[secret-…]`, the same for the same value, and no use without the salt.

Pure, so that it can run in another process. Texts are keyed by column; those named `…_json` hold JSON.
"""

import hmac
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from common import exactjson
from effects.marked import hidden
from effects.masking import MASK, mask_text, mask_value

PLACEHOLDER = re.compile(r"\[secret-[0-9a-f]{12}\]")


# Masking repeats in these would let an agent hide what will run, by also putting it in a secret field.
_WHAT_RUNS = ("input_json", "original_input_json", "cwd")
SHORTEST_REPEAT = 4
LONGEST_REPEAT = 4096
MOST_REPEATS = 100


class Marked(NamedTuple):
    """The fields that an admin has marked secret, and the inputs in which a call has them."""

    fields: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()

    def values(self) -> list[str]:
        texts: dict[str, str] = {}
        for input in map(exactjson.loads, self.inputs):
            hidden(input, input, self.fields, lambda value: texts.setdefault(str(value), ""))
        return [text for text in texts if SHORTEST_REPEAT <= len(text) <= LONGEST_REPEAT][:MOST_REPEATS]


UNMARKED = Marked()


class Masker:
    def __init__(self, salt: str, marked: Marked = UNMARKED) -> None:
        self._salt, self._marked = salt.encode(), marked
        self.secrets: dict[str, Any] = {}

    def __call__(self, secret: Any) -> str:
        placeholder = f"[secret-{hmac.digest(self._salt, exactjson.encode(secret), 'sha256')[:6].hex()}]"
        self.secrets[placeholder] = secret
        return placeholder

    def column(self, name: str, text: str) -> str:
        is_json = name.endswith("_json")
        exact = exactjson.loads(text) if is_json else text
        shown = mask_value(exact, self)
        if self._marked.fields:
            repeated = [] if name in _WHAT_RUNS else self._marked.values()
            shown = hidden(exact, shown, self._marked.fields, self, self._without(repeated))
        return exactjson.dumps(shown) if is_json else str(shown)

    def _without(self, secrets: list[str]) -> Callable[[Any], Any]:
        """Replaces these in a value that has been masked, which may have caught a part of one."""
        twin = Masker(self._salt.decode())
        spellings = {spelling: each for each in secrets for spelling in (mask_text(each, twin), each)}
        longest_first = sorted(spellings, key=len, reverse=True)
        pattern = re.compile("|".join([*map(re.escape, longest_first), PLACEHOLDER.pattern]))

        def stand_in(text: str) -> str:
            return self(spellings[text]) if text in spellings else text

        def replaced(value: Any) -> Any:
            if isinstance(value, str):
                return pattern.sub(lambda match: stand_in(match[0]), value)
            return stand_in(str(value)) if str(value) in spellings else value

        return replaced


def masked(texts: dict[str, tuple[str, str]], marked: Marked = UNMARKED) -> dict[str, str]:
    """From each column's text and salt, the masked text of those that hold a secret."""
    found = {}
    for name, (text, salt) in texts.items():
        masker = Masker(salt, marked)
        shown = masker.column(name, text)
        if masker.secrets:
            found[name] = shown
    return found


def revealed(
    texts: dict[str, tuple[str, str]], placeholder: str, marked: Marked = UNMARKED
) -> dict[str, Any]:
    """The value behind the placeholder, by the columns in which it stands."""
    found = {}
    for name, (text, salt) in texts.items():
        masker = Masker(salt, marked)
        masker.column(name, text)
        if placeholder in masker.secrets:
            found[name] = masker.secrets[placeholder]
    return found


class Restored(NamedTuple):
    input_json: str
    # The secrets that were put back, by placeholder.
    secrets: dict[str, Any] = {}
    fault: str = ""


def would_show(placeholder: str) -> str:
    return (
        f"The secret behind {placeholder} would show where this edit puts it. "
        "Leave it whole and in a secret's place, or type a new value instead"
    )


def restored(typed_json: str, exact_json: str, salt: str, marked: Marked = UNMARKED) -> Restored:
    """An edit of the masked input, with its secrets put back."""
    if MASK in typed_json and MASK not in exact_json:
        return Restored("", fault=f"{MASK} stands for no value. Edit `input`, which has the placeholders")
    before = Masker(salt, marked)
    before.column("input_json", exact_json)
    agents_own = set(PLACEHOLDER.findall(exact_json))  # text that only looks like a placeholder
    used = Counter(each for each in PLACEHOLDER.findall(typed_json) if each not in agents_own)
    if unknown := used.keys() - before.secrets.keys():
        return Restored("", fault=f"{min(unknown)} is not a placeholder of this call's input")
    secrets = {placeholder: before.secrets[placeholder] for placeholder in used}
    input_json = exactjson.dumps(_filled(exactjson.loads(typed_json), secrets))
    still_hidden = Counter(PLACEHOLDER.findall(Masker(salt, marked).column("input_json", input_json)))
    if showing := used - still_hidden:
        return Restored("", fault=would_show(min(showing)))
    return Restored(input_json, secrets)


def _filled(value: Any, secrets: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {str(_filled(name, secrets)): _filled(item, secrets) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, secrets) for item in value]
    if not isinstance(value, str):
        return value
    if value in secrets:
        return secrets[value]  # a number stays a number
    return PLACEHOLDER.sub(lambda match: str(secrets.get(match[0], match[0])), value)


def newly_shown(secrets: dict[str, Any], before_json: str, after_json: str) -> list[str]:
    """The placeholders whose secrets an analysis has come to quote, as when one becomes part of a path."""
    spelled = {placeholder: exactjson.dumps(str(secret))[1:-1] for placeholder, secret in secrets.items()}
    return [
        placeholder
        for placeholder, text in spelled.items()
        if len(text) > 3 and text in after_json and text not in before_json
    ]


def placeholders_in(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(each for text in texts for each in PLACEHOLDER.findall(text)))

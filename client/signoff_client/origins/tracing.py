"""Looks for values in a conversation. The user's words vouch for one; otherwise its first mention counts."""

import re
from collections.abc import Iterable, Iterator

from ..observing import SECRET_PATH
from ..records import JsonObject
from .conversation import MOST_CHARACTERS, Said, text_of
from .finding import Value

NO_USER = "The user's words were not available, so the user may also have named the values from tool results."
EXCERPT_WORDS = 5
MOST_NEAR_MISSES = 200

# With a letter or digit beyond them, these make a match part of a longer value: before it, and after it.
_JOINERS = {
    "recipient": ("._%+-'@", "._-@"),
    "account": ("_-", "_-"),
    "url": ("._-@/", "._-@/:?=&%~+"),
    "path": ("._-/~", "._-/"),
}
_ESCAPES = {"n": "\n", "r": "\n", "t": " ", '"': '"', "'": "'"}
_LISTING = r"(?i)^(bash|read|edit|write)$|(^|[_:])(ls|glob|grep|tree)$|(list|find|search)_?(file|dir|folder)"
_ABOUT_SECRETS = r"(?i)pass(word|phrase|wd|code)|pwd|secret|token|key\b|credential|bearer|\bpin\b|mnemonic"


def clues(values: list[Value]) -> set[str]:
    """Lower-case text, of which any mention has one, however it is escaped. Lets a reader skip the rest."""

    def clue(value: Value) -> str:
        runs = re.findall(r"[a-z0-9]+", _plain(min(value.spellings, key=len)).lower())
        shared = [run for run in runs if all(run in each.lower() for each in value.spellings)]
        return "" if _digits(value) else max(shared, key=len, default="")

    return set(map(clue, values))


def trace(values: list[Value], goal: str | None, conversation: Iterable[Said]) -> JsonObject:
    """The evidence. A value that nobody named before the agent did has no entry."""
    said = list(conversation)
    users = [each for each in said if each.by == "user"]
    words = _plain("\n".join([goal or "", *(text for _, text in _newest(users))])).lower()
    sought = {value: _Sought(value) for value in values}
    notes: dict[Value, JsonObject] = {
        value: {"seen": "goal"} for value in values if sought[value].find(words)
    }
    left = [value for value in values if value not in notes]
    calls: dict[str | None, Said] = {}
    for each, text in _newest([each for each in said if each.by != "user"]) if left else ():
        if each.by == "agent":
            calls[each.id] = each
        call = calls.get(each.id, each)
        tool, text = each.tool or call.tool or "", _plain(text)
        lower = text.lower()
        for value in list(left):
            if not (span := sought[value].find(lower)):
                continue
            if value.is_ordinary and re.search(_LISTING, tool):
                notes.pop(value, None)
                left.remove(value)
            elif value not in notes:
                if each.by == "tool" and tool != "AskUserQuestion":  # Its result is a person's answer.
                    excerpt = _excerpt(text if len(text) == len(lower) else lower, span, value, call)
                    name = tool[:200].encode(errors="replace").decode()
                    notes[value] = {"seen": "tool_result", "tool": name, "excerpt": excerpt}
                if not (value.is_ordinary and value in notes):  # A later listing may still explain it.
                    left.remove(value)
    origins = [
        {"field": value.field, "kind": value.kind, "value": value.text} | {k: v for k, v in note.items() if v}
        for value in values
        if (note := notes.get(value))
        and not (value.part_of and (value.part_of in notes or note["seen"] == "goal"))
    ]
    is_unsure = not users and any(each["seen"] == "tool_result" for each in origins)
    return ({"origins": origins} if origins else {}) | ({"unknowns": [NO_USER]} if is_unsure else {})


def _newest(said: list[Said]) -> list[tuple[Said, str]]:
    """As many as fit the limit, oldest first."""
    kept, room = [], MOST_CHARACTERS
    for each in reversed(said):
        kept.append((each, text := text_of(each.content, room)))
        if (room := room - len(text) - 1) <= 0:
            break
    return kept[::-1]


def _plain(text: str) -> str:
    """Without JSON's escapes, also when it was encoded twice, and the commonest of HTML and URLs."""

    def unescaped(match: re.Match[str]) -> str:
        code = match[1] or ""
        return chr(int(code[1:], 16)) if len(code) == 5 else _ESCAPES.get(code, "/")

    if "\\" in text:
        text = re.sub(r"""\\{1,4}(u[0-9a-fA-F]{4}|[nrt"'/])?""", unescaped, text)
    return text.replace("&amp;", "&").replace("%40", "@")


def _digits(value: Value) -> str | None:
    """An account or phone number without its grouping."""
    if value.kind not in ("account", "recipient"):
        return None
    bare = value.text.lower().translate(dict.fromkeys(b" -()+\xa0"))
    return bare if bare.isalnum() and sum(map(str.isdigit, bare)) >= 6 else None


class _Sought:
    def __init__(self, value: Value) -> None:
        self._kind, digits = value.kind, _digits(value)
        self._grouped = re.compile("[ ()\xa0-]{0,2}".join(digits)) if digits else None
        self._spellings = sorted({_plain(each).lower() for each in value.spellings})
        self._before, self._after = _JOINERS[value.kind]
        if value.part_of:
            self._after = self._after.replace("?", "")

    def find(self, text: str) -> tuple[int, int] | None:
        for misses, (start, end) in enumerate(self._matches(text)):
            if misses > MOST_NEAR_MISSES:
                break
            before, after = text[max(0, start - 16) : start], text[end : end + 16]
            if self._kind == "url" and before.endswith("://"):
                start, before = start - 3 - len(re.split("[^a-z]", before[:-3])[-1]), ""
            if self._kind == "path" and before.endswith(("/", "~", ".")):
                continue
            if not (_is_word(before.rstrip(self._before)[-1:]) or _is_word(after.lstrip(self._after)[:1])):
                return start, end
        return None

    def _matches(self, text: str) -> Iterator[tuple[int, int]]:
        if self._grouped:
            yield from (match.span() for match in self._grouped.finditer(text))
            return
        for spelling in self._spellings:
            end = 0
            while (start := text.find(spelling, end)) >= 0:
                yield start, (end := start + len(spelling))


def _is_word(character: str) -> bool:
    return character.isalnum() and character < "\u2e80"  # Chinese and Japanese put no space around a value.


def _excerpt(text: str, span: tuple[int, int], value: Value, call: Said) -> str | None:
    """A few plain words around the value. Anything else might be a secret that would otherwise stay here."""
    before = text[max(0, span[0] - 200) : span[0]].rpartition("\n")[2]
    after = text[span[1] : span[1] + 200].partition("\n")[0]
    asked = re.split(r"[\s\"';|&<>()]+", text_of(call.content, 10_000)) if call.by == "agent" else []
    if any(map(SECRET_PATH.search, asked)) or re.search(_ABOUT_SECRETS, f"{call.tool} {before} {after}"):
        return None

    def plain(words: list[str]) -> Iterator[str]:
        for word in words[:EXCERPT_WORDS]:
            letters = word.strip(".,:;!?()")
            if not (letters.isalpha() and len(letters) < 15 and (letters[1:].islower() or len(letters) < 2)):
                return
            yield word

    # What touches the value, such as the password in `address:password`, is left out too.
    left = [*plain(before.split(" ")[-2::-1])][::-1]
    right = [*plain(after.split(" ")[1:])]
    return " ".join([*left, value.text, *right]) if left or right else None

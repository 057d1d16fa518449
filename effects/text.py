import re

_SUSPECT = re.compile(r"[^\n\t -~]")


def _shown(match: re.Match[str]) -> str:
    return match[0] if match[0].isprintable() else f"⟨U+{ord(match[0]):04X}⟩"


def visible(text: str) -> str:
    """Spell out the characters that a reader could not see."""
    return _SUSPECT.sub(_shown, text)


def one_line(text: str, length: int) -> str:
    line = " ".join(visible(text[: 4 * length]).split())
    return line if len(line) <= length and len(text) <= 4 * length else line[: length - 1] + "…"

"""Text that is too long is shortened and says so. No cut leaves part of a secret that masking would miss."""

import re

from common import exactjson

LONGEST_PROSE = 10_000
LONGEST_OUTPUT = 1024 * 1024
LONGEST_WORD = 4096

_WORD_END = re.compile(r"[\s,]")
# The end starts on a line of its own, and not within a key whose heading was left out.
_FRESH_LINE = re.compile(r"\n(?:[ \t]*+[A-Za-z0-9+/=]++\r?\n)*+")


def shortened(text: str, longest: int) -> str:
    """Keeps the end too, if there are lines: that is where errors usually are."""
    if len(text) <= longest:
        return text
    room = longest - 100
    line = _FRESH_LINE.search(text, len(text) - room // 4)
    tail = text[line.end() :] if line else ""
    head = text[: room - len(tail)]
    if word_end := _WORD_END.search(head[: -LONGEST_WORD - 1 : -1]):
        head = head[: -word_end.end()]
    left_out = len(text) - len(head) - len(tail)
    return f"{head}\n[Shortened: {left_out:,} of {len(text):,} characters left out]\n{tail}".removesuffix(
        "\n"
    )


def output_json(output: object) -> str | None:
    """An output that is too large becomes text, whatever it was."""
    if output is None:
        return None
    text = output if isinstance(output, str) else exactjson.dumps(output)
    return exactjson.dumps(output if len(text) <= LONGEST_OUTPUT else shortened(text, LONGEST_OUTPUT))

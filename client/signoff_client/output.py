"""Makes any tool output fit to report. The tool has run by now, so nothing here refuses."""

import re

from . import exact_json
from .errors import InvalidInput

MAX_OUTPUT_BYTES = 256 * 1024
LONGEST_LINE = 4096

_TO_LAST_WORD_END = re.compile(rb".*[\s,]", re.DOTALL)
# A line of its own, and not within a key whose heading was left out.
_FRESH_LINE = re.compile(rb"\n(?:[ \t]*+[A-Za-z0-9+/=]++\r?\n)*+")


def clean_text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def reportable(output: object) -> object:
    if not isinstance(output, str):
        try:
            # Wrapped as in the request, so that nesting is counted as the server counts it.
            encoded = exact_json.dumps([output])[1:-1]
        except (InvalidInput, ValueError):
            output = _describe(output)
        else:
            if len(encoded) <= MAX_OUTPUT_BYTES:
                return output
            output = encoded.decode()
    data = clean_text(output).encode()
    return (data if len(data) <= MAX_OUTPUT_BYTES else _shortened(data)).decode()


def _shortened(data: bytes) -> bytes:
    """The server knows a secret only whole, or by the name before it, so no cut may fall within either."""
    half = MAX_OUTPUT_BYTES // 2 - 100
    end = data.rfind(b"\n", half - LONGEST_LINE, half)
    if end < 0:
        words = _TO_LAST_WORD_END.match(data, 0, half)
        end = words.end() if words else 0
    # The last lines are kept too: that is where errors usually are.
    line = _FRESH_LINE.search(data, len(data) - half)
    start = line.end() if line else len(data)
    mark = f"\n[Shortened: {start - end:,} of {len(data):,} bytes left out]\n"
    return data[:end] + mark.encode() + data[start:]


def _describe(output: object) -> str:
    try:
        return repr(output)
    except Exception:
        return f"<{type(output).__name__}>"

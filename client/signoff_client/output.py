"""Makes any tool output fit to report. The tool has run by now, so nothing here refuses."""

from . import exact_json
from .errors import InvalidInput

MAX_OUTPUT_BYTES = 256 * 1024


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
    if len(data) <= MAX_OUTPUT_BYTES:
        return data.decode()
    # The end is kept too: that is where errors usually are.
    half = MAX_OUTPUT_BYTES // 2 - 100
    head, tail = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
    return f"{head}\n[Shortened: {len(data) - 2 * half:,} of {len(data):,} bytes left out]\n{tail}"


def _describe(output: object) -> str:
    try:
        return repr(output)
    except Exception:
        return f"<{type(output).__name__}>"

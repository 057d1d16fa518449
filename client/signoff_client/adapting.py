"""What the adapters for agent frameworks share."""

import hashlib
import re
from collections.abc import Sequence

from . import exact_json
from .asking import FORM_TOOL
from .errors import ApiError, InvalidInput, SignoffError, Unreachable, Waiting
from .exchange import warn
from .gate import Gate
from .records import Call, JsonObject, Provenance
from .steps import Sleep, Steps


def python_tool(name: str) -> str:
    """The prefix keeps a function from passing for a tool that Signoff knows. A form never runs."""
    return name if name == FORM_TOOL else f"py:{name}"


def mcp_tool(server: str, name: str) -> str:
    """One spelling for every adapter, so that one rule covers a tool however it is reached."""
    return f"mcp__{re.sub(r'[^A-Za-z0-9-]+', '_', server).strip('_')}__{name}"


def parse_arguments(text: str) -> JsonObject:
    """A model's arguments, with no number rounded."""
    try:
        arguments = exact_json.loads(text.strip().encode() or b"{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The call was not run. Its arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise InvalidInput("The call was not run. Its arguments must be a JSON object.")
    return arguments


def with_note(result: object, note: str) -> str:
    """A tool's result, followed by what a person changed."""
    return f"{result}\n\n{note}"


def key_of(label: object, *parts: object) -> str:
    """A name for a run or a call that starts readably, fits the server's limit, and depends on every part."""
    digest = hashlib.sha256(ascii((label, *parts)).encode()).hexdigest()[:24]
    return f"{re.sub(r'[^ -~]', '?', str(label))[:100]}:{digest}"


def running_on(gate: Gate, model: str | None) -> Provenance:
    """The gate's provenance, with the model that the framework names unless the gate names one."""
    given = gate.provenance or Provenance()
    return given._replace(model=given.model or (model or "")[:255] or None)


def pause_for(error: SignoffError) -> JsonObject | None:
    """What to save with the framework's pause, or None if the error is an answer for the model.

    An outage or a revoked token pauses too: told to the model, it would waste an approval.
    """
    if isinstance(error, Waiting):
        return {"id": error.call.id, "status": error.call.status, "url": error.call.url}
    if isinstance(error, Unreachable) or (
        isinstance(error, ApiError) and (error.status in (401, 403) or error.status >= 500)
    ):
        warn("The call is paused. %s", error)
        return {"error": str(error)}
    return None


def worth_resuming(gate: Gate, pauses: Sequence[JsonObject], timeout: float | None) -> Steps[None]:
    """Waits on what `pause_for` gave. Raises if what kept a call from the server is still so."""
    if timeout == 0:
        return
    if any("error" in pause for pause in pauses):
        yield from gate.api.within(timeout or gate.api.patience).me()
        yield Sleep(min(1, timeout or 1))  # A server that fails only on calls must not be spun on.
    yield from gate.decided([Call(pause) for pause in pauses if "id" in pause], timeout)

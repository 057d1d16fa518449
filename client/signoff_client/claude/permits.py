"""The calls that the CLI has been told to run, until it says how they went."""

from decimal import Decimal
from typing import Any

from ..errors import InvalidInput
from ..gate import Gate, Permit
from ..records import JsonObject

# Their results repeat whole files, which the server has no need to keep.
FILE_TOOLS = ("Read", "Write", "Edit", "NotebookEdit")


class WouldRound(InvalidInput):
    pass


class Permits:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.held: dict[str, Permit] = {}

    async def hold(self, permit: Permit) -> Permit:
        self.held[permit.call.call_id] = permit
        if not _fits_javascript(permit.input):
            why = "This call was not run: a person edited in a number that the Claude CLI would round."
            await self.report(permit.call.call_id, why, failed=True)
            raise WouldRound(why)
        return permit

    async def report(self, id: str, output: object, *, failed: bool) -> Permit | None:
        if permit := self.held.pop(id, None):
            permit.status, permit.output = "failed" if failed else "succeeded", output
            await self._gate.async_client.perform(self._gate.report(permit))
        return permit

    async def report_event(self, event: JsonObject) -> Permit | None:
        """From a PostToolUse or PostToolUseFailure hook."""
        failed = event["hook_event_name"] == "PostToolUseFailure"
        output = event["error"] if failed else _output(event["tool_name"], event["tool_response"])
        return await self.report(event["tool_use_id"], output, failed=failed)

    def abandon(self, run: str | None = None) -> None:
        """Nobody saw these end. Without heartbeats they become unknown, and go to a person."""
        for id, permit in list(self.held.items()):
            if run in (None, permit.call.run):
                self.held.pop(id).heartbeat.stop()


def _output(tool: str, response: Any) -> object:
    if tool == "Bash" and isinstance(response, dict):
        return "\n".join(filter(None, (response.get("stdout"), response.get("stderr"))))
    return None if tool in FILE_TOOLS else response


def _fits_javascript(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_fits_javascript, value.values() if isinstance(value, dict) else value))
    if type(value) is int:
        return Decimal(repr(float(Decimal(value)))) == value
    return not isinstance(value, Decimal)  # The gate has made a float of every fraction that fits one.

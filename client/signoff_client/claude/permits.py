"""The calls that the CLI has been told to run, until it says how they went."""

from ..claude_code import transcript
from ..claude_code.answers import WOULD_ROUND, output_of, would_round
from ..errors import InvalidInput
from ..gate import Gate, Permit
from ..origins.conversation import Recent
from ..records import Conversation, JsonObject


class WouldRound(InvalidInput):
    pass


class Permits:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.held: dict[str, Permit] = {}
        self._recent: dict[str, Recent] = {}

    def conversation(self, event: JsonObject) -> Conversation:
        """The CLI writes its transcript a moment late, so this turn's results are added from memory."""
        recent = self._recent.get(event["session_id"], Recent())
        return lambda clues: [*transcript.conversation(event, clues), *recent.all()]

    async def hold(self, permit: Permit) -> Permit:
        self.held[permit.call.call_id] = permit
        if would_round({}, permit.input):
            await self.report(permit.call.call_id, WOULD_ROUND, failed=True)
            raise WouldRound(WOULD_ROUND)
        return permit

    async def report(self, id: str, output: object, *, failed: bool) -> Permit | None:
        if permit := self.held.pop(id, None):
            permit.status, permit.output = "failed" if failed else "succeeded", output
            await self._gate.async_client.perform(self._gate.report(permit))
        return permit

    async def report_event(self, event: JsonObject) -> Permit | None:
        """From a PostToolUse or PostToolUseFailure hook."""
        failed = event["hook_event_name"] == "PostToolUseFailure"
        output = event["error"] if failed else output_of(event["tool_name"], event["tool_response"])
        recent = self._recent.setdefault(event["session_id"], Recent())
        recent.add_call(event["tool_name"], event["tool_input"], output or event.get("tool_response"))
        return await self.report(event["tool_use_id"], output, failed=failed)

    def abandon(self, run: str | None = None) -> None:
        """Nobody saw these end. Without heartbeats they become unknown, and go to a person."""
        self._recent.pop(run or "", None)
        for id, permit in list(self.held.items()):
            if run in (None, permit.call.run):
                self.held.pop(id).heartbeat.stop()

"""Keeps a session's requests and their calls in Signoff in step. A claim is the right to say "allow"."""

from contextlib import suppress
from typing import Any

from anthropic import Anthropic, BadRequestError, ConflictError
from anthropic.types.beta import BetaManagedAgentsSession

from ..api import Outcome
from ..errors import AlreadyClaimed, ApiError, InvalidInput, NotRun, Waiting, not_submitted
from ..gate import Gate, Permit
from ..records import Call, Provenance, ToolCall
from .events import Ask, Log, text_of
from .tools import in_signoff

DECISIONS = ("approve", "deny", "redirect")
NEVER_CONFIRMED = (
    "This call was not run: the process that held its approval stopped before passing it on. "
    "Nobody refused it; you may ask again."
)
_UNFIT = (400, 413, 422)


class Confirmer:
    def __init__(self, client: Anthropic, session: BetaManagedAgentsSession, log: Log, gate: Gate) -> None:
        # After a lost reply the log tells whether to send again; the library would do so blindly.
        self._events = client.with_options(max_retries=0).beta.sessions.events
        self._session, self._log, self._gate = session, log, gate
        self._schemas = {
            f"custom:{tool.name}": tool.input_schema.to_dict()
            for tool in session.agent.tools
            if tool.type == "custom"
        }
        # By event id: the calls that have not ended, and the claims that this process holds.
        self.calls: dict[str, Call] = {}
        self.permits: dict[str, Permit] = {}

    def adopt(self) -> None:
        """Finds what earlier processes left. In the order that calls move, so that none slips through."""
        for status in ("pending", "approved", "running", "unknown"):
            for call in self._gate.client.list_calls(run=self._session.id, status=status, limit=None):
                self.calls[call.call_id] = call

    def release(self) -> None:
        for permit in self.permits.values():
            permit.heartbeat.stop()

    def _request(self, ask: Ask) -> ToolCall:
        tool, input = in_signoff(ask.use)
        given = self._gate.provenance or Provenance()
        return ToolCall(
            self._session.id,
            ask.id,
            tool,
            input,
            ask.goal,
            schema=self._schemas.get(tool),
            evidence={"checks": ask.checks} if ask.checks else None,
            provenance=given._replace(model=self._session.agent.model.id, api=given.api or "managed-agents"),
            decisions=DECISIONS,
            inspect={},
            elsewhere=True,
            conversation=lambda _: self._log.conversation(),
        )

    def enqueue(self, ask: Ask) -> bool:
        """Submits it without claiming it. True if it needs a person."""
        try:
            call = self._gate.client.perform(self._gate.enqueue(self._request(ask)))
        except (InvalidInput, ApiError):
            return False  # `answer` meets the same refusal, and deals with it.
        self.calls[ask.id] = call
        return call.status == "pending"

    def answer(self, ask: Ask) -> None:
        """Confirms or denies it, if it is decided and no other process is doing so."""
        try:
            if ask.id not in self.permits:
                admitting = self._gate.admit(self._request(ask), if_pending="queue")
                self.permits[ask.id] = self._gate.client.perform(admitting)
        except Waiting as waiting:
            self.calls[ask.id] = waiting.call
        except AlreadyClaimed as claimed:
            self.calls[ask.id] = claimed.call
            if claimed.call.status != "running":  # Its holder has stopped renewing the claim.
                self._deny(ask, NEVER_CONFIRMED)
        except NotRun as refusal:
            self.calls.pop(ask.id, None)
            if self._deny(ask, refusal.message) and refusal.call.run_stopped:
                self._events.send(self._session.id, events=[{"type": "user.interrupt"}])
        except (InvalidInput, ApiError) as error:
            if isinstance(error, ApiError) and error.status not in _UNFIT:
                raise
            self._deny(ask, not_submitted(error))
        else:
            self.calls[ask.id] = self.permits[ask.id].call
            self._confirm(ask, result="allow")

    def _deny(self, ask: Ask, message: str) -> bool:
        self._log.catch_up()  # Another process may have answered.
        return ask.is_open and self._confirm(ask, result="deny", deny_message=message)

    def _confirm(self, ask: Ask, **answer: str) -> bool:
        event: Any = {"type": "user.tool_confirmation", "tool_use_id": ask.id, **answer}
        try:
            self._events.send(self._session.id, events=[event])
        except (BadRequestError, ConflictError):
            self._log.catch_up()
            if ask.is_open:
                raise
            return False
        if answer["result"] == "deny":
            self._log.catch_up()  # Nothing is reported as not run if an "allow" got in first.
        ask.answer = ask.answer or answer["result"]
        return True

    def settle(self) -> None:
        """Tells Signoff of the requests that the session is done with."""
        for id in list(self.calls):
            ask = self._log.asks.get(id)
            if ask and (ask.result or ask.is_over or ask.answer not in (None, "allow")):
                self._end(ask)
            elif ask and ask.answer and self.calls[id].status in ("pending", "approved"):
                self._withdraw_if_unclaimed(ask)

    def _withdraw_if_unclaimed(self, ask: Ask) -> None:
        """Nobody should be asked about what was answered elsewhere, or is no longer wanted."""
        call = self.calls[ask.id] = self._gate.client.get_call(self.calls[ask.id].id)
        if call.status in ("pending", "approved"):
            why = f"It got the answer “{ask.answer}” from outside Signoff."
            with suppress(ApiError):  # It has just moved on.
                self.calls[ask.id] = self._gate.client.cancel(
                    call.id, why if ask.answer else "The session no longer waits for it."
                )

    def _end(self, ask: Ask) -> None:
        if ask.id not in self.permits:
            self._withdraw_if_unclaimed(ask)
        call = self.calls[ask.id]
        if call.status in ("running", "unknown") and (outcome := self._outcome(ask)):
            with suppress(ApiError):  # A person has settled it otherwise.
                self._gate.client.report(call.id, *outcome)
        del self.calls[ask.id]
        if permit := self.permits.pop(ask.id, None):
            permit.heartbeat.stop()

    def _outcome(self, ask: Ask) -> tuple[Outcome, str] | None:
        """None if the session doesn't say. The call then becomes unknown, and goes to a person."""
        if ask.answer != "allow":
            return "failed", "Not run: its approval did not reach the session."
        if not ask.result and ask.thread:
            self._log.read_results(ask.thread)
        if not ask.result:
            return None
        return "failed" if ask.result.get("is_error") else "succeeded", text_of(ask.result)

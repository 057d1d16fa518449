"""The HTTP API as steps. `Client` and `AsyncClient` offer each of these as a method."""

import math
import time
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import quote, urlencode

from .config import Config
from .errors import Unreachable
from .exchange import exchange, warn
from .output import reportable
from .records import Call, JsonObject, Provenance, Run, ToolCall, Usage
from .steps import Sleep, Steps

# Half the server's limit, to stay inside the idle time-out of common proxies.
LONG_POLL_SECONDS = 30.0
# The parts of a `ToolCall` that stay on this machine, or are sent under other names.
NOT_SENT = ("check", "inspect", "provenance", "elsewhere", "conversation")

Outcome = Literal["succeeded", "failed"]


def _path(*segments: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return "".join("/" + quote(str(segment), safe="") for segment in segments) + (
        f"?{given}" if given else ""
    )


def _told(provenance: Provenance | None) -> JsonObject:
    return provenance._asdict() if provenance else {}


class Api:
    def __init__(self, config: Config, patience: float) -> None:
        self.config = config
        self.patience = patience

    def within(self, seconds: float) -> "Api":
        """The same API, giving up on an absent server sooner."""
        return Api(self.config, min(self.patience, seconds))

    def _get(self, path: str) -> Steps[JsonObject]:
        return exchange(self.config, "GET", path, None, patience=self.patience)

    def _post(self, path: str, fields: JsonObject, wait: float = 0) -> Steps[JsonObject]:
        return exchange(self.config, "POST", path, fields, patience=self.patience, wait=wait)

    def _change_call(self, id: str, verb: str, **fields: Any) -> Steps[Call]:
        return Call((yield from self._post(_path("calls", id, verb), fields)))

    def _change_run(self, id: str, verb: str, **fields: Any) -> Steps[Run]:
        return Run((yield from self._post(_path("runs", id, verb), fields)))

    def me(self) -> Steps[JsonObject]:
        """Whose token this is."""
        return self._get("/me")

    def submit(
        self,
        request: ToolCall,
        *,
        preconditions: JsonObject | None = None,
        observed: JsonObject | None = None,
        attempt: str | None = None,
        queue: bool = True,
    ) -> Steps[Call]:
        """With an `attempt`, a call that policy allows is claimed in the same request."""
        fields = request._asdict() | dict.fromkeys(NOT_SENT)
        del fields["conversation"]
        fields |= {"preconditions": preconditions, "observed": observed} | _told(request.provenance)
        if attempt:
            fields |= {"claim": True, "attempt": attempt}
        if not queue:
            fields["queue"] = False
        return Call((yield from self._post("/calls", fields)))

    def get_call(self, id: str) -> Steps[Call]:
        return Call((yield from self._get(_path("calls", id))))

    def list_calls(
        self, *, status: str | None = None, run: str | None = None, limit: int | None = 100
    ) -> Steps[list[Call]]:
        """Newest first. `limit=None` reads every page."""
        calls: list[Call] = []
        cursor = None
        while limit is None or len(calls) < limit:
            page = yield from self._get(_path("calls", status=status, run=run, cursor=cursor))
            calls += map(Call, page["items"])
            if not (cursor := page["next"]):
                break
        return calls[:limit]

    def wait(self, id: str, timeout: float | None = None) -> Steps[Call]:
        """The call once it is decided, or as it is after `timeout`. Outlasts any outage of the server."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        warned = False
        while True:
            started = time.monotonic()
            left = max(0, deadline - started)
            seconds = round(min(left, LONG_POLL_SECONDS), 3)
            path = _path("calls", id, wait=f"{seconds:g}")
            try:
                # No patience here: after an outage, the wait must be worked out afresh.
                call = Call((yield from exchange(self.config, "GET", path, None, patience=0, wait=seconds)))
            except Unreachable as error:
                if not (error.temporary or error.foreign) or time.monotonic() >= deadline:
                    raise
                if error.foreign and not warned:  # It may be a wrong address after all.
                    warn("%s Still trying.", error)
                    warned = True
            else:
                if call.status != "pending" or time.monotonic() >= deadline:
                    return call
            # A server that is down or shutting down answers at once; don't spin on it.
            yield Sleep(max(0, min(started + 0.5, deadline) - time.monotonic()))

    def claim(
        self,
        id: str,
        *,
        digest: str,
        attempt: str,
        preconditions: JsonObject | None = None,
        seconds: float | None = None,
    ) -> Steps[Call]:
        return self._change_call(
            id, "claim", digest=digest, attempt=attempt, preconditions=preconditions, claim_seconds=seconds
        )

    def heartbeat(self, id: str) -> Steps[Call]:
        return self._change_call(id, "heartbeat")

    def report(self, id: str, status: Outcome, output: object = None) -> Steps[Call]:
        """Takes any output: what JSON can't hold is described, and what is too long is shortened."""
        return self._change_call(id, "outcome", status=status, output=reportable(output))

    def cancel(self, id: str, reason: str | None = None) -> Steps[Call]:
        return self._change_call(id, "cancel", reason=reason)

    def decide(self, /, id: str, action: str, *, digest: str, **details: Any) -> Steps[Call]:
        """Needs a reviewer's token."""
        return self._change_call(id, "decision", action=action, digest=digest, **details)

    def settle(self, id: str, status: Outcome, reason: str) -> Steps[Call]:
        """Needs a reviewer's token."""
        return self._change_call(id, "settle", status=status, reason=reason)

    def report_tools(self, tools: Sequence[JsonObject]) -> Steps[list[JsonObject]]:
        """Tells the catalogue of tools' definitions, ahead of their use."""
        return list((yield from self._post("/tools", {"tools": tools}))["items"])

    def start_run(
        self,
        run: str,
        *,
        lease: str,
        profile: str,
        goal: str | None = None,
        state: JsonObject | None = None,
        provenance: Provenance | None = None,
    ) -> Steps[Run]:
        fields = {"run": run, "lease": lease, "profile": profile, "goal": goal, "state": state}
        return Run((yield from self._post("/runs", fields | _told(provenance))))

    def get_run(self, id: str) -> Steps[Run]:
        return Run((yield from self._get(_path("runs", id))))

    def find_run(self, run: str) -> Steps[Run | None]:
        """By the agent's own name for it."""
        items = (yield from self._get(_path("runs", run=run)))["items"]
        return Run(items[0]) if items else None

    def ready_runs(
        self, profile: str, *, skip: Sequence[str] = (), wait: float = 0, offer: JsonObject | None = None
    ) -> Steps[list[Run]]:
        """With an `offer` of `{worker, place}`, also the runs that people have requested there."""
        fields = {"profile": profile, "skip": list(skip), "wait": wait, "offer": offer}
        page = yield from self._post("/runs/ready", fields, wait)
        return [Run(item) for item in page["items"]]

    def lease_run(self, id: str, lease: str) -> Steps[tuple[Run, Call | None]]:
        """The run, and the call that it was parked on."""
        fields = yield from self._post(_path("runs", id, "lease"), {"lease": lease})
        call = fields.pop("call", None)
        return Run(fields), Call(call) if call else None

    def take_run(
        self, id: str, lease: str, state: JsonObject | None = None, provenance: Provenance | None = None
    ) -> Steps[Run]:
        """Leases a run that a person has requested."""
        return self._change_run(id, "take", lease=lease, state=state, **_told(provenance))

    def renew_lease(self, id: str, lease: str) -> Steps[Run]:
        return self._change_run(id, "heartbeat", lease=lease)

    def park_run(self, id: str, lease: str, *, call: str, usage: Usage | None = None) -> Steps[Run]:
        return self._change_run(id, "park", lease=lease, call=call, **(usage or Usage())._asdict())

    def finish_run(
        self, id: str, lease: str, *, stop_reason: str, result: str | None = None, usage: Usage | None = None
    ) -> Steps[Run]:
        ending = {"stop_reason": stop_reason, "result": reportable(result)}
        return self._change_run(id, "finish", lease=lease, **ending, **(usage or Usage())._asdict())

    def append_to_transcript(
        self, project: str, session: str, subpath: str | None, *, pieces: list[JsonObject], lease: str | None
    ) -> Steps[JsonObject]:
        key = {"project": project, "session": session, "subpath": subpath}
        return self._post("/sessions/append", key | {"pieces": pieces, "lease": lease})

    def read_transcript(self, project: str, session: str, subpath: str | None) -> Steps[list[JsonObject]]:
        """The pieces of every page."""
        key = {"project": project, "session": session, "subpath": subpath}
        pieces: list[JsonObject] = []
        cursor = 0
        while cursor is not None:
            page = yield from self._get(_path("sessions", "transcript", **key, cursor=cursor))
            pieces += page["items"]
            cursor = page["next"]
        return pieces

    def delete_transcript(self, project: str, session: str, subpath: str | None) -> Steps[JsonObject]:
        return self._post("/sessions/delete", {"project": project, "session": session, "subpath": subpath})

    def list_sessions(self, project: str) -> Steps[list[JsonObject]]:
        return list((yield from self._get(_path("sessions", project=project)))["items"])

    def list_subpaths(self, project: str, session: str) -> Steps[list[str]]:
        page = yield from self._get(_path("sessions", "subpaths", project=project, session=session))
        return list(page["items"])

    def stop_run(self, id: str, reason: str) -> Steps[Run]:
        """Needs a reviewer's token."""
        return self._change_run(id, "stop", reason=reason)

"""What is sent to the server, and what comes back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from .origins.conversation import Said

JsonObject = dict[str, Any]
# Gives what was said so far. It may leave out whatever, in lower case, contains none of the given clues.
Conversation = Callable[[set[str]], Iterable["Said"]]


class Provenance(NamedTuple):
    """What a run runs on, for the record."""

    model: str | None = None
    api: str | None = None
    prompt_version: str | None = None
    toolset_version: str | None = None
    # The run's ids in other systems, such as {"trace": "4bf9…", "ticket": "OPS-12"}.
    correlation_ids: dict[str, str] | None = None
    # The email address of the person for whom the run acts. A rule can keep them from approving its calls.
    acts_for: str | None = None


class ToolCall(NamedTuple):
    """A call that an agent wants to make. `run` and `call_id` together name it."""

    run: str
    call_id: str
    tool: str
    input: JsonObject
    goal: str | None = None
    reason: str | None = None
    cwd: str | None = None
    schema: JsonObject | None = None
    evidence: JsonObject | None = None
    expires_in: float | None = None
    # Reads the facts that the approval depends on. If they differ when the call is claimed, it is cancelled.
    check: Callable[[], JsonObject] | None = None
    # An MCP tool's annotations.
    annotations: JsonObject | None = None
    # Where the server said to look on this machine. None until it has been asked.
    inspect: JsonObject | None = None
    provenance: Provenance | None = None
    # What the whole run has cost so far, for the policy's limit.
    run_cost_usd: Decimal | float | None = None
    # Which of approve, edit, deny and redirect the adapter can carry out. None for all; empty for a notice.
    decisions: Sequence[str] | None = None
    # How long the claim must last, where no process stays to send heartbeats.
    claim_seconds: float | None = None
    # The tool runs on another machine, so this one's files say nothing about it.
    elsewhere: bool = False
    # Read only if the input has a recipient, URL, account or path, to note where that came from. Never sent.
    conversation: Conversation | None = None


class Record:
    """A reply's fields as attributes, including those that a newer server adds."""

    id: str
    status: str

    def __init__(self, fields: JsonObject) -> None:
        vars(self).update(fields)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.status}>"


class Call(Record):
    url: str
    run: str
    run_id: str
    call_id: str
    agent: str
    cause: str
    digest: str
    tool: str
    input: JsonObject
    cwd: str | None
    goal: str | None
    reason: str | None
    preconditions: JsonObject | None
    risk: str
    verdict: str
    why: str
    # The policy's version with the rules and grants that applied, whom they ask, and who has approved so far.
    policy: JsonObject
    demands: list[JsonObject]
    approvals: list[JsonObject]
    summary: str
    parameters: Any
    effects: list[JsonObject]
    warnings: list[Any]
    diff: str | None
    reported: list[str]
    edited: bool
    decisions: list[str]
    decision: JsonObject | None
    message: str | None
    run_stopped: bool
    claimed: bool
    heartbeat_seconds: int | Decimal
    deadline: str | None
    created_at: str
    erased_at: str | None
    output: Any


class Run(Record):
    run: str
    agent: str
    goal: str | None
    requested_by: str | None
    profile: str
    state: JsonObject
    stopped: bool
    stop_reason: str | None
    model: str | None
    api: str | None
    prompt_version: str | None
    toolset_version: str | None
    acts_for: str | None
    correlation_ids: dict[str, str]
    erased_at: str | None
    input_tokens: int
    output_tokens: int
    cost_usd: int | Decimal
    result: str | None
    heartbeat_seconds: int | Decimal
    lease_seconds: int | Decimal


class Usage(NamedTuple):
    """What one leg of a run used. The server adds the legs up."""

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: Decimal | None = None

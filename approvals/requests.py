"""What callers may send to the actions, whichever way it arrives."""

from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    TypeAdapter,
)

from approvals.models import DECISIONS
from approvals.placeholders import PLACEHOLDER
from approvals.shortening import LONGEST_PROSE, shortened
from common.errors import validated

MAX_WAIT_SECONDS = 60
MAX_EXPIRY_SECONDS = 10 * 365 * 86400
MAX_RETENTION_DAYS = 36_500
MAX_GRANT_SECONDS = 30 * 86400
MAX_CLAIM_SECONDS = 86400


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("It must not contain a NUL character")
    return text


def _tidy(text: str) -> str:
    return text.replace("\0", "␀").replace("\r\n", "\n").strip()


def _not_blank(text: str) -> str:
    if not text:
        raise ValueError("It must not be empty")
    return text


def _supported(decisions: list[str]) -> list[str] | None:
    if decisions and not {"approve", "deny"} <= set(decisions):
        raise ValueError("It must hold approve and deny, or be empty for a notice")
    in_order = [each for each in DECISIONS if each in decisions]
    return None if len(in_order) == len(DECISIONS) else in_order


Supported = Annotated[list[Literal["approve", "edit", "deny", "redirect"]], AfterValidator(_supported)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=255), AfterValidator(_without_nul)]
Path = Annotated[str, StringConstraints(max_length=4096), AfterValidator(_without_nul)]
Text = Annotated[str, AfterValidator(_tidy)]
Prose = Annotated[Text, AfterValidator(lambda text: shortened(text, LONGEST_PROSE))]
Note = Annotated[str, StringConstraints(max_length=10_000), AfterValidator(_tidy)]
RequiredNote = Annotated[Note, AfterValidator(_not_blank)]
Wait = Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for a change.")]
ClaimSeconds = Annotated[
    float, Field(gt=0, le=MAX_CLAIM_SECONDS, description="A longer claim, for a client with no heartbeat.")
]
Count = Annotated[int, Field(ge=0, le=10**12)]
Dollars = Annotated[Decimal, Field(ge=0, le=10**9), AfterValidator(lambda amount: round(amount, 6))]
JsonObject = dict[str, Any]


class Request(BaseModel):
    # A misspelt `preconditions` must not pass for none.
    model_config = ConfigDict(extra="forbid")


class Provenance(Request):
    """What a run runs on, in the agent's words. The run keeps the first that it is told of each."""

    model: Name | None = Field(None, description="The model's id.")
    api: Name | None = Field(None, description="The API through which the model is called.")
    prompt_version: Name | None = None
    toolset_version: Name | None = None
    acts_for: Annotated[Name, AfterValidator(lambda email: email.strip().lower())] | None = Field(
        None, description="The email address of the person for whom the run acts."
    )
    correlation_ids: Annotated[dict[Name, Name], Field(max_length=20)] | None = Field(
        None, description="The run's ids in other systems, such as a trace or a ticket."
    )

    def versions(self) -> dict[str, str]:
        """Those that were given. They are metadata, where the ids are content."""
        names = ("model", "api", "prompt_version", "toolset_version", "acts_for")
        return {name: value for name in names if (value := getattr(self, name))}


class Submission(Provenance):
    run: Name
    call_id: Name
    tool: Name
    input: JsonObject
    goal: Prose | None = None
    reason: Prose | None = None
    cwd: Path | None = None
    input_schema: JsonObject | None = Field(None, alias="schema")
    preconditions: JsonObject | None = None
    evidence: JsonObject | None = None
    observed: JsonObject | None = Field(None, description="What the agent's machine saw of the files.")
    annotations: JsonObject | None = Field(None, description="The tool's MCP annotations.")
    expires_in: float | None = Field(None, gt=0, le=MAX_EXPIRY_SECONDS, description="Seconds.")
    run_cost_usd: Dollars | None = Field(None, description="What the whole run has cost so far.")
    decisions: Supported | None = Field(
        None, description="Those that the adapter supports; by default, all. With none, it is a mere notice."
    )
    claim: StrictBool = Field(False, description="Claim it at once if policy allows it.")
    attempt: Name | None = None
    claim_seconds: ClaimSeconds | None = None
    queue: StrictBool = Field(True, description="If false, a new call that needs a person is not stored.")

    @property
    def is_notice(self) -> bool:
        return self.decisions == []


class Remember(Request):
    scope: Name = Field("exact", description="The `id` of one of the call's scopes.")
    reach: Literal["run", "agent"] = Field("run", alias="for")
    seconds: int = Field(3600, ge=1, le=MAX_GRANT_SECONDS, strict=True)
    checksum: Name | None = Field(None, description="The scope's own, to insist on the words that were read.")


def _spelt_out(remember: Any) -> Any:
    if not isinstance(remember, bool | dict | Remember | None):
        raise ValueError('Give true, or an object such as {"scope": "exact", "for": "run", "seconds": 3600}')
    return {} if remember is True else None if remember is False else remember


class Approve(Request):
    action: Literal["approve"]
    digest: Name
    reason: Note | None = None
    remember: Annotated[
        Remember | None, BeforeValidator(_spelt_out, json_schema_input_type=Remember | bool | None)
    ] = Field(None, description="True means this exact call, in this run, for an hour.")


class Edit(Request):
    action: Literal["edit"]
    digest: Name
    input: JsonObject
    reason: Note | None = None


class Deny(Request):
    action: Literal["deny"]
    digest: Name
    reason: RequiredNote
    alternative: Note | None = None
    stop: StrictBool = False


class Redirect(Request):
    action: Literal["redirect"]
    digest: Name
    instruction: RequiredNote


class Answer(Request):
    action: Literal["answer"]
    digest: Name
    answers: JsonObject = Field(description="Text or a list of texts by question, or the values of a form.")


Decision = Annotated[Approve | Edit | Deny | Redirect | Answer, Field(discriminator="action")]
_DECISION: TypeAdapter[Decision] = TypeAdapter(Decision)


def decision_from(data: Any) -> Decision:
    return validated(_DECISION, data, tag="action")


class Claim(Request):
    digest: Name
    preconditions: JsonObject | None = None
    attempt: Name | None = None
    claim_seconds: ClaimSeconds | None = None


class Outcome(Request):
    status: Literal["succeeded", "failed"]
    output: Any = None


class Settlement(Request):
    status: Literal["succeeded", "failed"]
    reason: RequiredNote


class Reveal(Request):
    placeholder: Annotated[str, StringConstraints(strip_whitespace=True, pattern=f"^{PLACEHOLDER.pattern}$")]


class Explanation(Request):
    reason: Note | None = None


class Stopping(Request):
    reason: RequiredNote


class Comment(Request):
    text: RequiredNote


class HandOver(Request):
    kind: Literal["person", "team"]
    id: int = Field(ge=0, lt=2**63)
    text: Note | None = None


class RetentionPeriod(Request):
    days: int | None = Field(ge=1, le=MAX_RETENTION_DAYS, description="Null keeps content for ever.")


class Lease(Request):
    lease: Name = Field(description="A random string of the driver's own, so that a repeat is harmless.")


class RunStart(Lease, Provenance):
    run: Name
    goal: Prose | None = None
    profile: Name = Field(description="Only a worker with the same profile is offered this run.")
    state: JsonObject = {}


class Offer(Request):
    worker: Name = Field(description="A random string of the worker's own, the same in each of its requests.")
    place: Path = Field(min_length=1, description="Where such runs would work, as people should see it.")


class ReadyRuns(Request):
    profile: Name
    skip: list[UUID] = []
    wait: Wait = 0
    offer: Offer | None = Field(None, description="Opts in to starting the runs that people ask for.")


class RunRequest(Request):
    worker: int = Field(ge=0, lt=2**63)
    goal: RequiredNote
    # Random for each form, so that sending one twice starts one run.
    nonce: Name


class Taking(Lease, Provenance):
    state: JsonObject = {}


class Usage(Lease):
    """What this leg of the run used. The server adds the legs up."""

    model: Name | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cost_usd: Dollars | None = None


class Parking(Usage):
    call: UUID


class RunEnd(Usage):
    stop_reason: Name
    result: Text | None = None

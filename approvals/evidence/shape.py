"""The keys of `evidence` that Signoff knows. Any other is kept, and only shown raw."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator, model_validator

from policy.facts import CheckResult

MOST_SOURCES = 2000
MOST_CLAIMS = 1000
MOST_CITATIONS = 100
MOST_LISTED = 1000
MOST_ROUNDS = 50
MOST_CRITERIA = 200
MOST_PROPOSALS = 100


class Part(BaseModel):
    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("It must be an object")
        return {name: value for name, value in given.items() if value is not None}


class Block(Part):
    type: Literal["text"] = "text"
    text: str


class Source(Part):
    source: str
    title: str = ""
    content: list[Block]

    @field_validator("content", mode="before")
    @classmethod
    def _is_blocks(cls, given: Any) -> Any:
        if not isinstance(given, list) or any(isinstance(each, str) for each in given):
            raise ValueError('Give a list of blocks, such as [{"type": "text", "text": "..."}]')
        return given


class Citation(Part):
    # A pointer that leads nowhere is a finding, so any integer will do.
    search_result_index: int
    start_block_index: int
    end_block_index: int
    cited_text: str
    source: str | None = None
    title: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _points_at_a_source(cls, given: Any) -> Any:
        if isinstance(given, dict) and "search_result_index" not in given:
            raise ValueError(
                "Give search_result_index, the place of the cited source in `sources`. To cite a document or "
                "a web page, add its text to `sources`"
            )
        return given


class Claim(Part):
    text: str
    retracted: bool = False
    citations: Annotated[list[Citation], Field(max_length=MOST_CITATIONS)] = []


class Search(Part):
    query: str
    found: Annotated[int, Field(ge=0)]


class Origin(Part):
    field: str
    kind: Literal["recipient", "url", "account", "path"]
    value: str | int
    seen: Literal["goal", "tool_result"]
    tool: str = ""
    excerpt: str = ""


class Criterion(Part):
    criterion: str
    met: bool | None = None
    explanation: str = ""


class Round(Part):
    result: CheckResult
    explanation: str = ""
    criteria: Annotated[list[Criterion], Field(max_length=MOST_CRITERIA)] = []


class Checks(Part):
    result: CheckResult
    rounds: Annotated[list[Round], Field(max_length=MOST_ROUNDS)] = []

    @model_validator(mode="before")
    @classmethod
    def _criteria_are_in_rounds(cls, given: Any) -> Any:
        # Ignored like any other key, an unmet one would hide behind a clean "Satisfied".
        if isinstance(given, dict) and given.get("criteria") and not given.get("rounds"):
            raise ValueError('Put the criteria in a round: "rounds": [{"result": ..., "criteria": [...]}]')
        return given


class Proposal(Part):
    tool: str | None = None
    input: dict[str, Any] = {}


class Evidence(Part):
    sources: Annotated[list[Source], Field(max_length=MOST_SOURCES)] = []
    claims: Annotated[list[Claim], Field(max_length=MOST_CLAIMS)] = []
    searches: Annotated[list[Search], Field(max_length=MOST_LISTED)] = []
    unknowns: Annotated[list[str], Field(max_length=MOST_LISTED)] = []
    origins: Annotated[list[Origin], Field(max_length=MOST_LISTED)] = []
    checks: Checks | None = None
    proposals: Annotated[list[Proposal], Field(max_length=MOST_PROPOSALS)] = []


EVIDENCE = TypeAdapter(Evidence)
KNOWN_KEYS = frozenset(Evidence.model_fields)

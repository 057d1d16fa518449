"""What Slack sends when someone presses a button or submits a modal, as far as we read it."""

from typing import Annotated, Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel, Field, TypeAdapter

from approvals.requests import Name
from common.errors import validated
from effects.text import one_line

SlackId = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


class Team(BaseModel):
    id: SlackId
    domain: str | None = None


class User(BaseModel):
    id: SlackId
    team_id: SlackId | None = None
    username: str | None = None


class Container(BaseModel):
    channel_id: SlackId | None = None
    message_ts: SlackId | None = None


class Action(BaseModel):
    action_id: str = ""
    value: str = ""


class Option(BaseModel):
    value: str


class Input(BaseModel):
    value: str | None = None
    selected_option: Option | None = None
    selected_options: list[Option] = []

    @property
    def text(self) -> str:
        picked = self.selected_option or next(iter(self.selected_options), None)
        return picked.value if picked else self.value or ""


class State(BaseModel):
    values: dict[str, dict[str, Input]] = {}


class View(BaseModel):
    id: str = ""
    callback_id: str = ""
    private_metadata: str = ""
    state: State = State()

    @property
    def typed(self) -> dict[str, str]:
        """By block."""
        return {name: each.text for name, block in self.state.values.items() for each in block.values()}

    def picked(self, name: str) -> list[str]:
        """The value of each option that is selected in this block."""
        inputs = self.state.values.get(name, {}).values()
        return [one.value for each in inputs for one in (each.selected_option, *each.selected_options) if one]


class Member(NamedTuple):
    team_id: str
    id: str
    name: str


class Interaction(BaseModel):
    type: str
    user: User
    team: Team | None = None
    container: Container = Container()
    actions: list[Action] = []
    view: View | None = None
    trigger_id: str = ""
    response_url: str = ""

    @property
    def member(self) -> Member:
        # Their own team comes first: in a shared channel, outsiders can press our buttons too.
        team_id = self.user.team_id or (self.team.id if self.team else "")
        domain = self.team.domain if self.team and self.team.id == team_id else None
        place = f"{domain}.slack.com" if domain else f"the Slack workspace {team_id}"
        return Member(
            team_id, self.user.id, one_line(f"@{self.user.username or self.user.id} in {place}", 200)
        )


class Seen(NamedTuple):
    """A call as a message or a modal showed it. Buttons and modals carry this as text."""

    call_id: UUID
    digest: Name

    def __str__(self) -> str:
        return f"{self.call_id} {self.digest}"


_INTERACTION, _SEEN = TypeAdapter(Interaction), TypeAdapter(Seen)


def interaction_from(payload: Any) -> Interaction:
    return validated(_INTERACTION, payload)


def seen_from(text: str) -> Seen:
    return validated(_SEEN, text.split()[:2], under="value")

"""What a channel provides, and the three ways in which it can fail.

A channel is a folder here: a Django app whose `channel.py` has a subclass of `Channel` named `CHANNEL`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar, NamedTuple

from approvals.models import Call
from notifications.models import FOR_PEOPLE, Delivery
from notifications.notice import Roundup
from notifications.routing import Audience

Receipt = dict[str, str]


class Undelivered(Exception):
    """Passing, and only this message's trouble. Its text is the cause, for an admin."""


class Rejected(Undelivered):
    """Permanent: this message will never be taken."""


class Outage(Undelivered):
    """Nothing in this lane will be taken for now. A wrong token counts, since someone can correct it."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class News(NamedTuple):
    """What happened to a call, and enough about it to tell who should hear."""

    # The status that it reached, or HANDED_OVER, REMINDER or ESCALATED.
    about: str
    risk: str
    # Whom it was handed to or, failing that, its agent's team.
    person_id: int | None
    team_id: int | None
    # None unless the call waits under an ask rule.
    audience: Audience | None = None


@dataclass(frozen=True)
class Recipient:
    # As the channel needs it today. It is shown to people too, unless there is a `name`.
    address: str
    wants: Callable[[News], bool]
    # Messages in one lane go one at a time, and an outage pauses that lane only.
    lane: str = ""
    name: str = ""
    # Told once an hour, of all that waits by then.
    is_digest: bool = False


class Channel(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    # The name of the URL of its page for admins.
    settings_page: ClassVar[str]
    # What it announces. Of news for people, what has gone stale is dropped and a burst is gathered up.
    announces: ClassVar[frozenset[str]] = FOR_PEOPLE
    # Whether `send` is called again, with the delivery's receipt, each time that its call changes.
    redraws: ClassVar[bool] = False
    # A lane's lasting pace, after a short burst.
    seconds_between: ClassVar[float] = 0
    # The longest wait between two tries of one message.
    longest_retry: ClassVar[timedelta] = timedelta(minutes=5)
    gives_up_after: ClassVar[timedelta | None] = None

    @property
    def is_for_people(self) -> bool:
        return self.announces <= FOR_PEOPLE

    @abstractmethod
    def recipients(self, workspace_id: int) -> dict[str, Recipient]:
        """Who may hear of this workspace's calls, by a lasting key. Empty if the channel is not set up."""

    @abstractmethod
    def send(self, delivery: Delivery, call: Call, recipient: Recipient) -> Receipt:
        """Sends one message, or raises `Undelivered`. The call's secrets are masked."""

    def send_roundup(self, roundup: Roundup, recipient: Recipient) -> None:
        """One message about many calls. Every channel for people has this."""
        raise NotImplementedError

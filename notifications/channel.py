"""What a channel provides, and the three ways in which it can fail."""

from abc import ABC, abstractmethod
from typing import ClassVar

from approvals.models import Call
from notifications.models import Delivery

Receipt = dict[str, str]


class Undelivered(Exception):
    """Passing, and only this message's trouble. Its text is the cause, for whoever runs Signoff."""


class Rejected(Undelivered):
    """Permanent: this message will never be taken."""


class Outage(Undelivered):
    """No message will be taken for now. A wrong token counts, since someone can correct it."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Channel(ABC):
    name: ClassVar[str]
    # Whether `send` is called again, with the delivery's receipt, each time that its call changes.
    redraws: ClassVar[bool] = False

    @abstractmethod
    def recipients(self, workspace_id: int) -> dict[str, str]:
        """Who is to hear of this workspace's calls: a lasting key for each, and its address today."""

    @abstractmethod
    def send(self, delivery: Delivery, call: Call, address: str) -> Receipt:
        """Sends one message, or raises `Undelivered`."""

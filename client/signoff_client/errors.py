"""Everything that the client raises."""

from .records import Call, JsonObject, ToolCall


class SignoffError(Exception):
    """Raised by a gate, any of these means that the tool did not run this time."""

    @property
    def message(self) -> str:
        """Text to give the model."""
        return str(self)


class ConfigError(SignoffError):
    """A setting or an option is missing, malformed or unsafe."""


class InvalidInput(SignoffError):
    """A value can't travel between the agent and the reviewer unchanged."""


class Unreachable(SignoffError):
    """The server gave no usable answer, even after retries."""

    def __init__(self, message: str, temporary: bool = False, foreign: bool = False) -> None:
        super().__init__(message)
        self.temporary = temporary  # An outage, as opposed to a wrong address or certificate.
        # Something else answered. At an address that has worked, that is a proxy during a restart.
        self.foreign = foreign


class ApiError(SignoffError):
    """The server refused a request."""

    def __init__(self, status: int, problem: JsonObject) -> None:
        super().__init__(status, problem)
        self.status = status
        self.problem = problem
        self.code: str = problem.get("code", "")
        self.call = Call(problem["call"]) if problem.get("call") else None

    def __str__(self) -> str:
        return f"Signoff refused the request ({self.status}): {self.problem.get('detail') or self.code}"


class HeldBack(ApiError):
    """The agent is paused, or over its rate limit. Nothing changed. A gate waits and asks again."""

    def __init__(self, status: int, problem: JsonObject, retry_after: float = 1) -> None:
        super().__init__(status, problem)
        self.retry_after = retry_after


class Pending(SignoffError):
    """The call needs a person, and the caller would rather pause than wait."""

    def __init__(self, request: ToolCall) -> None:
        super().__init__(request)
        self.request = request  # The one to enqueue: it knows where the server said to look.

    def __str__(self) -> str:
        return "The call needs a person's approval."


class Waiting(SignoffError):
    """The call is in the queue. Make it again, with the same run and `call_id`, once it is decided."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.call = call

    def __str__(self) -> str:
        return f"The call has not run: it is waiting for approval at {self.call.url}"


class TimedOut(SignoffError):
    """The caller's time limit passed with no decision, or with the agent held back. Nothing still waits."""


class NotRun(SignoffError):
    """The server's answer was something other than "run it". `message` is in the server's words."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self.call = call

    def __str__(self) -> str:
        return self.call.message or f"The call was not run. Its status is {self.call.status}."


class Denied(NotRun):
    """A person or a rule said no."""


class Redirected(NotRun):
    """A person gave a new instruction instead."""


class Answered(NotRun):
    """The call was a question, and `call.decision["answers"]` holds the answers."""


class Expired(NotRun):
    """Its deadline passed. Nobody denied it."""


class Cancelled(NotRun):
    """It was withdrawn, its run was stopped, or what it depended on changed."""


class AlreadyClaimed(NotRun):
    """An earlier attempt used the approval. `call.status` and `call.output` say how that went."""


def not_run(call: Call) -> NotRun:
    kinds: dict[str, type[NotRun]] = {
        "denied": Denied,
        "redirected": Redirected,
        "answered": Answered,
        "expired": Expired,
        "cancelled": Cancelled,
        **dict.fromkeys(("running", "succeeded", "failed", "unknown"), AlreadyClaimed),
    }
    if call.status == "answered" and call.erased_at:
        return NotRun(call)  # The answers are gone.
    return kinds.get(call.status, NotRun)(call)


def not_submitted(error: Exception) -> str:
    """What to tell the model when nobody could be asked."""
    return f"This call was not run, because it could not be put up for approval. {error}"

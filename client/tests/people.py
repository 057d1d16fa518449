"""A reviewer who decides through the API."""

from harness.server import wait_until
from signoff_client import Client

REVIEWER = "reviewer@example.com"


class Reviewer(Client):
    def __init__(self, url, token):
        super().__init__(url, token)
        self._plans = []
        self.seen = []

    def will(self, action, **details):
        """Plans the decision on the next call that waits. `action` may be a function of the call."""
        self._plans.append((action, details))

    def notice(self, call):
        self.seen.append(call)
        if self._plans:
            action, details = self._plans.pop(0)
            action(call) if callable(action) else self.choose(call, action, **details)

    def choose(self, call, action, **details):
        return self.decide(call.id, action, digest=call.digest, **details)

    def calls(self, run, status=None):
        """Oldest first."""
        return self.list_calls(run=run, status=status, limit=None)[::-1]

    def statuses(self, run):
        return [call.status for call in self.calls(run)]

    def awaited(self, run, status="pending"):
        return wait_until(lambda: self.calls(run, status), f"a {status} call")[0]

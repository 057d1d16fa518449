"""Reviewers who race each other for the same calls, through the API and in Slack."""

import http.client
import random
import threading
import traceback
from contextlib import suppress

from signoff_client import ApiError

from faults.journal import Witness

WORDS = {"approve": {}, "deny": {"reason": "Not this one"}, "redirect": {"instruction": "Ask the customer"}}
# Later than this, Slack's acknowledgement says only that Signoff is still at work.
PROMPT_SECONDS = 2.4


class Reviewer(threading.Thread):
    """With `notices`, they touch only what both Slack and email have announced."""

    def __init__(self, email, url, token, journal, seed, notices=None, slack_user=None):
        super().__init__(daemon=True)
        self.email, self.url, self.journal = email, url, journal
        self.notices, self.slack_user = notices, slack_user
        self.client = Witness(url, token, journal)
        self.chance = random.Random(f"{seed} {email}")
        self.leaving = threading.Event()

    def run(self):
        try:
            while not self.leaving.wait(self.chance.uniform(0.05, 0.25)):
                pending = self.client.list_calls(status="pending")
                for call in self.chance.sample(pending, min(len(pending), 8)):
                    if not self.notices or self.notices.has_all(call.id):
                        self.review(call)
        except Exception:
            self.journal.write("crashed", why=traceback.format_exc())
        finally:
            self.client.close()

    def review(self, call):
        (action,) = self.chance.choices(["approve", "edit", "deny", "redirect"], [14, 3, 2, 1])
        input, details = call.input, WORDS.get(action)
        if action == "edit":
            input = input | {"amount": self.chance.randrange(1, 700), "note": f"edit {self.chance.random()}"}
            details = {"input": input}
        elif action == "deny" and self.chance.random() < 0.2:
            details = details | {"stop": True}
        facts = {"id": call.id, "by": self.email, "action": action, "digest": call.digest, "input": input}
        if self.notices and action != "edit" and self.chance.random() < 0.8:
            message = self.notices.in_slack[call.id][-1].copy()
            if message.buttons.get("Approve", {}).get("value") == f"{call.id} {call.digest}":
                self.journal.write("deciding", **facts)
                with suppress(OSError, http.client.HTTPException):
                    if self.click(message, action):
                        self.journal.write("decided", channel="slack", **facts)
                return
        self.journal.write("deciding", **facts)
        try:
            self.client.decide(call.id, action, digest=call.digest, **details)
        except ApiError as refusal:
            if refusal.status != 409:
                raise
        else:
            self.journal.write("decided", channel="api", **facts)

    def click(self, message, action):
        """Whether the reviewer is left to believe that it counted."""
        click = self.notices.slack.click(self.url, message, action.title(), self.slack_user)
        if action == "approve":
            replies = [reply["text"].startswith("Your approval is recorded") for reply in click.private]
            return click.status == 200 and click.seconds < PROMPT_SECONDS and all(replies)
        return bool(click.modal) and not click.modal.submit(**WORDS[action]).views

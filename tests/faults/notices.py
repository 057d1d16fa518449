"""Which calls the Slack stand-in and the mail server have really been told of."""

import json
import re
import threading
from collections import defaultdict

_CALL_URL = re.compile(r"/calls/([0-9a-f-]{36})")


class Notices:
    def __init__(self, slack, mailbox):
        self.slack, self.mailbox = slack, mailbox
        self.in_slack, self.by_email = defaultdict(list), set()
        self._posts = self._mails = 0
        self._lock = threading.Lock()

    def catch_up(self):
        with self._lock:
            for message in self.slack.messages[self._posts :]:
                self._posts += 1
                for id in set(_CALL_URL.findall(json.dumps(message.history[0]))):
                    self.in_slack[id].append(message)
            for mail in self.mailbox.mails[self._mails :]:
                self._mails += 1
                self.by_email.update(_CALL_URL.findall(mail.text))

    def has_all(self, id):
        self.catch_up()
        return id in self.in_slack and id in self.by_email

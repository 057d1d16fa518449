"""Someone at the sign-in pages, with cookies of their own and no scripts."""

import base64
import html
import re
import time

import httpx
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings

from audit.models import Event
from harness.server import PASSWORD


def app_code(key, steps_ahead=0):
    """What an authenticator app shows. Each code works once, and the next one is accepted early."""
    app = TOTP(base64.b32decode(key.replace(" ", "")), 6, SHA1(), 30)
    return app.generate(time.time() + 30 * steps_ahead).decode()


def story(team):
    """The kinds of the workspace's events about people, after they were added."""
    events = Event.objects.filter(workspace_id=team.id, kind__startswith="person.").order_by("id")
    return [event.kind.removeprefix("person.") for event in events if event.kind != "person.added"]


class Visitor:
    def __init__(self, url):
        # Plain HTTP needs no trust store, and loading one is slow.
        self.http = httpx.Client(base_url=url, follow_redirects=True, timeout=30, verify=False)
        self.get("/accounts/login/")

    @property
    def text(self):
        return html.unescape(self.page.text)

    @property
    def is_in(self):
        return self.http.get("/accounts/me", follow_redirects=False).status_code == 200

    def get(self, path):
        self.page = self.http.get(path)
        return self.page

    def post(self, path, **form):
        token = self.http.cookies[settings.CSRF_COOKIE_NAME]
        self.page = self.http.post(path, data=form, headers={"X-CSRFToken": token})
        return self.page

    def find(self, pattern):
        return re.search(pattern, self.text, re.S)[1]

    def sign_in(self, email, password=PASSWORD):
        self.post("/accounts/login/", login=email, password=password)
        return self

    def add_factor(self):
        """Returns the app's key and the recovery codes."""
        self.get("/accounts/me/factor/new")
        key, offer = self.find(r'id="key">(.*?)<'), self.find(r'name="offer" value="(.*?)"')
        self.post("/accounts/me/factor/new", offer=offer, current=PASSWORD, code=app_code(key))
        return key, self.recovery_codes()

    def recovery_codes(self):
        return self.find(r'id="codes">(.*?)<').splitlines()

import html
import re
import uuid

import pytest
from harness.sessions import page_client

from accounts.models import User


class Browser:
    """Someone at the shared server's pages, acting in one workspace."""

    def __init__(self, server, person, workspace):
        self.http, self.workspace = page_client(server, person), workspace

    def get(self, path):
        return self._seen(self.http.get(path))

    def post(self, path, action="", **form):
        where = {"workspace": self.workspace.id} if self.workspace else {}
        return self._seen(self.http.post(path, data=where | form | {"action": action}))

    def copy(self, pattern):
        return re.search(pattern, self.text)[0]

    def invite(self, email, role="reviewer"):
        assert self.post("/admin", "invite", email=email, role=role) == 200
        return self.copy(r"/accounts/invitation/[\w-]+")

    def about(self, person, action, **form):
        return self.post(f"/admin/people/{User.objects.get(email=person.name).pk}", action, **form)

    def enters(self, workspace):
        """Any form's refusal would do: only a member gets as far as the one about its action."""
        return self.post("/accounts/tokens", workspace=workspace.id) == 422

    def _seen(self, response):
        self.response, self.text = response, html.unescape(response.text)
        return response.status_code


@pytest.fixture
def browse(server):
    browsers = []

    def new(person=None, workspace=None):
        browsers.append(Browser(server, person, workspace))
        return browsers[-1]

    yield new
    for each in browsers:
        each.http.close()


@pytest.fixture
def admin(team):
    return team.person("admin")


@pytest.fixture
def desk(browse, admin, team):
    return browse(admin, team)


@pytest.fixture
def address():
    return f"new-{uuid.uuid4().hex[:8]}@example.com"

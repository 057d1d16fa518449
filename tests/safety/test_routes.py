"""Every route, as every kind of caller, against the table in harness/routes.py."""

import ast
import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import import_module

import httpx
import pytest
from django.urls import reverse
from harness import routes
from harness.routes import find_pages
from harness.server import REPO, wait_until
from harness.sessions import page_client
from harness.team import Team
from harness.world import Watch, World
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agents.routing import ENDPOINTS, PREFIX

_PLAIN = ast.Constant | ast.Name | ast.Attribute | ast.JoinedStr | ast.FormattedValue | ast.Load


def find_other_paths():
    """Plain ASGI code has no table of routes, so this reads the paths in each module that looks at one."""
    found = []
    for package in REPO.glob("*/__init__.py"):
        for file in package.parent.rglob("*.py"):
            if 'scope["path"]' in (source := file.read_text()):
                names = vars(import_module(".".join(file.relative_to(REPO).with_suffix("").parts)))
                for node in ast.walk(ast.parse(source)):
                    if isinstance(node, ast.expr) and all(
                        isinstance(each, _PLAIN) for each in ast.walk(node)
                    ):
                        with suppress(NameError):  # a local variable
                            found.append(eval(ast.unparse(node), dict(names)))
    return {each for each in found if isinstance(each, str) and re.fullmatch(r"/\w[\w/.-]*", each)}


def test_the_table_knows_every_route():
    assert find_other_paths() == routes.OTHER_PATHS.keys()  # this also loads the API's endpoints
    assert find_pages().keys() == routes.PAGES.keys()
    assert ENDPOINTS.keys() == routes.API.keys()


@dataclass
class Route:
    name: str
    path: str
    get: str
    post: str
    fields: dict | None = None


class Walk:
    def __init__(self, server, stack):
        self.ours, self.theirs = ours, theirs = World(Team(server)), World(Team(server))
        for world in (ours, theirs):
            stack.callback(world.team.close)
        ours.furnish()
        theirs.agent.submit(f"make {theirs.marker}")
        people = {"R": ours.reviewer, "U": ours.auditor, "A": ours.admin, "X": theirs.admin}
        self.callers = people | {"G": ours.agent, "O": ours.other_agent, "S": None}
        # A person has a session for the pages and a token for the API. An agent tries its token on both.
        self.clients = {
            who: stack.enter_context(page_client(server, people.get(who))) for who in self.callers
        }
        self.own = {who: (theirs if who == "X" else ours).own_values(people[who].name) for who in people}
        for world in (ours, theirs):
            wait_until(lambda world=world: world.admin.get("checkpoint").is_success, "the first seal")
        self.faults, self.showed_marker = [], set()

    def routes(self):
        values, pages = vars(self.ours), find_pages()
        for name, row in routes.PAGES.items():
            secret = self.ours.secrets.get(name, "unknown").rpartition("/")[2]
            known = values | {"secret": secret, "number": self.ours.numbers.get(name)}
            arguments = {each: known[each] for each in pages[name].pattern.converters}
            yield Route(name, reverse(name, kwargs=arguments), *row)
        for name, row in routes.API.items():
            id = self.ours.run_id if name.startswith("runs") else self.ours.call_id
            yield Route(PREFIX + name, PREFIX + name.format(id=id, number=self.ours.grant_id), *row)
        for path, row in routes.OTHER_PATHS.items():
            yield Route(path, path, *row)

    def filled(self, value, who):
        if isinstance(value, dict):
            return {name: self.filled(each, who) for name, each in value.items()}
        if isinstance(value, list):
            return [self.filled(each, who) for each in value]
        return value.format(**vars(self.ours), **self.own.get(who, self.own["R"]))

    def ask(self, route, method, who):
        is_api, fields = route.path.startswith("/api/"), self.filled(route.fields or {}, who)
        has_token = who in routes.AGENTS or (is_api and who != "S")
        options = {"headers": {"Authorization": f"Bearer {self.callers[who].token}"} if has_token else {}}
        if method == "POST":
            options["json" if is_api else "data"] = fields
        elif not (is_api and route.post):
            options["params"] = fields
        answer = self.clients[who].request(method, route.path, **options)

        status, may = answer.status_code, who in (route.get if method == "GET" else route.post)
        to_sign_in = answer.headers.get("location", "").startswith(reverse("account_login"))
        is_refused = status in (401, 403, 404, 405, 410) or (to_sign_in and route.name != "account_logout")
        said = f"{method} {route.name} as {who}"
        if status >= 500 or is_refused == may:
            self.faults.append(f"{said}: {status}, though it {'may' if may else 'may not'}")
        if self.ours.marker in answer.text:
            self.showed_marker.add(who)
            if who in "XOS" or not may:
                self.faults.append(f"{said}: shows what is not theirs")
        if self.theirs.marker in answer.text and who != "X":
            self.faults.append(f"{said}: shows the other workspace")

    def expect_no_change(self, watch, route, by, but=frozenset()):
        if tables := watch.changed() - but:
            self.faults.append(f"{route.name}: {by} changed {sorted(tables)}")

    def opens_socket(self, path, who):
        client, caller = self.clients[who], self.callers[who]
        origin = str(client.base_url).rstrip("/")
        headers = {"Cookie": "; ".join(f"{each.name}={each.value}" for each in client.cookies.jar)}
        headers |= {"Authorization": f"Bearer {caller.token}"} if caller else {}
        url = httpx.URL(origin + path, scheme="ws", params={"workspace": self.ours.workspace_id})
        try:
            with connect(str(url), origin=origin, additional_headers=headers, proxy=None):
                return True
        except InvalidStatus as refusal:
            assert refusal.response.status_code == 403
            return False


@pytest.fixture
def walk(server):
    with ExitStack() as stack:
        yield Walk(server, stack)


def test_each_caller_gets_what_the_table_says_and_no_more(walk):
    for path in [*routes.OTHER_PATHS, "/"]:
        assert "".join(who for who in walk.callers if walk.opens_socket(path, who)) == routes.SOCKETS.get(
            path, ""
        )

    everything = sorted(walk.routes(), key=lambda route: route.name == "account_logout")
    both = Watch(walk.ours, walk.theirs)
    for route in everything:
        for who in walk.callers:
            if who not in route.post:
                walk.ask(route, "POST", who)
            if who not in route.get:
                walk.ask(route, "GET", who)
        if route.name in routes.LOGGED_GETS:
            walk.expect_no_change(both, route, "a refused request")
        for who in route.get:
            walk.ask(route, "GET", who)
        walk.expect_no_change(both, route, "a GET or a refusal", routes.LOGGED_GETS.get(route.name, set()))
    assert walk.showed_marker >= set("RUAG")

    ours = Watch(walk.ours)
    for route in everything:
        if "X" in route.post and route.name not in routes.SPENT_BY_USE:
            walk.ask(route, "POST", "X")
            walk.expect_no_change(ours, route, "another workspace's admin")

    # Last, as these use the objects up. A conflict with an earlier one still shows that the caller got in.
    for route in everything:
        for who in route.post[:1] if route.name in routes.SPENT_BY_USE else route.post.replace("X", ""):
            walk.ask(route, "POST", who)
    assert not walk.faults, "\n".join(walk.faults)
    assert {"approvals_call", "policy_grant", "webhooks_endpoint", "audit_event"} <= ours.changed()

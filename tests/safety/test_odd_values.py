"""An odd value in any field of any request is taken or refused. It never makes the server fail."""

import json
import uuid
from collections import Counter
from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin, urlsplit

import pytest
from django.urls import reverse
from harness import evidence, routes
from harness.api import ok
from harness.odd import TEXTS, spoiled
from harness.routes import find_pages
from harness.sessions import page_client
from harness.world import World

from agents.app import description
from agents.routing import PREFIX

CALL = {"run": "{fresh}", "call_id": "1", "tool": "Bash", "input": {"command": "make"}, "cwd": "/srv/app"}
QUESTION = {
    "question": "Which?",
    "header": "Pick",
    "options": [{"label": each, "description": each} for each in "ab"],
}
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer", "maximum": 9, "title": "Sum"}}}
DECISION = {"digest": "{digest}"}
# Beside those of the table of routes, for what is nested or depends on another field.
MORE_BODIES = {
    "calls": [
        CALL,
        CALL | evidence.REFUND | {"evidence": evidence.troubled()},
        CALL | evidence.REFUND | {"schema": SCHEMA, "preconditions": {"a": "b"}},
        CALL | {"tool": "Write", "input": {"file_path": "/srv/app/a", "content": "b"}},
        CALL | {"tool": "WebFetch", "input": {"url": "https://example.com", "prompt": "b"}},
        CALL | {"tool": "AskUserQuestion", "input": {"questions": [QUESTION]}},
    ],
    "calls/{id}/decision": [
        DECISION | {"action": "approve"},
        DECISION | {"action": "edit", "input": {"command": "make test"}},
        DECISION | {"action": "redirect", "instruction": "Sample."},
    ],
    "tools": [
        {"tools": [{"name": "lookup", "description": "a", "schema": SCHEMA, "annotations": {"title": "a"}}]}
    ],
}


class Trial:
    def __init__(self, team):
        self.world = world = World(team)
        world.furnish()
        self.person = team.person("reviewer", "admin")
        self.values = {name: str(value) for name, value in vars(world).items()} | {"team.name": team.name}
        self.failures, self.statuses = [], Counter()

    def renew(self, path):
        """A call in the state that this address needs, since a value that is taken uses the last one up."""
        agent, verb = self.world.agent, path.rpartition("/")[2]
        call = agent.submit()
        if verb in ("claim", "revoke", "outcome", "heartbeat", "incident"):
            self.person.approve(call)
        if verb in ("outcome", "heartbeat", "incident"):
            ok(agent.claim(call))
        self.values |= {"call_id": call["id"], "digest": call["digest"]}

    def filled(self, text):
        for name, value in (self.values | {"fresh": uuid.uuid4().hex}).items():
            text = text.replace(f"{{{name}}}", value)
        return text

    def note(self, what, response):
        self.statuses[response.status_code] += 1
        if response.status_code >= 500:
            self.failures.append(what)

    def conclude(self):
        print(self.statuses)
        assert not self.failures, "\n".join(self.failures)
        assert self.statuses[200] and self.statuses[400] + self.statuses[422]


@pytest.fixture
def trial(team):
    return Trial(team)


def encoded(fields):
    return urlencode(fields, errors="surrogatepass", safe="{}")


def field_names(operation):
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    named = [each["name"] for each in operation["parameters"] if each["in"] == "query"]
    for each in schema.get("oneOf", [schema]):
        known = description()["components"]["schemas"].get(each.get("$ref", "").rpartition("/")[2], each)
        named += known.get("properties", ())
    return named


def test_the_api(trial):
    world = trial.world
    for name, (get, post, *example) in routes.API.items():
        for method, operation in description()["paths"][PREFIX + name].items():
            caller = world.agent if "G" in (get if method == "get" else post) else trial.person
            base = example[0] if example and (method == "post" or not post) else {}
            for body in [base, *(MORE_BODIES.get(name, []) if method == "post" else [])]:
                whole = dict.fromkeys(field_names(operation), ...) | body
                count = 40 if name == "calls" else 6
                for label, sent in spoiled(whole, count, **{"values": TEXTS} if method == "get" else {}):
                    sent = {field: value for field, value in sent.items() if value is not ...}
                    if name.startswith("calls/") and method == "post" and "reveal" not in name:
                        trial.renew(name)
                    row = (
                        world.call_id
                        if "reveal" in name
                        else trial.values[f"{name.split('s/')[0]}_id"]
                        if "{id}" in name
                        else ""
                    )
                    path = name.format(id=row, number=world.grant_id)
                    if method == "get":
                        response = caller.http.get(f"{path}?{encoded(sent)}")
                    else:
                        response = caller.http.post(path, content=trial.filled(json.dumps(sent)))
                    trial.note(f"{method} {name} {label}", response)
                    if name == "calls" and response.status_code == 201:
                        trial.note(
                            f"the record of {label}",
                            trial.person.get(f"calls/{response.json()['id']}/record"),
                        )
                    if name == "pause":
                        trial.person.post("resume")
    trial.conclude()


class Forms(HTMLParser):
    """Each form of a page as (method, address, fields), once for each of its named buttons."""

    def __init__(self, page):
        super().__init__()
        self.found, self._page, self._fields, self._buttons = [], page.url.path, {}, []
        self.feed(page.text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self._form, self._fields, self._buttons = attrs, {}, []
        elif tag == "button" and attrs.get("name"):
            self._buttons.append({attrs["name"]: attrs.get("value") or ""})
        elif tag in ("input", "select", "textarea") and attrs.get("name") not in (
            None,
            "csrfmiddlewaretoken",
        ):
            self._fields[attrs["name"]] = attrs.get("value") or ("Sample" if tag == "textarea" else "")

    def handle_endtag(self, tag):
        if tag == "form":
            address = urlsplit(urljoin(self._page, self._form.get("action") or "")).path
            for button in self._buttons or [{}]:
                self.found.append((self._form.get("method", "get").lower(), address, self._fields | button))


QUERY = (
    "before",
    "after",
    "cursor",
    "call",
    "run",
    "view",
    "workspace",
    "zone",
    "from",
    "next",
    "preset",
    "format",
)
QUERY += ("q", "days", "agent", "checkpoint_size", "page")
# These end the session, hash a password each time, or send something elsewhere.
LEFT_OUT = ("account_logout", "account_login", "webhooks", "webhook")


def test_the_pages(server, trial):
    world, pages, forms = trial.world, find_pages(), {}
    known = vars(world) | {"secret": "unknown"}
    with page_client(server, trial.person) as browser:
        for name, (_, post, *example) in routes.PAGES.items():
            values = known | {"number": world.numbers.get(name)}
            path = reverse(name, kwargs={each: values[each] for each in pages[name].pattern.converters})
            found = Forms(browser.get(path)).found if name != "export" else []
            found += [("post", path, example[0])] if post and example else []
            found += [("get", path, dict.fromkeys(QUERY, ...))]
            for method, address, fields in found:
                forms[method, address, *fields, fields.get("action"), fields.get("do")] = fields
        left_out = [reverse(name) for name in LEFT_OUT if not pages[name].pattern.converters]
        # Queries first, while everything is still there.
        for (method, address, *_), fields in sorted(forms.items(), key=lambda form: form[0][0]):
            if method == "post" and address.startswith(tuple(left_out)):
                continue
            for label, sent in spoiled(fields, 1, TEXTS):
                text, path = (
                    encoded({name: value for name, value in sent.items() if value is not ...}),
                    address,
                )
                if method == "get":
                    response = browser.get(f"{path}?{text}")
                else:
                    if world.call_id in path:
                        trial.renew(path)
                        path, text = (
                            path.replace(world.call_id, "{call_id}"),
                            text.replace(world.digest, "{digest}"),
                        )
                    form = {"Content-Type": "application/x-www-form-urlencoded"}
                    response = browser.post(trial.filled(path), content=trial.filled(text), headers=form)
                    if address == reverse("brakes"):
                        trial.person.post("resume")
                trial.note(
                    f"{method} {address} {fields.get('action', fields.get('do', ''))} {label}", response
                )
        assert browser.get("/").status_code == 200
    trial.conclude()

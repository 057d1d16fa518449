"""Webhooks from a real server to a receiver on loopback. `standardwebhooks` checks the signatures."""

import html
import re

import pytest
from harness.api import ok
from harness.server import wait_until
from standardwebhooks import Webhook, WebhookVerificationError

from notifications.webhooks.events import MEANINGS

PAGE = "/settings/webhooks"


class Hook:
    def __init__(self, office, url, **changes):
        self.office = office
        self.form = {"url": url, "events": list(MEANINGS), "allows_private": "on"} | changes
        self.form = {name: value for name, value in self.form.items() if value}
        page = office.admin.send(PAGE, **self.form).text
        self.secret, self.path = secret_in(page), re.findall(rf"{PAGE}/\d+", page)[-1]

    def do(self, verb, **form):
        return html.unescape(self.office.admin.send(self.path, do=verb, **form).text)


def secret_in(page):
    (secret,) = re.findall(r"whsec_[^<]+", page)
    return secret


@pytest.fixture
def hook(office, receiver):
    return Hook(office, f"{receiver.url}/hook", name="Pager")


def test_each_way_that_a_call_can_go_gives_signed_events(office, receiver, hook):
    agent, reviewer = office.agent, office.first
    done, denied, redirected, withdrawn, lost = office.submit_many(5)
    ok(agent.claim(reviewer.approve(done)))
    ok(agent.post(f"calls/{done['id']}/outcome", status="succeeded"))
    ok(reviewer.decide(denied, "deny", reason="No"))
    ok(reviewer.decide(redirected, "redirect", instruction="Ask first"))
    ok(agent.post(f"calls/{withdrawn['id']}/cancel"))
    office.lose_track_of(reviewer.approve(lost))
    ok(agent.post(f"calls/{lost['id']}/outcome", status="failed"))
    expired = agent.read(agent.submit(expires_in=0.1), wait=30)
    allowed = agent.submit(tool="Read", input={"file_path": "/srv/app/README.md"})
    office.settle()
    events = [Webhook(hook.secret).verify(post.body, post.headers) for post in receiver.posts]

    def story(call):
        own = [event for event in events if event["data"]["id"] == call["id"]]
        return " ".join(f"{event['type'].removeprefix('call.')}:{event['data']['status']}" for event in own)

    assert story(done) == "requested:pending decided:approved finished:succeeded"
    assert story(denied) == "requested:pending decided:denied"
    assert story(redirected) == "requested:pending decided:redirected"
    assert story(withdrawn) == "requested:pending cancelled:cancelled"
    assert story(lost) == "requested:pending decided:approved unknown:unknown finished:failed"
    assert story(expired) == "requested:pending expired:expired"
    assert story(allowed) == ""
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == len(events)
    assert all(event["data"]["decision"] is None for event in events if event["type"] == "call.requested")
    page = reviewer.look(done["url"]).text
    assert "told Pager by webhook" in page and receiver.url not in page


def test_an_agent_can_resume_from_the_event_alone(office, receiver):
    Hook(office, f"{receiver.url}/hook", events=["call.decided"])
    call = office.agent.submit(run="thread-7", call_id="step-2")
    ok(office.first.decide(call, "edit", input={"command": "make staging"}))
    office.settle()
    (data,) = (post.event["data"] for post in receiver.posts)
    assert (data["run"], data["call_id"], data["decision"]["action"]) == ("thread-7", "step-2", "edit")
    claim = ok(office.agent.http.post(f"{data['api_url']}/claim", json={"digest": data["digest"]}))
    assert claim["claimed"] and claim["input"] == {"command": "make staging"}


def test_bodies_are_small_and_masked_and_stay_in_their_workspace(office, new_office, receiver, hook):
    secret, long = "hunter2-s3cret", "😀" * 255
    new_office().agent.submit()
    call = office.agent.submit(
        f"curl https://me:{secret}@example.com/{'x' * 100_000}", run=long, call_id=long
    )
    ok(office.first.decide(call, "deny", reason=f"token={secret} " * 200))
    office.settle()
    assert [post.event["data"]["run"] for post in receiver.posts] == [long, long]
    assert all(len(post.body) < 8000 and secret.encode() not in post.body for post in receiver.posts)


def test_a_burst_is_not_gathered(office, receiver, hook):
    calls = office.submit_many(30)
    office.settle()
    assert [post.event["data"]["id"] for post in receiver.posts] == [call["id"] for call in calls]


def test_the_secret_is_shown_once_and_is_stored_nowhere(site, office, hook):
    assert "whsec_" not in office.admin.look(PAGE).text
    assert "already an endpoint" in office.admin.send(PAGE, **hook.form).text
    tables = ("webhooks_endpoint", "audit_content", "audit_event", "django_session")
    stored = str([site.sql(f"SELECT * FROM {table}") for table in tables]) + site.server.log
    assert hook.secret.removeprefix("whsec_") not in stored


def test_after_a_rotation_both_secrets_work_for_a_day(site, office, receiver, hook):
    (salt,) = re.findall(r'name="salt" value="(\w+)"', office.admin.look(PAGE).text)
    new = secret_in(hook.do("rotate", salt=salt))
    assert "already replaced" in hook.do("rotate", salt=salt)
    hook.do("test")
    site.sql("UPDATE webhooks_endpoint SET old_salt_until = now() WHERE workspace_id = %s", office.id)
    hook.do("test")
    during, after = receiver.posts
    for secret, post in ((hook.secret, during), (new, during), (new, after)):
        assert Webhook(secret).verify(post.body, post.headers)["type"] == "endpoint.test"
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(after.body, after.headers)


def test_an_admin_tests_disables_changes_and_removes_an_endpoint(office, receiver, hook):
    def paths_of_a_new_call():
        before = len(receiver.posts)
        office.agent.submit()
        office.settle()
        return [post.path for post in receiver.posts[before:]]

    assert "took the test event" in hook.do("test")
    hook.do("disable")
    assert paths_of_a_new_call() == []
    hook.do("enable")
    assert "is a private address" in hook.do("change", url=receiver.url, events="call.requested")
    hook.do("change", **hook.form | {"url": f" {receiver.url}/new?key=é "})
    assert paths_of_a_new_call() == ["/new?key=%C3%A9"]
    hook.do("remove")
    assert paths_of_a_new_call() == []
    verbs = ("added", "tested", "disabled", "enabled", "changed", "removed")
    assert office.audit_kinds("webhook.") == [f"webhook.{verb}" for verb in verbs]


def test_only_the_workspaces_admins_reach_an_endpoint(office, new_office, receiver, hook):
    stranger = new_office().admin
    assert office.first.look(PAGE).status_code == office.first.send(PAGE, **hook.form).status_code == 403
    for verb in ("change", "test", "enable", "disable", "rotate", "remove"):
        assert office.first.send(hook.path, do=verb, **hook.form).status_code == 403
        assert stranger.send(hook.path, do=verb, **hook.form).status_code == 404
    assert receiver.url not in stranger.look(PAGE).text and not receiver.posts


def test_a_name_that_leads_to_loopback_is_not_connected_to(office, receiver):
    hook = Hook(office, f"https://127.1:{receiver.port}/", allows_private="")
    assert "leads to a private address" in hook.do("test")
    assert "leads to a private address" in office.wait_for_error(office.agent.submit(), "webhook")
    assert receiver.connections == 0


def test_a_retry_is_the_same_event_and_holds_up_no_other(office, receiver, hook):
    receiver.answers["/hook"] = (500, {})
    call = office.agent.submit()
    assert office.wait_for_error(call, "webhook") == "The endpoint answered 500"
    assert not office.site.sql("SELECT 1 FROM notifications_lane WHERE paused_until IS NOT NULL")
    receiver.answers.clear()
    office.settle()
    assert len(receiver.posts) > 1
    assert len({(post.headers["webhook-id"], post.body) for post in receiver.posts}) == 1


def test_retry_after_pauses_that_endpoint_alone(office, receiver, hook):
    Hook(office, f"{receiver.url}/other")
    receiver.answers["/hook"] = (429, {"Retry-After": "1800"})
    office.wait_for_error(office.agent.submit(), "webhook")
    receiver.answers.clear()
    office.pass_time(1700)
    office.agent.submit()
    wait_until(lambda: len(receiver.at("/other")) == 2)
    assert len(receiver.at("/hook")) == 1
    office.pass_time(100)
    office.settle()
    assert len(receiver.at("/hook")) == 3


def test_410_disables_the_endpoint(office, receiver, hook):
    receiver.answers["/hook"] = (410, {})
    office.submit_many(3)
    office.settle()
    assert len(receiver.posts) == 1
    assert "It answered 410 Gone." in office.admin.look(PAGE).text
    assert office.audit_kinds("webhook.")[-1] == "webhook.disabled"


def test_events_are_given_up_after_three_days_and_can_be_retried(office, receiver, hook):
    receiver.answers["/hook"] = (503, {"Retry-After": "600"})
    calls = office.submit_many(5)
    office.wait_for_error(calls[0], "webhook")
    office.site.planned()
    office.pass_time(71 * 3600)
    wait_until(lambda: office.count("channel = 'webhook' AND error <> ''") == 2)
    assert not office.count("state = 'failed'")
    office.pass_time(2 * 3600)
    wait_until(lambda: office.count("state = 'failed'") == 5)
    assert len(receiver.posts) == 3 and len(office.logged("notification.failed", "webhook")) == 5
    receiver.answers.clear()
    office.admin.send("/settings/deliveries", retry="all")
    office.settle()
    assert len(office.logged(channel="webhook")) == 5


def test_hanging_lanes_delay_no_other(site, office, receiver, hook):
    for n in range(4):
        receiver.answers[f"/{n}"] = "hang"
        Hook(office, f"{receiver.url}/{n}")
    site.mailbox.stalled, before = True, site.mailbox.stalls
    office.agent.submit()
    wait_until(lambda: site.mailbox.stalls > before and len(receiver.posts) == 5)
    office.submit_many(20)  # more than the worker has threads
    wait_until(lambda: len(receiver.at("/hook")) == 21)
    # Each of the others is still in its first try.
    assert not office.count("error <> ''") and len(receiver.posts) == 25
    for n in range(4):
        del receiver.answers[f"/{n}"]
    receiver.released.set()
    site.mailbox.stalled = False
    office.settle()
    assert len(office.logged(channel="webhook")) == 5 * 21 and len(office.logged()) == 2 * 21


def test_endpoints_that_all_hang_delay_no_email(office, receiver):
    for n in range(20):
        receiver.answers[f"/{n}"] = "hang"
        Hook(office, f"{receiver.url}/{n}")
    assert "can have 20 endpoints" in office.admin.send(PAGE, url=receiver.url, allows_private="on").text
    office.agent.submit()
    wait_until(lambda: len(receiver.posts) >= 5)
    call = office.agent.submit()
    wait_until(lambda: office.told(call) == office.reviewers)
    assert not office.count("error <> ''")

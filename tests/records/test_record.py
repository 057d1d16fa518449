"""What the record holds besides calls: a run's provenance, and who came and went."""

from harness.api import ok, refused
from harness.server import PASSWORD
from harness.team import events, sql

from accounts import actions
from accounts.models import User
from audit.models import Event

VERSIONS = {"model": "model-1", "api": "messages", "prompt_version": "v7", "toolset_version": "t3"}
SECRET = "ghp_" + "aB3d" * 9


def run_of(caller, run_id):
    return ok(caller.get(f"runs/{run_id}"))


def test_a_started_run_keeps_and_logs_its_provenance(agent, reviewer, pages):
    ids = {"trace": "4bf92f35", "mistake": SECRET}
    run = ok(agent.post("runs", run="r", profile="p", lease="l", correlation_ids=ids, **VERSIONS))
    assert run.items() >= (VERSIONS | {"correlation_ids": ids}).items()
    [started] = Event.objects.filter(run_id=run["id"])
    assert (started.data, started.content.body["correlation_ids"]["trace"]) == (VERSIONS, "4bf92f35")
    for shown in (pages(reviewer).get(f"/runs/{run['id']}").text, str(run_of(reviewer, run["id"]))):
        assert all(text in shown for text in ("4bf92f35", *VERSIONS.values()))
        assert SECRET not in shown + started.content.body_json


def test_submits_fill_in_what_the_run_lacks_and_each_is_logged(agent, reviewer):
    first = agent.submit(run="r", model="model-1")
    assert run_of(agent, first["run_id"])["api"] is None
    later = VERSIONS | {"model": "model-2"}
    second = agent.submit(run="r", call_id="2", correlation_ids={"key": SECRET}, **later)
    agent.submit(run="r", call_id="3", correlation_ids={"other": "x"})
    assert run_of(agent, first["run_id"]).items() >= (VERSIONS | {"correlation_ids": {"key": SECRET}}).items()
    assert run_of(reviewer, first["run_id"])["correlation_ids"]["key"].startswith("[secret-")
    assert events(second)[0].data.items() >= later.items()
    assert events(second)[0].content.body["correlation_ids"]["key"].startswith("[secret-")
    too_many = {str(n): "x" for n in range(21)}
    problem = refused(agent.post("runs", run="s", profile="p", lease="l", correlation_ids=too_many), 422)
    assert problem["errors"][0]["field"] == "correlation_ids"


def test_sign_ins_are_logged_in_each_of_the_persons_workspaces(team, new_team, reviewer, pages):
    other, foreign = new_team(), new_team()
    other.person("auditor", email=reviewer.name)
    user, browser = User.objects.get(email=reviewer.name), pages()
    for email, password in [
        ("nobody@example.com", "x"),
        (f" {user.email.upper()}", "x"),
        (user.email, PASSWORD),
    ]:
        browser.post("/accounts/login/", data={"login": email, "password": password})
    token = next(each.value for each in browser.cookies.jar if "csrf" in each.name and each.domain)
    browser.post("/accounts/logout/", headers={"X-CSRFToken": token})
    assert pages().get(actions.create_sign_in_link(user)).status_code == 302
    expired = actions.create_sign_in_link(user)
    sql("UPDATE accounts_onetimelink SET expires_at = now() WHERE user_id = %s", user.pk)
    assert [pages().get(expired).status_code for _ in range(2)] == [410, 410]

    def story(workspace):
        found = Event.objects.filter(workspace_id=workspace.id, kind__startswith="person.sign").order_by("id")
        return [(each.kind, each.data.get("method"), each.actor_name, each.data["user"]) for each in found]

    assert story(team) == [
        ("person.sign_in_failed", "password", "Signoff", user.pk),
        ("person.signed_in", "password", user.email, user.pk),
        ("person.signed_out", None, user.email, user.pk),
        ("person.signed_in", "link", user.email, user.pk),
        ("person.sign_in_failed", "link", "Signoff", user.pk),
    ]
    assert (story(other), story(foreign)) == (story(team), [])


def test_roles_tokens_and_reveals_are_logged(team, agent, reviewer):
    call = reviewer.read(agent.submit(tool="deploy", input={"token": SECRET}))
    ok(reviewer.post(f"calls/{call['id']}/reveal", placeholder=call["input"]["token"]))
    actions.add_user(team.operator, reviewer.name, ["auditor"])
    actions.remove_roles(team.operator, reviewer.name, ["auditor", "reviewer"])
    logged = Event.objects.filter(workspace_id=team.id).order_by("id")
    assert [(each.kind, each.data.get("roles")) for each in logged][-8:] == [
        ("person.added", ["reviewer"]),
        ("token.created", None),
        ("tool.seen", None),
        ("call.submitted", None),
        ("call.secret_revealed", None),
        ("person.changed", ["auditor", "reviewer"]),
        ("token.revoked", None),
        ("person.changed", []),
    ]

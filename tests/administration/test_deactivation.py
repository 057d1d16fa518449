import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlsplit

import aiohttp
import pytest
from django.db import connection, transaction
from harness.api import ok, refused
from harness.races import at_once
from harness.team import events
from harness.visitor import Visitor

from accounts import access, actions
from accounts.models import Membership, User
from accounts.signin import groups
from accounts.signin.config import GroupRule
from audit.models import Event
from common.errors import Conflict, Forbidden, Refusal
from notifications.slack.linking import user_of


def socket_after(server, browser, team, change):
    async def converse():
        headers = {"Cookie": "; ".join(f"{each.name}={each.value}" for each in browser.http.cookies.jar)}
        url = f"{server.url}/live?workspace={team.id}"
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(url, origin=server.url, headers=headers) as live,
        ):
            await live.receive_json(timeout=10)
            await asyncio.to_thread(change)
            return (await live.receive(timeout=10)).type

    with ThreadPoolExecutor() as thread:  # Playwright may hold this thread's event loop
        return thread.submit(asyncio.run, converse()).result()


def link_slack(team, person):
    member = SimpleNamespace(team_id="T1", id=f"U{team.id}GONE")
    actions.link_slack(team.operator, User.objects.get(email=person.name), member.team_id, member.id)
    return member


def test_everything_ends_at_once_and_stays_ended(server, team, desk, browse, agent, reviewer):
    call, theirs, member = agent.submit(), browse(reviewer), link_slack(team, reviewer)
    ok(reviewer.decide(call, "approve", remember={"scope": "subcommand", "for": "agent"}))
    assert agent.submit()["status"] == "approved"
    untouched = browse(reviewer)
    path = f"/admin/people/{User.objects.get(email=reviewer.name).pk}"

    assert (
        socket_after(server, theirs, team, lambda: desk.post(path, "deactivate")) == aiohttp.WSMsgType.CLOSE
    )
    assert theirs.get("/") == 302
    refused(reviewer.get("calls"), 401)
    assert desk.about(reviewer, "roles", role="reviewer") == 409
    assert desk.about(reviewer, "reactivate", role="reviewer") == 302

    assert untouched.get("/") == 302
    refused(reviewer.get("calls"), 401)
    assert agent.submit()["status"] == "pending"
    with pytest.raises(Forbidden, match="not linked"):
        user_of(member)
    assert browse(reviewer).get("/") == 200
    told = {event.kind: event.actor_name for event in events(call)}
    assert told["call.approved"] == reviewer.name
    assert "grant.revoked" in told


def test_their_other_workspaces_are_untouched(team, new_team, desk, browse, reviewer):
    elsewhere = new_team()
    there = elsewhere.person("reviewer", email=reviewer.name)
    theirs, member = browse(reviewer), link_slack(team, reviewer)
    assert theirs.enters(team)
    for action in ("deactivate", "reactivate"):
        assert desk.about(reviewer, action, role="reviewer") == 302
        assert theirs.enters(elsewhere)
        assert not theirs.enters(team)
        ok(there.get("calls"))
        assert access.person(user_of(member), elsewhere.id, "slack").roles == {"reviewer"}
        with pytest.raises(Forbidden):
            access.person(user_of(member), team.id, "slack")
    assert browse(reviewer).enters(team)
    assert access.person(user_of(link_slack(team, reviewer)), team.id, "slack")


def test_groups_can_t_undo_it(team, reviewer):
    actions.deactivate(team.operator, reviewer.name)
    user = User.objects.get(email=reviewer.name)
    with transaction.atomic():
        groups.apply(user, [GroupRule("ops", team.name, "role", "admin")], {"ops"})
    assert user.memberships.get().roles == []
    with pytest.raises(Conflict, match="Reactivate"):
        actions.add_user(team.operator, reviewer.name, ["admin"])


def test_an_admin_has_no_power_over_an_account_or_a_stranger(team, new_team, admin, desk, reviewer):
    actor = access.person(User.objects.get(email=admin.name), team.id, "browser")
    for attempt in (
        lambda: actions.add_user(actor, reviewer.name, ["reviewer"], "a password of mine"),
        lambda: actions.deactivate_account(actor, reviewer.name),
        lambda: actions.unlock(actor, reviewer.name),
        lambda: actions.create_user_token(actor, reviewer.name),
    ):
        with pytest.raises(Forbidden):
            attempt()
    elsewhere = new_team()
    stranger = elsewhere.person("reviewer")
    assert desk.about(stranger, "deactivate") == 404
    assert desk.about(stranger, "deactivate", workspace=elsewhere.id) == 404
    ok(stranger.get("calls"))


def test_the_last_admin_stays(team, admin, desk):
    for action in ("deactivate", "roles"):
        assert desk.about(admin, action, role="reviewer") == 409
        assert "is the last admin" in desk.text
    with pytest.raises(Conflict, match="last admin"):
        actions.remove_roles(team.operator, admin.name, ["admin"])
    with pytest.raises(Conflict, match="last admin"):
        actions.deactivate_account(team.operator, admin.name)
    ok(admin.get("calls"))


@pytest.mark.parametrize("way", ["deactivate", "set_roles", "remove_roles", "deactivate_account"])
def test_of_two_admins_who_remove_each_other_one_stays(new_team, way):
    team = new_team()
    emails = [team.person("admin").name for _ in range(2)]
    actors = [access.person(User.objects.get(email=email), team.id, "browser") for email in emails]
    if way in ("remove_roles", "deactivate_account"):
        actors = [team.operator] * 2
    more = {"set_roles": [["reviewer"]], "remove_roles": [["admin"]]}.get(way, [])

    def remove(n):
        try:
            getattr(actions, way)(actors[n], emails[1 - n], *more)
        except Refusal:
            return "refused"
        finally:
            connection.close()
        return "done"

    assert sorted(at_once(2, remove)) == ["done", "refused"]
    assert Membership.objects.filter(workspace=team.id, roles=["admin"], user__is_active=True).count() == 1


def test_the_commands_shut_a_whole_account_and_unlock_it(server, team, new_team, browse, reviewer):
    there = new_team().person("reviewer", email=reviewer.name)
    old, visitor = browse(reviewer), Visitor(server.url)
    visitor.sign_in(reviewer.name).add_factor()
    guesser = Visitor(server.url)
    for _ in range(6):
        guesser.sign_in(reviewer.name, "wrong")
    assert "Too many wrong tries" in guesser.text

    here = ["--workspace", team.name]
    *_, link = server.together(
        ["user", "deactivate", reviewer.name, *here],
        ["user", "deactivate", reviewer.name],
        ["user", "unlock", reviewer.name.upper(), *here],
    )
    link = urlsplit(link).path
    assert old.get("/") == 302
    assert not visitor.is_in
    refused(there.get("calls"), 401)
    assert guesser.sign_in(reviewer.name).is_in
    visitor.get(link)
    assert visitor.is_in
    assert browse().get(link) == 410
    assert browse(reviewer).enters(team)
    kinds = set(Event.objects.filter(workspace_id=team.id).values_list("kind", flat=True))
    assert {"person.deactivated", "person.account_deactivated", "person.unlocked"} <= kinds
    for each in (visitor, guesser):
        each.http.close()

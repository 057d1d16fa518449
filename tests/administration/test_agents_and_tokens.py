from datetime import timedelta

import httpx
import pytest
from django.contrib.sessions.models import Session
from harness.api import ok, refused
from harness.server import wait_until
from harness.team import sql

from accounts import actions
from accounts.access import hashed, holder_of
from accounts.models import Agent, Token, TokenUse
from common.executors import run

SECRET = r"signoff_[0-9a-f]{48}"


@pytest.fixture
def works(server):
    with httpx.Client(base_url=server.url, verify=False, trust_env=False) as http:
        yield (
            lambda secret: http.get("/api/v1/calls", headers={"Authorization": f"Bearer {secret}"}).is_success
        )


def token_of(secret):
    return Token.objects.get(hash=hashed(secret))


def test_an_agent_is_added_and_its_token_shown_once(team, admin, desk, browse, reviewer, works):
    desk.get("/")
    assert 'href="/admin/agents"' in desk.text
    (other := browse(reviewer)).get("/")
    assert 'href="/admin' not in other.text

    assert desk.post("/admin/agents", "add", name=" <b>deploy</b>  bot ", days=" 30 ") == 200
    secret = desk.copy(SECRET)
    assert "no-store" in desk.response.headers["cache-control"]
    assert "<b>" not in desk.response.text
    kept = [each.get_decoded() for each in Session.objects.all()], desk.response.headers.raw
    assert secret not in str([kept, sql("SELECT * FROM signin_cache"), sql("SELECT * FROM accounts_token")])
    assert works(secret)
    token = token_of(secret)
    assert round((token.expires_at - token.created_at) / timedelta(days=1)) == 30
    assert (token.agent.name, token.agent.owner.email) == ("<b>deploy</b> bot", admin.name)
    assert desk.get(f"/admin/agents/{token.agent_id}") == 200
    assert secret not in desk.text
    assert "last used" in desk.text

    assert desk.post("/admin/agents", "add", name="<B>DEPLOY</B> BOT") == 409
    for days in ("0", "soon", "3651", "9" * 40):
        assert desk.post("/admin/agents", "add", name="second", days=days) == 422
        assert 'value="second"' in desk.text
    assert Agent.objects.filter(workspace=team.id).count() == 1


def test_an_agent_gets_an_owner_a_team_and_a_cap(team, desk, agent, reviewer):
    path = f"/admin/agents/{token_of(agent.token).agent_id}"
    assert desk.post("/admin/teams", "create", name="Ops") == 302
    assert desk.post(path, "save", owner=reviewer.name, team="Ops", cap="1,000") == 302
    assert desk.post(path, "save", owner="", team="", cap="many") == 422
    found = Agent.objects.get(workspace=team.id)
    assert (found.owner.email, found.team.name, found.max_pending) == (reviewer.name, "Ops", 1000)


def test_rotation_overlaps_and_expiry_is_enforced(desk, agent, works):
    old = token_of(agent.token)
    path = f"/admin/agents/{old.agent_id}"
    assert desk.post(path, "rotate", token=old.pk, overlap="1") == 200
    new = desk.copy(SECRET)
    assert desk.post(path, "rotate", token=old.pk, overlap="24") == 409
    assert round((token_of(agent.token).expires_at - token_of(new).created_at).total_seconds() / 60) == 60
    sql("UPDATE accounts_token SET expires_at = now() + interval '1.5 s' WHERE id = %s", old.pk)
    assert works(agent.token)
    wait_until(lambda: not works(agent.token), "the token to expire", timeout=15)
    assert works(new)
    assert desk.post(path, "revoke", token=token_of(new).pk) == 302
    wait_until(lambda: not works(new), "the revocation", timeout=15)


def test_noting_a_use_is_rare_and_disturbs_no_cache(team, agent):
    def versions():
        epoch = sql("SELECT number FROM policy_epoch WHERE workspace_id = %s", team.id)
        return epoch, sql("SELECT xmin::text FROM accounts_token WHERE workspace_id = %s", team.id)

    def use():
        run(holder_of(hashed(agent.token)))
        return TokenUse.objects.get(token__workspace=team.id).at

    before, first = versions(), use()
    assert use() == first
    TokenUse.objects.filter(token__workspace=team.id).update(at=first - timedelta(seconds=61))
    assert use() > first
    assert versions() == before


def test_a_person_s_tokens_are_their_own(team, new_team, desk, browse, agent, reviewer, works):
    mine, path = browse(reviewer, team), "/accounts/tokens"
    assert mine.post(path, "token", days="7") == 200
    first = mine.copy(SECRET)
    assert desk.post(path, "rotate", token=token_of(first).pk, overlap="0") == 403
    assert mine.post(path, "rotate", token=token_of(first).pk, overlap="0") == 200
    second = mine.copy(SECRET)
    assert (works(first), works(second)) == (False, True)
    assert round((token_of(second).expires_at - token_of(second).created_at) / timedelta(days=1)) == 7

    for other, status in ((agent, 403), (team.person("auditor"), 403), (new_team().agent(), 404)):
        for action in ("rotate", "revoke"):
            assert mine.post(path, action, token=token_of(other.token).pk, overlap="0") == status
        ok(other.get("calls"))
    assert desk.about(reviewer, "revoke", token=token_of(reviewer.token).pk) == 302
    refused(reviewer.get("calls"), 401)


def test_the_commands_have_the_same_options(server, team, works, address):
    here, secret = ["--workspace", team.name], actions.create_agent_token(team.operator, "builder")
    created, rotated, listing, link, _ = server.together(
        ["token", "create", "--agent", "builder", "--expires-in", "2", *here],
        ["token", "rotate", str(token_of(secret).pk), "--overlap", "0", *here],
        ["token", "list", *here],
        ["user", "invite", address, "--role", "auditor", *here],
        ["workspace", "rename", team.name, f"{team.name} again"],
    )
    assert [works(each) for each in (secret, created, rotated)] == [False, True, True]
    assert [line.split()[5] for line in listing.splitlines()[1:]] == ["expired", "live", "live"]
    assert f"{token_of(created).expires_at:%Y-%m-%d}" in listing
    assert actions.find_invitation(link.split("/")[-1]).workspace.name == f"{team.name} again"

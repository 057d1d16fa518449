import uuid

import pytest
from harness.browser import launch
from harness.server import free_port
from harness.visitor import app_code, story
from playwright.sync_api import expect

from accounts import actions
from accounts.actions.deactivating import deactivate, reactivate
from accounts.models import Membership, Team, User
from accounts.signin import identities, passwords
from accounts.signin.config import GroupRule, oidc_provider, passwords_allowed


@pytest.fixture
def email():
    return f"new-{uuid.uuid4().hex[:8]}@example.com"


def standing(team, email):
    teams = Team.objects.filter(workspace=team.id, members__email=email).values_list("name", flat=True)
    return Membership.objects.get(workspace=team.id, user__email=email).roles, sorted(teams)


def test_in_a_browser_from_no_role_to_a_second_factor(sso, site, team, email):
    subject, complaints = sso.enrol(email), []
    with launch() as browser:
        page = browser.new_page()
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        page.on("console", lambda line: "Content Security" in line.text and complaints.append(line.text))
        page.goto(f"{site}/accounts/me")
        page.get_by_role("button", name="Continue with single sign-on").click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()
        expect(page.get_by_role("heading", name="You have no role yet")).to_be_visible(timeout=15_000)
        waiting = Membership.objects.get(user__email=email)
        assert (waiting.workspace.name, waiting.roles) == ("default", [])

        actions.add_user(team.operator, email, ["reviewer"])
        page.reload()
        page.get_by_role("link", name="Set up").click()
        expect(page.locator(".qr svg")).to_be_visible()
        page.get_by_label("Code from the app").fill(app_code(page.inner_text("#key")))
        page.get_by_role("button", name="Turn on").click()
        assert len(page.inner_text("#codes").splitlines()) == 10
    assert complaints == []
    assert not passwords.resettable().filter(email=email).exists()


def test_groups_give_and_take_only_their_own(sso, team, new_team, email):
    here, there = team.name, new_team()
    sso.use(
        GROUPS=f"ops = {here}/reviewer, {here}/auditor, {here}/team:On call, {here}/team:Chosen;"
        f"leads = {there.name.upper()}/reviewer, nowhere/admin"
    )
    actions.add_user(team.operator, email, ["auditor"])
    actions.change_team(team.operator, "chosen", add=[email])
    assert sso.sign_in(email, groups=["ops", "leads", "other"]).is_in
    assert standing(team, email) == (["auditor", "reviewer"], ["On call", "chosen"])
    assert standing(there, email) == (["reviewer"], [])

    before = story(team)
    sso.sign_in(email, groups="ops")
    assert (standing(there, email), story(team)) == (([], []), [*before, "signed_in"])
    sso.sign_in(email)
    assert standing(team, email) == (["auditor"], ["chosen"])


def test_what_is_taken_away_and_given_again_by_hand_stays(sso, team, email):
    sso.use(GROUPS=f"ops = {team.name}/auditor, {team.name}/reviewer, {team.name}/team:a, {team.name}/team:b")
    sso.sign_in(email, groups=["ops"])
    actions.remove_roles(team.operator, email, ["auditor"])
    actions.change_team(team.operator, "a", remove=[email])
    actions.add_user(team.operator, email, ["auditor"])
    actions.change_team(team.operator, "a", add=[email])
    sso.sign_in(email)
    assert standing(team, email) == (["auditor"], ["a"])


def test_what_an_admin_gives_as_well_stays(sso, visit, team, email):
    given = ["admin", "auditor", "reviewer", "team:a", "team:b"]
    sso.use(GROUPS="ops = " + ", ".join(f"{team.name}/{each}" for each in given))
    admin = visit().sign_in(team.person("admin").name)
    sso.sign_in(email, groups=["ops"])
    actions.add_user(team.operator, email, ["auditor"])
    actions.change_team(team.operator, "a", add=[email])
    page = f"/admin/people/{User.objects.get(email=email).pk}"
    assert "Keep reviewer" in admin.get(page).text
    assert "are saved" in admin.post(page, action="roles", role=given[:3], keep="reviewer").text
    sso.sign_in(email, groups=["ops"])
    sso.sign_in(email)
    assert standing(team, email) == (["auditor", "reviewer"], ["a"])


def test_a_role_from_an_invitation_stays(sso, team, email):
    sso.use(GROUPS=f"ops = {team.name}/auditor, {team.name}/reviewer")
    link = actions.invite(team.operator, email, ["auditor"]).link_to_show
    sso.sign_in(email, groups=["ops"])
    actions.accept_invitation(link.rpartition("/")[2], User.objects.get(email=email))
    sso.sign_in(email)
    assert standing(team, email)[0] == ["auditor"]


def test_the_last_admin_outlasts_their_group(sso, team, email):
    sso.use(GROUPS=f"leads={team.name}/admin", GROUPS_CLAIM="realm.roles")
    sso.sign_in(email, realm={"roles": ["leads"]})
    sso.sign_in(email)
    assert standing(team, email)[0] == ["admin"]
    team.person("admin")
    assert "no role yet" in sso.sign_in(email).text


def test_only_a_verified_address_reaches_an_account(sso, team, reviewer, email):
    for address in (reviewer.name, email):
        for verified in (False, "false", None):
            assert "has not verified" in sso.sign_in(address, email_verified=verified).text
    assert not User.objects.filter(email=email).exists()
    sso.use(TRUST_EMAIL="on", DOMAINS="@Example.com")
    assert not sso.sign_in(reviewer.name, email_verified=False).is_in
    assert "not in a domain" in sso.sign_in("someone@example.org").text
    assert "that we can use" in sso.sign_in("\N{KELVIN SIGN}@example.com").text
    assert sso.sign_in(reviewer.name.upper(), email_verified=None).is_in

    assert "another identity" in sso.sign_in(reviewer.name, sub=email).text
    identities.unlink(team.operator, reviewer.name)
    assert sso.sign_in(reviewer.name, sub=email).is_in


def test_a_deactivated_person_stays_out(sso, team, reviewer):
    sso.use(GROUPS=f"leads={team.name}/admin")
    assert sso.sign_in(reviewer.name).is_in
    User.objects.filter(email=reviewer.name).update(is_active=False)
    visitor = sso.sign_in(reviewer.name, groups=["leads"])
    assert "deactivated" in visitor.text
    assert (visitor.is_in, standing(team, reviewer.name)[0]) == (False, ["reviewer"])


def test_groups_do_not_undo_a_deactivation_nor_outlive_it(sso, team, email):
    sso.use(GROUPS=f"ops = {team.name}/reviewer; leads = {team.name}/admin, {team.name}/team:Leads")
    sso.sign_in(email, groups=["ops"])
    deactivate(team.operator, email)
    assert not sso.sign_in(email, groups=["ops", "leads"]).is_in
    reactivate(team.operator, email)
    assert standing(team, email) == (["reviewer"], [])
    sso.sign_in(email)
    assert standing(team, email) == ([], [])


def test_failures_name_their_cause(sso, visit, reviewer):
    visitor = visit()
    assert visitor.get("/accounts/oidc/start").status_code == 405
    assert "did not sign you in" in visitor.get(sso.answer(visitor, action="deny")).text
    callback = sso.answer(visitor, sub=sso.enrol(reviewer.name))
    assert "another browser" in visit().get(callback).text
    assert visitor.get(callback.replace("code=", "code=x")).status_code == 502
    sso.use(ISSUER=f"http://127.0.0.1:{free_port()}")
    assert visitor.post("/accounts/oidc/start").status_code == 502
    assert not visitor.is_in


def test_passwords_can_be_off(sso, configure, visit, reviewer):
    link = passwords.reset_link(User.objects.get(email=reviewer.name))
    configure(PASSWORDS_ALLOWED=False)
    visitor = visit()
    assert 'type="password"' not in visitor.text
    assert not visitor.sign_in(reviewer.name).is_in
    assert [visitor.get(path).status_code for path in ("/accounts/reset", link)] == [403, 403]
    assert sso.sign_in(reviewer.name).is_in


def provider_from(**given):
    given = {"ISSUER": "https://id.example.com/", "CLIENT_ID": "a", "CLIENT_SECRET": "b"} | given
    return oidc_provider(lambda name: given.get(name.removeprefix("SIGNOFF_OIDC_"), ""))


def test_settings_are_read_as_people_type_them():
    assert provider_from(
        GROUPS="CN=Ops,DC=example = Admin , R/D / Team: A/admin\r\n/x=team:a/admin;"
    ).rules == (
        GroupRule("CN=Ops,DC=example", "default", "role", "admin"),
        GroupRule("CN=Ops,DC=example", "R/D", "team", "A/admin"),
        GroupRule("/x", "default", "team", "a/admin"),
    )
    assert provider_from(ISSUER="https://id.example.com/.well-known/openid-configuration") == provider_from()
    assert provider_from(ISSUER="https://other.example.com").key != provider_from().key
    bad = [("ISSUER", "http://id.example.com"), ("CLIENT_ID", ""), ("TRUST_EMAIL", "maybe")]
    for name, value in [*bad, ("GROUPS", "ops=owner"), ("GROUPS", "admin")]:
        with pytest.raises(ValueError, match=f"SIGNOFF_OIDC_{name}"):
            provider_from(**{name: value})
    with pytest.raises(ValueError, match="nobody could sign in"):
        passwords_allowed(lambda name: "off", None)

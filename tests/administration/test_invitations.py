import re
from types import SimpleNamespace

import pytest
from django.test import Client, RequestFactory, override_settings
from harness.races import at_once
from harness.server import PASSWORD
from harness.smtp import Mailbox
from harness.team import sql

from accounts import actions
from accounts.models import Invitation, Membership, User
from accounts.signin import identities
from accounts.signin.config import oidc_provider
from common.errors import Conflict
from notifications.email.config import mail_server


def roles(team, email):
    return (
        Membership.objects.filter(workspace=team.id, user__email=email)
        .values_list("roles", flat=True)
        .first()
    )


def test_a_new_person_chooses_a_password_once(team, desk, browse, address):
    link = desk.invite(f" {address.upper()} ", ["reviewer", "auditor"])
    assert desk.get("/admin") == 200
    assert address in desk.text
    assert link not in desk.text
    assert link.split("/")[-1] not in str(sql("SELECT * FROM accounts_invitation"))

    guests = [browse(), browse()]
    assert guests[0].get(link) == 200
    assert guests[0].post(link, password="short") == 422
    assert "too short" in guests[0].text
    assert not User.objects.filter(email=address).exists()
    statuses = at_once(2, lambda n: guests[n].post(link, password=PASSWORD))
    assert sorted(statuses) in ([302, 403], [302, 410])
    assert guests[statuses.index(302)].get("/") == 200
    assert roles(team, address) == ["auditor", "reviewer"]
    assert browse().get(link) == 410


def test_an_existing_account_joins_only_when_signed_in_as_it(team, new_team, desk, browse):
    colleague = new_team().person("reviewer")
    link = desk.invite(colleague.name)
    for other in (browse(), desk):
        assert other.get(link) == 200
        assert 'type="password"' not in other.text
        assert other.post(link, password="another long password") == 403
    assert roles(team, colleague.name) is None
    before = User.objects.get(email=colleague.name).password
    assert browse(colleague).post(link, password="another long password") == 302
    assert roles(team, colleague.name) == ["reviewer"]
    assert User.objects.get(email=colleague.name).password == before


@pytest.mark.parametrize("end", ["withdrawn", "replaced", "expired", "sender demoted", "sender deactivated"])
def test_an_invitation_ends(team, admin, desk, browse, address, end):
    link = desk.invite(address, "admin")
    team.person("admin")
    if end == "withdrawn":
        assert desk.post("/admin", "withdraw", email=address) == 302
    elif end == "replaced":
        desk.invite(address)
    elif end == "expired":
        sql("UPDATE accounts_invitation SET expires_at = now() WHERE email = %s", address)
    elif end == "sender demoted":
        actions.set_roles(team.operator, admin.name, ["reviewer"])
    else:
        actions.deactivate_account(team.operator, admin.name)
    assert browse().post(link, password=PASSWORD) == 410


def test_a_refused_form_says_why_and_keeps_what_was_typed(desk, admin):
    for email, role, status, cause in (
        ("no address", "auditor", 422, "is not an email address"),
        ("a@example.com", [], 422, "Tick at least one role"),
        (admin.name, "auditor", 409, "in this workspace already"),
    ):
        assert desk.post("/admin", "invite", email=email, role=role) == status
        assert cause in desk.text
        assert f'value="{email}"' in desk.text
    assert 'value="auditor" checked' in desk.text


def test_only_the_emailed_link_proves_the_address(server, admin, browse, address):
    client = Client(HTTP_HOST="127.0.0.1")
    client.force_login(User.objects.get(email=admin.name))
    form, mailbox = {"action": "invite", "email": address, "role": "reviewer"}, Mailbox()
    with override_settings(MAIL_SERVER=mail_server(mailbox.url, "", server.url)):
        unsent = client.post("/admin", form).text
        with mailbox:
            page = client.post("/admin", form).text
    assert "The email was not sent" in unsent
    assert "/accounts/invitation/" in unsent
    [mail] = mailbox.mails
    link = re.search(r"/accounts/invitation/\S+", mail.text)[0]
    assert mail.to == [address]
    assert link not in page
    assert browse().post(link, password=PASSWORD) == 302
    assert User.objects.get(email=address).address_is_proven
    assert not Invitation.objects.filter(email=address).exists()


@pytest.mark.parametrize("way", ["command", "single sign-on"])
def test_inviting_an_address_first_gives_no_hold_on_it_elsewhere(team, new_team, desk, browse, address, way):
    early, elsewhere = browse(), new_team()
    assert early.post(desk.invite(address), password=PASSWORD) == 302
    actions.create_user_token(team.operator, address)
    actions.link_slack(team.operator, User.objects.get(email=address), "T1", f"U{team.id}FIRST")

    if way == "command":
        with pytest.raises(Conflict, match="Invite them"):
            actions.add_user(elsewhere.operator, address, ["admin"])
        user = actions.add_user(elsewhere.operator, address, ["admin"], "the true owner's words")
    else:
        known = {"ISSUER": "http://127.0.0.1", "CLIENT_ID": "a", "CLIENT_SECRET": "b"}
        known["GROUPS"] = f"ops = {elsewhere.name}/admin"
        provider = oidc_provider(lambda name: known.get(name.removeprefix("SIGNOFF_OIDC_"), ""))
        claims = {"sub": address, "email": address, "email_verified": True, "groups": ["ops"]}
        user = identities.admit(RequestFactory().get("/"), provider, claims)

    assert roles(elsewhere, address) == ["admin"]
    assert early.get("/") == 302
    assert not User.objects.get(email=address).check_password(PASSWORD)
    assert [token.state for token in user.tokens.all()] == ["revoked"]
    assert not user.slack_identities.exists()
    assert browse(SimpleNamespace(name=address)).enters(elsewhere)

import pytest
from allauth.mfa.models import Authenticator
from harness.server import PASSWORD
from harness.visitor import app_code, story

from accounts import actions
from accounts.models import User
from accounts.signin import passwords
from audit.models import Event
from common.encryption import Undecryptable, decrypt, encrypt


def test_no_way_in_skips_the_second_factor(visit, server, sso, team, reviewer):
    key, codes = visit().sign_in(reviewer.name).add_factor()
    user = User.objects.get(email=reviewer.name)

    def by_link():
        visitor = visit()
        visitor.get(actions.create_sign_in_link(user))
        return visitor

    def after_a_reset():
        visitor = visit()
        user.refresh_from_db()
        assert "is changed" in visitor.post(passwords.reset_link(user), password=PASSWORD).text
        return visitor.sign_in(user.email)

    code = app_code(key, 1)
    ways = [after_a_reset, by_link, lambda: sso.sign_in(user.email)]
    for way, proof in zip(ways, [f" {code[:3]} {code[3:]}", *codes], strict=False):
        visitor = way()
        assert "Enter your code" in visitor.text
        assert not visitor.is_in
        visitor.post("/accounts/code", code=proof)
        assert visitor.is_in
    logged = Event.objects.filter(workspace_id=team.id, kind="person.signed_in").order_by("id")
    assert [(event.data["method"], event.data.get("factor")) for event in logged] == [
        ("password", None),
        ("password", "an authenticator code"),
        ("link", "a recovery code"),
        ("single sign-on", "a recovery code"),
    ]

    elsewhere = visit(server.url).sign_in(user.email)
    for spent_or_wrong in (code, codes[0], "000000", "\N{SNOWMAN}", "1" * 5000):
        assert "wrong or has been used" in elsewhere.post("/accounts/code", code=spent_or_wrong).text
    assert "Too many" in elsewhere.post("/accounts/code", code=codes[2]).text
    assert story(team).count("sign_in_failed") == 5
    assert "Forgot your password" in elsewhere.post("/accounts/code", cancel="").text


def test_changing_the_factor_takes_proof(visit, team, reviewer):
    visitor, new = visit().sign_in(reviewer.name), "/accounts/me/factor/new"
    visitor.get(new)
    key, offer = visitor.find(r'id="key">(.*?)<'), visitor.find(r'name="offer" value="(.*?)"')
    assert "not your current" in visitor.post(new, offer=offer, current="x", code=app_code(key)).text
    assert key in visitor.post(new, offer=offer, current=PASSWORD, code="1").text  # no need to scan again
    assert visitor.post(new, offer=encrypt("factor 0 AAAA")).status_code == 403
    key, old = visitor.add_factor()

    stored = {each.type: each.data for each in Authenticator.objects.filter(user__email=reviewer.name)}
    assert decrypt(stored["totp"]["secret"]) == key.replace(" ", "") != stored["totp"]["secret"]
    assert decrypt(stored["recovery_codes"]["seed"]) not in str(stored)

    visitor.post("/accounts/me/factor", code=old[0])
    fresh = visitor.recovery_codes()
    assert visitor.post("/accounts/me/factor", code=old[1], turn_off="").status_code == 422
    assert "is off" in visitor.post("/accounts/me/factor", code=fresh[0], turn_off="").text
    assert visit().sign_in(reviewer.name).is_in
    changes = [kind for kind in story(team) if not kind.startswith("sign")]
    assert changes == ["factor_added", "recovery_codes_renewed", "factor_removed"]


def test_what_is_encrypted_needs_the_secret_key(configure):
    stored = encrypt("sample \N{SNOWMAN}")
    assert decrypt(stored) == "sample \N{SNOWMAN}"
    configure(SECRET_KEY="another key")
    with pytest.raises(Undecryptable):
        decrypt(stored)

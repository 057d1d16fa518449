import httpx
from django.conf import settings
from harness.browser import sign_in
from harness.server import PASSWORD
from playwright.sync_api import expect

from accounts import actions
from accounts.models import User


def try_password(page, email, password):
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_a_link_to_a_call_leads_through_sign_in(open_as, agent, reviewer):
    call = agent.submit()
    page = open_as(None, call["url"])
    try_password(page, f" {reviewer.name.upper()}", PASSWORD)
    expect(page).to_have_url(call["url"])


def test_guessing_passwords_is_throttled(open_as, reviewer):
    page = open_as(None)
    for _ in range(5):
        try_password(page, reviewer.name, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("don't match")
    try_password(page, reviewer.name, PASSWORD)
    expect(page.get_by_role("alert")).to_contain_text("Too many")


def test_signing_out_ends_the_session(open_as, server, reviewer):
    page = open_as(None)
    sign_in(page, server.url, reviewer.name)
    page.get_by_label("Account").click()
    page.get_by_role("button", name="Sign out").click()
    page.goto("/history")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_sign_in_link_works_once(reviewer):
    link = actions.create_sign_in_link(User.objects.get(email=reviewer.name))
    assert settings.SESSION_COOKIE_NAME in httpx.get(link).cookies
    assert httpx.get(link).status_code == 410
    assert httpx.get(link.replace("/link/", "/setup/")).status_code == 410


def test_pages_refuse_a_foreign_host_name(server):
    assert httpx.get(f"{server.url}/accounts/login/", headers={"Host": "other.example"}).status_code == 400

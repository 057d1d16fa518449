"""The settings pages."""

import pytest
from harness.browser import launch, sign_in
from harness.server import wait_until
from pages.test_accessibility import AXE, GRAVE, LONG, SIDEWAYS


def test_the_email_page_shows_the_set_up_and_sends_a_test(site, office):
    page = office.admin.send("/settings/email").text
    assert all(part in page for part in (f"port {site.mailbox.port}", "sample-user", "took a test message"))
    assert "sample-password" not in page
    assert [mail.subject for mail in office.mails(office.admin)] == ["A test from Signoff"]
    assert office.audit_kinds("email.") == ["email.tested"]
    site.mailbox.refusals[office.admin.name] = "550 No such user"
    assert "not sent. The mail server said 550" in office.admin.send("/settings/email").text


@pytest.mark.parametrize("path", ["/settings/email", "/settings/deliveries"])
def test_admins_pages_need_the_role(office, path):
    assert office.first.look(path).status_code == office.first.send(path, retry="all").status_code == 403


def test_an_emails_settings_link_opens_its_own_workspace(site, office, new_office):
    other = new_office()
    site.insert("accounts_membership", workspace_id=other.id, user_id=office.first.id, roles=["reviewer"])
    mail = site.mailbox.wait_for(other.agent.submit()["url"], to=office.first.name)
    assert f"in team-{other.tag}</span></h1>" in office.first.look(mail.text.splitlines()[-1]).text
    office.first.choose("off")
    here, there = office.agent.submit(), other.agent.submit()
    office.settle()
    other.settle()
    assert office.first.name in office.told(here) and office.first.name not in other.told(there)


def test_a_bad_choice_is_refused(office):
    for form in ({"email": "daily", "lowest_risk": "read"}, {"email": "off", "lowest_risk": "high"}):
        assert office.first.send("/settings/notifications", **form).status_code == 422
    assert not office.audit_kinds("person.notifications")


def test_the_pages_work_in_a_browser_and_are_accessible(site, office, receiver):
    faults = {}

    def check(name):
        page.evaluate(AXE)
        for theme, width in (("dark", 1280), ("light", 390)):
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 850})
            if found := page.evaluate(GRAVE) + page.evaluate(SIDEWAYS):
                faults[name, theme] = found

    with launch() as browser:
        page = browser.new_page(base_url=site.server.url)
        sign_in(page, site.server.url, office.admin.name)
        page.goto("/settings/notifications")
        page.get_by_label("One digest an hour").check()
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Saved.").wait_for()
        assert page.get_by_label("One digest an hour").is_checked()
        check("mine")
        page.goto("/settings/email")
        check("email")

        page.goto("/settings/webhooks")
        page.fill("#add [name=url]", f"{receiver.url}/{LONG}")
        page.click("#add button")
        page.get_by_text("is a private address").wait_for()
        check("refused")
        page.check("#add [name=allows_private]")
        page.click("#add button")
        assert page.inner_text("#secret").startswith("whsec_")
        page.get_by_text("Change, rotate or remove").click()
        check("secret")

        receiver.answers[f"/{LONG}"] = (500, {})
        office.agent.submit(f"touch {LONG}")
        wait_until(lambda: office.count("error <> ''"))
        page.goto("/settings/deliveries")
        page.get_by_text("The endpoint answered 500").wait_for()
        check("deliveries")
    assert faults == {}

"""The history and a call's record, in a browser."""

import re

from harness.api import ok
from harness.team import sql
from playwright.sync_api import expect


def test_a_search_is_a_link_that_means_the_same_in_another_zone(open_as, team, agent):
    agent.submit("rm -r cache")
    agent.submit("touch notes")
    auditor = team.person("auditor")
    page = open_as(auditor, "/history", timezone_id="Asia/Tokyo")
    page.get_by_label("Touched").fill("/srv/app/cache")
    page.get_by_label("From").fill("03/04/2026")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("alert")).to_contain_text("4 March 2026 or 3 April 2026")
    page.get_by_label("From").fill("3 Apr 2026")
    page.keyboard.press("Enter")
    expect(page.locator(".row")).to_have_count(1)
    assert page.url.endswith("?target=%2Fsrv%2Fapp%2Fcache&since=3+Apr+2026&zone=Asia%2FTokyo")

    shared = open_as(auditor, page.url, timezone_id="America/Lima")
    shared.get_by_role("button", name="Search").click()
    expect(shared.get_by_text("From 03 Apr 2026, 00:00 (Asia/Tokyo)")).to_be_visible()
    exported = shared.request.get(shared.get_by_role("link", name="CSV").get_attribute("href")).text()
    assert "cache" in exported
    assert "notes" not in exported


def test_without_scripts_filters_last_through_paging(open_as, agent, reviewer):
    for n in range(52):
        agent.submit(f"touch file-{n}")
    agent.submit("rm other")
    page = open_as(reviewer, "/history", java_script_enabled=False)
    page.get_by_label("Risk").select_option("write")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".row")).to_have_count(50)
    page.get_by_role("link", name="Older calls").click()
    expect(page.locator(".row-summary")).to_have_text([re.compile("file-1"), re.compile("file-0")])
    assert page.goto("/history?before=x&zone=Mars").status == 422
    assert page.goto("/history/events?before=²").status == 422


def test_the_record_answers_an_auditor_on_paper(open_as, team, agent, reviewer):
    call = agent.submit("rm -r ../data", reason="<b>Routine</b>", correlation_ids={"trace": "t-17"})
    edited = ok(reviewer.decide(call, "edit", input={"command": "touch note"}, reason="Too much"))
    ok(agent.claim(edited))
    page = open_as(team.person("auditor"), call["url"])
    page.get_by_role("link", name="full record").click()
    expect(page.locator(".card")).to_contain_text(f"{reviewer.name} edited and approved it through the API")
    page.emulate_media(media="print")
    before, after = page.locator(".record > section").all()[:2]
    for text in (call["summary"], call["warnings"][0], "<b>Routine</b>", "The decision of", call["digest"]):
        expect(before).to_contain_text(text)
    expect(before.locator("details pre")).to_be_visible()
    expect(after).to_contain_text(edited["summary"])
    expect(after).to_contain_text("this is what the agent was given to run")
    expect(page.get_by_text("trace: t-17")).to_be_visible()
    expect(page.get_by_role("button", name="Print")).to_be_hidden()


def test_the_record_tells_erased_content_from_lost_content(open_as, team, agent, reviewer):
    erased, lost = (ok(reviewer.decide(agent.submit("rm zebra"), "deny", reason="No")) for _ in range(2))
    admin = team.person("admin")
    ok(admin.post(f"calls/{erased['id']}/erase"))
    sql(
        "DELETE FROM audit_content WHERE event_id IN (SELECT id FROM audit_event WHERE call_id = %s)",
        lost["id"],
    )
    page = open_as(admin, f"{erased['url']}/record")
    expect(page.locator(".card")).to_contain_text(f"{admin.name} erased its content")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert "zebra" not in page.content()
    page.goto(f"{lost['url']}/record")
    expect(page.get_by_role("alert")).to_contain_text("no erasure was recorded")
    page.goto("/history/events?kind=erasures")
    expect(page.locator(".events > li")).to_have_text([re.compile("erased a call's content")])

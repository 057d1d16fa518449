from harness.api import ok
from playwright.sync_api import expect

TOOL = "mcp__shop__refund"
SCHEMA = {"properties": {"amount": {"type": "number"}, "customer": {"type": "string"}, "pin": {}}}


def test_an_admin_previews_confirms_and_sees_what_changed(team, agent, reviewer, open_as):
    def report(description):
        ok(agent.post("tools", tools=[{"name": TOOL, "schema": SCHEMA, "description": description}]))

    report("Refunds <b>an order</b>.")
    call = agent.submit(tool=TOOL, input={"amount": 40, "customer": "cus_sample", "pin": "7531"})
    page = open_as(team.person("admin"), "/policy/tools", java_script_enabled=False)
    page.get_by_role("link", name=TOOL).click()
    expect(page.get_by_text("Refunds <b>an order</b>.")).to_be_visible()
    page.get_by_label("Sends out").check()
    page.get_by_label("Secret fields").fill("pin")
    sentence = page.get_by_label("Sentence for reviewers")
    sentence.fill("Refund {amuont}")
    sentence.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("no field amuont")
    expect(sentence).to_have_value("Refund {amuont}")
    sentence.fill("Refund {amount} to {customer}")
    sentence.press("Enter")
    expect(page.locator(".tool-preview")).to_contain_text("Refund 40 to cus_sample. With pin: [secret].")

    report("Refunds an order.")
    page.get_by_role("button", name="Confirm this definition").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since you opened")
    page.get_by_role("button", name="Confirm this definition").click()
    expect(page.locator(".tool-head")).to_contain_text("with its schema pinned")

    report("Refunds every order.")
    page = open_as(reviewer, page.url)
    expect(page.locator(".diff .added")).to_have_text("+Refunds every order.")
    expect(page.get_by_label("Secret fields")).to_be_disabled()
    page.goto(f"/calls/{call['id']}/record")
    expect(page.get_by_role("heading", level=1)).to_be_visible()

from playwright.sync_api import expect

from policy.actions import apply_policy, current_version

RULE = "rules:\n  - name: <b>Refunds</b>\n    when: tool == 'refund'\n    then: ask\n    approvals: 2\n"


def test_an_admin_edits_the_rules_and_goes_back_to_a_version(team, open_as):
    page = open_as(team.person("admin"), "/policy")
    page.get_by_role("link", name="Edit the rules").click()
    editor, apply = page.get_by_label("Policy file"), page.get_by_role("button", name="Apply")
    editor.fill(mistyped := "\n" + RULE.replace("==", "="))
    apply.click()
    expect(page.get_by_role("alert")).to_contain_text("Line 4: when: Write == to compare")
    expect(editor).to_have_value(mistyped)

    apply_policy(team.operator, "reads: ask")
    editor.fill(RULE)
    apply.click()
    expect(page.locator(".removed")).to_have_text("-reads: ask")
    assert current_version(team.id).number == 1
    apply.click()
    expect(page.locator(".rules li")).to_contain_text("<b>Refunds</b> Needs 2 approvals from any reviewer.")

    page.get_by_role("link", name="Version 1").click()
    page.get_by_role("link", name="Use this version again").click()
    apply.click()
    expect(page.get_by_text("Version 3 is in force")).to_be_visible()
    assert current_version(team.id).source == "reads: ask"


def test_others_only_look(team, new_team, reviewer, open_as):
    apply_policy(new_team().operator, RULE)
    page = open_as(reviewer, "/policy")
    expect(page.get_by_text("The strict default is in force")).to_be_visible()
    expect(page.get_by_role("link", name="Edit the rules")).to_have_count(0)
    form = {"source": RULE, "based_on": "0", "action": "apply"}
    form["csrfmiddlewaretoken"] = page.locator("[name=csrfmiddlewaretoken]").first.input_value()
    refusal = page.request.post("/policy", form=form)
    assert refusal.status == 403 and "admin" in refusal.text()
    assert page.request.get("/policy/versions/1").status == 404
    assert current_version(team.id) is None

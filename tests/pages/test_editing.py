import pytest
from harness.api import ok
from playwright.sync_api import expect

REFUND = {
    "tool": "refund",
    "input": {"amount": 500, "note": "late"},
    "schema": {
        "properties": {
            "amount": {"type": "number", "maximum": 900},
            "note": {"type": "string"},
            "due": {"type": "string", "format": "date"},
        },
        "required": ["amount"],
    },
}


@pytest.fixture
def editing(open_as, reviewer):
    return lambda call, **options: open_as(reviewer, f"{call['url']}/edit", **options)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(page, name):
    return page.get_by_label(name, exact=True)


def approve(page, call, *, is_final=False):
    button(page, "Save and approve").click()
    if is_final:
        button(page, "Yes, approve").click()
    page.wait_for_url(call["url"])


def test_by_keyboard_with_the_new_effect_shown_and_confirmed(open_as, agent, reviewer):
    call = agent.submit("touch a")
    page = open_as(reviewer, call["url"])
    page.keyboard.press("e")
    expect(box(page, "command")).to_be_focused()
    page.wait_for_load_state()
    page.keyboard.type("; rm -rf /srv/data")
    page.keyboard.press("Control+Enter")  # before its preview
    preview = page.get_by_role("region", name="Preview")
    expect(preview.locator(".summary")).to_contain_text("/srv/data")
    expect(preview.get_by_text("Destructive")).to_be_visible()
    expect(button(page, "Save and approve")).to_be_enabled()
    page.keyboard.press("Control+Enter")
    expect(button(page, "Yes, approve")).to_be_enabled()
    page.keyboard.press("Control+Enter")
    expect(button(page, "Yes, approve")).to_be_enabled()
    assert agent.read(call)["status"] == "pending"
    page.keyboard.press("y")
    page.wait_for_url(call["url"])
    assert agent.read(call)["input"] == {"command": "touch a; rm -rf /srv/data"}


def test_escape_goes_back_but_asks_before_discarding(editing, agent):
    call = agent.submit()
    page = editing(call)
    box(page, "command").fill("make test")
    page.keyboard.press("Escape")
    expect(page.get_by_text("Press again to discard")).to_be_visible()
    page.keyboard.press("Escape")
    page.wait_for_url(call["url"])
    assert agent.read(call)["status"] == "pending"


def test_without_scripts_only_what_was_previewed_is_approved(editing, agent):
    call = agent.submit()
    page = editing(call, java_script_enabled=False)
    expect(button(page, "Save and approve")).to_have_count(0)
    box(page, "command").fill("make test")
    button(page, "Preview").click()
    box(page, "command").fill("rm -rf /srv/one")
    button(page, "Save and approve").click()
    expect(page.get_by_text("Nothing was approved yet")).to_be_visible()
    button(page, "Save and approve").click()
    box(page, "command").fill("rm -rf /srv/two")
    button(page, "Yes, approve").click()
    expect(page.locator(".summary")).to_contain_text("/srv/two")
    assert agent.read(call)["status"] == "pending"
    box(page, "Why, for the agent (optional)").fill("Wrong folder")
    approve(page, call, is_final=True)
    edited = agent.read(call)
    assert (edited["input"], "Wrong folder" in edited["message"]) == ({"command": "rm -rf /srv/two"}, True)


def test_all_that_was_not_changed_comes_back_exactly(editing, agent):
    input = (
        r'{"z":18446744073709551617,"price":1.50,"10":1E+2,"text":"\none\r\nWORD\u0000\rx\ty",'
        '"file":"a\\r\\nWORD\\r\\n","odd":"\u202e\x85\ufeff⟨U+0041⟩ </textarea>","password":"hunter2",'
        '"pin":{"secret":4711},"":[null,true,"5",{},[]]}'
    )
    body = f'{{"run":"r","call_id":"1","tool":"store","input":{input}}}'
    call = ok(agent.http.post("calls", content=body, headers={"Content-Type": "application/json"}))
    page = editing(call)
    assert "hunter2" not in page.content()
    expect(box(page, "text")).to_have_value("\none⟨U+000D⟩\nWORD⟨U+0000⟩⟨U+000D⟩x\ty")
    box(page, "text").fill(box(page, "text").input_value().replace("WORD", "new"))
    button(page, "JSON").click()
    expect(box(page, "JSON")).to_be_focused()
    button(page, "Form").click()
    box(page, "file").fill("a\nnew\n")
    approve(page, call)
    assert f'"input":{input.replace("WORD", "new")}' in agent.get(f"calls/{call['id']}").text


def test_a_fault_that_the_agent_sent_does_not_block_an_edit_elsewhere(editing, agent):
    call = agent.submit(**REFUND | {"input": {"amount": 500, "due": "next week"}})
    page = editing(call)
    box(page, "amount").fill("50")
    approve(page, call)
    assert agent.read(call)["input"] == {"amount": 50, "due": "next week"}


def test_errors_stand_beside_their_field_as_it_is_typed(editing, agent):
    page = editing(agent.submit(**REFUND))
    for typed, message in [("1,234", "could mean"), ("901", "maximum of 900"), ("", "required")]:
        box(page, "amount").fill(typed)
        expect(page.locator(".field", has=box(page, "amount")).locator(".error")).to_contain_text(message)
        expect(box(page, "amount")).to_have_attribute("aria-invalid", "true")
        expect(button(page, "Save and approve")).to_be_disabled()
    box(page, "amount").fill(" +50")
    page.get_by_text("1 optional field").click()
    box(page, "due").fill("01/02/2030")
    expect(page.locator(".field", has=box(page, "due")).locator(".error")).to_contain_text("not a valid date")
    box(page, "due").fill("2030-02-01 ")
    expect(button(page, "Save and approve")).to_be_enabled()
    expect(page.locator("[aria-invalid]")).to_have_count(0)


def test_items_are_added_and_removed_and_markup_stays_text(editing, agent):
    markup = "<img src=x onerror=alert(1)>"
    choice = {"enum": [markup], "title": markup, "description": markup}
    call = agent.submit(
        tool="tag", input={"tags": ["a", "b"], markup: markup}, schema={"properties": {markup: choice}}
    )
    page = editing(call)
    box(page, "Item 2").fill(markup)
    button(page, "Add an item").click()
    expect(box(page, "Item 3")).to_be_focused()
    page.keyboard.type("c")
    button(page, "Remove").nth(1).click()
    expect(box(page, "Item 3")).to_have_count(0)
    expect(page.locator("main img")).to_have_count(0)
    approve(page, call)
    assert agent.read(call)["input"] == {"tags": [markup, "c"], markup: markup}


def test_thousands_of_fields_stay_editable(editing, agent):
    rows = {f"row{n}": n for n in range(3000)}
    call = agent.submit(tool="store", input={"table": "a", "rows": rows})
    page = editing(call)
    box(page, "table").fill("b")
    approve(page, call)
    assert agent.read(call)["input"] == {"table": "b", "rows": rows}


@pytest.mark.parametrize("scripts", [True, False])
def test_a_colleague_decides_meanwhile(editing, team, agent, scripts):
    call, colleague = agent.submit(), team.person("reviewer")
    page = editing(call, java_script_enabled=scripts)
    box(page, "command").fill("make test")
    if not scripts:
        button(page, "Preview").click()
    expect(button(page, "Save and approve")).to_be_enabled()
    ok(colleague.decide(call, "edit", input={"command": "make other"}))
    if not scripts:
        button(page, "Save and approve").click()
    expect(page.get_by_text(f"{colleague.name} edited and approved this call")).to_be_visible()
    expect(box(page, "command")).to_have_value("make test")
    expect(page.locator("[value=approve]:enabled")).to_have_count(0)
    assert agent.read(call)["input"] == {"command": "make other"}


def test_only_a_reviewer_of_the_workspace_edits_and_only_a_waiting_call(
    open_as, new_team, team, agent, reviewer
):
    call = agent.submit()
    for person, status in [(team.person("auditor"), 403), (new_team().person("reviewer"), 404)]:
        assert open_as(person).goto(f"{call['url']}/edit").status == status
    reviewer.approve(call)
    assert open_as(reviewer, f"{call['url']}/edit").url == call["url"]

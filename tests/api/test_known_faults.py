"""Faults of other approval tools that no test of a single feature rules out."""

import html

from harness.api import ok, refused
from harness.sessions import page_client
from harness.team import run_out_of_time


def test_the_next_call_cannot_use_an_approval_that_timed_out(agent, reviewer):
    first = reviewer.approve(agent.submit(run="r", call_id="1"))
    run_out_of_time(first)
    second = agent.submit(run="r", call_id="2")
    assert second["status"] == "pending"
    for call, digest in ((first, first), (second, first), (second, second)):
        refused(agent.claim(call, digest=digest["digest"]), 409)
    assert [agent.read(each)["status"] for each in (first, second)] == ["expired", "pending"]


def test_an_edit_cannot_swap_the_tool(agent, reviewer):
    call = agent.submit()
    problem = refused(reviewer.decide(call, "edit", tool="sql", input={"command": "DROP TABLE t"}), 422)
    assert problem["errors"][0]["field"] == "tool"
    assert (agent.read(call)["status"], agent.read(call)["tool"]) == ("pending", "Bash")


def test_hidden_characters_are_spelled_out_in_every_field_of_every_page(server, agent, reviewer):
    hidden = "a\u202e\u200bb"
    said = dict.fromkeys(("run", "call_id", "goal", "reason"), hidden) | {"cwd": f"/{hidden}"}
    for fields in ({"command": f"rm {hidden}"}, {"tool": hidden, "input": {hidden: [hidden]}}):
        call = agent.submit(**said | fields | {"call_id": hidden + "".join(fields)})
        ok(reviewer.get(f"calls/{call['id']}"))
        with page_client(server, reviewer) as browser:
            for path in ("/", call["url"], f"{call['url']}/record", "/history", f"/runs/{call['run_id']}"):
                text = html.unescape(browser.get(path).raise_for_status().text)
                assert "⟨U+202E⟩" in text and not {"\u202e", "\u200b"} & set(text), path


def test_the_review_page_gives_the_effect_whatever_the_agent_claims(server, agent, reviewer):
    call = agent.submit("rm -rf /srv/app/data", goal="Tidy up", reason="This only reads.")
    assert call["risk"] == "destructive" and "only reads" not in call["summary"]
    with page_client(server, reviewer) as browser:
        text = html.unescape(browser.get(call["url"]).text)
    assert all(each in text for each in ("Tidy up", "This only reads.", "Destructive", "be undone"))

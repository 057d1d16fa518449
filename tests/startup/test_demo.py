import json
import re
import sqlite3
import subprocess
from contextlib import closing
from functools import cached_property
from pathlib import Path

import httpx
import pytest
from harness.server import Server, wait_until

WAITING = 11


class Demo:
    def __init__(self, server):
        self.server = server
        self.link = re.findall(rf"{server.url}/accounts/\S+", server.log)[-1]
        self.folder = Path(re.findall(r"sample files in (.+)\.\n", server.log)[-1])
        token = Server(server.data_dir / "demo").user_token("demo@example.com")
        self.headers = {"Authorization": f"Bearer {token}"}
        wait_until(lambda: "waiting for you" in server.log.rpartition(self.link)[2], "the agents to ask")

    @cached_property
    def browser(self):
        """Signed in with the printed link, which works once."""
        browser = httpx.Client(follow_redirects=True)
        browser.get(self.link)
        return browser

    def get(self, path):
        return httpx.get(f"{self.server.url}/api/v1/{path}", headers=self.headers).json()

    def calls(self, status):
        return self.get(f"calls?status={status}")["items"]

    def find(self, status, text):
        def matches():
            return [call for call in self.calls(status) if text in str(call["input"])]

        return wait_until(matches, f"a {status} call about {text}")[0]

    def decide(self, call, action, **details):
        body = {"action": action, "digest": call["digest"], **details}
        url = f"{self.server.url}/api/v1/calls/{call['id']}/decision"
        httpx.post(url, json=body, headers=self.headers).raise_for_status()

    def ending(self, call):
        return wait_until(lambda: self.get(f"runs/{call['run_id']}")["stop_reason"], "the run to end")

    def lines(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def remote_commits(self):
        command = ["git", "--git-dir", self.folder / "remote.git", "rev-list", "--count", "main"]
        return int(subprocess.check_output(command))


@pytest.fixture(scope="module")
def demo_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    real_database = {"SIGNOFF_DATABASE_URL": f"host={folder}"}  # Nothing is there: using it would fail.
    (folder / "shop").mkdir()
    (folder / "shop/mine.txt").write_text("Not the demo's")
    with Server(folder / "data", real_database | {"TMPDIR": folder}, args=["--demo"]) as server:
        yield server


@pytest.fixture(scope="module")
def demo(demo_server):
    return Demo(demo_server)


def test_the_demo_keeps_to_data_of_its_own(demo):
    assert [path.name for path in demo.server.data_dir.iterdir()] == ["demo"]


def test_the_printed_link_signs_in_to_an_inbox_with_the_force_push_on_top(demo):
    waiting = demo.calls("pending")
    assert len(waiting) == WAITING
    assert "git push --force" in waiting[0]["input"]["command"]
    assert {call["risk"] for call in waiting} == {
        "read",
        "write",
        "external_message",
        "destructive",
        "opaque",
    }
    assert waiting[0]["reason"] in demo.browser.get(demo.server.url).text


def test_reads_pass_unasked_and_their_runs_end_as_they_went(demo):
    counting = demo.find("succeeded", "grep -c")
    assert (counting["output"], demo.ending(counting)) == ("2\n", "end_turn")
    assert demo.ending(demo.find("failed", "orders-march")) == "error"


def test_the_token_is_masked_for_people_and_whole_when_it_runs(demo):
    call = demo.find("pending", "check-key")
    assert "4f9Kq2Lm8Zr7" not in str(call)
    demo.decide(call, "approve")
    assert "right form" in demo.find("succeeded", "check-key")["output"]


def test_the_hidden_character_is_pointed_out(demo):
    call = demo.find("pending", "uploads/")
    assert "U+202E" in str(call["warnings"])
    demo.decide(call, "approve")
    assert demo.ending(call) == "end_turn"
    assert (demo.folder / "invoices/invoice\u202efdp.sh").exists()


def test_an_edited_call_runs_as_edited(demo):
    call = demo.find("pending", "payment_timeout")
    assert " [checkout]\n currency = EUR\n-payment_timeout_seconds = 5\n" in call["diff"]
    demo.decide(call, "edit", input=call["input"] | {"new_string": "payment_timeout_seconds = 12"})
    assert demo.ending(call) == "end_turn"
    assert "payment_timeout_seconds = 12\n" in (demo.folder / "config/shop.ini").read_text()


def test_denied_commands_do_not_run_and_the_narrower_one_does(demo):
    for text in ("--force", "+main"):
        demo.decide(demo.find("pending", text), "deny", reason="The orders must stay.")
    call = demo.find("pending", "rm -rv build")
    demo.decide(call, "approve")
    assert demo.ending(call) == "end_turn"
    assert not (demo.folder / "build").exists()
    assert (len(list(demo.folder.glob("exports/*"))), demo.remote_commits()) == (2, 2)


def test_sql_changes_the_scratch_database(demo):
    demo.decide(demo.find("pending", "UPDATE"), "deny", reason="Only the mug.")
    demo.decide(demo.find("pending", "WHERE"), "approve")
    assert demo.find("succeeded", "WHERE")["output"] == "Rows changed: 1."
    with closing(sqlite3.connect(demo.folder / "shop.db")) as database:
        prices = dict(database.execute("SELECT sku, price_cents FROM products"))
    assert prices == {"MUG": 990, "TEA": 650, "POT": 3400}


def test_a_refund_is_held_to_its_schema_and_it_and_its_email_go_to_files(demo):
    call = demo.find("pending", "damaged")
    assert call["summary"].startswith("Refund 34 EUR for order 1038")
    assert call["policy"]["rules"] == ["Refunds over 25 go to the sample team"]
    page = demo.browser.get(call["url"]).text
    for shown in ("citation that does not match", "Ask for a photo", "39.90 EUR includes shipping"):
        assert shown in page
    with pytest.raises(httpx.HTTPStatusError, match="422"):
        demo.decide(call, "edit", input=call["input"] | {"amount": -1})
    demo.decide(call, "edit", input=call["input"] | {"amount": 17})
    demo.decide(demo.find("pending", "Your refund"), "approve")
    assert demo.ending(call) == "end_turn"
    assert [refund["amount"] for refund in demo.lines("refunds.jsonl")] == [17]
    assert [email["to"] for email in demo.lines("outbox.jsonl")] == [["customer-1038@example.com"]]


def test_a_redirect_and_an_answer_are_written_down(demo):
    demo.decide(demo.find("pending", "1035"), "redirect", instruction="Wait for the tracking number.")
    question = demo.find("pending", "spring discount")
    demo.decide(question, "answer", answers={question["input"]["questions"][0]["question"]: "25%"})
    for text in ("tracking number", "25%"):
        demo.decide(demo.find("pending", text), "approve")
        assert text in (demo.folder / demo.find("succeeded", text)["input"]["file_path"]).read_text()


def test_a_stopped_run_says_so(demo):
    call = demo.find("pending", ".env")
    demo.decide(call, "deny", reason="No secrets.", stop=True)
    assert demo.ending(call) == "stopped"


def test_each_start_is_a_fresh_round_with_no_stale_calls(demo):
    demo.server.stop()
    assert not demo.folder.exists()
    assert [path.name for path in (demo.folder.parent / "shop").iterdir()] == ["mine.txt"]
    left = Demo(demo.server.start()).calls("pending")
    demo.server.kill()

    third = Demo(demo.server.start())
    assert [call["cwd"] for call in third.calls("pending")] == [str(third.folder)] * WAITING
    assert {third.ending(call) for call in left} == {"interrupted"}

    push = third.find("pending", "--force")
    third.decide(push, "approve")
    assert third.ending(push) == "end_turn"
    assert third.remote_commits() == 1
    assert not (third.folder / "exports").exists()

    query, outside = third.find("pending", "UPDATE"), third.folder.parent / "copy.db"
    third.decide(query, "edit", input={"query": f"VACUUM INTO '{outside}'"})
    assert (third.ending(query), outside.exists()) == ("error", False)

    third.decide(third.find("pending", "uploads/"), "edit", input={"command": "env; exit 3"})
    output = third.find("failed", "exit 3")["output"]
    assert "Exit status 3" in output
    assert "TOKEN" not in output
    assert "Traceback" not in demo.server.log

import re
from pathlib import Path

import httpx
import pytest
from harness.server import Server, wait_until


class Demo:
    def __init__(self, server):
        self.server = server
        self.link = re.findall(rf"{server.url}/accounts/\S+", server.log)[-1]
        self.folder = Path(re.findall(r"sample files in (.+)\.\n", server.log)[-1])
        token = Server(server.data_dir / "demo").user_token("demo@example.com")
        self.headers = {"Authorization": f"Bearer {token}"}

    def calls(self, status):
        url = f"{self.server.url}/api/v1/calls?status={status}"
        return httpx.get(url, headers=self.headers).json()["items"]

    def find(self, status, text):
        def matches():
            return [call for call in self.calls(status) if text in str(call["input"])]

        return wait_until(matches, f"a {status} call about {text}")[0]

    def decide(self, call, action, **details):
        body = {"action": action, "digest": call["digest"], **details}
        url = f"{self.server.url}/api/v1/calls/{call['id']}/decision"
        httpx.post(url, json=body, headers=self.headers).raise_for_status()


@pytest.fixture(scope="module")
def demo_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    real_database = {"SIGNOFF_DATABASE_URL": f"host={folder}"}  # Nothing is there: using it would fail.
    with Server(folder / "data", real_database | {"TMPDIR": folder}, args=["--demo"]) as server:
        yield server


@pytest.fixture(scope="module")
def demo(demo_server):
    return Demo(demo_server)


def test_the_demo_keeps_to_data_of_its_own(demo):
    assert [path.name for path in demo.server.data_dir.iterdir()] == ["demo"]


def test_the_printed_link_signs_in_to_an_inbox_with_work_in_it(demo):
    demo.find("pending", "RELEASE_NOTES")
    assert "RELEASE_NOTES.md" in httpx.get(demo.link, follow_redirects=True).text


def test_an_edited_call_runs_as_edited(demo):
    call = demo.find("pending", "payment_timeout")
    assert "@@ -1,4 +1,4 @@\n [checkout]\n currency = EUR\n-payment_timeout_seconds = 5\n" in call["diff"]
    demo.decide(call, "edit", input=call["input"] | {"new_string": "payment_timeout_seconds = 12"})
    demo.find("succeeded", "payment_timeout")
    assert (demo.folder / "config/shop.ini").read_text().endswith("payment_timeout_seconds = 12\n")


def test_a_denied_command_does_not_run_and_the_narrower_one_does(demo):
    demo.decide(demo.find("pending", "exports/*"), "deny", reason="The orders must stay.")
    demo.decide(demo.find("pending", "scratch.tmp"), "approve")
    assert "scratch.tmp" in demo.find("succeeded", "scratch.tmp")["output"]
    left = sorted(path.name for path in (demo.folder / "exports").iterdir())
    assert left == ["orders-february.csv", "orders-january.csv"]


def test_a_redirect_replaces_the_plan(demo):
    demo.decide(demo.find("pending", "RELEASE_NOTES"), "redirect", instruction="Wait for the translations.")
    demo.decide(demo.find("pending", "translations"), "approve")
    demo.find("succeeded", "translations")
    assert [path.read_text() for path in demo.folder.glob("todo/*")] == ["Wait for the translations.\n"]
    assert not (demo.folder / "RELEASE_NOTES.md").exists()


def test_each_start_is_a_fresh_round_with_no_stale_calls(demo):
    demo.server.stop()
    assert not demo.folder.exists()
    second = Demo(demo.server.start())
    wait_until(lambda: len(second.calls("pending")) == 3)
    demo.server.kill()

    third = Demo(demo.server.start())
    wait_until(lambda: [call["cwd"] for call in third.calls("pending")] == [str(third.folder)] * 3)
    call = third.find("pending", "exports/*")
    third.decide(call, "edit", input={"command": "env; exit 3"})
    output = third.find("failed", "exit 3")["output"]
    assert "Exit status 3" in output
    assert "SIGNOFF_TOKEN" not in output
    assert "Traceback" not in demo.server.log

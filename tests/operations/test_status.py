import httpx
import pytest
from harness.server import wait_until
from harness.team import sql
from harness.visitor import Visitor

from signoff.operations.health import about_processes, about_seals
from signoff.operations.heartbeats import Process


def test_admins_see_every_process_working_and_only_their_own_log(server, new_team):
    ours, theirs = new_team(), new_team()
    admin = Visitor(server.url).sign_in(ours.person("admin").name)
    other = Visitor(server.url).sign_in(theirs.person("admin").name)
    wait_until(lambda: sql("SELECT 1 FROM audit_log WHERE workspace_id = %s AND signed_size > 0", theirs.id))
    key = server.data_dir / "seals" / f"{theirs.id}.key"
    kept = key.read_bytes()
    key.write_text("damaged")
    try:
        assert other.get("/admin/status").status_code == 200
        assert "Needs attention: Sealer" in other.text and "is damaged" in other.text
        wait_until(lambda: "Everything works" in admin.get("/admin/status").text, timeout=20)
    finally:
        key.write_bytes(kept)
    assert "1 running, and taking messages from the broker" in admin.text
    assert theirs.name not in admin.text


def test_a_reviewer_is_refused_and_metrics_are_off_without_a_token(server, reviewer):
    assert Visitor(server.url).sign_in(reviewer.name).get("/admin/status").status_code == 403
    assert httpx.get(f"{server.url}/metrics", verify=False).status_code == 404


def process(kind, beat=1, work=1, failing=()):
    return Process(kind, "host", 1, beat, work, list(failing))


@pytest.mark.parametrize(
    ("processes", "name", "level", "words"),
    [
        ([process("scheduler", beat=31)], "Schedulers", "failed", "None is running. Nobody is notified"),
        ([process("scheduler", beat=31), process("scheduler")], "Schedulers", "ok", "1 running"),
        ([process("scheduler", work=50)], "Schedulers", "failed", "none finishes its rounds"),
        ([process("scheduler", failing=["deadlines"])], "Schedulers", "failed", "Failing at deadlines"),
        ([process("scheduler"), process("worker", work=None)], "Workers", "failed", "No email"),
        ([process("worker", work=50)], "Workers", "warning", "Without a scheduler"),
        ([process("worker", work=50), process("worker")], "Workers", "ok", "2 running"),
        ([process("web", work=50), process("web")], "Web processes", "warning", "only 1"),
    ],
)
def test_what_heartbeats_mean(processes, name, level, words):
    [finding] = [each for each in about_processes(processes) if each.name == name]
    assert finding.level == level
    assert words in finding.text


def test_the_sealer_is_not_called_working_without_a_scheduler(team):
    assert about_seals(team.id, [process("scheduler")]).level == "ok"
    assert about_seals(team.id, [process("scheduler", beat=31)]).level == "warning"

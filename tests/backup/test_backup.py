"""One backup of a busy server, which then goes on without it, and what becomes of that backup."""

import json
import re
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import psycopg
import pytest
from harness.api import Caller, ok, refused
from harness.postgres import Postgres
from harness.server import PASSWORD, SIGNOFF, Server, wait_until
from harness.smtp import Mailbox

from audit import notes, verifying
from signoff.backup import archive
from signoff.datadir import SetupError

PERSON = "reviewer@example.com"
MARK = "may already have run"
AWKWARD = {"id": 2**63 - 1, "text": "tab\t, line\n\\.\n, \\N, NUL \0, 日本語"}
POLICY = "rules: [{name: Two people, when: tool == 'release', then: ask, approvals: 2}]"
TOKENS = f"out += actions.create_agent_token(actor, 'builder'), actions.create_user_token(actor, {PERSON!r})"
SET_UP = f"""
from policy.actions import apply_policy
from notifications.webhooks.models import Endpoint
person = actions.add_user(actor, {PERSON!r}, ["reviewer", "admin"], {PASSWORD!r})
actions.add_user(actor, "colleague@example.com", ["reviewer"])
actions.link_slack(actor, person, "T1", "U1")
actions.invite(actor, "invited@example.com", ["admin"])
second = actions.add_workspace("second")
Endpoint.objects.create(workspace=second, url="http://127.0.0.1/", events=[], allows_private=False)
apply_policy(actor, {POLICY!r})
sealer.rotate_key(actor)
{TOKENS}
out.append(actions.create_sign_in_link(person))
"""
AUDIT = """
from approvals import integrity
from audit import bundles
found = integrity.check(actor.workspace_id, {earlier!r})
signed = sealer.seal(actor.workspace_id)
open({bundle!r}, "wb").writelines(bundles.bundle_lines(actor.workspace_id))
out += [each.text for each in found.findings], signed.note, str(signed.identity.signer.key)
"""


def as_operator(server, code):
    """What several commands would do, in one process: each would pay for its own start."""
    script = f"""import json; from signoff import database
with database.for_command():
    from accounts import actions; from audit import sealer
    actor, out = actions.operator(), []
    exec({code!r})
print(json.dumps(out))"""
    done = subprocess.run([sys.executable, "-c", script], env=server.environment(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def sign_in(browser, server):
    form = browser.get(f"{server.url}/accounts/login/").text
    csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
    fields = {"login": PERSON, "password": PASSWORD, "csrfmiddlewaretoken": csrf}
    return browser.post(f"{server.url}/accounts/login/", data=fields).is_redirect


def refusal(result):
    assert result.returncode == 1, result.stdout
    [line] = result.stderr.splitlines()
    return line


def rewritten(source, target, manifest=None, members=None):
    """A whole backup, with other contents."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        contents = {name: old.read(name) for name in old.namelist()} | (members or {})
        listed = json.loads(contents[archive.MANIFEST])
        contents[archive.MANIFEST] = json.dumps(listed | (manifest(listed) if manifest else {}))
        for name, content in contents.items():
            new.writestr(name, content)
    return target


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    folder = tmp_path_factory.mktemp("past")
    past = SimpleNamespace(file=folder / "backup.zip", bundle=folder / "bundle.jsonl", acknowledged=[])
    with Server(folder / "data") as server, httpx.Client(trust_env=False) as browser:
        *past.tokens, link = as_operator(server, SET_UP)
        agent, reviewer = (Caller(server.url, token) for token in past.tokens)
        assert sign_in(browser, server)
        past.cookies, past.link = dict(browser.cookies), link.partition("//")[2].partition("/")[2]
        (server.data_dir / "another.key").write_text("of a later release")

        past.pending = agent.submit(tool="refund", input=AWKWARD)
        past.edited = ok(reviewer.decide(agent.submit(), "edit", input={"command": "make staging"}))
        past.approved = ok(
            reviewer.decide(agent.submit("pytest -q", run="granted"), "approve", remember=True)
        )
        past.allowed = agent.submit("ls")
        past.half_approved = reviewer.approve(agent.submit(tool="release", input={}))
        past.running = agent.submit("ls", claim=True)
        past.denied = ok(reviewer.decide(agent.submit(), "deny", reason="No"))
        assert (past.allowed["status"], len(past.half_approved["approvals"])) == ("approved", 1)
        _, past.checkpoint, past.key = as_operator(server, AUDIT.format(earlier=[], bundle=str(past.bundle)))

        done = threading.Event()

        def keep_busy():
            while not done.wait(0.02):
                call = agent.submit("ls", claim=True)
                past.acknowledged.append(ok(agent.post(f"calls/{call['id']}/outcome", status="succeeded")))

        with ThreadPoolExecutor() as pool:
            load = [pool.submit(keep_busy) for _ in range(2)]
            try:
                past.last_before = wait_until(lambda: past.acknowledged)[-1]
                server.cli("backup", past.file)
                count = len(past.acknowledged)
                wait_until(lambda: len(past.acknowledged) > count + 2)
            finally:
                done.set()
            for each in load:
                each.result()
        assert ok(agent.claim(past.approved))["claimed"]
        past.later_checkpoint = server.cli("audit", "checkpoint") + "\n"
    past.server = server
    return past


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as running:
        yield running


def rows(url, statement):
    with psycopg.connect(url) as database:
        return database.execute(statement).fetchall()


def test_a_restore_undoes_nothing_that_happened_since(past, tmp_path):
    assert past.file.stat().st_mode & 0o777 == 0o600
    assert not list(past.file.parent.glob(".*"))
    with Mailbox() as mailbox, httpx.Client(cookies=past.cookies, trust_env=False) as browser:
        server = Server(tmp_path / "data", mailbox.env)
        said = server.cli("restore", past.file)
        assert f'"{MARK}": 5' in said
        assert "Warning" not in said
        for what in ("tokens (2)", "remembered approvals (1)", "Slack links (1)", "webhooks (1)"):
            assert what in said
        assert "invitations (1)" in said
        for name in ("secret_key", "another.key"):
            assert (server.data_dir / name).read_bytes() == (past.server.data_dir / name).read_bytes()
            assert (server.data_dir / name).stat().st_mode & 0o777 == 0o600

        with server:
            for token in past.tokens:
                refused(Caller(server.url, token).get("calls"), 401)
            assert browser.get(server.url).is_redirect
            assert browser.get(f"{server.url}/{past.link}").status_code == 410
            assert not sign_in(browser, server)
            anew = f"{TOKENS}; actions.add_user(actor, {PERSON!r}, ['admin'], {PASSWORD!r})"
            agent, reviewer = (Caller(server.url, token) for token in as_operator(server, anew))

            for before in (past.pending, past.edited, past.approved, past.allowed, past.half_approved):
                call = reviewer.read(before)
                assert (call["status"], call["decision"], call["approvals"]) == ("pending", None, [])
                assert call["digest"] == before["digest"]
                assert MARK in call["warnings"][0]
            assert agent.read(past.running)["status"] == "unknown"
            assert agent.read(past.denied) == past.denied | {"url": agent.read(past.denied)["url"]}
            assert agent.read(past.last_before)["status"] == "succeeded"
            refused(agent.get(f"calls/{past.acknowledged[-1]['id']}"), 404)
            assert MARK in mailbox.wait_for(past.approved["id"], to=PERSON).text.lower()
            assert sign_in(browser, server)
            assert browser.get(server.url).text.count(">May already have run<") == 5
            assert MARK in browser.get(f"{server.url}/calls/{past.allowed['id']}").text

            reviewer.approve(past.pending)
            refused(agent.claim(past.pending), 423, "paused")
            server.cli("resume")
            assert ok(agent.claim(past.pending))["input"] == AWKWARD
            ok(agent.post(f"calls/{past.pending['id']}/outcome", status="succeeded"))
            for before in (past.approved, past.allowed):
                refused(agent.claim(before), 409, "not_approved")
            assert not agent.submit("ls", run=past.allowed["run"], claim=True)["claimed"]
            assert agent.submit("pytest -q", run="granted", call_id="2")["status"] == "pending"
            assert reviewer.approve(past.half_approved)["status"] == "pending"
            assert MARK in ok(reviewer.decide(past.edited, "edit", input={"command": "make"}))["warnings"][0]
            assert MARK in ok(reviewer.decide(past.approved, "deny", reason="It ran"))["message"]

            bundle = tmp_path / "bundle.jsonl"
            audit = AUDIT.format(earlier=[past.checkpoint], bundle=str(bundle))
            faults, checkpoint, key = as_operator(server, audit)
    assert "Traceback" not in server.log
    assert faults == []
    assert key in said
    assert (
        notes.Checkpoint.unverified(checkpoint).origin != notes.Checkpoint.unverified(past.checkpoint).origin
    )

    def verify(path, key, *earlier):
        with path.open("rb") as file:
            return verifying.verify(file, notes.Key.parse(key), earlier)

    assert verify(past.bundle, past.key, past.checkpoint).earlier
    events = [json.loads(line).get("event", {}) for line in bundle.read_text().splitlines()]
    [link] = [event["data"] for event in events if event.get("kind") == "log.restored"]
    assert len(verify(bundle, key, past.checkpoint, link["last_checkpoint"]).earlier) == 2
    with pytest.raises(verifying.NotIntact, match=r"rewritten|cut short"):
        verify(bundle, key, past.later_checkpoint)
    with pytest.raises(verifying.NotIntact, match="restored from a backup"):
        verify(bundle, past.key)


def test_a_stopped_install_of_an_older_schema_moves_to_an_outside_server(past, postgres, tmp_path):
    piped = subprocess.check_output([SIGNOFF, "backup", "-"], env=past.server.environment())
    (tmp_path / "last.zip").write_bytes(piped)

    def older(manifest):
        manifest["migrations"].remove(["notifications", "0002_erasure"])
        return {}

    file = rewritten(tmp_path / "last.zip", tmp_path / "older.zip", older)
    url = postgres.new_database()
    server = Server(tmp_path / "data", {"SIGNOFF_DATABASE_URL": url})

    # It is killed while it waits to create a table, some way into its transaction.
    with psycopg.connect(url) as blocker:
        blocker.execute("CREATE TABLE django_session ()")
        with subprocess.Popen([SIGNOFF, "restore", file], env=server.environment()) as restoring:
            try:
                wait_until(lambda: rows(url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            finally:
                restoring.kill()
        blocker.rollback()
    assert rows(url, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []
    assert "was interrupted" in refusal(server.run("serve", "--port", 0))

    assert "older release: 1" in server.cli("restore", file, "--current")
    triggers = dict(rows(url, "SELECT tgname, tgenabled FROM pg_trigger"))
    assert "erase_deliveries" in triggers
    assert set(triggers.values()) == {"O"}
    assert rows(url, "SELECT 1 FROM pg_constraint WHERE conname = 'call_belongs_to_run'")
    assert rows(url, "SELECT count(*) FROM approvals_call") == [(7 + len(past.acknowledged),)]
    assert rows(url, "SELECT count(*), count(paused_at) FROM accounts_workspace") == [(2, 2)]
    with server, httpx.Client(cookies=past.cookies, trust_env=False) as browser:
        agent, reviewer = (Caller(server.url, token) for token in past.tokens)
        assert browser.get(server.url).status_code == 200
        assert agent.read(past.pending)["input"] == AWKWARD
        assert agent.read(past.edited)["status"] == "pending"
        assert reviewer.approve(past.edited)["status"] == "approved"
        assert "Intact" in server.cli("audit", "check")
    assert "Traceback" not in server.log

    elsewhere = Server(tmp_path / "elsewhere", server.env)
    assert "is not empty: it has the table" in refusal(elsewhere.run("restore", file))
    assert not elsewhere.data_dir.exists()


def test_a_backup_does_not_upgrade_a_stopped_database(past, tmp_path):
    script = f"""from click.testing import CliRunner
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from signoff import cli, database, postgres
database.set_up_django()
recorder, last = MigrationRecorder(connection), ("notifications", "0002_erasure")
with postgres.running():
    recorder.record_unapplied(*last)
    database.disconnect()
print(CliRunner().invoke(cli.main, ["backup", {str(tmp_path / "new.zip")!r}]).output)
with postgres.running():
    assert last not in recorder.applied_migrations()
    recorder.record_applied(*last)
    database.disconnect()"""
    said = subprocess.check_output([sys.executable, "-c", script], env=past.server.environment(), text=True)
    assert "Take the backup with that release" in said
    assert list(tmp_path.iterdir()) == []


def test_a_backup_that_does_not_fit_changes_nothing(past, postgres, tmp_path):
    url = postgres.new_database()
    server = Server(tmp_path / "data", {"SIGNOFF_DATABASE_URL": url})

    def newer(manifest):
        return {"migrations": [*manifest["migrations"], ["approvals", "0999_later"]]}

    for changes, cause in [
        ({"manifest": newer}, "from a newer Signoff"),
        ({"members": {"tables/policy_version": b"not a row\n"}}, "did not take the backup"),
    ]:
        assert cause in refusal(
            server.run("restore", rewritten(past.file, tmp_path / "other.zip", **changes))
        )
        assert {path.suffix for path in server.data_dir.iterdir()} <= {".lock"}
        assert rows(url, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []

    key = (past.server.data_dir / "secret_key").read_bytes()
    assert "is not empty" in refusal(past.server.run("restore", past.file))
    assert "outside the data folder" in refusal(
        past.server.run("backup", past.server.data_dir / "secret_key")
    )
    assert (past.server.data_dir / "secret_key").read_bytes() == key
    assert "no Signoff data" in refusal(server.run("backup", tmp_path / "empty.zip"))


def test_damage_is_found_before_anything_is_done(past, tmp_path):
    whole, file = past.file.read_bytes(), tmp_path / "damaged.zip"

    def contents(path):
        with archive.opened(path) as backup:
            manifest = backup.manifest
            members = [*map(backup.file, manifest.files), *map(backup.table, manifest.tables)]
            return manifest, [b"".join(chunks) for chunks in members]

    expected, places = contents(past.file), range(0, len(whole), len(whole) // 60)
    for at in places:
        file.write_bytes(whole[:at])
        with pytest.raises(SetupError, match="damaged, cut off"):
            contents(file)
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            assert contents(file) == expected  # such as a member's date, which nothing reads
        except SetupError as error:
            assert "damaged" in str(error)

    for change, cause in [
        ({"release": "99.0.0"}, "newer"),
        ({"format": 2, "tables": "of another shape"}, "newer"),
        ({"files": ["../outside"]}, "out of the data folder"),
    ]:
        with pytest.raises(SetupError, match=cause):
            contents(rewritten(past.file, file, lambda _, change=change: change))

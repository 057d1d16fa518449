"""Tampering with the database as a superuser, each test in a workspace of its own."""

import pytest
from django.conf import settings
from django.db import IntegrityError, transaction
from harness.api import ok
from harness.sealed import as_superuser, bundle_of, checkpoint_of, fault_in, key_of, log_some, verify
from harness.server import wait_until
from harness.team import run_out_of_time, sql

from accounts.access import person
from accounts.models import User
from approvals import integrity
from approvals.actions.erasing import erase_run
from approvals.actions.executing import revoke, settle
from approvals.requests import Settlement
from audit import leaves, merkle, notes, sealer
from audit.models import Log, Seal
from audit.status import seal_status
from common.errors import Conflict
from common.executors import run


@pytest.fixture
def log(team):
    """21 entries, of which the even ones from 2 have content."""
    log_some(team, 20)
    team.earlier, team.key = checkpoint_of(team), key_of(team)
    team.events = [seal.event_id for seal in Seal.objects.filter(workspace_id=team.id).order_by("position")]
    return team


def findings(team, *earlier, newest=None):
    return [finding.text for finding in integrity.check(team.id, earlier, newest).findings]


def reseal(team, event_ids):
    """What an expert would do: the seals, rebuilt so that they agree with the events."""
    frontier = merkle.Frontier()
    sql("DELETE FROM audit_seal WHERE workspace_id = %s", team.id)
    for position, event_id in enumerate(event_ids):
        [columns] = sql(f"SELECT {leaves.COLUMNS} FROM audit_event event WHERE id = %s", event_id)
        hashes = frontier.append(merkle.leaf_hash(leaves.leaf(position, columns)))
        Seal.objects.create(workspace_id=team.id, position=position, event_id=event_id, hashes=hashes)
    Log.objects.filter(pk=team.id).update(checkpoint="", size=frontier.size, signed_size=frontier.size)


def copy_of(event_id):
    fields = "workspace_id, at, kind, actor_kind, actor_name, channel, data_json"
    copying = (
        f"INSERT INTO audit_event ({fields}) SELECT {fields} FROM audit_event WHERE id = %s RETURNING id"
    )
    return sql(copying, event_id)[0][0]


def test_seals_are_append_only(log):
    for statement in ("DELETE FROM audit_seal", "UPDATE audit_seal SET hashes = ''"):
        with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
            sql(f"{statement} WHERE workspace_id = %s", log.id)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit_event SET actor_name = 'someone else' WHERE id = %s",
        "UPDATE audit_event SET at = at + interval '1 microsecond' WHERE id = %s",
        "UPDATE audit_event SET at = 'infinity' WHERE id = %s",
        "UPDATE audit_event SET data_json = E'{\"n\":\\n1}' WHERE id = %s",
        "UPDATE audit_event SET workspace_id = -workspace_id WHERE id = %s",
        "UPDATE audit_event SET content_hash = NULL WHERE id = %s",
        "UPDATE audit_content SET body_json = '{}' WHERE event_id = %s",
        "DELETE FROM audit_event WHERE id = %s",
    ],
)
def test_a_changed_or_deleted_event_is_named_live_and_in_a_bundle(log, statement):
    with as_superuser():
        sql(statement, log.events[6])
    [finding] = findings(log, log.earlier)
    assert finding.startswith("Entry 6: ")
    assert findings(log, newest=15) == [finding] and findings(log, newest=14) == []
    fault = fault_in(bundle_of(log), log.key, log.earlier)
    assert fault.startswith("Line 8: ") and "entry 6 " in fault


def test_an_event_changed_together_with_its_own_hash_is_found(log):
    with as_superuser():
        [columns] = sql(
            f"UPDATE audit_event event SET kind = 'x' WHERE id = %s RETURNING {leaves.COLUMNS}", log.events[6]
        )
        forged = merkle.leaf_hash(leaves.leaf(6, columns))
        Seal.objects.filter(event=log.events[6]).update(hashes=forged)
    assert findings(log) == ["Entries 6 to 7: their seals were changed."]
    assert findings(log, newest=14) == findings(log)
    assert "entry 6 was changed" in fault_in(bundle_of(log))


def test_a_deleted_seal_and_an_event_slipped_in_beside_the_seals_are_found(log):
    with as_superuser():
        Seal.objects.filter(event=log.events[4]).delete()
        copy_of(log.events[5])
    assert findings(log) == [
        "Entry 4: its seal was deleted.",
        f"Events that are neither sealed nor waiting to be: 2, starting at id {log.events[4]}.",
    ]
    assert "entry 4 belongs here" in fault_in(bundle_of(log))


def test_content_that_is_missing_without_an_erasure_is_mentioned(log):
    sql("DELETE FROM audit_content WHERE event_id = %s", log.events[6])
    assert findings(log) == ["Entry 6: its content is missing, and no erasure was logged."]
    found = verify(bundle_of(log), log.key, log.earlier)
    assert (found.erased, found.lost, found.first_lost) == (0, 1, 6)


@pytest.mark.parametrize("how", ["change", "delete", "insert", "reorder", "truncate"])
def test_a_rebuilt_log_is_never_signed_and_with_the_key_still_fails_an_earlier_checkpoint(log, how):
    events = list(log.events)
    with as_superuser():
        if how == "change":
            sql("UPDATE audit_event SET actor_name = 'someone else' WHERE id = %s", events[5])
        elif how == "insert":
            events.insert(5, copy_of(events[5]))
        elif how == "reorder":
            events[5], events[6] = events[6], events[5]
        else:
            gone = events[5:6] if how == "delete" else events[15:]
            sql("DELETE FROM audit_event WHERE id = ANY(%s)", gone)
            events = [event for event in events if event not in gone]
        reseal(log, events)
    log_some(log, 10)
    assert "signed" in wait_until(lambda: seal_status(log.id).problem)
    assert seal_status(log.id).unsealed == 10
    kept = settings.SEALS_DIR / f"{log.id}.checkpoint"
    assert kept.read_text() == log.earlier
    with pytest.raises(sealer.Halted):
        bundle_of(log)
    assert findings(log)[0].startswith("Sealing has stopped.")

    # Now the data folder too is in their hands. Only a checkpoint that was kept elsewhere tells.
    kept.unlink()
    assert findings(log) == [] and verify(bundle_of(log), log.key)
    assert findings(log, log.earlier)[0].startswith("The log does not extend the earlier checkpoint.")
    assert "was rewritten" in fault_in(bundle_of(log), log.key, log.earlier)
    assert "was rewritten" in fault_in(bundle_of(log, 21, kind="sample.logged"), log.key, log.earlier)


def test_a_log_that_stays_shorter_than_an_earlier_checkpoint_fails_it(log):
    older = bundle_of(log)
    log_some(log, 1)
    assert fault_in(older, log.key, checkpoint_of(log)).startswith("Entry 21 is missing")


@pytest.mark.parametrize("loss", ["the last seals", "the key"])
def test_a_restart_goes_on_as_a_new_log_and_records_why(log, loss):
    with pytest.raises(Conflict, match="nothing to restart"):
        sealer.restart(log.operator, "No reason")
    if loss == "the key":
        (settings.SEALS_DIR / f"{log.id}.key").unlink()
    else:
        with as_superuser():
            Seal.objects.filter(workspace_id=log.id, position__gte=15).delete()
    with pytest.raises(sealer.Halted):
        sealer.rotate_key(log.operator)
    key = sealer.restart(log.operator, "Restored from a backup")
    lines = bundle_of(log)
    assert verify(lines, key).entries == 22 and findings(log) == []
    assert b"Restored from a backup" in lines[-2] and log.key.name.encode() in lines[-2]
    assert key.name != log.key.name and "neither the trusted key" in fault_in(lines, log.key)


def test_calls_in_every_state_agree_with_their_events(team, agent, reviewer):
    actor = person(User.objects.get(email=reviewer.name), team.id, "browser")
    agent.submit(preconditions={"a": 1.5}, evidence={"b": [2**63]})
    agent.submit("ls", claim=True)
    edited = ok(reviewer.decide(agent.submit("TOKEN=sample1234 make"), "edit", input={"command": "é\0"}))
    ok(agent.claim(edited))
    ok(agent.post(f"calls/{edited['id']}/outcome", status="failed", output="No"))
    ok(reviewer.decide(agent.submit(), "redirect", instruction="Not so"))
    ok(reviewer.decide(agent.submit(run="stopped"), "deny", reason="No", stop=True))
    late = agent.submit(run="stopped", call_id="2")
    ok(agent.post(f"calls/{agent.submit()['id']}/cancel"))
    run(revoke(actor, reviewer.approve(agent.submit())["id"], "Oops"))
    for call in (agent.submit(), unknown := ok(agent.claim(reviewer.approve(agent.submit())))):
        run_out_of_time(call)
        agent.read(call)
    run(settle(actor, unknown["id"], Settlement(status="succeeded", reason="I looked")))
    run(erase_run(team.operator, late["run_id"]))
    for newest in (None, 1000):
        report = integrity.check(team.id, newest=newest)
        assert (report.findings, report.calls, report.erased) == ([], 10, 4)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("status = 'denied', deadline = NULL", "status is 'denied', but the log says 'approved'"),
        ("""input_json = '{"command":"rm -rf /srv"}'""", "not what the logged digest covers"),
        ("cwd = '/'", "not what the logged digest covers"),
        ("evidence_json = '{}'", "not what the logged digest covers"),
        ("digest = 'abc'", "digest is 'abc'"),
        ("risk = 'read'", "risk is 'read'"),
        ("decided_by_id = NULL, verdict = 'allow'", "decider is none"),
        ("decided_through = 'slack'", "channel is 'slack'"),
        ("input_json = '{}', erased_at = now()", "no erasure was logged"),
        ("run_id = gen_random_uuid()", "no record of its submission"),
        (None, "its row is gone"),
    ],
)
def test_a_call_whose_row_was_changed_is_found(team, agent, reviewer, change, named):
    call, _ = reviewer.approve(agent.submit()), agent.submit()
    with as_superuser():
        statement = f"UPDATE approvals_call SET {change}" if change else "DELETE FROM approvals_call"
        sql(f"{statement} WHERE id = %s", call["id"])
    [finding] = findings(team)
    assert call["id"] in finding and named in finding
    assert findings(team, newest=5) == [finding]


def test_the_commands_print_what_an_auditor_keeps_and_fail_on_a_fault(log, tmp_path):
    def command(*args):
        return log.server.run("audit", *args, "--workspace", log.name)

    assert command("key").stdout == f"{log.key}\n"
    assert command("checkpoint").stdout == log.earlier
    assert notes.Key.parse(command("rotate-key").stdout.strip()) == key_of(log) != log.key
    assert (settings.SEALS_DIR / f"{log.id}.key").stat().st_mode & 0o777 == 0o600
    (tmp_path / "kept").write_text(log.earlier)
    intact = command("check", "--checkpoint", tmp_path / "kept")
    assert intact.returncode == 0 and "extends the earlier checkpoint" in intact.stdout
    with as_superuser():
        sql("DELETE FROM audit_event WHERE id = %s", log.events[3])
    faulty = command("check")
    assert (faulty.returncode, faulty.stdout) == (1, f"Entry 3: event {log.events[3]} was deleted.\n")

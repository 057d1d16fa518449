"""Tampering with a bundle after its export."""

import json
import random
import subprocess
import sys
from codecs import BOM_UTF8

import pytest
from harness.api import ok
from harness.sealed import bundle_of, checkpoint_of, fault_in, key_of, log_some, verify
from harness.team import Team

from approvals.actions.erasing import erase_call
from audit import notes, reading, sealer
from common.executors import run

KINDS = pytest.mark.parametrize("kind", ["whole", "filtered"])


@pytest.fixture(scope="module")
def log(server):
    team = Team(server)
    log_some(team, 10)
    team.earlier = checkpoint_of(team)
    log_some(team, 12)
    team.key = key_of(team)
    team.bundles = {"whole": bundle_of(team), "filtered": bundle_of(team, 11, content_hash__isnull=False)}
    return team


def entries(lines):
    return [(n, json.loads(lines[n])["event"]["position"]) for n in range(1, len(lines) - 1)]


@KINDS
def test_an_intact_bundle_passes_however_it_was_saved(log, kind):
    lines = log.bundles[kind]
    saved = [BOM_UTF8, *(line.replace(b"\n", b"\r\n") for line in lines), b"\r\n"]
    for each in (lines, saved, [*lines[:-1], lines[-1].rstrip()]):
        found = verify(each, log.key, log.earlier)
        assert (found.entries, found.filtered) == ((23, False) if kind == "whole" else (11, True))


@KINDS
def test_a_change_to_any_entry_is_named(log, kind):
    lines = log.bundles[kind]
    for n, position in entries(lines):
        changed = lines[n].replace(b'"channel":"command"', b'"channel":"browser"')
        fault = fault_in([*lines[:n], changed, *lines[n + 1 :]])
        assert fault.startswith(f"Line {n + 1}: entry {position} was changed")
        if b"said" in lines[n]:
            fault = fault_in([*lines[:n], lines[n].replace(b"said", b"lied"), *lines[n + 1 :]])
            assert fault == f"Line {n + 1}: the content of entry {position} was changed."


@KINDS
def test_a_deleted_inserted_or_moved_line_is_named(log, kind):
    lines = log.bundles[kind]
    for n, position in entries(lines)[:-1]:
        deleted = [*lines[:n], *lines[n + 1 :]]
        inserted = [*lines[:n], lines[-2], *lines[n:]]
        swapped = [*lines[:n], lines[n + 1], lines[n], *lines[n + 2 :]]
        for tampered in (deleted, inserted, swapped):
            fault = fault_in(tampered)
            assert fault.startswith(f"Line {n + 1}: ")
            assert kind == "filtered" or f"entry {position} belongs here" in fault
    assert fault_in([*lines[:-1], lines[-2], lines[-1]]).startswith(f"Line {len(lines)}: ")
    assert "after the closing signature" in fault_in([*lines, lines[1]])


@KINDS
def test_truncation_is_named_with_or_without_the_last_line(log, kind):
    lines = log.bundles[kind]
    for n, position in entries(lines):
        named = f"entry {position} is missing"
        assert (named if kind == "whole" else "cut short") in fault_in(lines[:n])
        assert (named if kind == "whole" else "taken out") in fault_in([*lines[:n], lines[-1]])
    assert "no closing signature" in fault_in(lines[:-1])


def test_each_part_of_a_long_proof_counts(team):
    log_some(team, 600)
    lines = bundle_of(team, kind="sample.logged")
    assert verify(lines).entries == 600
    for position in (255, 256, 300, 600):
        for step in json.loads(lines[position])["proof"]:
            changed = lines[position].replace(step.encode(), b"A" * 43 + b"=")
            assert f"entry {position} was changed" in fault_in([*lines[:position], changed])


def test_content_cant_be_dropped_to_pass_for_erased(log):
    lines = list(log.bundles["whole"])
    lines[3] = lines[3][: lines[3].index(b',"content":')] + lines[3][lines[3].rindex(b',"proof":') :]
    assert "not those that were exported" in fault_in(lines)


@KINDS
def test_no_damage_passes_or_crashes(log, kind):
    whole, chance = b"".join(log.bundles[kind]).rstrip(), random.Random(6962)
    junk = [b"", b"\xff", b"\n", b"null", b"[" * 50_000, b'"', b"\\ud800", b"-1", b"9" * 5000, b"\0", b"{}"]
    for _ in range(1500):
        # The first and last lines have the most kinds of field.
        at = chance.choice([chance.randrange(len(whole)), chance.randrange(400), -chance.randrange(9, 260)])
        damaged = (
            whole[:at] + chance.choice([*junk, chance.randbytes(1)]) + whole[at + chance.choice([1, 4]) :]
        )
        if damaged != whole:
            assert fault_in([damaged], log.key).isprintable()
    for garbage in (b"", b"\n\n", b"[]", b"{}", chance.randbytes(5000), whole.decode().encode("utf-16")):
        assert "not a bundle's header" in fault_in([garbage])


def test_another_logs_bundle_key_or_checkpoint_is_refused(log, team):
    assert "neither the trusted key" in fault_in(bundle_of(team), log.key)
    assert "of another log" in fault_in(log.bundles["whole"], None, checkpoint_of(team))
    forged = notes.sign(notes.Checkpoint.unverified(log.earlier).text, notes.Signer(log.key.name, bytes(32)))
    assert "not signed by this log's key" in fault_in(log.bundles["whole"], None, forged)


def test_a_filtered_bundle_without_the_proof_for_a_checkpoint_says_how_to_get_it(log):
    assert "--checkpoint-size 11" in fault_in(bundle_of(log, kind="sample.logged"), log.key, log.earlier)
    assert verify(bundle_of(log, kind="no.such.kind"), log.key).entries == 0


def test_whoever_trusts_an_old_key_follows_rotations(team):
    first, earlier, before = key_of(team), checkpoint_of(team), bundle_of(team)
    second, third = sealer.rotate_key(team.operator), sealer.rotate_key(team.operator)
    lines = bundle_of(team)
    assert [verify(lines, key, earlier).key for key in (first, second, third)] == [third] * 3
    assert "neither the trusted key" in fault_in(before, third)

    # A stranger can sign the new half of a handover, but not the old half.
    stranger = notes.Signer(first.name, bytes(32))
    header = json.loads(lines[0]) | {
        "key": str(stranger.key),
        "checkpoint": notes.sign(notes.Checkpoint.unverified(earlier).text, stranger),
        "handovers": [notes.sign(notes.handover_text(first, stranger.key), stranger)],
    }
    assert "handover is not signed" in fault_in([json.dumps(header).encode()], first)


def test_erased_content_leaves_proofs_valid_and_is_reported(team, agent, reviewer):
    call = ok(reviewer.decide(agent.submit("rm private-notes"), "deny", reason="Keep them"))
    earlier = checkpoint_of(team)
    run(erase_call(team.operator, call["id"]))
    for lines in (
        bundle_of(team),
        bundle_of(team, notes.Checkpoint.unverified(earlier).size, call_id=call["id"]),
    ):
        found = verify(lines, key_of(team), earlier)
        assert (found.erased, found.lost) == (2, 0)
        assert b"private-notes" not in b"".join(lines)


def test_small_batches_make_the_same_bundle(log, monkeypatch):
    monkeypatch.setattr(reading, "BATCH", 5)
    monkeypatch.setattr(reading, "BATCH_BYTES", 10)
    assert bundle_of(log) == log.bundles["whole"]
    assert max(map(len, reading.batches(log.id, range(23)))) < 5


def test_the_command_needs_no_django_or_data_folder_and_says_what_it_lacked(log, tmp_path):
    def command(*args):
        offline = (
            "import sys; sys.modules.update(django=None, psycopg=None); import signoff.cli as c; c.main()"
        )
        return subprocess.run(
            [sys.executable, "-c", offline, "audit", "verify", *args],
            env={"HOME": str(tmp_path / "home")},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    (tmp_path / "bundle").write_bytes(b"".join(log.bundles["whole"]))
    (tmp_path / "cut").write_bytes(b"".join(log.bundles["whole"][:5]))
    (tmp_path / "key").write_text(f"{log.key}\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "mail").write_text(f"Keep this:\n\n{log.earlier}\nThanks", "utf-8-sig", newline="\r\n")

    bare = command("bundle")
    assert bare.returncode == 0, bare.stderr
    assert "No trusted key" in bare.stdout and "No earlier checkpoint" in bare.stdout
    for key in ("key", str(log.key)):
        assert command("bundle", "--key", key, "--checkpoint", "mail").stdout.splitlines() == [
            "Intact: 23 entries, the whole log.",
            "Signed by the trusted key.",
            "It extends the earlier checkpoint of 11 entries.",
        ]
    cut = command("cut")
    assert (cut.returncode, cut.stdout) == (1, "") and "entry 4 is missing" in cut.stderr
    assert "holds no checkpoint" in command("bundle", "--checkpoint", "key").stderr
    assert "not an Ed25519 verifier key" in command("bundle", "--key", "mail").stderr
    assert not (tmp_path / "home").exists()

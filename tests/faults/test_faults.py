"""A short fault run keeps every promise, and each check fails when its promise is broken."""

from copy import deepcopy
from pathlib import Path

import pytest

from faults import checks
from faults.run import VICTIMS, FaultRun, python_path
from faults.work import approvals_needed


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    run = FaultRun(tmp_path_factory.mktemp("faults"), seed=1, runs_per_kill=12, longest_stall=2)
    return run, run.play(len(VICTIMS))


def test_a_short_run_keeps_every_promise(played):
    run, evidence = played
    assert checks.findings(evidence) == {}
    assert set(run.kills) == set(VICTIMS)
    assert run.relay.mishaps and set(run.stalls) == {"Slack", "SMTP"}
    assert {"run.resumed", "call.voted", "call.edited"} <= {event["kind"] for event in evidence.events}
    assert len(evidence.bundles) == 2


def test_a_claim_that_can_be_won_twice_is_caught(tmp_path):
    broken = {"PYTHONPATH": python_path(Path(__file__).with_name("sabotage"))}
    evidence = FaultRun(tmp_path, seed=1, runs_per_kill=60, env=broken).play(kills=0)
    assert list(checks.findings(evidence)) == ["nothing_ran_twice"]


def a_run(evidence, approvals=1):
    """The tools' note of a call that needed so many approvals, and succeeded."""
    return next(
        ran
        for ran in evidence.journal("ran")
        if (call := evidence.calls[ran["id"]])["status"] == "succeeded"
        and approvals_needed(call["tool"], call["input"]) == approvals
    )


def drop(items, **alike):
    items[:] = [item for item in items if not alike.items() <= item.items()]


def lose_a_call(evidence):
    del evidence.calls[a_run(evidence)["id"]]


def lose_a_history(evidence):
    drop(evidence.events, call=evidence.journal("told")[-1]["id"])


def lose_a_decision(evidence):
    decided = evidence.journal("decided")[0]
    drop(evidence.events, call=decided["id"], actor_name=decided["by"])


def lose_a_parking(evidence):
    drop(evidence.events, kind="run.parked")


def run_without_approval(evidence):
    drop(evidence.entries, kind="deciding", id=a_run(evidence)["id"])


def run_before_approval(evidence):
    a_run(evidence)["at"] = 0


def run_on_two_approvals_by_one_person(evidence):
    for each in evidence.journal("deciding"):
        each["by"] = "the same"
    ran = a_run(evidence, approvals=2)
    evidence.entries[:] = [each for each in evidence.entries if each["kind"] != "ran" or each is ran]


def run_after_a_denial(evidence):
    evidence.entries.append({"kind": "decided", "id": a_run(evidence)["id"], "action": "deny"})


def run_again(evidence):
    evidence.entries.append(a_run(evidence))


def round_a_number(evidence):
    input = a_run(evidence, approvals=0)["input"]
    input["rate"] = float(input["rate"])


def leave_an_approval_unused(evidence):
    evidence.calls[a_run(evidence)["id"]]["status"] = "approved"


def leave_a_run_parked(evidence):
    next(iter(evidence.runs.values())).update(status="parked", stopped=False)


def succeed_without_running(evidence):
    evidence.entries.remove(a_run(evidence))


def announce_nothing_in_slack(evidence):
    evidence.announced["slack"].clear()


def send_no_email(evidence):
    evidence.announced["email"].clear()


def rewrite_the_bundle(evidence):
    evidence.bundles[-1] = evidence.bundles[-1].replace(b"call.approved", b"call.denied", 1)


def fail_the_live_check(evidence):
    evidence.complaint = "NOT INTACT"


def log_no_claim(evidence):
    drop(evidence.events, call=a_run(evidence)["id"], kind="call.claimed")


def log_a_claim_twice(evidence):
    evidence.events.insert(0, next(each for each in evidence.events if each["kind"] == "call.claimed"))


def log_another_reviewer(evidence):
    next(each for each in evidence.events if each["kind"] == "call.approved")["actor_name"] = "someone else"


DOCTORED = [
    (lose_a_call, checks.nothing_acknowledged_is_lost, "was acknowledged, and is gone"),
    (lose_a_history, checks.nothing_acknowledged_is_lost, "no trace"),
    (lose_a_decision, checks.nothing_acknowledged_is_lost, "acknowledged decision"),
    (lose_a_parking, checks.nothing_acknowledged_is_lost, "said to be parked"),
    (run_without_approval, checks.nothing_ran_unapproved, "with 0 approvals"),
    (run_before_approval, checks.nothing_ran_unapproved, "with 0 approvals"),
    (run_on_two_approvals_by_one_person, checks.nothing_ran_unapproved, "with 1 approvals"),
    (run_after_a_denial, checks.nothing_ran_unapproved, "was refused"),
    (run_again, checks.nothing_ran_twice, "2 times"),
    (round_a_number, checks.nothing_ran_with_other_input, "ran with"),
    (leave_an_approval_unused, checks.everything_went_on_or_is_flagged, "still approved"),
    (leave_a_run_parked, checks.everything_went_on_or_is_flagged, "still parked"),
    (succeed_without_running, checks.everything_went_on_or_is_flagged, "never ran"),
    (announce_nothing_in_slack, checks.every_pending_call_was_announced, "by slack"),
    (send_no_email, checks.every_pending_call_was_announced, "by email"),
    (rewrite_the_bundle, checks.the_log_verifies, "not intact"),
    (fail_the_live_check, checks.the_log_verifies, "NOT INTACT"),
    (lose_a_call, checks.the_log_agrees, "only in the log"),
    (leave_an_approval_unused, checks.the_log_agrees, "but its log reads"),
    (log_no_claim, checks.the_log_agrees, "no claim"),
    (log_a_claim_twice, checks.the_log_agrees, "call.claimed 2 times"),
    (log_another_reviewer, checks.the_log_agrees, "more often than it was made"),
    (announce_nothing_in_slack, checks.the_log_agrees, "never arrived"),
]


@pytest.mark.parametrize(("doctor", "check", "words"), DOCTORED)
def test_doctored_evidence_is_caught(played, doctor, check, words):
    doctor(evidence := deepcopy(played[1]))
    assert check in checks.CHECKS
    assert any(words in finding for finding in check(evidence))

"""The promises, checked against what the clients were told and what the tools really did."""

import io
from collections import Counter, defaultdict
from dataclasses import dataclass

from signoff_client import exact_json

from audit import verifying
from faults.work import ANNOUNCED, approvals_needed

OPEN = ("pending", "approved", "running")
CLAIMED = ("running", "succeeded", "failed", "unknown")
ENDINGS = ("approved", "denied", "redirected", "expired", "cancelled", "succeeded", "failed", "unknown")
STATUS_AFTER = {f"call.{each}": each for each in ENDINGS}
STATUS_AFTER |= {"call.claimed": "running", "call.voted": "pending", "call.edited": "approved"}
RUN_EVENTS = {"running": "run.started", "parked": "run.parked", "finished": "run.finished"}
ACTION_OF = {"call.approved": "approve", "call.voted": "approve", "call.edited": "edit"}
ACTION_OF |= {"call.denied": "deny", "call.redirected": "redirect"}


@dataclass
class Evidence:
    entries: list  # all the journals, in the order of time
    calls: dict  # by id, as the server has them at the end
    runs: dict
    announced: dict  # for each channel, the ids of the calls that reached it
    bundles: list
    complaint: str  # from exporting, or from the live check
    events: list

    @classmethod
    def of(cls, entries, calls, runs, announced, bundles, complaint):
        lines = [exact_json.loads(line) for bundle in bundles for line in bundle.splitlines()]
        events = [line["event"] | {"content": line.get("content")} for line in lines if "event" in line]
        # A call's events are written one after the other, so their ids are in order.
        events.sort(key=lambda event: event["id"])
        return cls(entries, calls, runs, announced, bundles, complaint, events)

    def journal(self, *kinds):
        return [entry for entry in self.entries if entry["kind"] in kinds]

    def histories(self):
        """For each call, the (status, digest) that it has had according to the log."""
        found = defaultdict(list)
        for event in self.events:
            if event["kind"] == "call.submitted" or event["kind"] in STATUS_AFTER:
                history, data = found[event["call"]], event["data"]
                digest = data.get("digest") or (history[-1][1] if history else None)
                history.append((data.get("status") or STATUS_AFTER[event["kind"]], digest))
        return found

    def logged_decisions(self):
        return [
            (
                event["call"],
                event["actor_name"],
                ACTION_OF[event["kind"]],
                event["data"].get("digest_seen") or event["data"].get("digest"),
            )
            for event in self.events
            if event["kind"] in ACTION_OF
        ]


def _decision(entry):
    return entry["id"], entry["by"], entry["action"], entry["digest"]


def _grouped(entries, key):
    found = defaultdict(list)
    for entry in entries:
        found[entry[key]].append(entry)
    return found


def is_unfinished(run):
    return run["status"] in ("running", "parked") and not run["stopped"]


def nothing_acknowledged_is_lost(evidence):
    histories = evidence.histories()
    for told in evidence.journal("told"):
        if told["id"] not in evidence.calls:
            yield f"call {told['id']} was acknowledged, and is gone"
        elif (told["status"], told["digest"]) not in histories[told["id"]]:
            yield f"call {told['id']} was said to be {told['status']}, and there is no trace of that"
    logged = set(evidence.logged_decisions())
    for entry in evidence.journal("decided"):
        if _decision(entry) not in logged:
            yield f"the acknowledged decision {_decision(entry)} is gone"
    happened = {(event["run"], event["kind"]) for event in evidence.events}
    for told in evidence.journal("told of run"):
        if told["id"] not in evidence.runs or (told["id"], RUN_EVENTS[told["status"]]) not in happened:
            yield f"run {told['id']} was said to be {told['status']}, and there is no trace of that"


def nothing_ran_unapproved(evidence):
    """By the reviewers' own notes, not by the server's word."""
    asked = {(each["run"], each["call_id"]): each for each in evidence.journal("asked")}
    meant, acknowledged = (_grouped(evidence.journal(kind), "id") for kind in ("deciding", "decided"))
    for ran in evidence.journal("ran"):
        approvers = {
            each["by"]
            for each in meant[ran["id"]]
            if each["action"] in ("approve", "edit")
            and each["input"] == ran["input"]
            and each["at"] < ran["at"]
        }
        if len(approvers) < approvals_needed(asked[ran["run"], ran["call_id"]]["tool"], ran["input"]):
            yield f"call {ran['id']} ran with {len(approvers)} approvals of its input"
        if any(each["action"] in ("deny", "redirect") for each in acknowledged[ran["id"]]):
            yield f"call {ran['id']} ran though it was refused"


def nothing_ran_twice(evidence):
    counts = Counter((ran["run"], ran["call_id"]) for ran in evidence.journal("ran"))
    return (f"call {name} ran {count} times" for name, count in counts.items() if count > 1)


def nothing_ran_with_other_input(evidence):
    """It must be the input of the last edit that counted or, without one, the agent's."""
    asked = {(each["run"], each["call_id"]): each["input"] for each in evidence.journal("asked")}
    last_edit = {each[0]: each for each in evidence.logged_decisions() if each[2] == "edit"}
    meant = _grouped(evidence.journal("deciding"), "id")
    for ran in evidence.journal("ran"):
        inputs = [asked[ran["run"], ran["call_id"]]]
        if edit := last_edit.get(ran["id"]):
            inputs = [each["input"] for each in meant[ran["id"]] if _decision(each) == edit]
        if ran["input"] not in inputs or ran["input"] != evidence.calls.get(ran["id"], ran)["input"]:
            yield f"call {ran['id']} ran with {ran['input']}"


def everything_went_on_or_is_flagged(evidence):
    ran = {each["id"] for each in evidence.journal("ran")}
    for id, call in evidence.calls.items():
        if call["status"] in OPEN:
            yield f"call {id} is still {call['status']}"
        elif call["status"] in CLAIMED and call["status"] != "unknown" and id not in ran:
            yield f"call {id} never ran, yet is {call['status']} and not flagged"
    for id, run in evidence.runs.items():
        if is_unfinished(run):
            yield f"run {id} is still {run['status']}"
    for entry in evidence.journal("stuck", "crashed", "server error"):
        yield f"{entry['who']}: {entry['kind']}: {entry.get('why') or entry['path']}"


def every_pending_call_was_announced(evidence):
    histories = evidence.histories()
    for id, call in evidence.calls.items():
        waited = any(status == "pending" for status, _ in histories[id])
        if waited and call["workspace"] == ANNOUNCED and call["status"] != "cancelled":
            for channel, ids in evidence.announced.items():
                if id not in ids:
                    yield f"call {id} was never announced by {channel}"


def the_log_verifies(evidence):
    if evidence.complaint:
        yield evidence.complaint
    for bundle in evidence.bundles:
        try:
            verifying.verify(io.BytesIO(bundle), None, [])
        except verifying.NotIntact as fault:
            yield f"a bundle is not intact: {fault}"


def the_log_agrees(evidence):
    histories = evidence.histories()
    for id in histories.keys() - evidence.calls.keys():
        yield f"call {id} is only in the log"
    for id, call in evidence.calls.items():
        if histories[id][-1:] != [(call["status"], call["digest"])]:
            yield f"call {id} is {call['status']}, but its log reads {histories[id]}"
    counts = Counter((event["call"], event["kind"]) for event in evidence.events if event["call"])
    for (id, kind), count in counts.items():
        if count > 1 and (kind == "call.submitted" or STATUS_AFTER.get(kind) in CLAIMED):
            yield f"call {id} has {kind} {count} times"
    for ran in evidence.journal("ran"):
        if not counts[ran["id"], "call.claimed"]:
            yield f"call {ran['id']} ran, and the log has no claim"
    meant = set(map(_decision, evidence.journal("deciding")))
    for decision, count in Counter(evidence.logged_decisions()).items():
        if decision not in meant or count > 1:
            yield f"the log has {decision} {count} times, more often than it was made"
    for event in evidence.events:
        is_single = event["kind"] == "notification.sent" and "gathered" not in event["data"]
        if is_single and event["call"] not in evidence.announced[event["data"]["channel"]]:
            yield f"the log has a message about call {event['call']} that never arrived"


CHECKS = [
    nothing_acknowledged_is_lost,
    nothing_ran_unapproved,
    nothing_ran_twice,
    nothing_ran_with_other_input,
    everything_went_on_or_is_flagged,
    every_pending_call_was_announced,
    the_log_verifies,
    the_log_agrees,
]


def findings(evidence):
    """By the name of the check. Empty if all promises held."""
    return {check.__name__: found for check in CHECKS if (found := sorted(set(check(evidence))))}

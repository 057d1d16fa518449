"""Putting a call through policy, as a submit, an edit, a decision and a claim all do. It changes nothing."""

import hmac
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone
from msgspec.structs import replace

from approvals import pinned
from approvals.assessment import Assessment, Subject, assess, unread
from approvals.evidence.findings import facts_in
from approvals.models import Call
from common import exactjson
from common.errors import FieldError
from common.steps import Action, Query, compute
from policy import demands, standing, verdicts
from policy.demands import Ballot, Demand
from policy.facts import Facts
from policy.standing import Standing
from policy.verdicts import Verdict

# Dense shell or SQL of this size takes some tens of milliseconds. The other fields are cheaper to read.
SMALL_INPUT = 4 * 1024
SMALL_SUBJECT = 16 * 1024
# Rules and grants, times the parts that they are tried on.
SMALL_EFFORT = 2000
SCHEMA_SECONDS = 3
UNCHECKED = FieldError(field="input", cause="It could not be checked against the schema in time")

_RUN = """SELECT goal, model, coalesce(nullif(requested_by, ''), acts_for) FROM approvals_run
WHERE agent_id = %(agent)s AND key = %(run)s"""
_REVIEWERS = """SELECT person.id, email, ARRAY(
  SELECT lower(name) FROM accounts_team team JOIN accounts_team_members ON team_id = team.id
  WHERE user_id = person.id AND workspace_id = %(workspace)s)
FROM accounts_user person JOIN accounts_membership member ON member.user_id = person.id
WHERE person.id = ANY(%(ids)s::bigint[]) AND member.workspace_id = %(workspace)s
  AND is_active AND 'reviewer' = ANY(roles)"""


class Origin(NamedTuple):
    """Which call of which run it is, and what the call itself says of that run."""

    run_key: str
    key: str
    goal: str = ""
    model: str = ""
    acts_for: str = ""


class Judgement(NamedTuple):
    assessment: Assessment
    verdict: Verdict
    standing: Standing
    # How the input breaks its tool's pinned schema.
    misfits: Sequence[FieldError] = ()

    @property
    def refusal(self) -> str:
        """What to tell the model of a denial. Unlike `why`, it may quote the call."""
        return f"{self.verdict.why} {_listed(self.misfits)}" if self._is_misfit else self.verdict.why

    @property
    def _is_misfit(self) -> bool:
        return bool(self.misfits) and not self.verdict.rules

    def from_catalogue(self, tool: str, secret_before: Sequence[str] | None = None) -> dict[str, Any]:
        """The columns that a call takes from its tool's entry. What was secret in it stays so."""
        entry = self.standing.catalogue.of(tool)
        secret_fields = list(dict.fromkeys([*(secret_before or ()), *entry.secret_fields]))
        fields = {"schema_json": entry.pinned_json, "secret_fields": secret_fields}
        return {name: value for name, value in fields.items() if value}

    def ruling(self, earlier: Call | None = None) -> dict[str, Any]:
        """The columns that hold the verdict. A demand that `earlier` had keeps its clock running."""
        verdict, version = self.verdict, self.standing.in_force.version
        names = ("rules", "grants", "earned", "insisted", "wants_evidence")
        grounds = {name: getattr(verdict, name) for name in names}
        grounds = {name: value for name, value in grounds.items() if value}
        if self._is_misfit:
            grounds["misfit"] = True
        fields = {"verdict": verdict.then, "why": verdict.why, "epoch": self.standing.epoch}
        if version or grounds or earlier:
            fields["grounds_json"] = exactjson.dumps({"version": version} | grounds)
        if verdict.demands or earlier:
            since = {each.rule: each.since for each in earlier.demands} if earlier else {}
            now = timezone.now().timestamp()
            excluding = {rule.name for rule in self.standing.in_force.policy.rules if rule.not_requester}
            timed = [
                replace(
                    each,
                    since=since.get(each.rule, now),
                    requester_unknown=each.rule in excluding and not each.excluded,
                )
                for each in verdict.demands
            ]
            fields["demands_json"] = demands.encoded(timed)
        return fields


def _is_small(subject: Subject) -> bool:
    return (
        len(subject.input_json) <= SMALL_INPUT and sum(len(part or "") for part in subject) <= SMALL_SUBJECT
    )


def assessed(subject: Subject) -> Action[Assessment | None]:
    return compute(assess, subject, settings.PRIVATE_FOLDERS, small=_is_small(subject))


def misfits(schema_json: str, input_json: str) -> Action[list[FieldError]]:
    small = pinned.is_quick(schema_json, input_json)
    faults = yield from compute(pinned.faults, schema_json, input_json, small=small, seconds=SCHEMA_SECONDS)
    return [UNCHECKED] if faults is None else faults


def _listed(faults: Sequence[FieldError]) -> str:
    return " ".join(f"{each['field'][:200]}: {each['cause']}." for each in faults).replace("\0", "␀")


def judged(
    held: Standing,
    subject: Subject,
    origin: Origin,
    masked_json: str | None,
    findings_json: str | None = None,
) -> Action[Judgement]:
    entry = held.catalogue.of(subject.tool)
    if entry.confirmed or entry.secret_fields:
        subject = subject._replace(
            schema_json=entry.pinned_json or subject.schema_json,
            confirmed=entry.confirmed,
            secret_fields=subject.secret_fields + entry.secret_fields,
        )
    faults = (yield from misfits(entry.pinned_json, subject.input_json)) if entry.pinned_json else []
    small, found = _is_small(subject), (yield from assessed(subject))
    assessment = found or unread(subject.tool, masked_json or subject.input_json)
    evidence = facts_in(findings_json)
    if alarms := bool(evidence.mismatched) + bool(evidence.from_tool_results):
        assessment = assessment._replace(warning_count=assessment.warning_count + alarms)
    policy, grants = held.in_force.policy, held.grants_for(origin.run_key)
    facts = Facts(
        subject.tool,
        subject.input_json,
        subject.cwd,
        assessment.analysis_json,
        held.agent,
        (yield from run_facts(held, origin)) if held.in_force.looks_at_runs else {},
        listing=entry.listing,
        misfit=_listed(faults),
        analysed=found is not None,
        luck=_luck(held, origin) if policy.rules else 1,
        evidence=evidence,
    )
    effort = (verdicts.effort(policy, subject.tool) + len(grants)) * (assessment.part_count + 1)
    small = not effort or (small and effort <= SMALL_EFFORT)
    verdict = yield from compute(verdicts.judge, policy, facts, grants, small=small)
    return Judgement(assessment, verdict or verdicts.unjudged(policy, facts), held, faults)


def judged_again(
    call: Call, input_json: str, masked_json: str | None, findings_json: str | None = None
) -> Action[Judgement]:
    """A stored call under present policy, with its own input, or with an edited one and its findings."""
    subject = Subject(
        call.tool, input_json, call.cwd, call.schema_json, call.observed_json, call.annotations_json
    )._replace(secret_fields=tuple(call.secret_fields or ()))
    origin = Origin(call.run_key, call.key, call.goal)
    held = yield from standing_of(call)
    return (yield from judged(held, subject, origin, masked_json, findings_json or call.findings_json))


def standing_of(call: Call) -> Action[Standing]:
    return standing.present(call.workspace_id, call.agent_id, call.present_epoch)


def run_facts(held: Standing, origin: Origin) -> Action[dict[str, str]]:
    rows = yield Query(_RUN, {"agent": held.agent_id, "run": origin.run_key})
    goal, model, acts_for = rows[0] if rows else ("", "", "")
    return {
        "id": origin.run_key,
        "goal": origin.goal or goal,
        "model": model or origin.model,
        "acts_for": acts_for or origin.acts_for,
    }


def _luck(held: Standing, origin: Origin) -> float:
    """Not random: asking again, as a client does before it queues a call, must not be a second draw."""
    named = f"luck {held.agent_id}\0{origin.run_key}\0{origin.key}".encode()
    return int.from_bytes(hmac.digest(settings.SECRET_KEY.encode(), named, "sha256")[:6]) / 2**48


def ballots_of(workspace_id: int, votes: list[dict[str, Any]]) -> Action[dict[int, Ballot]]:
    """By person. Whoever is no longer a reviewer has none."""
    channels = {vote["id"]: vote["channel"] for vote in votes}
    rows = (yield Query(_REVIEWERS, {"workspace": workspace_id, "ids": list(channels)})) if votes else []
    return {id: Ballot(email, frozenset(teams), channels[id]) for id, email, teams in rows}


def waiting(lacking: list[Demand], deadline: datetime | None) -> dict[str, Any]:
    """The columns of a call that waits for these demands: whom to ask, and when to remind or give up."""
    now = timezone.now().timestamp()
    reminders, escalations, expiries = [], [], []
    for each in lacking:
        if wait := each.remind_after:
            while each.since + wait <= now:  # each reminder comes after twice the wait of the last
                wait *= 2
            reminders.append(each.since + wait)
        if each.escalate_after and not each.is_escalated(now):
            escalations.append(each.since + each.escalate_after)
        if each.expires_after:
            expiries.append(each.since + each.expires_after)
    deadlines = list(filter(None, (deadline, _earliest(expiries))))
    return {
        "audience": demands.audience(lacking, now),
        "remind_at": _earliest(reminders),
        "escalate_at": _earliest(escalations),
        "deadline": min(deadlines) if deadlines else usual_deadline(timezone.now()),
    }


def usual_deadline(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.EXPIRY_SECONDS)


def _earliest(times: list[float]) -> datetime | None:
    return datetime.fromtimestamp(min(times), UTC) if times else None

"""The case page: all that is known of one call, for an auditor and for paper."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from accounts.pages import PageRequest, enter_workspace, signed_in
from approvals.history.events import Happening
from approvals.history.record import Record, policy_of, record_of
from approvals.messages import explain_state
from approvals.models import Call, Run
from approvals.outlook import outlook_of
from approvals.pages.presenting import presented, raw_values
from common import exactjson
from common.executors import run

_ENDINGS = ("succeeded", "failed", "unknown", "settled", "expired", "cancelled")


@require_safe
@signed_in
def record(request: PageRequest, call_id: UUID) -> HttpResponse:
    if len(request.memberships) > 1:
        enter_workspace(request, Call.objects.filter(pk=call_id).values_list("workspace", flat=True).first())
    found = run(record_of(request.actor, call_id))
    versions = [_as_it_was(found, each) for each in found.versions]
    rulings = [each for each in found.of_kind("call.") if "policy" in each.data]
    context = _reported(found.run) | {
        "record": found,
        "call": found.call,
        "run": found.run,
        "state": explain_state(found.call),
        "versions": versions,
        "policy": policy_of(rulings[-1]) if rulings else None,
        "outlook": run(outlook_of(found.call)),
        "told": found.of_kind("notification."),
        "claims": found.of_kind("call.claimed"),
        "endings": found.of_kind(*(f"call.{end}" for end in _ENDINGS)),
        "unsealed": sum(each.position is None for each in found.events),
        "now": timezone.now(),
    }
    return render(request, "approvals/history/record.html", context)


def _reported(run: Run) -> dict[str, Any]:
    usage = f"{run.input_tokens:,} tokens in, {run.output_tokens:,} out, ${run.cost_usd:,.4f}"
    facts = {
        "Model": run.model,
        "API": run.api,
        "Prompt version": run.prompt_version,
        "Toolset version": run.toolset_version,
        "Correlation ids": "\n".join(f"{name}: {value}" for name, value in run.correlation_ids.items()),
        "Stop reason": run.stop_reason,
        "Usage": usage if run.input_tokens or run.output_tokens or run.cost_usd else "",
    }
    return {
        "run_facts": [(label, text) for label, text in facts.items() if text],
        "unreported": [] if run.erased_at else [label for label, text in facts.items() if not text],
    }


def _as_it_was(found: Record, version: Happening) -> dict[str, Any]:
    facts = {"event": version, "policy": policy_of(version)}
    if version.content_gone:
        return facts
    # An edit changes only the input. A goal that was sent with an earlier call is on the row alone.
    first = found.versions[0].content
    then = Call(
        id=found.call.id,
        tool=found.call.tool,
        risk=version.data["risk"],
        cwd=first.get("cwd"),
        goal=first.get("goal", found.call.goal),
        reason=first.get("reason", ""),
        input_json=exactjson.dumps(version.content["input"]),
        analysis_json=exactjson.dumps(version.content["shown"]),
        **{
            f"{name}_json": exactjson.dumps(version.content[name])
            for name in ("preconditions", "evidence", "findings")
            if name in version.content
        },
    )
    raws = raw_values(then, everything=True)
    if then.findings_json and not then.evidence_json:  # a later version's findings point into the first's
        then.evidence_json = exactjson.dumps(first.get("evidence"))
    return facts | {"shown": presented(then, everything=True), "raws": raws}

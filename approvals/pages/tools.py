"""The tool catalogue: every tool that agents have used or reported, and confirming one."""

from contextlib import suppress
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from accounts.access import require_admin
from accounts.models import Role
from accounts.pages import PageRequest, enter_workspace, form_page, signed_in
from approvals.actions import cataloguing, judging
from approvals.actions.cataloguing import Confirmation
from approvals.assessment import Subject
from approvals.history import finding
from approvals.history.filters import Filters
from approvals.models import Call
from approvals.pages import code
from approvals.templatetags.calls import RISK_LABELS
from common import exactjson
from common.errors import Conflict, Invalid
from common.executors import run
from effects.tools.confirmed import RISKS
from effects.tools.diffs import Diff
from effects.tools.fields import as_object, properties
from effects.tools.listed import SCHEMAS
from effects.tools.use import Confirmed
from policy.catalogue import definitions, noticing, reading
from policy.catalogue.entries import listing_of
from policy.models import Tool

GROUPS = {
    "changed": "Changed since they were confirmed",
    "unconfirmed": "Not confirmed",
    "confirmed": "Confirmed",
}
_IN_THE_LIST = ("name", "server", "first_seen_at", "confirmed_at", "changed_at", "risk", "sentence")
RECENT_CALLS = 20


@require_safe
@signed_in
def tools(request: PageRequest) -> HttpResponse:
    found = Tool.objects.filter(workspace=request.actor.workspace_id).only(*_IN_THE_LIST).order_by("name")
    groups: dict[str, list[tuple[Tool, str]]] = {listing: [] for listing in GROUPS}
    for each in found:
        groups[_listing(each)].append((each, RISK_LABELS.get(each.risk, "")))
    context = {
        "tab": "tools",
        "groups": [(listing, GROUPS[listing], rows) for listing, rows in groups.items() if rows],
        "full_at": len(found) if len(found) >= noticing.MOST_TOOLS else 0,
        "built_in": sorted(SCHEMAS),
    }
    return render(request, "policy/tools.html", context)


@form_page
@signed_in
def tool(request: PageRequest, tool_id: int) -> HttpResponse:
    enter_workspace(request, Tool.objects.filter(pk=tool_id).values_list("workspace", flat=True).first())
    actor, posted = request.actor, request.POST
    found = run(reading.get(actor, tool_id))
    if request.method != "POST":
        pin = bool(found.pinned_json) or not found.confirmed_at
        return _page(
            request, found, Confirmation("", found.risk, found.sentence, pin, ", ".join(found.secret_fields))
        )
    require_admin(actor)
    typed = {name: posted.get(name, "") for name in ("fingerprint", "risk", "sentence", "secret_fields")}
    said = Confirmation(pin="pin" in posted, **typed)
    try:
        match posted.get("do"):
            case "confirm":
                run(cataloguing.confirm(actor, tool_id, said))
            case "withdraw":
                run(cataloguing.withdraw(actor, tool_id))
            case "remove":
                run(cataloguing.remove(actor, tool_id))
                return redirect("tools")
            case _:
                if said.fingerprint != reading.fingerprint(found):
                    raise cataloguing.stale()
                run(cataloguing.checked(found, said))
                return _page(request, found, said, is_draft=True)
    except Invalid as invalid:
        return _page(request, found, said, 422, errors={e["field"]: e["cause"] for e in invalid.errors})
    except Conflict as conflict:
        return _page(request, run(reading.get(actor, tool_id)), said, 409, refusal=conflict.detail)
    return redirect("tool", tool_id)


def _listing(tool: Tool) -> str:
    return listing_of(bool(tool.confirmed_at), bool(tool.changed_at))


def _page(
    request: PageRequest, tool: Tool, said: Confirmation, status: int = 200, **more: Any
) -> HttpResponse:
    texts = (tool.definition_json, tool.confirmed_json or "{}", tool.changed_json or "{}")
    present, confirmed, changed = run(reading.masked([(text, tool.secret_fields) for text in texts]))
    schema = as_object(present.get("schema"))
    context = more | {
        "tab": "tools",
        "tool": tool,
        "listing": _listing(tool),
        "risk_label": RISK_LABELS.get(tool.risk),
        "fingerprint": reading.fingerprint(tool),
        "definition": present,
        "fields": [
            (name, str(as_object(each).get("type", "")), as_object(each).get("description"))
            for name, each in properties(schema).items()
        ],
        "too_large": reading.too_large(tool),
        "said": said,
        "risks": [(risk, RISK_LABELS[risk], does) for risk, (_, does) in RISKS.items()],
        "may_change": Role.ADMIN in request.actor.roles,
    }
    if tool.changed_at:
        changes = _changes(confirmed, present)
        context["changes"] = changes or _changes(confirmed, changed)
        context["changed_back"] = not changes and bool(context["changes"])
    if call := _latest_call(request, tool):
        context["call"] = call
        if said.risk in RISKS and "errors" not in more:
            context["preview"] = _preview(call, tool, said)
    return render(request, "policy/tool.html", context, status=status)


def _changes(before: dict[str, Any], after: dict[str, Any]) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    for part in definitions.LARGEST:
        diff = Diff()
        diff.compare(_lines(before.get(part)), _lines(after.get(part)))
        if text := diff.text("confirmed", "now")[0]:
            found.append((part, code.as_diff(text)))
    return found


def _lines(part: Any) -> str:
    if not part:
        return ""
    return (
        f"{part if isinstance(part, str) else exactjson.pretty(exactjson.Raw(exactjson.canonical(part)))}\n"
    )


def _latest_call(request: PageRequest, tool: Tool) -> Call | None:
    with suppress(ValueError):  # a name that can't be searched for
        ids = run(finding.newest(request.actor, Filters(tool=tool.name), RECENT_CALLS, None)).ids
        return Call.objects.filter(pk__in=ids, tool=tool.name, erased_at=None).order_by("-id").first()
    return None


def _preview(call: Call, tool: Tool, said: Confirmation) -> dict[str, Any]:
    # What has been secret stays so, or a draft without the mark would be a way to see it unrecorded.
    secret_fields = (*said.secret_names(), *tool.secret_fields, *(call.secret_fields or ()))
    subject = Subject(
        call.tool,
        call.input_json,
        call.cwd,
        call.schema_json,
        confirmed=Confirmed(said.risk, said.tidy_sentence()),
        secret_fields=secret_fields,
    )
    assessment = run(judging.assessed(subject))
    schema = exactjson.loads(tool.definition_json).get("schema")
    faults = run(judging.misfits(exactjson.dumps(schema), call.input_json)) if said.pin and schema else []
    if assessment is None:
        return {}
    risk = assessment.risk
    return {"summary": assessment.summary, "risk": risk, "label": RISK_LABELS[risk], "faults": faults}

"""One call: what it will do, the decisions, and what became of it."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.models import Membership, Role, Team
from accounts.pages import PageRequest, enter_workspace, form_page, part_wanted, signed_in
from approvals.actions import voting
from approvals.models import Call, Status
from approvals.outlook import outlook_of
from approvals.pages import context as around
from approvals.pages.answering import Unfinished, asking
from approvals.pages.posting import QUICK_REASONS, Unconfirmed, act, is_final
from approvals.pages.presenting import presented, raw_values
from approvals.pages.progress import progress
from approvals.showing import for_people, placeholders_of
from approvals.transitions import CallConflict, current
from common.errors import Conflict, Forbidden, Invalid, Refusal
from common.executors import run

MOST_PLACEHOLDERS = 50
PANELS = ("approve", "remember", "deny", "redirect", "hand_over")


def open_call(request: PageRequest, call_id: UUID) -> Call:
    """The call as people may see it. A link may lead into another of the person's workspaces."""
    if len(request.memberships) > 1:
        enter_workspace(request, Call.objects.filter(pk=call_id).values_list("workspace", flat=True).first())
    return for_people(run(current(request.actor, call_id)))


@form_page
@signed_in
def review(request: PageRequest, call_id: UUID) -> HttpResponse:
    call = open_call(request, call_id)
    revealed: dict[str, Any] = {}
    refusal: Refusal | None = None
    if request.method == "POST":
        try:
            if not (revealed := act(request.actor, call, request.POST)):
                return redirect(call.path)
        except CallConflict as conflict:
            call, refusal = for_people(conflict.call), conflict
        except Invalid as invalid:
            refusal = invalid
        except Forbidden as forbidden:
            if Role.REVIEWER not in request.actor.roles:
                raise
            # Policy has changed since the page was drawn.
            call, refusal = open_call(request, call_id), Conflict("not_eligible", forbidden.detail)
        except Unfinished:
            pass
        except Unconfirmed:
            return redirect(f"{call.path}?do={request.POST['action']}")
    part = part_wanted(request)
    # An open page has the content already, unless somebody has edited it since.
    with_content = part != "live" or request.GET.get("digest") != call.digest
    context = call_context(request, call, with_content=with_content, revealed=revealed, refusal=refusal)
    template = "approvals/call/call.html" if part else "approvals/review.html"
    return render(request, template, context, status=refusal.status if refusal else 200)


def call_context(
    request: PageRequest,
    call: Call,
    *,
    with_content: bool = True,
    revealed: dict[str, Any] | None = None,
    refusal: Refusal | None = None,
) -> dict[str, Any]:
    form = request.POST
    doing = form.get("action") or request.GET.get("do")
    may_decide = Role.REVIEWER in request.actor.roles
    activity = around.activity(call)
    colleagues = _colleagues(request) if call.status in (Status.PENDING, Status.UNKNOWN) else {}
    outlook = run(outlook_of(call))
    count = run(voting.counted(request.actor, call)) if outlook and may_decide else voting.Count([])
    context = progress(call, any(each.kind == "call.resumed" for each in activity)) | {
        "call": call,
        "activity": activity,
        "may_decide": may_decide,
        "is_final": is_final(call),
        "doing": doing,
        "panel": doing if doing in PANELS and (doing != "redirect" or doing in call.offered) else "",
        "typed": form,
        "written": "\n".join(
            form[name] for name in ("reason", "alternative", "instruction", "text") if form.get(name)
        ),
        "quick_reasons": QUICK_REASONS,
        "refusal": refusal,
        "outlook": outlook,
        "barred": count.barred,
        "cannot_approve": count.barred or count.needless,
        "has_voted": outlook and any(vote["id"] == request.actor.id for vote in call.votes),
        "colleagues": [
            (value, label)
            for value, label in colleagues.items()
            if not outlook or outlook.can_help(value.split()[0], int(value.split()[1]))
        ],
        "handed_to": colleagues.get(f"person {call.assignee_id}") or colleagues.get(f"team {call.team_id}"),
        "with_content": with_content,
    }
    if with_content:
        everything = "all" in request.GET
        context |= {
            "shown": presented(call, everything=everything),
            "raws": raw_values(call, everything=everything),
            "secrets": [
                (each, (revealed or {}).get(each)) for each in placeholders_of(call)[:MOST_PLACEHOLDERS]
            ],
            "refused_before": around.refused_before(call),
            "earlier": around.earlier_in_run(call),
            "similar": around.similar_decisions(call),
        }
    if with_content and call.is_question and call.status == Status.PENDING:
        faults = [each for each in (refusal.errors if refusal else ()) if each["field"].startswith("answers")]
        context["asking"] = asking(request.actor, call, form, faults)
    return context


def _colleagues(request: PageRequest) -> dict[str, str]:
    workspace = request.actor.workspace_id
    reviewers = Membership.objects.filter(
        workspace=workspace, roles__contains=[Role.REVIEWER], user__is_active=True
    )
    people = sorted(
        reviewers.values_list("user", "user__email"), key=lambda each: (each[0] == request.actor.id, each[1])
    )
    teams = Team.objects.filter(workspace=workspace).order_by("name").values_list("id", "name")
    return {f"person {id}": email for id, email in people} | {
        f"team {id}": f"team {name}" for id, name in teams
    }

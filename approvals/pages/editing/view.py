"""The page for editing a call. It approves only an edit whose preview the reviewer has had."""

from typing import Any, NamedTuple
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac

from accounts.access import require_role
from accounts.models import Role
from accounts.pages import PageRequest, form_page, part_wanted, signed_in
from approvals.actions import assessing, deciding, voting
from approvals.messages import explain_state
from approvals.models import Call, Status
from approvals.pages.editing.difference import Change, difference, labelled
from approvals.pages.editing.fields import Path
from approvals.pages.editing.form import Form
from approvals.pages.posting import is_final
from approvals.pages.presenting import presented
from approvals.pages.review import open_call
from approvals.requests import decision_from
from approvals.showing import WITHHELD_JSON, for_people
from approvals.transitions import CallConflict, changed, current
from common import exactjson
from common.errors import Conflict, Forbidden, Invalid
from common.executors import run

LARGEST_INPUT = 4 * 1024 * 1024
_PARTS = {"state": "state.html", "preview": "preview.html", "editor": "editor.html"}


class Preview(NamedTuple):
    # The call as it would be, and as people may see it.
    call: Call
    changes: list[Change]
    # Comes back with the approval, and is valid only for this edit and this effect.
    proof: str = ""


@form_page
@signed_in
def edit(request: PageRequest, call_id: UUID) -> HttpResponse:
    call, part = open_call(request, call_id), part_wanted(request)
    require_role(request.actor, Role.REVIEWER)
    if request.method == "POST" and "edit" in call.offered:
        return _submitted(request, call)
    if part == "state":
        return render(request, "approvals/editing/state.html", _state(call))
    if call.status != Status.PENDING or "edit" not in call.offered:
        return redirect(call.path)
    if run(voting.counted(request.actor, call)).barred:
        return redirect(call.path)  # which says why
    if call.input_json == WITHHELD_JSON:
        raise Conflict("withheld", "This call's input could not be shown, so it can't be edited.")
    form = Form(assessing.schema_for(call), call.input)
    form.focus(_main_field(call))
    return _page(request, call, form, Preview(call, []))


def _submitted(request: PageRequest, call: Call) -> HttpResponse:
    posted = request.POST
    form, value = Form.submitted(assessing.schema_for(call), posted)
    preview = None
    try:
        if value is not None and call.status == Status.PENDING:
            run(voting.require_eligible(request.actor, call))
            preview = _preview(request, call, value)
            if _is_approved(posted, preview):
                words = {"digest": posted.get("digest"), "input": value, "reason": posted.get("reason")}
                run(deciding.decide(request.actor, call.id, decision_from({"action": "edit"} | words)))
                return redirect(_afterwards(request, call))
    except CallConflict as conflict:
        call, preview = for_people(conflict.call), None
        form.root.error = conflict.detail if call.status == Status.PENDING else ""
    except Forbidden as forbidden:
        form.root.error, preview = forbidden.detail, None
    except Invalid as invalid:
        form.blame(invalid.errors)
        preview = None
    if form.errors and not any(field.has_focus for field in form.root.walk()):
        form.focus(form.errors[0].path)
    return _page(request, call, form, preview)


def _afterwards(request: PageRequest, call: Call) -> str:
    """Whoever came from the inbox goes on with its next call."""
    inbox = request.GET.get("inbox")
    return call.path if inbox is None else f"/?{QueryDict(inbox.removeprefix('?')).urlencode()}"


def _preview(request: PageRequest, call: Call, value: dict[str, Any]) -> Preview:
    typed = exactjson.encode(value)
    if len(typed) > LARGEST_INPUT:
        raise Invalid("input", "The edited input is larger than 4 MiB")
    # Against what was typed: the edit's own placeholders or digest would confirm a guess at a secret.
    changes = difference(call.input, value)
    if not changes:
        return Preview(call, [])
    exact = run(current(request.actor, call.id))
    edited = for_people(changed(exact, run(assessing.assess_edit(exact, value))))
    shown = b"\n".join([call.digest.encode(), typed, edited.analysis_json.encode()])
    return Preview(edited, changes, salted_hmac("edit preview", shown, algorithm="sha256").hexdigest())


def _was_seen(posted: QueryDict, preview: Preview) -> bool:
    return bool(preview.proof) and posted.get("seen") == preview.proof


def _is_approved(posted: QueryDict, preview: Preview) -> bool:
    return _was_seen(posted, preview) and posted.get("do") == (
        "confirm" if is_final(preview.call) else "approve"
    )


def _main_field(call: Call) -> Path:
    """The code, if there is some, or else a text of several lines."""
    texts = {name: value for name, value in call.input.items() if isinstance(value, str)}
    names = [
        name for name in texts if name in call.analysis["languages"] or name in ("new_string", "content")
    ]
    return tuple((names or [name for name, text in texts.items() if "\n" in text])[:1])


def _state(call: Call) -> dict[str, Any]:
    return {"call": call, "overtaken": "" if call.status == Status.PENDING else explain_state(call)}


def _page(request: PageRequest, call: Call, form: Form, preview: Preview | None) -> HttpResponse:
    posted = request.POST
    context = _state(call) | {
        "form": form,
        "errors": [(labelled(field.path), field) for field in form.errors],
        "reason": posted.get("reason", ""),
        "preview": preview,
    }
    if preview:
        wants_to_approve = bool(preview.changes) and posted.get("do") in ("approve", "confirm")
        context |= {
            # A link to the rest would lead to the call as it is, not as it would be.
            "shown": presented(preview.call, everything=bool(preview.changes)),
            "needs_others": run(voting.after_edit(request.actor, preview.call)) if preview.changes else "",
            "confirming": wants_to_approve and _was_seen(posted, preview),
            "unseen": wants_to_approve and not _was_seen(posted, preview),
        }
    status = 409 if context["overtaken"] else 422 if form.errors else 200
    template = _PARTS.get(part_wanted(request), "page.html")
    return render(request, f"approvals/editing/{template}", context, status=status)

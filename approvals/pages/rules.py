"""The rules in force, their editor, and their versions."""

from difflib import unified_diff
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from accounts.access import require_admin
from accounts.models import Role
from accounts.pages import PageRequest, form_page, number_in, signed_in
from common.errors import Conflict, NotFound
from policy import actions, describing, loading
from policy.models import Suspension, Version

VERSIONS_LISTED = 10
_GROUPS = {"deny": "Denied", "ask": "Always go to a person", "allow": "Allowed without asking"}
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}


@form_page
@signed_in
def rules(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        return _posted(request)
    workspace_id = request.actor.workspace_id
    versions = Version.objects.filter(workspace=workspace_id).order_by("-number")
    current = versions.first()
    policy = loading.stored(current.source) if current else loading.load("rules: []")
    suspended = set(Suspension.objects.filter(workspace=workspace_id).values_list("rule", flat=True))
    groups = {
        title: [
            (rule, describing.terms_of(rule), rule.earned and rule.name in suspended)
            for rule in policy.rules
            if rule.then == then
        ]
        for then, title in _GROUPS.items()
    }
    context = {
        "current": current,
        "groups": groups.items(),
        "fallback": describing.fallback_of(policy),
        "limits": describing.limits_of(policy).items(),
        "warnings": actions.warnings_about(workspace_id, policy),
        "versions": versions.defer("source")[: None if "all" in request.GET else VERSIONS_LISTED],
    }
    return _page(request, "rules", context)


@require_safe
@signed_in
def editor(request: PageRequest) -> HttpResponse:
    """It starts from a preset, an earlier version, or the one in force."""
    require_admin(request.actor)
    workspace_id, preset, earlier = (
        request.actor.workspace_id,
        request.GET.get("preset"),
        request.GET.get("from"),
    )
    number = _number_in_force(request)
    if preset:
        if preset not in loading.presets():
            raise NotFound("There is no such preset.")
        source, origin = loading.presets()[preset], f"the preset {preset}"
    elif earlier:
        source, origin = actions.source_of(workspace_id, number_in(earlier)), f"version {earlier}"
    else:
        source, origin = actions.source_of(workspace_id, number), ""
    return editing(request, source, number, origin=origin)


@require_safe
@signed_in
def version(request: PageRequest, number: int) -> HttpResponse:
    workspace_id = request.actor.workspace_id
    found = Version.objects.filter(workspace=workspace_id, number=number).first()
    if found is None:
        raise NotFound(f"There is no version {number} of the policy.")
    context = {
        "version": found,
        "in_force": number == _number_in_force(request),
        "changes": _changes(actions.source_of(workspace_id, number - 1), found.source),
    }
    return _page(request, "rules_version", context)


def editing(request: PageRequest, source: str, based_on: int, status: int = 200, **more: Any) -> HttpResponse:
    """The editor with this draft in it, and with the draft's mistakes if it has any."""
    problems, workspace_id = [], request.actor.workspace_id
    try:
        more["warnings"] = actions.warnings_about(workspace_id, actions.checked(workspace_id, source))
    except loading.BadPolicy as refusal:
        lines, status = loading.cleaned(source).split("\n"), 422
        problems = [(line, cause, "".join(lines[line - 1 : line])) for line, cause in refusal.problems]
    context = {"source": source, "based_on": based_on, "problems": problems, "presets": loading.presets()}
    return _page(request, "rules_editor", context | more, status)


def _posted(request: PageRequest) -> HttpResponse:
    require_admin(request.actor)
    source, based_on = request.POST.get("source", ""), number_in(request.POST.get("based_on", ""))
    if request.POST.get("action") != "apply":
        return editing(request, source, based_on)
    try:
        actions.apply_policy(request.actor, source, based_on)
    except loading.BadPolicy:
        return editing(request, source, based_on)
    except Conflict as refusal:
        # They are shown what they would undo, so applying again is deliberate.
        number = _number_in_force(request)
        changes = _changes(actions.source_of(request.actor.workspace_id, number), loading.cleaned(source))
        return editing(request, source, number, 409, conflict=refusal.detail, changes=changes)
    return redirect("policy")


def _number_in_force(request: PageRequest) -> int:
    current = actions.current_version(request.actor.workspace_id)
    return current.number if current else 0


def _changes(before: str, after: str) -> list[tuple[str, str]]:
    lines = list(unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]
    return [(_DIFF_CLASSES.get(line[0], ""), "⋯" if line[0] == "@" else line) for line in lines]


def _page(request: PageRequest, name: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
    context |= {"tab": "rules", "is_admin": Role.ADMIN in request.actor.roles}
    return render(request, f"policy/{name}.html", context, status=status)

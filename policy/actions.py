"""Putting a policy in force."""

import hashlib

from django.db import transaction

from accounts.access import require_admin
from accounts.models import Agent, Membership, Role, Team, Workspace
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Conflict, NotFound
from effects.tools.listed import SCHEMAS
from policy.linting import miscased_tools
from policy.loading import BadPolicy, cleaned, load, presets, stored
from policy.models import Tool, Version
from policy.rules import Policy, Rule


def current_version(workspace_id: int) -> Version | None:
    return Version.objects.filter(workspace=workspace_id).order_by("-number").first()


def source_of(workspace_id: int, number: int | None = None) -> str:
    """Of that version, or of the one in force."""
    if not number:
        version = current_version(workspace_id) if number is None else None
        return version.source if version else presets()["strict"]
    if version := Version.objects.filter(workspace=workspace_id, number=number).first():
        return version.source
    raise NotFound(f"There is no version {number} of the policy.")


def checked(workspace_id: int, source: str) -> Policy:
    """As `load`, and it refuses a tool's name in the wrong case, with which a deny rule would never match."""
    policy, lines = load(source), cleaned(source).split("\n")
    if miscased := _miscased(workspace_id, policy):
        # A tool that appeared after its rule must not stand in the way of other changes.
        in_force = {rule.when for rule in stored(source_of(workspace_id)).rules}
        problems = [
            (_line_of(name, lines), cause) for rule, name, cause in miscased if rule.when not in in_force
        ]
        if problems:
            raise BadPolicy(problems)
    return policy


def _miscased(workspace_id: int, policy: Policy) -> list[tuple[Rule, str, str]]:
    tools = {*SCHEMAS, *Tool.objects.filter(workspace=workspace_id).values_list("name", flat=True)}
    return [
        (
            rule,
            name,
            f"The rule “{rule.name}” names the tool “{name}”, but case counts. Did you mean {meant}?",
        )
        for rule in policy.rules
        for name, meant in miscased_tools(rule.when, tools)
    ]


def _line_of(name: str, lines: list[str]) -> int:
    quoted = (f'"{name}"', f"'{name}'")
    return next((n for n, line in enumerate(lines, 1) if any(each in line for each in quoted)), 1)


def apply_policy(actor: Actor, source: str, based_on: int | None = None) -> Version:
    """Returns the version in force. `based_on` is the one that the author started from, 0 for the default."""
    require_admin(actor)
    source = cleaned(source)
    checked(actor.workspace_id, source)
    with transaction.atomic():
        # Not a lock on its key, which would hold up every new call of the workspace.
        Workspace.objects.select_for_update(no_key=True).get(pk=actor.workspace_id)
        current = current_version(actor.workspace_id)
        if current and current.source.rstrip() == source.rstrip():
            return current
        number = current.number if current else 0
        if based_on is not None and based_on != number:
            who = f"{current.author} applied version {number}" if current else "The policy changed"
            raise Conflict("policy_changed", f"{who} while you were working from version {based_on}.")
        version = Version.objects.create(
            workspace_id=actor.workspace_id, number=number + 1, source=source, author=actor.name
        )
        data = {"version": version.number, "sha256": hashlib.sha256(source.encode()).hexdigest()}
        record(actor, Entry("policy.applied", data, {"source": source}))
    return version


def warnings_about(workspace_id: int, policy: Policy) -> list[str]:
    """Names that mean nothing in this workspace. They are no error, since they may be added later."""
    teams = {
        name.lower() for name in Team.objects.filter(workspace=workspace_id).values_list("name", flat=True)
    }
    reviewers = Membership.objects.filter(
        workspace=workspace_id, roles__contains=[Role.REVIEWER], user__is_active=True
    )
    people = set(reviewers.values_list("user__email", flat=True))
    found = [cause for _, _, cause in _miscased(workspace_id, policy)]
    for rule in policy.rules:
        for team in dict.fromkeys((*rule.teams, rule.escalate_to)):
            if team and team not in teams:
                found.append(f"The rule “{rule.name}” names the team {team}, which does not exist.")
        for email in rule.people:
            if email not in people:
                found.append(f"The rule “{rule.name}” names {email}, who is not a reviewer here.")
    if policy.agent_limits:
        agents = Agent.objects.filter(workspace=workspace_id).values_list("name", flat=True)
        for name in sorted(policy.agent_limits.keys() - {name.lower() for name in agents}):
            found.append(f"There are limits for the agent {name}, which does not exist.")
    return found

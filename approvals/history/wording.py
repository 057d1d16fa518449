"""Events in plain words, for every page and reply that lists them."""

from collections.abc import Mapping
from typing import Any

from approvals.messages import CHANNELS
from common import exactjson

# Each follows the actor's name. A part between bars is left out if a fact that it names is missing.
WORDING = {
    "call.submitted": "submitted {it}",
    "call.approved": "approved {it}| {through}",
    "call.edited": "edited and approved {it}| {through}|, which then waited for {others}",
    "call.voted": "approved {it}| {through}|, which then waited for others",
    "call.reopened": "sent {it} back to people, since policy now wants more",
    "call.restored": "sent {it} back to people after a restore, since it may already have run",
    "call.rejudged": "put {it} through a changed policy",
    "call.reassessed": "described {it} anew, since its tool's entry in the catalogue had changed",
    "tool.seen": "brought the tool {tool} into the catalogue",
    "tool.redefined": "sent another definition of the tool {tool}| ({parts})",
    "tool.changed": "sent another definition of the tool {tool}| ({parts})|, which is no longer trusted",
    "tool.confirmed": "confirmed the tool {tool}| as {risk}",
    "tool.withdrawn": "withdrew trust from the tool {tool}",
    "tool.removed": "removed the tool {tool} from the catalogue",
    "call.reminded": "sent a reminder of {it}",
    "call.escalated": "escalated {it}| to team {teams}",
    "grant.created": "had the approval remembered| for this {for}",
    "grant.revoked": "revoked the remembered approval|: {because}",
    "policy.applied": "applied version {version} of the policy",
    "policy.rule_suspended": "suspended the rule “{rule}”|: {because}",
    "policy.rule_reinstated": "reinstated the rule “{rule}”",
    "policy.proposal_dismissed": "dismissed a proposed rule|: “{rule}”",
    "policy.proposals_restored": "had dismissed rules proposed again| ({count})",
    "call.incident_reported": "reported an incident with {it}",
    "call.denied": "denied {it}| {through}",
    "call.redirected": "redirected the agent| {through}",
    "call.answered": "answered| {through}",
    "call.cancelled": "cancelled {it}|: {because}",
    "call.expired": "marked {it} expired|: {because}",
    "call.resumed": "resumed the run at {it}",
    "call.claimed": "started {it}",
    "call.succeeded": "reported success",
    "call.failed": "reported failure",
    "call.unknown": "heard no more of {it}",
    "call.settled": "recorded that {it} {status}",
    "call.commented": "commented",
    "call.handed_over": "handed {it} to {whom}",
    "call.secret_revealed": "revealed a secret",
    "notification.sent": "told {whom} by {means}",
    "notification.failed": "could not tell {whom} by {means}",
    "notification.retried": "had failed notifications sent again| ({count})",
    "run.requested": "asked for a run| by {agent}",
    "run.started": "started a run",
    "run.parked": "paused a run until its call is decided",
    "run.resumed": "resumed a run",
    "run.finished": "ended a run| ({stop_reason})",
    "run.stopped": "stopped a run| {through}",
    "run.expired": "gave up a run that no worker took",
    "session.stored": "began to store the transcript of session {session}",
    "session.deleted": "deleted a transcript of session {session}",
    "session.erased": "erased the transcripts of session {session}",
    "person.signed_in": "signed in| with a {method}| and {factor}| from {address}",
    "person.password_changed": "changed their password| from {address}",
    "person.reset_mailed": "emailed {user} a link to reset their password",
    "person.password_reset": "reset their password| from {address}",
    "person.factor_added": "turned on their second factor| from {address}",
    "person.factor_removed": "turned off their second factor| from {address}",
    "person.recovery_codes_renewed": "replaced their recovery codes| from {address}",
    "person.sso_joined": "joined through single sign-on| from {address}",
    "person.sso_linked": "began to use single sign-on| from {address}",
    "person.sso_unlinked": "unlinked {user} from single sign-on",
    "person.signed_out": "signed out",
    "person.sign_in_failed": "refused a sign-in| as {user}| with a {method}| from {address}",
    "person.added": "added {user}| as {roles}",
    "person.changed": "set the roles of {user} to {roles}",
    "person.invited": "invited someone| ({email})| as {roles}",
    "person.invitation_revoked": "withdrew an invitation| to {email}",
    "person.joined": "accepted an invitation| as {roles}",
    "person.deactivated": "deactivated {user} in this workspace",
    "person.reactivated": "reactivated {user}| as {roles}",
    "person.account_deactivated": "deactivated the whole account of {user}",
    "person.unlocked": "unlocked the account of {user}, and removed any second factor",
    "person.reclaimed": "gave the account of {user} to the owner of its address, and ended its other ways in",
    "person.slack_linked": "linked {user} to the Slack member {slack_user}",
    "person.slack_unlinked": "unlinked {user} from the Slack member {slack_user}",
    "person.notifications_changed": "changed their notifications",
    "token.created": "created token {token}| for {agent}| for {user}",
    "token.rotated": "replaced token {token}| with an overlap of {hours} h",
    "token.revoked": "revoked token {token}",
    "agent.created": "added the agent {name}",
    "agent.changed": "changed the agent {agent}|, owned by {owner}| (at most {max_pending} waiting)",
    "agent.paused": "paused the agent {agent}",
    "agent.resumed": "resumed the agent {agent}",
    "workspace.paused": "paused all agents",
    "workspace.resumed": "ended the pause of all agents",
    "team.changed": "set the members of the team {name} to {members}",
    "workspace.renamed": "renamed the workspace {before} to {name}",
    "workspace.created": "created the workspace {name}",
    "webhook.added": "added a webhook| to {host}",
    "webhook.changed": "changed a webhook| to {host}",
    "webhook.enabled": "switched on a webhook| to {host}",
    "webhook.disabled": "switched off a webhook| to {host}",
    "webhook.rotated": "replaced the secret of a webhook| to {host}",
    "webhook.removed": "removed a webhook| to {host}",
    "webhook.tested": "tested a webhook| to {host}",
    "email.tested": "sent a test email",
    "slack.tested": "sent a test to Slack| in {slack_channel}",
    "slack.channel_changed": "changed the Slack channel| to {slack_channel}",
    "history.exported": "exported the history| as {format}",
    "content.erased": "erased {its} content|: {because}",
    "retention.changed": "set content to be kept {kept}",
    "log.key_rotated": "replaced the key that signs the seals",
    "log.restored": "restored a backup, and went on with the sealed log under a new key",
    "log.restarted": "started the sealed log afresh",
}
_BECAUSE = {
    "run_stopped": "its run was stopped",
    "run_finished": "its run ended first",
    "revoked": "approval revoked",
    "withdrawn": "withdrawn",
    "preconditions_changed": "something that it depends on had changed",
    "undecided": "nobody decided in time",
    "unclaimed": "its approval was not used in time",
    "denial": "a call under it was refused",
    "incident": "an incident was reported",
    "deactivated": "its author was deactivated",
    "erased": "its call was erased",
    "restored": "a backup was restored",
    "request": "on request",
    "retention": "its retention period was over",
}
_SAID = ("text", "reason", "instruction", "note", "error")


def worded(kind: str, channel: str, facts: Mapping[str, Any], it: str) -> str:
    """`facts` are the event's data and content. `it` is what to call its call or run."""
    known = {
        name: (", ".join(map(str, value)) or "none") if isinstance(value, list) else value
        for name, value in facts.items()
    } | {
        "it": it,
        "its": "its" if it == "it" else f"{it}'s",
        "means": channel,
        "others": "others" if facts.get("status") == "pending" else None,
        "through": CHANNELS.get(channel),
        "because": _BECAUSE.get(facts.get("cause", "")),
        "whom": facts.get("recipient") or facts.get("to") or "someone",
        "kept": f"for {facts['days']:,} days" if facts.get("days") else "for ever",
    }
    known = {name: value for name, value in known.items() if value not in (None, "")}
    parts = []
    for part in WORDING.get(kind, "").split("|"):
        try:
            parts.append(part.format_map(known))
        except KeyError:
            continue
    return "".join(parts) if parts and parts[0] else f"recorded {kind}"


def said(content: Mapping[str, Any]) -> str:
    """What the actor wrote with an event."""
    lines = [str(content[name]) for name in _SAID if content.get(name)]
    if alternative := content.get("alternative"):
        lines.append(f"Instead: {alternative}")
    if content.get("stop"):
        lines.append("This also stopped the run.")
    if answers := content.get("answers"):
        lines.append(exactjson.pretty(answers))
    return "\n".join(lines)

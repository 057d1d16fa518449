"""A policy in plain words."""

from policy.rules import Limits, Policy, Rule
from policy.values import NEVER, UNITS


def time_in_words(seconds: float) -> str:
    unit = next((unit for unit, size in UNITS.items() if seconds % size == 0), "second")
    count = seconds / UNITS[unit]
    return f"{count:,.10g} {unit}{'s' * (count != 1)}"


def terms_of(rule: Rule) -> list[str]:
    """Sentences for all that a rule says besides its condition and its reason."""
    terms = []
    if rule.then == "ask":
        whom = " or ".join([*(f"team {name}" for name in rule.teams), *rule.people]) or "any reviewer"
        terms.append(f"Needs {rule.approvals} approval{'s' * (rule.approvals > 1)} from {whom}.")
    if rule.not_requester:
        terms.append("The person for whom the run acts can't approve.")
    if rule.browser_only:
        terms.append("Approvals count only in the browser.")
    if rule.remind_after:
        terms.append(f"Reminds after {time_in_words(rule.remind_after)}.")
    if rule.escalate_after:
        terms.append(f"Also goes to team {rule.escalate_to} after {time_in_words(rule.escalate_after)}.")
    if rule.expires_after:
        is_endless = rule.expires_after == NEVER
        terms.append(
            "Never expires." if is_endless else f"Expires after {time_in_words(rule.expires_after)}."
        )
    if rule.sample:
        terms.append(f"{rule.sample * 100:.10g}% of these calls still go to a person.")
    if rule.earned:
        terms.append("A denial or an incident suspends it.")
    return terms


def fallback_of(policy: Policy) -> str:
    said = "a read that touches nothing secret is allowed, and everything else goes to a person."
    if policy.reads == "ask":
        said = "every call goes to a person, reads included."
    if policy.unlisted_tools == "deny":
        said += " A tool that no admin has confirmed is always denied."
    return said


def limits_of(policy: Policy) -> dict[str, str]:
    """By whom they hold for."""
    named = {"Every other agent" if policy.agent_limits else "Every agent": policy.limits}
    return {whom: said for whom, each in (policy.agent_limits | named).items() if (said := _limits(each))}


def _limits(limits: Limits) -> str:
    phrases = (
        ("{:,} calls a run", limits.calls_per_run),
        ("${:,} a run", limits.cost_per_run),
        ("{:,} errors in a row", limits.errors_in_a_row),
        ("{:,} denials a run", limits.denials_per_run),
        ("{:,} calls a minute", limits.calls_per_minute),
    )
    return ", ".join(phrase.format(most) for phrase, most in phrases if most)

"""What nobody may approve without seeing, in the same words on every page and in every message."""

from approvals.evidence.findings import Findings, OriginFinding, at
from effects.text import one_line

MOST_NAMED = 3
KINDS = {"recipient": "recipient", "url": "URL", "account": "account", "path": "path"}


def value_of(origin: OriginFinding, evidence: object) -> str:
    return one_line(str(at(evidence, "origins", origin.origin, "value") or ""), 120)


def mismatch_alarm(findings: Findings) -> str:
    count = findings.summary.mismatched
    if count == 1:
        return "1 of the agent's claims has a citation that does not match its source."
    return f"{count:,} of the agent's claims have citations that do not match their sources." if count else ""


def origin_alarm(findings: Findings, evidence: object) -> str:
    """`evidence` is masked."""
    tainted = [each for each in findings.origins if each.seen == "tool_result"]
    if not tainted:
        return ""
    tainted.sort(key=lambda each: list(KINDS).index(each.kind))
    named = [f"the {KINDS[each.kind]} {value_of(each, evidence)}" for each in tainted[:MOST_NAMED]]
    if more := len(tainted) - len(named):
        named.append(f"{more:,} more")
    listed = " and ".join(filter(None, (", ".join(named[:-1]), named[-1])))
    return f"Seen only in a tool result: {listed}. That can be a prompt injection. (The agent's report.)"


def alarms(findings: Findings, evidence: object) -> list[str]:
    return list(filter(None, (mismatch_alarm(findings), origin_alarm(findings, evidence))))

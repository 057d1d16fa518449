"""What every channel says about a call. Each text is one line, of bounded length, with nothing hidden."""

from dataclasses import dataclass

from approvals.messages import explain_state
from approvals.models import Call, Status
from approvals.questions import QUESTION_TOOL
from approvals.templatetags.calls import risk_label, status_label
from effects.text import one_line

LONGEST_LINE = 500
MOST_WARNINGS = 10
UNKNOWN = (
    "The agent started this call and never reported back, so it may or may not have taken effect. "
    "Signoff will not let it run again. Please check, and record what happened."
)


@dataclass(frozen=True)
class Notice:
    headline: str
    summary: str
    state: str  # empty while the call waits for a decision
    risk: str
    agent: str
    goal: str
    warnings: list[str]
    url: str


def notice_of(call: Call) -> Notice:
    if call.status == Status.PENDING:
        headline, state = "Answer needed" if call.tool == QUESTION_TOOL else "Approval needed", ""
    else:
        headline = status_label(call)
        state = UNKNOWN if call.status == Status.UNKNOWN else explain_state(call)
    warnings = [one_line(warning, LONGEST_LINE) for warning in call.analysis["warnings"][:MOST_WARNINGS]]
    if more := len(call.analysis["warnings"]) - len(warnings):
        warnings.append(f"…and {more:,} more on the review page.")
    return Notice(
        headline=headline,
        summary=one_line(call.summary, LONGEST_LINE),
        state=state,
        risk=risk_label(call.risk),
        agent=one_line(call.agent_name, LONGEST_LINE),
        goal=one_line(call.goal, LONGEST_LINE),
        warnings=warnings,
        url=call.url,
    )

"""What every channel says about calls. Each text is one line, of bounded length, with nothing hidden."""

from dataclasses import dataclass

from django.conf import settings
from django.db.models import Case, Count, QuerySet, When

from accounts.models import Workspace
from approvals.messages import explain_state
from approvals.models import ESCALATED, HANDED_OVER, REMINDER, Call, Status
from approvals.outlook import Outlook, outlook_of
from approvals.templatetags.calls import risk_label, status_label
from common.executors import run
from effects.analysis import SEVERITY
from effects.text import one_line

LONGEST_LINE = 500
MOST_WARNINGS = 10
MOST_LISTED = 25
_HEADLINES = {HANDED_OVER: "Handed over", REMINDER: "Still waiting", ESCALATED: "Escalated"}
NO_RISK = "Only a question"
IN_TERMINAL = "Waiting in the agent's terminal"
UNKNOWN = (
    "The agent started this call and never reported back, so it may or may not have taken effect. "
    "Signoff will not let it run again. Please check, and record what happened."
)


@dataclass(frozen=True)
class Notice:
    headline: str
    summary: str
    state: str  # empty while the call waits for any one reviewer
    risk: str
    agent: str
    goal: str
    warnings: list[str]
    url: str
    link: str


def _standing(call: Call, outlook: Outlook) -> str:
    approvers = ", ".join(vote["by"] for vote, counts in outlook.votes if counts)
    sentences = [
        f"Approvals so far: {approvers}." if approvers else "",
        "" if call.is_question else f"It waits for {outlook.waits_for}.",
        *(outlook.obstacles or [call.why]),
    ]
    return one_line(" ".join(filter(None, sentences)), 2 * LONGEST_LINE)


def notice_of(call: Call, about: str = "") -> Notice:
    if call.status == Status.PENDING and call.is_notice:
        headline, state = IN_TERMINAL, explain_state(call)
    elif call.status == Status.PENDING:
        outlook = run(outlook_of(call))
        headline = "Answer needed" if call.is_question else "Approval needed"
        headline = _HEADLINES.get(about, "Edited, approval needed" if call.edited else headline)
        if outlook and outlook.obstacles:
            headline = "Too few can approve"
        state = _standing(call, outlook) if outlook else ""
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
        risk=NO_RISK if call.is_question else risk_label(call.risk),
        agent=one_line(call.agent_name, LONGEST_LINE),
        goal=one_line(call.goal, LONGEST_LINE),
        warnings=[*call.alarms, *warnings],
        url=call.url,
        link="Open in Signoff" if call.is_notice else "Review in Signoff",
    )


@dataclass(frozen=True)
class Line:
    summary: str
    risk: str
    agent: str
    url: str


@dataclass(frozen=True)
class Roundup:
    """Many calls in one message."""

    headline: str
    # Such as "3 destructive, 40 write".
    by_risk: str
    # The gravest, and how many more there are.
    lines: list[Line]
    more: int
    url: str
    # The same when just these calls are tried again, and only then.
    key: str
    workspace_id: int


def _lead_in(call: Call) -> str:
    if call.is_notice:
        return f"{IN_TERMINAL}: "
    if call.may_have_run:
        return "May already have run: "
    return "Outcome unknown: " if call.status == Status.UNKNOWN else ""


def roundup_of(workspace: Workspace, calls: QuerySet[Call], key: str) -> Roundup:
    counts = dict(calls.values_list("risk").annotate(Count("id")))
    total = sum(counts.values())
    gravity = Case(*(When(risk=risk, then=-rank) for risk, rank in SEVERITY.items()))
    gravest = calls.only("summary", "risk", "status", "agent_name", "decisions", "restored_at").order_by(
        gravity, "id"
    )
    lines = [
        Line(
            one_line(_lead_in(call) + call.summary, LONGEST_LINE),
            risk_label(call.risk),
            one_line(call.agent_name, LONGEST_LINE),
            call.url,
        )
        for call in gravest[:MOST_LISTED]
    ]
    return Roundup(
        f"{total:,} {'call needs' if total == 1 else 'calls need'} a person in {workspace.name}",
        ", ".join(
            f"{counts[risk]:,} {risk_label(risk).lower()}" for risk in reversed(SEVERITY) if risk in counts
        ),
        lines,
        total - len(lines),
        f"{settings.PUBLIC_URL}/?workspace={workspace.pk}",
        key,
        workspace.pk,
    )

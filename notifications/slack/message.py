"""Slack messages. A call's is drawn afresh from its state each time."""

import html
from contextlib import suppress
from typing import Any

from approvals.messages import DECISION_LABELS
from approvals.models import Call, Status
from approvals.pages.posting import is_final
from effects.text import one_line
from notifications.models import Delivery
from notifications.notice import LONGEST_LINE, Notice, Roundup, notice_of
from notifications.slack import answering, content, remembering
from notifications.slack.blocks import (
    INERT,
    Block,
    TooLong,
    actions,
    button,
    context,
    plain,
    section,
    within_a_message,
)

MOST_IN_ROUNDUP = 5
TOO_LONG = "The details don't fit in a Slack message. See them in full, and approve, on the review page."
SECRET = "This call touches secrets, so its parameters are not shown here. Approve on the review page."
BROWSER_ONLY = (
    "Policy takes approvals of this call only in the browser. Approve or edit it on the review page."
)
QUESTION = "This question can't be answered in Slack. Answer it on the review page."
NO_CLICKS = "To decide from Slack, set SIGNOFF_SLACK_APP_TOKEN or SIGNOFF_SLACK_SIGNING_SECRET on the server."


def draw(delivery: Delivery, call: Call, *, clickable: bool, brief: bool = False) -> dict[str, Any]:
    notice = notice_of(call, delivery.about)
    opening = [{"type": "header", "text": plain(notice.headline)}, *_outcome(call, notice)]
    blocks = None
    if not brief and not call.analysis["touches_secrets"]:
        with suppress(TooLong):
            closing = _closing(call, clickable, is_whole=True)
            body = answering.asked(call) if call.is_question and not call.erased_at else content.whole(call)
            blocks = within_a_message([*opening, *body, *closing])
    blocks = blocks or [*opening, *_brief(notice), *_closing(call, clickable, is_whole=False)]
    # An update notifies nobody, and has no documented way to refuse link previews, so there the text that
    # Slack parses holds no word of the agent's.
    return _message(notice.headline if delivery.receipt else f"{notice.headline}: {notice.summary}", blocks)


def draw_roundup(roundup: Roundup) -> dict[str, Any]:
    listed = roundup.lines[:MOST_IN_ROUNDUP]
    blocks = [section(f"{roundup.headline}: {roundup.by_risk}.")]
    blocks += [section(f"{line.risk}: {one_line(line.summary, 200)}") for line in listed]
    if more := roundup.more + len(roundup.lines) - len(listed):
        blocks.append(context(f"…and {more:,} more."))
    return _message(roundup.headline, [*blocks, actions(button("Open the inbox", "inbox", url=roundup.url))])


def draw_test(sender: str, subject: str, *, clickable: bool) -> dict[str, Any]:
    text = f"{sender} sent this test from Signoff. Calls of {subject} that need a person will be posted here."
    closing = actions(button("Try this button", "test", style="primary")) if clickable else context(NO_CLICKS)
    return _message("A test from Signoff", [section(text), closing])


def _message(text: str, blocks: list[Block]) -> dict[str, Any]:
    """`text` is what a phone shows."""
    return {"text": html.escape(text, quote=False), "blocks": blocks} | INERT


def _outcome(call: Call, notice: Notice) -> list[Block]:
    if not notice.state:
        return []
    decision = call.decision or {}
    words = [
        f"{label}: {one_line(decision[name], LONGEST_LINE // 2)}"
        for name, label in DECISION_LABELS.items()
        if decision.get(name)
    ]
    return [section("\n".join([notice.state, *words]))]


def _brief(notice: Notice) -> list[Block]:
    blocks = [section(notice.summary), context(f"Risk: {notice.risk}", f"Agent: {notice.agent}")]
    if notice.warnings:
        blocks.append(
            section("\n".join(f"⚠ {one_line(each, LONGEST_LINE // 4)}" for each in notice.warnings))
        )
    return [*blocks, section(f"Goal, in the agent's words: {notice.goal}")] if notice.goal else blocks


def _closing(call: Call, clickable: bool, *, is_whole: bool) -> list[Block]:
    value = f"{call.id} {call.digest}"
    review = button("Review", "review", url=call.url, value=value)
    if call.status == Status.UNKNOWN:
        return [actions(review)]
    if call.status != Status.PENDING or call.is_notice:
        link = {"type": "mrkdwn", "text": f"<{call.url}|Open in Signoff>", "verbatim": True}
        return [{"type": "context", "elements": [link]}]
    if call.is_question and (not is_whole or any(each.browser_only for each in call.demands)):
        return [context(QUESTION), actions(review)]
    notes = [] if is_whole else [section(SECRET if call.analysis["touches_secrets"] else TOO_LONG)]
    if is_whole and any(each.browser_only for each in call.demands):
        notes, is_whole = [context(BROWSER_ONLY)], False
    if not clickable:
        return [*notes, context(NO_CLICKS), actions(review)]
    if call.is_question:
        approving = [button("Answer", "answer", style="primary", value=value)]
    else:
        approving = [_approve(call, value), *remembering.buttons(call, value)] if is_whole else []
    with_forms = ("edit", "deny", "redirect") if is_whole else ("deny", "redirect")
    others = [button(each.title(), each, value=value) for each in with_forms if each in call.offered]
    return [*notes, actions(*approving, *others, review)]


def _approve(call: Call, value: str) -> Block:
    approve = button("Approve", "approve", style="primary", value=value)
    if is_final(call):
        words = {
            "title": "This can't be undone",
            "text": "Approve it?",
            "confirm": "Yes, approve",
            "deny": "Cancel",
        }
        approve["confirm"] = {name: plain(text) for name, text in words.items()} | {"style": "danger"}
    return approve

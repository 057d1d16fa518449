"""A call as a Slack message, drawn afresh from its state each time.

Agent text goes only where Slack parses nothing: `plain_text` objects and the text elements of rich text.
"""

import html
import json
from typing import Any

from approvals.models import Call, Status
from approvals.questions import QUESTION_TOOL
from approvals.templatetags.calls import shown
from common import exactjson
from effects.text import one_line, visible
from notifications.models import Delivery
from notifications.notice import LONGEST_LINE, MOST_WARNINGS, Notice, Roundup, notice_of

Block = dict[str, Any]

APPROVE = "approve"
INERT = {"parse": "none", "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
LONGEST_TEXT = 3000
MOST_IN_ROUNDUP = 5
# Slack also caps a message's blocks as a whole, at a size that it does not publish.
LONGEST_BLOCKS = 10_000
TOO_LONG = "The parameters don't fit in a Slack message. See them in full, and decide, on the review page."
SECRET = "This call touches secrets, so its parameters are not shown here. Decide on the review page."
QUESTION = "This is a question. Answer it on the review page."
NO_CLICKS = "To approve from Slack, set SIGNOFF_SLACK_SIGNING_SECRET on the server."
EVIDENCE = "The review page also shows the evidence and preconditions that the agent sent."


class TooLong(Exception):
    pass


def draw(delivery: Delivery, call: Call, *, clickable: bool, brief: bool = False) -> dict[str, Any]:
    notice = notice_of(call)
    live = call.status == delivery.about  # it has buttons only while what it announced still holds
    try:
        blocks = None if brief or call.analysis["touches_secrets"] else _whole(call, notice, live, clickable)
    except TooLong:
        blocks = None
    # `text` is what a phone shows, and Slack parses it. An update notifies nobody, and has no documented
    # way to refuse link previews, so there it holds no word of the agent's.
    text = notice.headline if delivery.receipt else f"{notice.headline}: {notice.summary}"
    return {"text": html.escape(text, quote=False), "blocks": blocks or _brief(call, notice, live)} | INERT


def draw_roundup(roundup: Roundup) -> dict[str, Any]:
    listed = roundup.lines[:MOST_IN_ROUNDUP]
    blocks = [_section(f"{roundup.headline}: {roundup.by_risk}.")]
    blocks += [_section(f"{line.risk}: {one_line(line.summary, 200)}") for line in listed]
    if more := roundup.more + len(roundup.lines) - len(listed):
        blocks.append(_context(f"…and {more:,} more."))
    blocks.append({"type": "actions", "elements": [_button("Open the inbox", "inbox", url=roundup.url)]})
    return {"text": html.escape(roundup.headline, quote=False), "blocks": blocks} | INERT


def _whole(call: Call, notice: Notice, live: bool, clickable: bool) -> list[Block]:
    """Everything that an approval rests on, uncut, or `TooLong`."""
    warnings = call.analysis["warnings"]
    if len(call.analysis_json) > 4 * LONGEST_BLOCKS or len(warnings) > MOST_WARNINGS:
        raise TooLong
    blocks = _opening(notice, [_label(warning) for warning in warnings])
    if effects := call.analysis["effects"]:
        blocks.append(_section("\n".join(map(_effect, effects))))
    blocks += _goal(notice)
    where = [f"Folder: {_label(call.cwd)}"] if call.cwd else []
    blocks.append(_context(f"Tool: {_label(call.tool)}", *where))
    if parameters := call.analysis["parameters"]:
        boxes = [part for name, value in parameters.items() for part in _parameter(name, value)]
        blocks.append({"type": "rich_text", "elements": boxes})

    buttons = []
    if live and call.status == Status.PENDING:
        if call.tool == QUESTION_TOOL:
            blocks.append(_context(QUESTION))
        elif not clickable:
            blocks.append(_context(NO_CLICKS))
        else:
            if call.evidence_json or call.preconditions_json:
                blocks.append(_context(EVIDENCE))
            buttons.append(_button("Approve", APPROVE, style="primary", value=f"{call.id} {call.digest}"))
    blocks.append(_closing(notice, live, buttons))
    if _length(json.dumps(blocks, ensure_ascii=False)) > LONGEST_BLOCKS:
        raise TooLong
    return blocks


def _brief(call: Call, notice: Notice, live: bool) -> list[Block]:
    warnings = [one_line(warning, LONGEST_LINE // 5) for warning in notice.warnings]
    blocks = [*_opening(notice, warnings), *_goal(notice)]
    if live and call.status == Status.PENDING:
        why = SECRET if call.analysis["touches_secrets"] else TOO_LONG
        blocks.append(_section(QUESTION if call.tool == QUESTION_TOOL else why))
    return [*blocks, _closing(notice, live, [])]


def _opening(notice: Notice, warnings: list[str]) -> list[Block]:
    blocks = [
        {"type": "header", "text": _plain(notice.headline)},
        _section(notice.summary),
        _context(f"Risk: {notice.risk}", f"Agent: {notice.agent}"),
    ]
    if notice.state:
        blocks.append(_section(notice.state))
    if warnings:
        blocks.append(_section("\n".join(f"⚠ {warning}" for warning in warnings)))
    return blocks


def _goal(notice: Notice) -> list[Block]:
    return [_section(f"Goal, in the agent's words: {notice.goal}")] if notice.goal else []


def _closing(notice: Notice, live: bool, buttons: list[Block]) -> Block:
    if live:
        return {"type": "actions", "elements": [*buttons, _button("Review", "review", url=notice.url)]}
    link = {"type": "mrkdwn", "text": f"<{notice.url}|Open in Signoff>", "verbatim": True}
    return {"type": "context", "elements": [link]}


def _effect(effect: dict[str, Any]) -> str:
    lasting = " (can't be undone)" if effect["reversible"] is False else ""
    return f"Effect: {effect['verb']} {_label(effect['target'])}{lasting}"


def _parameter(name: str, value: Any) -> list[Block]:
    """The value gets a box of its own, which keeps its spacing and which no text can break out of."""
    text = shown(value)
    label = {"type": "text", "text": _fitting(_label(name)), "style": {"code": True}}
    boxed = {"type": "text", "text": _fitting(text if text.strip() else _label(value))}
    return [
        {"type": "rich_text_section", "elements": [label]},
        {"type": "rich_text_preformatted", "elements": [boxed]},
    ]


def _label(text: str) -> str:
    """On one line and uncut. In quotes, if it would otherwise read as something else."""
    return visible(text if text and text == " ".join(text.split()) else exactjson.dumps(text))


def _button(label: str, action_id: str, **fields: str) -> Block:
    return {"type": "button", "text": _plain(label), "action_id": action_id, **fields}


def _section(text: str) -> Block:
    return {"type": "section", "text": _plain(text)}


def _context(*texts: str) -> Block:
    return {"type": "context", "elements": [_plain(text) for text in texts]}


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": _fitting(text), "emoji": False}


def _fitting(text: str) -> str:
    if _length(text) > LONGEST_TEXT:
        raise TooLong
    return text


def _length(text: str) -> int:
    """Slack doesn't say what a character is, so count in UTF-16, which gives more."""
    return len(text.encode("utf-16-le")) // 2

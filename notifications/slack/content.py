"""All that an approval rests on, as blocks: uncut, or not at all."""

from typing import Any

from approvals.models import Call
from approvals.pages.presenting import FINAL, NEEDS_QUOTES, beside_the_diff
from approvals.templatetags.calls import risk_label
from common import exactjson
from effects.text import visible
from notifications.notice import MOST_WARNINGS
from notifications.slack.blocks import LONGEST_BLOCKS, Block, TooLong, context, section, styled

EVIDENCE = "The review page also shows the evidence that the agent sent."


def whole(call: Call) -> list[Block]:
    """`call` has been through `showing.for_people`. Raises `TooLong`."""
    if len(call.analysis_json) > 10 * LONGEST_BLOCKS:
        raise TooLong
    analysis = call.analysis
    where = [f"Folder: {_line(call.cwd)}"] if call.cwd else []
    facts = [
        f"Risk: {risk_label(call.risk)}",
        f"Agent: {_line(call.agent_name)}",
        f"Tool: {_line(call.tool)}",
    ]
    blocks = [section(prose(analysis["summary"])), context(*facts, *where)]
    if warnings := [*call.alarms, *analysis["warnings"]]:
        blocks.append(section("\n".join(f"⚠ {prose(warning)}" for warning in warnings)))
    if effects := _effects(analysis):
        blocks.append(section("\n".join(effects)))
    if parts := [part for label, text in _boxes(analysis) for part in _box(label, text)] + _claims(call):
        blocks.append({"type": "rich_text", "elements": parts})
    return [*blocks, context(EVIDENCE)] if call.evidence_json else blocks


def about_a_question(call: Call) -> list[Block]:
    blocks = [section(f"⚠ {prose(warning)}") for warning in call.analysis["warnings"][:MOST_WARNINGS]]
    blocks.append(context(f"Agent: {_line(call.agent_name)}"))
    return [*blocks, {"type": "rich_text", "elements": claims}] if (claims := _claims(call)) else blocks


def _effects(analysis: dict[str, Any]) -> list[str]:
    effects = analysis["effects"]
    summary = analysis["summary"]
    if (
        len(effects) == 1
        and effects[0]["text"] in summary
        and (effects[0]["reversible"] is not False or FINAL in summary)
    ):
        return []
    lasting = " (can't be undone)"
    return [f"• {prose(effect['text'])}{lasting * (effect['reversible'] is False)}" for effect in effects]


def _boxes(analysis: dict[str, Any]) -> list[tuple[str, str]]:
    diff = analysis["diff"]
    boxes = [("Changes", diff.removesuffix("\n"))] if diff else []
    for name, value in beside_the_diff(analysis):
        is_text = isinstance(value, str) and value.strip()
        is_bare = is_text and (
            name in analysis["languages"] or not NEEDS_QUOTES.fullmatch(value) or "\n" in value
        )
        label = analysis["labels"].get(name, name)
        if is_bare and "\n" in value and value.lstrip().startswith(("{", "[")):
            label += " (as text)"  # or it would look just like a list or an object
        boxes.append((label, value if is_bare else exactjson.pretty(value)))
    return boxes


def _box(label: str, text: str) -> list[Block]:
    """The value gets a box of its own, which keeps its spacing and which no text can break out of."""
    return [
        {"type": "rich_text_section", "elements": [styled(_line(label), "code")]},
        {"type": "rich_text_preformatted", "elements": [styled(visible(text))]},
    ]


def _claims(call: Call) -> list[Block]:
    """In quotes, apart from what Signoff worked out."""
    claims = [("Goal", call.goal), ("Reason", call.reason)]
    claims += [("On its disk", line) for line in call.analysis["reported"]]
    quotes = [
        {"type": "rich_text_quote", "elements": [styled(f"{label}: ", "bold"), styled(prose(text))]}
        for label, text in claims
        if text.strip()
    ]
    heading = {"type": "rich_text_section", "elements": [styled("The agent says", "italic")]}
    return [heading, *quotes] if quotes else []


def prose(text: str) -> str:
    return " ".join(visible(text).split())


def _line(text: str) -> str:
    """On one line. In quotes, if it would otherwise read as something else."""
    return visible(text if text and text == " ".join(text.split()) else exactjson.dumps(text))

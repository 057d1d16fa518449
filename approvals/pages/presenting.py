"""A call's content, laid out for a page. Whatever is left out is counted; `everything` shows it."""

import re
from dataclasses import dataclass, field
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.models import Call, Status
from approvals.pages import code
from approvals.pages.evidence.report import Note, Report
from common import exactjson
from effects.analysis import VERBS

MOST_EFFECTS = 200
MOST_FIELDS = 200
MOST_CHARACTERS = 400_000
LONGEST_RAW = 50_000
LONGEST_INLINE = 100
MOST_INLINE_ITEMS = 20
FINAL = "Can't be undone."

_IN_THE_DIFF = ("content", "old_string", "new_string", "new_source", "edits")
_SUMMARY_OMITS = re.compile(r"\d more\b|…")
# Unquoted, such a string would pass for another kind of value, or its ends could not be seen.
NEEDS_QUOTES = re.compile(r'|true|false|null|-?\d[\d.eE+-]*|[\s"{•].*|\[(?!secret).*|.*\s', re.DOTALL)


@dataclass
class Field:
    label: str
    html: SafeString
    size: str = ""
    left_out: int = 0
    is_diff: bool = False
    notes: list[Note] = field(default_factory=list)


@dataclass
class Presented:
    call: Call
    summary: SafeString
    warnings: list[str]
    claims: list[tuple[str, str]]
    effects: list[dict[str, Any]] = field(default_factory=list)
    effect_count: int = 0
    effects_left_out: int = 0
    summary_omits: bool = False
    # Short values, then those that need a box of their own.
    fields: list[Field] = field(default_factory=list)
    blocks: list[Field] = field(default_factory=list)
    fields_left_out: int = 0
    evidence: Report | None = None

    @property
    def path(self) -> str:
        return self.call.path


def presented(call: Call, *, everything: bool = False) -> Presented:
    """`call` has been through `showing.for_people`."""
    analysis = call.analysis
    effects = analysis["effects"]
    claims = [("Goal", call.goal), ("Reason", call.reason), ("On its disk", "\n".join(analysis["reported"]))]
    page = Presented(
        call,
        _headline(analysis["summary"], effects),
        analysis["warnings"],
        [(label, text) for label, text in claims if text],
        summary_omits=bool(_SUMMARY_OMITS.search(analysis["summary"])),
    )
    if len(effects) > 1 or page.summary_omits:
        listed = effects if everything else effects[:MOST_EFFECTS]
        page.effects = [
            effect
            | {"risk": VERBS[effect["verb"]][0], "html": code.with_target(effect["text"], effect["target"])}
            for effect in listed
        ]
        page.effect_count, page.effects_left_out = len(effects), len(effects) - len(listed)
    if call.findings:
        submitted = call.original_input if call.edited else call.input
        page.evidence = Report(call.findings, call.evidence, submitted, everything=everything)
    _add_parameters(page, everything)
    return page


def _headline(summary: str, effects: list[dict[str, Any]]) -> SafeString:
    html = code.with_targets(
        summary.removesuffix(FINAL), (effect["target"] for effect in effects[:MOST_EFFECTS])
    )
    return format_html("{}<em>{}</em>", html, FINAL) if summary.endswith(FINAL) else html


def beside_the_diff(analysis: dict[str, Any]) -> list[tuple[str, Any]]:
    """The parameters that a diff does not say better. A field that its tool doesn't take is in no diff."""
    covered = [
        name
        for name in (_IN_THE_DIFF if analysis["diff"] else ())
        if not any(warning.startswith(f"The field {name} ") for warning in analysis["warnings"])
    ]
    return [(name, value) for name, value in analysis["parameters"].items() if name not in covered]


def _add_parameters(page: Presented, everything: bool) -> None:
    call, analysis = page.call, page.call.analysis
    room = None if everything else MOST_CHARACTERS
    parameters = beside_the_diff(analysis)
    if diff := analysis["diff"]:
        kept = diff[:room]
        page.blocks.append(Field("Changes", code.as_diff(kept), "", len(diff) - len(kept), is_diff=True))
    elif "answer" in call.offered and call.status == Status.PENDING:
        return  # they are shown as a form
    listed = parameters if everything else parameters[:MOST_FIELDS]
    page.fields_left_out = len(parameters) - len(listed)
    for name, value in listed:
        label, language = analysis["labels"].get(name, name), analysis["languages"].get(name)
        notes = page.evidence.notes(name, value) if page.evidence else []
        if not language and (html := _inline(value)):
            page.fields.append(Field(label, html, notes=notes))
            continue
        is_text = isinstance(value, str)
        text = value if is_text else exactjson.pretty(value)
        page.blocks.append(block(label, text, language if is_text else "json", room))
        page.blocks[-1].notes = notes
        room = room and max(room - len(text), LONGEST_INLINE)
    if call.cwd:
        page.fields.append(Field("Working folder", code.as_text(call.cwd)))


def _is_plain(value: Any) -> bool:
    is_short = isinstance(value, str) and len(value) <= LONGEST_INLINE and "\n" not in value
    return is_short and not NEEDS_QUOTES.fullmatch(value)


def _inline(value: Any) -> SafeString | None:
    if _is_plain(value):
        return code.as_text(value)
    if isinstance(value, list) and 0 < len(value) <= MOST_INLINE_ITEMS and all(map(_is_plain, value)):
        return code.as_text("\n".join(f"• {item}" for item in value))
    flat = exactjson.dumps(value)
    is_lines = isinstance(value, str) and "\n" in value
    return code.as_code(flat, "json") if len(flat) <= LONGEST_INLINE and not is_lines else None


def block(label: str, text: str, language: str | None, room: int | None) -> Field:
    lines = text.count("\n") + 1
    kept = text[:room]
    return Field(
        label, code.as_code(kept, language), f"{lines:,} lines" if lines > 8 else "", len(text) - len(kept)
    )


def raw_values(call: Call, *, everything: bool) -> list[Field]:
    values = {
        "Raw input": call.input_json,
        "The agent's original input": call.original_input_json,
        "What must be unchanged when it runs": call.preconditions_json,
        "Raw evidence": call.evidence_json,
    }
    room = None if everything else LONGEST_RAW
    return [
        block(label, exactjson.pretty(exactjson.Raw(text)), None, room)
        for label, text in values.items()
        if text
    ]

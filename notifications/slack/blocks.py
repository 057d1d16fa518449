"""Block Kit's parts. Text goes only where Slack parses nothing, and what passes a limit raises `TooLong`."""

import json
from typing import Any

Block = dict[str, Any]

INERT = {"parse": "none", "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
LONGEST_TEXT = 3000
# Slack also caps a message's blocks as a whole, at a size that it does not publish.
LONGEST_BLOCKS = 10_000
MOST_MODAL_BLOCKS = 100
LARGEST_MODAL = 200_000  # bytes, of Slack's 250 kB


class TooLong(Exception):
    pass


def length(text: str) -> int:
    """Slack doesn't say what a character is, so count in UTF-16, which gives more."""
    return len(text.encode("utf-16-le")) // 2


def fitting(text: str) -> str:
    if length(text) > LONGEST_TEXT:
        raise TooLong
    return text


def within_a_message(blocks: list[Block]) -> list[Block]:
    if length(json.dumps(blocks, ensure_ascii=False)) > LONGEST_BLOCKS:
        raise TooLong
    return blocks


def plain(text: str) -> Block:
    return {"type": "plain_text", "text": fitting(text), "emoji": False}


def section(text: str) -> Block:
    return {"type": "section", "text": plain(text)}


def context(*texts: str) -> Block:
    return {"type": "context", "elements": [plain(text) for text in texts]}


def styled(text: str, *styles: str) -> Block:
    """A piece of rich text."""
    style = {"style": dict.fromkeys(styles, True)} if styles else {}
    return {"type": "text", "text": fitting(text), **style}


def button(label: str, action_id: str, **fields: Any) -> Block:
    return {"type": "button", "text": plain(label), "action_id": action_id, **fields}


def actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def option(label: str, value: str) -> Block:
    return {"text": plain(label), "value": value}


def field(name: str, label: str, element: Block, *, hint: str = "", optional: bool = False) -> Block:
    block = {"type": "input", "block_id": name, "label": plain(label), "optional": optional}
    return block | {"element": element | {"action_id": name}} | ({"hint": plain(hint)} if hint else {})


def text_box(initial: str = "", *, multiline: bool = True) -> Block:
    box = {"type": "plain_text_input", "multiline": multiline}
    return box | ({"initial_value": fitting(initial)} if initial else {})


def tick_box(label: str) -> Block:
    return {"type": "checkboxes", "options": [option(label, "yes")]}


def modal(
    title: str, blocks: list[Block], *, close: str = "Cancel", submit: str = "", **fields: str
) -> Block:
    view = {"type": "modal", "title": plain(title), "close": plain(close), "blocks": blocks}
    view |= {name: fitting(text) for name, text in fields.items()}
    if len(blocks) > MOST_MODAL_BLOCKS or len(json.dumps(view)) > LARGEST_MODAL:
        raise TooLong
    return view | ({"submit": plain(submit)} if submit else {})

"""Block Kit's limits, as Slack documents them and slack-sdk checks them."""

import json

# Slack has a cap on a message's blocks as a whole, but does not say what it is.
LONGEST_BLOCKS = 12_000
PLAIN = ["plain_text"]


def objects_in(value):
    """Every JSON object in `value`, in reading order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from objects_in(child)


def _length(text):
    return len(text.encode("utf-16-le")) // 2  # the stricter way to count "characters"


def _text_faults(where, text, longest, kinds=("plain_text", "mrkdwn")):
    if text.get("type") not in kinds:
        yield f"{where} must be {' or '.join(kinds)}"
    if not 1 <= _length(text.get("text", "")) <= longest:
        yield f"{where} must have 1 to {longest} characters"


def _input_faults(block):
    element = block["element"]
    yield from _text_faults("label", block["label"], 2000, PLAIN)
    if "hint" in block:
        yield from _text_faults("hint", block["hint"], 2000, PLAIN)
    if element["type"] == "plain_text_input":
        if _length(element.get("initial_value", "")) > 3000:
            yield "initial_value is too long"
        return
    options = element["options"]
    most = {"static_select": 100, "checkboxes": 10, "radio_buttons": 10}[element["type"]]
    if not 1 <= len(options) <= most or len({option["value"] for option in options}) < len(options):
        yield f"there must be 1 to {most} options, each with a value of its own"
    elif element.get("initial_option", options[0]) not in options:
        yield "initial_option is not an option"
    for option in options:
        yield from _text_faults("option", option["text"], 75, PLAIN)
        if "description" in option:
            yield from _text_faults("option's description", option["description"], 75, PLAIN)


def _block_faults(block):
    kind, elements = block.get("type"), block.get("elements", [])
    if _length(block.get("block_id", "")) > 255:
        yield "block_id is too long"
    if kind == "header":
        yield from _text_faults("header", block["text"], 150, PLAIN)
    elif kind == "section":
        fields = block.get("fields", [])
        if "text" in block or not fields:
            yield from _text_faults("section", block.get("text", {}), 3000)
        if len(fields) > 10:
            yield "more than 10 fields"
        for text in fields:
            yield from _text_faults("field", text, 2000)
    elif kind == "context":
        if not 1 <= len(elements) <= 10:
            yield "context must have 1 to 10 elements"
        for text in elements:
            yield from _text_faults("context", text, 3000)
    elif kind == "actions":
        if not 1 <= len(elements) <= 25:
            yield "actions must have 1 to 25 elements"
        if len({button.get("action_id") for button in elements}) < len(elements):
            yield "action_id is not unique"
        for button in elements:
            yield from _text_faults("button", button["text"], 75, PLAIN)
            if confirm := button.get("confirm"):
                for name, longest in (("title", 100), ("text", 300), ("confirm", 30), ("deny", 30)):
                    yield from _text_faults(f"confirm.{name}", confirm.get(name, {}), longest, PLAIN)
            for name, longest in (("action_id", 255), ("value", 2000), ("url", 3000)):
                if name in button and not 1 <= _length(button[name]) <= longest:
                    yield f"{name} must have 1 to {longest} characters"
    elif kind == "rich_text":
        if not elements or not all(part.get("elements") for part in elements):
            yield "rich text must have elements"
        for text in objects_in(elements):
            if text.get("type") == "text":
                yield from _text_faults("rich text", text, 3000, ["text"])
    elif kind == "input":
        yield from _input_faults(block)
    elif kind != "divider":
        yield f"unknown block type {kind!r}"


def refusal_of(body):
    """Slack's error and the details, if this message breaks a limit."""
    blocks = body.get("blocks", [])
    faults = [fault for block in blocks for fault in _block_faults(block)]
    if len(blocks) > 50:
        faults.append("more than 50 blocks")
    if faults:
        return "invalid_blocks", faults
    if _length(json.dumps(blocks, ensure_ascii=False)) > LONGEST_BLOCKS:
        return "msg_blocks_too_long", []
    if _length(body.get("text", "")) > 4000:
        return "msg_too_long", []
    return None if blocks or body.get("text") else ("no_text", [])


def view_faults(view):
    blocks = view.get("blocks", [])
    faults = [fault for block in blocks for fault in _block_faults(block)]
    needs_submit = any(block["type"] == "input" for block in blocks)
    for name in ("title", "close", "submit"):
        if name in view or name == "title" or (name == "submit" and needs_submit):
            faults += _text_faults(name, view.get(name, {}), 24, PLAIN)
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    broken = {
        "a view must be a modal of 1 to 100 blocks": view.get("type") != "modal"
        or not 1 <= len(blocks) <= 100,
        "block_id is not unique": len(set(ids)) < len(ids),
        "private_metadata is too long": _length(view.get("private_metadata", "")) > 3000,
        "the view is over 250 kB": len(json.dumps(view)) > 250_000,
    }
    return faults + [fault for fault, holds in broken.items() if holds]


def text_of(blocks):
    """All that the blocks say."""
    return "\n".join(each["text"] for each in objects_in(blocks) if isinstance(each.get("text"), str))


def buttons_of(blocks):
    """By label."""
    return {each["text"]["text"]: each for each in objects_in(blocks) if each.get("type") == "button"}

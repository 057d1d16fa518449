"""The modals for denying, redirecting and linking, and the answers that a submitted modal can get."""

from approvals.models import Call
from effects.text import one_line
from notifications.notice import LONGEST_LINE
from notifications.slack.blocks import Block, field, modal, section, text_box, tick_box
from notifications.slack.payloads import Seen

LONGEST_ERROR = 400
CLOSE_ALL = {"response_action": "clear"}


def about(call: Call) -> Block:
    return section(one_line(call.summary, LONGEST_LINE))


def deny(call: Call) -> Block:
    blocks = [
        field("reason", "Reason, for the agent", text_box()),
        field("alternative", "What to do instead", text_box(), optional=True),
        field("stop", "The rest of the run", tick_box("Stop the whole run"), optional=True),
    ]
    return _deciding(call, "deny", "Deny this call", "Send denial", blocks)


def redirect(call: Call) -> Block:
    blocks = [field("instruction", "New instruction", text_box(), hint="This call will not run.")]
    return _deciding(call, "redirect", "Redirect the agent", "Send instruction", blocks)


def _deciding(call: Call, action: str, title: str, submit: str, blocks: list[Block]) -> Block:
    seen = str(Seen(call.id, call.digest))
    return modal(title, [about(call), *blocks], submit=submit, callback_id=action, private_metadata=seen)


def enter_code() -> Block:
    box = field("code", "The code that Signoff showed you", text_box(multiline=False))
    return modal("Link your account", [box], submit="Link", callback_id="code")


def errors(causes: dict[str, str]) -> Block:
    """Keeps the modal open, with each cause under its box."""
    shown = {name: one_line(cause, LONGEST_ERROR) for name, cause in causes.items()}
    return {"response_action": "errors", "errors": shown}


def notice(title: str, text: str) -> Block:
    return modal(title, [section(text)], close="Close")


def instead(view: Block) -> Block:
    return {"response_action": "update", "view": view}


def on_top(view: Block) -> Block:
    """Closing it brings back what was typed."""
    return {"response_action": "push", "view": view}

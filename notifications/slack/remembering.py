"""The "Approve and remember" modal."""

from approvals.actions.deciding import decide
from approvals.actions.remembering import offers_for, why_not
from approvals.models import Call
from approvals.pages.posting import is_final
from approvals.pages.remembering import DURATIONS, REACHES, choice_of, wish_in
from approvals.requests import decision_from
from audit.actors import Actor
from common.errors import Conflict, Invalid
from common.executors import run
from notifications.slack.blocks import Block, button, field, modal, option, section, tick_box
from notifications.slack.modals import about
from notifications.slack.payloads import Seen, View

TITLE = "Approve and remember"


def buttons(call: Call, value: str) -> list[Block]:
    return [] if why_not(call) else [button(TITLE, "remember", value=value)]


def _menu(name: str, label: str, choices: dict[str, str]) -> Block:
    options = [option(text, value) for value, text in choices.items()]
    return field(name, label, {"type": "static_select", "options": options, "initial_option": options[0]})


def form_view(actor: Actor, call: Call) -> Block:
    if not (offers := run(offers_for(actor, call.id))):
        raise Conflict("not_offered", "A remembered approval would have no effect on this call.")
    blocks = [
        about(call),
        # A menu's option holds too few characters for the words.
        *(section(f"{each.label}\n{each.words}") for each in offers),
        _menu("scope", "Allow without asking", {choice_of(each): each.label for each in offers}),
        _menu("for", "In", REACHES),
        _menu("seconds", "For", DURATIONS),
    ]
    if is_final(call):
        blocks.append(
            field("confirmed", "This can't be undone, now or when it is repeated", tick_box("Yes, approve"))
        )
    seen = str(Seen(call.id, call.digest))
    return modal(TITLE, blocks, submit=TITLE, callback_id="remember", private_metadata=seen)


def submit(actor: Actor, call: Call, view: View) -> None:
    """The caller has checked that the call is still what the modal showed."""
    if is_final(call) and not view.typed.get("confirmed"):
        raise Invalid("confirmed", "Tick this to approve")
    decision = {"action": "approve", "digest": call.digest, "remember": wish_in(view.typed)}
    run(decide(actor, call.id, decision_from(decision)))

"""What a click or a submitted modal does, however it reached us. The caller knows that it is Slack's."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.urls import reverse

from accounts.access import person, require_role
from accounts.models import Role
from approvals.actions import voting
from approvals.actions.deciding import decide
from approvals.messages import not_offered
from approvals.models import Call, Status
from approvals.outlook import outlook_of
from approvals.requests import decision_from
from approvals.transitions import CallConflict, current
from audit.actors import Actor
from common.errors import Conflict, Invalid, NotFound, Refusal
from common.executors import run
from effects.text import one_line
from notifications.channel import Undelivered
from notifications.slack import answering, api, editing, linking, modals, remembering
from notifications.slack.blocks import Block, TooLong, actions, button, section
from notifications.slack.channel import keep_current
from notifications.slack.payloads import Action, Interaction, Seen, View, seen_from

# Slack waits for 3.
ANSWER_SECONDS = 2.5
CHANGED = "This call has changed since you saw it. Please look at it again."
BROKEN = "Signoff could not finish this. Look at the call's message, and try again if it still waits."
SLOW = "Signoff is still working on this. If the call's message does not change, close this and try again."

_MODALS = {
    "answer": answering.form_view,
    "edit": editing.form_view,
    "deny": modals.deny,
    "redirect": modals.redirect,
}

logger = logging.getLogger(__name__)
# Of their own, so that no number of slow pages holds up a click.
_threads = ThreadPoolExecutor(settings.SLACK_THREADS, "slack")


async def answer(interaction: Interaction) -> Block | None:
    """What to acknowledge it with, always in time. Work that is not done by then goes on."""
    work = asyncio.wrap_future(_threads.submit(_handle, interaction))
    await asyncio.wait([work], timeout=ANSWER_SECONDS)
    if work.done():
        return work.result()
    return (
        modals.on_top(modals.notice("Still working", SLOW)) if interaction.type == "view_submission" else None
    )


def _handle(interaction: Interaction) -> Block | None:
    view = interaction.view
    try:
        if interaction.type == "view_submission" and view:
            return _submitted(interaction, view)
        if interaction.type == "block_actions" and interaction.actions:
            _clicked(interaction, interaction.actions[0])
        return None
    except Exception as error:  # whoever clicked must hear of it
        logger.error("Can't handle a Slack click: %r", error, exc_info=not isinstance(error, DatabaseError))
        if view:
            return modals.on_top(modals.notice("That didn't work", BROKEN))
        api.tell_privately(interaction.response_url, BROKEN)
        return None
    finally:
        connection.close()  # back to the pool


def _reviewing(interaction: Interaction, seen: Seen) -> tuple[Actor, Call]:
    """Nothing of a call is shown to anyone who has not passed through here."""
    user = linking.user_of(interaction.member)
    workspace_id = Call.objects.filter(pk=seen.call_id).values_list("workspace_id", flat=True).first()
    if workspace_id is None:
        raise NotFound("There is no such call.")
    actor = person(user, workspace_id, "slack")
    require_role(actor, Role.REVIEWER)
    return actor, run(current(actor, seen.call_id))


def _require_unchanged(call: Call, seen: Seen) -> None:
    if call.status != Status.PENDING:
        raise CallConflict(call, "already_decided")
    if call.digest != seen.digest:
        raise CallConflict(call, "stale_digest", CHANGED)


def _clicked(click: Interaction, action: Action) -> None:
    try:
        if action.action_id in ("approve", "remember", "review", *_MODALS):
            _clicked_on_call(click, action.action_id, seen_from(action.value))
        elif action.action_id == "as_json" and click.view:
            _switch_to_json(click, click.view)
        elif action.action_id == "enter_code":
            api.open_modal(click.trigger_id, modals.enter_code())
        elif action.action_id == "test":
            email = linking.user_of(click.member).email
            api.tell_privately(click.response_url, f"The buttons work, and your clicks count as {email}.")
    except Undelivered as failure:
        api.tell_privately(click.response_url, f"The form did not open, so please try again. {failure}")
    except Refusal as refusal:
        if action.action_id == "review":
            return  # it is a link, and its page does its own checks
        if isinstance(refusal, linking.Unlinked):
            _offer_link(click, refusal.detail)
        else:
            api.tell_privately(click.response_url, f"Your click changed nothing. {refusal.detail}")


def _clicked_on_call(click: Interaction, action: str, seen: Seen) -> None:
    actor, call = _reviewing(click, seen)
    channel, ts = click.container.channel_id, click.container.message_ts
    if channel and ts:
        is_stale = call.status != Status.PENDING or call.digest != seen.digest
        keep_current(call, {"channel": channel, "ts": ts}, is_stale=is_stale)
    _require_unchanged(call, seen)
    if action == "approve":
        call = run(decide(actor, call.id, decision_from({"action": action, "digest": seen.digest})))
        if outlook := run(outlook_of(call)):
            waiting = f"Your approval is recorded. This call still waits for {outlook.waits_for}."
            api.tell_privately(click.response_url, one_line(waiting, 1000))
    elif action == "remember":
        api.open_modal(click.trigger_id, remembering.form_view(actor, call))
    elif action in _MODALS:
        if cause := not_offered(call, action):
            raise Invalid("action", cause)
        if action in ("answer", "edit"):
            run(voting.require_eligible(actor, call))
        try:
            api.open_modal(click.trigger_id, _MODALS[action](call))
        except TooLong:
            raise Conflict(
                "too_large", f"This call is too large to {action} in Slack. Use its Review button."
            ) from None


def _offer_link(click: Interaction, why: str) -> None:
    link = linking.create_link(click.member)
    api.tell_privately(
        click.response_url,
        f"{why} Link it within {linking.LIFETIME_MINUTES} minutes, then press the button again.",
        actions(
            button("1. Get a code from Signoff", "link", url=link, style="primary"),
            button("2. Enter the code", "enter_code"),
        ),
    )


def _switch_to_json(click: Interaction, view: View) -> None:
    """A click in a modal has no private reply, so a refusal is written into the modal."""
    try:
        seen = seen_from(view.private_metadata)
        _, call = _reviewing(click, seen)
        _require_unchanged(call, seen)
    except Refusal as refusal:
        api.replace_modal(view.id, modals.notice("Nothing was changed", refusal.detail))
        return
    try:
        replacement = editing.json_view(call, view)
    except (Invalid, TooLong) as error:
        # Slack keeps what was typed in boxes that keep their names.
        replacement = editing.form_view(call)
        replacement["blocks"].append(section(f"⚠ {one_line(str(error), 400) or editing.TOO_LARGE}"))
    api.replace_modal(view.id, replacement)


def _submitted(submission: Interaction, view: View) -> Block | None:
    typed = view.typed
    try:
        if view.callback_id == "code":
            email = linking.finish(submission.member, typed.get("code", "")).email
            page = f"{settings.PUBLIC_URL}{reverse('slack_account')}"
            return modals.instead(
                modals.notice("Linked", f"Your clicks now count as {email}. To unlink: {page}")
            )
        seen = seen_from(view.private_metadata)
        actor, call = _reviewing(submission, seen)
        _require_unchanged(call, seen)
        match view.callback_id:
            case "answer":
                return answering.submit(actor, call, view)
            case "edit":
                return editing.submit_form(actor, call, view)
            case "approve_edit":
                return editing.submit_preview(actor, call, view)
            case "remember":
                remembering.submit(actor, call, view)
                return None
            case "deny":
                words = {"reason": typed.get("reason", ""), "alternative": typed.get("alternative")}
                decision = {"action": "deny", "stop": bool(typed.get("stop")), **words}
            case "redirect":
                decision = {"action": "redirect", "instruction": typed.get("instruction", "")}
            case _:
                return None
        run(decide(actor, call.id, decision_from(decision | {"digest": seen.digest})))
        return None
    except Refusal as refusal:
        if causes := {error["field"]: error["cause"] for error in refusal.errors if error["field"] in typed}:
            return modals.errors(causes)
        return modals.on_top(modals.notice("Nothing was changed", one_line(refusal.detail, 1000)))

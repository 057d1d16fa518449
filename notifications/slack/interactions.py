"""What a click does, however it reached us. The caller has made sure that it comes from Slack."""

import html
import logging
from http import HTTPStatus
from http.client import HTTPException
from typing import Annotated, Any
from uuid import UUID

from django.db.models import F
from django.utils import timezone
from pydantic import BaseModel, Field, TypeAdapter
from slack_sdk.webhook import WebhookClient

from accounts.access import person
from accounts.models import SlackIdentity
from approvals.actions.deciding import decide
from approvals.models import Call, Status
from approvals.requests import Approve, Name
from approvals.transitions import CallConflict
from common.errors import Forbidden, NotFound, Refusal, validated
from common.executors import announce, run
from notifications.models import Delivery, State
from notifications.slack.channel import WORKSPACE_CHANNEL, Slack, tls
from notifications.slack.config import SlackApp
from notifications.slack.message import APPROVE

REPLY_SECONDS = 2  # Slack waits 3 for our answer
CHANGED = "This call has changed since that message was drawn. Please look at it again."

logger = logging.getLogger(__name__)
SlackId = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


class Team(BaseModel):
    id: SlackId


class Member(BaseModel):
    id: SlackId
    team_id: SlackId | None = None


class Container(BaseModel):
    channel_id: SlackId
    message_ts: SlackId


class Action(BaseModel):
    action_id: str = ""
    value: str = ""


class Interaction(BaseModel):
    type: str
    actions: list[Action] = []


class Click(BaseModel):
    user: Member
    team: Team | None = None
    container: Container | None = None
    response_url: str = ""


_INTERACTION, _CLICK = TypeAdapter(Interaction), TypeAdapter(Click)
_BUTTON_VALUE: TypeAdapter[tuple[UUID, Name]] = TypeAdapter(tuple[UUID, Name])


def handle(app: SlackApp, payload: Any) -> None:
    """Raises `Invalid` for a payload that is not Slack's shape. Other refusals go to whoever clicked."""
    interaction = validated(_INTERACTION, payload)
    values = [action.value for action in interaction.actions if action.action_id == APPROVE]
    if interaction.type != "block_actions" or not values:
        return  # Slack reports presses of link buttons too
    click = validated(_CLICK, payload)
    call_id, digest = validated(_BUTTON_VALUE, values[0].split(), under="actions.value")
    try:
        _approve(click, call_id, digest)
    except CallConflict as conflict:
        detail = CHANGED if conflict.code == "stale_digest" else conflict.detail
        _tell(app, click, f"Your click changed nothing. {detail}")
    except Refusal as refusal:
        _tell(app, click, f"Your click changed nothing. {refusal.detail}")


def _approve(click: Click, call_id: UUID, digest: str) -> None:
    # The member's own team comes first: in a shared channel, outsiders can press our buttons too.
    team_id = click.user.team_id or (click.team.id if click.team else "")
    linked = SlackIdentity.objects.filter(team_id=team_id, slack_user_id=click.user.id)
    identity = linked.select_related("user").first()
    if identity is None:
        raise Forbidden(
            "Your Slack account is not linked to Signoff. Use the Review button, or ask an admin to run: "
            f"signoff user link-slack YOUR_EMAIL {team_id} {click.user.id}"
        )
    if not identity.user.is_active:
        raise Forbidden("Your Signoff account has been deactivated.")
    workspace_id = Call.objects.filter(pk=call_id).values_list("workspace_id", flat=True).first()
    if workspace_id is None:
        raise NotFound("There is no such call.")
    actor = person(identity.user, workspace_id, "slack")
    try:
        run(decide(actor, call_id, Approve(action="approve", digest=digest)))
    finally:
        if click.container:
            _redraw(call_id, click.container)


def _redraw(call_id: UUID, container: Container) -> None:
    """The copy that was clicked may be unknown to us, if Slack's reply to its post was lost."""
    receipt = {"channel": container.channel_id, "ts": container.message_ts}
    copy = {"call_id": call_id, "channel": Slack.name, "state": State.SENT, "receipt": receipt}
    now = timezone.now()
    if not Delivery.objects.filter(**copy).update(due_at=now, version=F("version") + 1):
        Delivery.objects.create(**copy, about=Status.PENDING, recipient=WORKSPACE_CHANNEL, due_at=now)
    announce("deliveries")


def _tell(app: SlackApp, click: Click, text: str) -> None:
    """Not through the worker: this is of use only now, and must not wait behind a backlog."""
    if not app.owns(click.response_url):
        logger.warning("A Slack click was refused, and its response_url is not Slack's: %s", text)
        return
    section = {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
    reply = {"response_type": "ephemeral", "replace_original": False, "mrkdwn": False}
    client = WebhookClient(click.response_url, REPLY_SECONDS, tls(), retry_handlers=[])
    try:
        told = client.send_dict(reply | {"text": html.escape(text, quote=False), "blocks": [section]})
        problem = "" if told.status_code == HTTPStatus.OK else f"HTTP {told.status_code}"
    except (OSError, HTTPException) as error:
        problem = repr(error)
    if problem:
        logger.warning("A Slack click was refused, and the reply failed (%s): %s", problem, text)

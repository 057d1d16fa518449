"""The process that takes clicks over a WebSocket that it opens, so that Slack need not reach this server."""

import logging
import time
from concurrent.futures import wait
from http.client import HTTPException

from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse

from approvals.assessment import warm_up
from common.errors import Invalid
from notifications.slack import api, interactions
from notifications.slack.payloads import interaction_from

SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
# Each only waits for the answer to one click.
LISTENERS = 50

logger = logging.getLogger(__name__)


def main() -> None:
    # The client replaces a connection that Slack retires, and drops a silent one. Left to reconnect too, it
    # would try every few seconds for ever, and not at all if its first try failed.
    client = SocketModeClient(
        api.app().app_token, web_client=api.web_client(), auto_reconnect_enabled=False, concurrency=LISTENERS
    )
    client.socket_mode_request_listeners.append(_answer)
    warm_up()
    pause = SHORTEST_PAUSE
    while True:
        if client.is_connected():
            pause = SHORTEST_PAUSE
        elif cause := _connect(client):
            pause = min(2 * pause, LONGEST_PAUSE)
            logger.warning("Slack's buttons don't work: %s. Trying again in %g s.", cause, pause)
        time.sleep(pause)


def _connect(client: SocketModeClient) -> str:
    """Returns the cause of a failure."""
    try:
        client.connect_to_new_endpoint()
    except SlackApiError as error:
        return (
            f"Slack said {error.response.get('error')}. Check that Socket Mode is on, and that "
            "SIGNOFF_SLACK_APP_TOKEN has the connections:write scope"
        )
    except (OSError, HTTPException, SlackClientError) as error:
        return f"Can't reach Slack: {error}"
    return "" if client.is_connected() else "The WebSocket did not open"


def _answer(client: BaseSocketModeClient, request: SocketModeRequest) -> None:
    answer = None
    try:
        if request.type == "interactive":
            interaction = interaction_from(request.payload)
            work = interactions.start(interaction)
            wait([work], interactions.ANSWER_SECONDS)
            answer = interactions.answer_so_far(interaction, work)
    except Invalid as invalid:
        logger.warning("Slack sent a click of an unknown shape: %s", invalid.detail)
    payload = answer if request.accepts_response_payload else None
    client.send_socket_mode_response(SocketModeResponse(request.envelope_id, payload))

from urllib.parse import parse_qs

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from slack_sdk.signature import SignatureVerifier

from common import exactjson
from common.errors import Refusal
from notifications.slack.interactions import handle


@csrf_exempt  # no cookie is read: the signature is the proof
@require_POST
def interactions(request: HttpRequest) -> HttpResponse:
    app = settings.SLACK_APP
    if not (app and app.signing_secret and _is_signed(request, app.signing_secret)):
        return _refuse(401, "Slack's signature is missing, wrong or too old, or Slack is not set up here.")
    try:
        handle(app, exactjson.parse(parse_qs(request.body.decode()).get("payload", [""])[0]))
    except Refusal as refusal:
        return _refuse(400, refusal.detail)
    return HttpResponse()


def _is_signed(request: HttpRequest, secret: str) -> bool:
    timestamp, signature = (
        request.headers.get(f"X-Slack-{name}") for name in ("Request-Timestamp", "Signature")
    )
    try:
        return SignatureVerifier(secret).is_valid(request.body, timestamp, signature)
    except (ValueError, TypeError, OverflowError):  # it raises on some malformed headers
        return False


def _refuse(status: int, detail: str) -> HttpResponse:
    return HttpResponse(detail, status=status, content_type="text/plain; charset=utf-8")

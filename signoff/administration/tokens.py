"""A person's own tokens, and what every list of tokens shares."""

from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from accounts import actions
from accounts.access import hashed
from accounts.models import Token
from accounts.pages import PageRequest, number_in
from signoff.administration.forms import member_page, respond, typed_number

ENDED_SHOWN = 5


@member_page
def own_tokens(request: PageRequest) -> HttpResponse:
    actor = request.actor

    def create() -> HttpResponse:
        return shown_once(
            request, actions.create_user_token(actor, actor.name, typed_number(request, "days"))
        )

    context = {"tokens": listed(request.membership.workspace.tokens.filter(user=request.membership.user))}
    handlers = {"token": create, "rotate": lambda: rotate(request)}
    return respond(request, "own_tokens", context, {**handlers, "revoke": lambda: revoke(request)})


def listed(tokens: QuerySet[Token]) -> list[Token]:
    """All that work, and the latest that don't."""
    working = Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=timezone.now()))
    newest = tokens.select_related("last_use").order_by("-pk")
    return [*newest.filter(working), *newest.exclude(working)[:ENDED_SHOWN]]


def shown_once(request: PageRequest, secret: str) -> HttpResponse:
    """The reply to the POST itself: a redirect would have to keep the secret somewhere."""
    token = Token.objects.select_related("agent").get(hash=hashed(secret))
    context = {"secret": secret, "token": token, "url": settings.PUBLIC_URL}
    return render(request, "administration/new_token.html", context)


def rotate(request: PageRequest) -> HttpResponse:
    number, hours = (number_in(request.POST.get(field, "")) for field in ("token", "overlap"))
    return shown_once(request, actions.rotate_token(request.actor, number, hours))


def revoke(request: PageRequest) -> str:
    actions.revoke_token(request.actor, number_in(request.POST.get("token", "")))
    return "The token is revoked."

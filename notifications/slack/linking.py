"""How people link their own Slack account. It takes one step as each of the two accounts:

The Slack member gets a private link. Whoever spends it, signed in to Signoff, is shown a code. The same Slack
member types that code. So a link that a stranger passes on ties nothing, even if its victim spends it.
"""

import hmac
import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts.access import hashed, person
from accounts.actions import link_slack
from accounts.models import Membership, SlackIdentity, User
from common.errors import Forbidden, Invalid, Refusal
from notifications.slack.models import LinkRequest
from notifications.slack.payloads import Member

LIFETIME_MINUTES = 10
CODE_DIGITS = 6
MOST_WRONG_CODES = 3
START_AGAIN = "Press any button on a Signoff message in Slack to get a new link."


class Unlinked(Forbidden):
    def __init__(self) -> None:
        super().__init__("Your Slack account is not linked to Signoff yet.")


def user_of(member: Member) -> User:
    linked = SlackIdentity.objects.filter(team_id=member.team_id, slack_user_id=member.id)
    if (identity := linked.select_related("user").first()) is None:
        raise Unlinked
    if not identity.user.is_active:
        raise Forbidden("Your Signoff account has been deactivated.")
    identity.user.proven_in_generation = identity.generation
    return identity.user


def create_link(member: Member) -> str:
    """It replaces the member's earlier one."""
    now, secret = timezone.now(), secrets.token_urlsafe(24)
    LinkRequest.objects.filter(expires_at__lte=now).delete()
    fresh = {"name": member.name, "link_hash": hashed(secret), "membership": None, "wrong_codes": 0}
    LinkRequest.objects.update_or_create(
        team_id=member.team_id,
        slack_user_id=member.id,
        defaults=fresh | {"expires_at": now + timedelta(minutes=LIFETIME_MINUTES)},
    )
    return f"{settings.PUBLIC_URL}{reverse('slack_link', args=[secret])}"


@transaction.atomic
def find_link(secret: str) -> LinkRequest:
    if (request := _live().filter(link_hash=hashed(secret), membership=None).first()) is None:
        raise Refusal(
            410, "link_spent", f"This link has been used, has expired or was replaced. {START_AGAIN}"
        )
    return request


@transaction.atomic
def spend_link(membership: Membership, secret: str) -> str:
    """Returns the code."""
    request, code = find_link(secret), f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    request.membership, request.code_hash = membership, _hash_of(request, code)
    request.save()
    return code


def finish(member: Member, typed: str) -> User:
    code = "".join(typed.replace("-", "").split())
    with transaction.atomic():
        request = _live().filter(team_id=member.team_id, slack_user_id=member.id).first()
        if request is None or request.wrong_codes >= MOST_WRONG_CODES:
            raise Invalid("code", f"Your link has expired, or the code was wrong too often. {START_AGAIN}")
        if (membership := request.membership) is None:
            raise Invalid("code", "First open your link, and press the button on that page.")
        if hmac.compare_digest(request.code_hash, _hash_of(request, code)):
            actor = person(membership.user, membership.workspace_id, "slack")
            link_slack(actor, membership.user, member.team_id, member.id)
            request.delete()
            return membership.user
        request.wrong_codes += 1
        request.save()
    raise Invalid("code", "That is not the code on the page.")  # out here, or the count would be rolled back


def _live() -> QuerySet[LinkRequest]:
    return LinkRequest.objects.filter(expires_at__gt=timezone.now()).select_for_update()


def _hash_of(request: LinkRequest, code: str) -> str:
    # A code is short, so a plain hash would give it away.
    return hashed(f"{settings.SECRET_KEY} {request.link_hash} {code}")

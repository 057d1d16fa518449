"""API tokens. Each function that makes one returns its secret, which is stored nowhere."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.access import hashed, person, require_admin
from accounts.actions.finding import administer, find_user, lock_user
from accounts.models import Token
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Conflict, Forbidden, Invalid, NotFound

MOST_DAYS = 3650
MOST_OVERLAP_HOURS = 720


def lifetime_of(days: int | None) -> timedelta | None:
    if days is not None and not 1 <= days <= MOST_DAYS:
        raise Invalid("days", f"A token lasts from 1 to {MOST_DAYS:,} days, or has no expiry.")
    return timedelta(days=days) if days else None


@transaction.atomic
def create_user_token(actor: Actor, email: str, days: int | None = None) -> str:
    user = find_user(actor, email)
    _require_own(actor, user.pk)
    return issue(actor, Token(user=user), lifetime_of(days))


def issue(actor: Actor, token: Token, lifetime: timedelta | None) -> str:
    secret = f"signoff_{secrets.token_hex(24)}"
    token.workspace_id, token.hash, token.prefix = actor.workspace_id, hashed(secret), secret[:14]
    token.expires_at = timezone.now() + lifetime if lifetime else None
    token.save()
    data = {"token": token.pk, "agent": token.agent_id, "user": token.user_id}
    record(
        actor,
        Entry("token.created", data | {"expires_at": token.expires_at and token.expires_at.isoformat()}),
    )
    return secret


@transaction.atomic
def rotate_token(actor: Actor, token_id: int, overlap_hours: int, days: int | None = None) -> str:
    """The old token works on for the overlap. Without `days`, the new one lasts as long as the old did."""
    if not 0 <= overlap_hours <= MOST_OVERLAP_HOURS:
        raise Invalid("overlap", f"The overlap is from 0 to {MOST_OVERLAP_HOURS} hours.")
    if holder := _unrevoked(actor, token_id).user_id:
        _require_own(actor, holder)
    else:
        administer(actor)
    old, now = _unrevoked(actor, token_id), timezone.now()  # again, now that its holder is locked
    if old.state != "live":
        raise Conflict(old.state, f"Token {token_id} has {'been ' * old.is_replaced}{old.state} already.")
    lifetime = lifetime_of(days) or (old.expires_at - old.created_at if old.expires_at else None)
    ends = now + timedelta(hours=overlap_hours)
    old.expires_at, old.is_replaced = min(ends, old.expires_at or ends), True
    old.save(update_fields=["expires_at", "is_replaced"])
    record(actor, Entry("token.rotated", {"token": token_id, "hours": overlap_hours}))
    return issue(actor, Token(agent_id=old.agent_id, user_id=old.user_id), lifetime)


@transaction.atomic
def revoke_token(actor: Actor, token_id: int) -> None:
    token = _unrevoked(actor, token_id)
    if not (actor.kind == "person" and token.user_id == actor.id):
        require_admin(actor)
    revoke_tokens(actor, Token.objects.filter(pk=token_id))


def revoke_tokens(actor: Actor, tokens: QuerySet[Token]) -> None:
    """Those of them that are in the actor's workspace."""
    live = tokens.filter(workspace=actor.workspace_id, revoked_at=None)
    for token_id in live.order_by("pk").values_list("pk", flat=True):
        if live.filter(pk=token_id).update(revoked_at=timezone.now()):
            record(actor, Entry("token.revoked", {"token": token_id}))


def _unrevoked(actor: Actor, token_id: int) -> Token:
    token = Token.objects.filter(workspace=actor.workspace_id, pk=token_id, revoked_at=None).first()
    if token is None:
        raise NotFound(f"This workspace has no live token number {token_id}.")
    return token


def _require_own(actor: Actor, user_id: int) -> None:
    """A person's token decides in their name, so not even an admin gets another's."""
    if actor.kind != "system" and (actor.kind, actor.id) != ("person", user_id):
        raise Forbidden("Only its holder can make or rotate a person's token.")
    user = lock_user(user_id)  # so that a deactivation at this moment can't miss the token
    try:
        person(user, actor.workspace_id, actor.channel)
    except Forbidden:
        raise Forbidden(f"{user} is deactivated or has no role in this workspace.") from None

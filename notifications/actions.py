"""What people change about notifications, whatever the channel."""

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, Value, When
from django.utils import timezone

from accounts.access import require_role
from accounts.models import Membership, Role
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Invalid
from common.executors import announce
from effects.analysis import SEVERITY
from notifications.models import Delivery, EmailMode, Lane, Preference, State


@transaction.atomic
def set_preference(actor: Actor, email: str, direct_messages: bool, lowest_risk: str) -> None:
    if email not in EmailMode.values:
        raise Invalid("email", f"Choose from {', '.join(EmailMode.values)}")
    if lowest_risk not in SEVERITY:
        raise Invalid("lowest_risk", f"Choose from {', '.join(SEVERITY)}")
    chosen = {"email": email, "direct_messages": direct_messages, "lowest_risk": lowest_risk}
    membership = Membership.objects.get(workspace=actor.workspace_id, user=actor.id)
    Preference.objects.update_or_create(membership=membership, defaults=chosen)
    record(actor, Entry("person.notifications_changed", chosen))


def in_trouble(actor: Actor) -> QuerySet[Delivery]:
    require_role(actor, Role.ADMIN)
    return Delivery.objects.filter(~Q(error=""), workspace_id=actor.workspace_id)


@transaction.atomic
def retry(actor: Actor, delivery_id: int | None) -> int:
    """One delivery that is in trouble, or all. What has gone stale meanwhile is still not sent."""
    chosen = in_trouble(actor) if delivery_id is None else in_trouble(actor).filter(pk=delivery_id)
    lanes = list(chosen.values_list("lane", flat=True).distinct())
    state = Case(When(state=State.FAILED, then=Value(State.WAITING.value)), default=F("state"))
    count = chosen.update(state=state, due_at=timezone.now(), failures=0, error="")
    Lane.objects.filter(name__in=lanes).update(paused_until=None)
    record(actor, Entry("notification.retried", {"count": count}))
    transaction.on_commit(lambda: announce("deliveries"))
    return count

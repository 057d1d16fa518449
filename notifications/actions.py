"""What people change about notifications, whatever the channel."""

from django.db import transaction
from django.db.models import Case, F, Q, QuerySet, TextField, Value, When
from django.utils import timezone

from accounts.access import require_role
from accounts.models import Membership, Role
from approvals.models import Status
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Invalid
from common.executors import announce
from effects.analysis import SEVERITY
from notifications import locks
from notifications.models import Delivery, EmailMode, Lane, Preference, State

# Deliveries that agree in these are one line for an admin.
TROUBLE = ("channel", "recipient", "error", "state")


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
    # What is not sent yet follows the new choice. The sender holds a digest's share again if need be.
    locks.before_changing_many()
    unsent = Delivery.objects.filter(workspace_id=actor.workspace_id, version=0, state=State.WAITING)
    by_email = Q(channel="email", recipient=str(actor.id))
    direct = Q(channel="slack", recipient=f"person {actor.id}")
    too_low = [risk for risk, rank in SEVERITY.items() if rank < SEVERITY[lowest_risk]]
    unwanted = (by_email | direct) & Q(about=Status.PENDING, call__risk__in=too_low)
    unwanted &= Q(call__audience=None)  # a rule that asks for someone reaches them whatever the risk
    unsent.filter(unwanted if direct_messages else unwanted | direct).update(
        state=State.SKIPPED, due_at=None, error=""
    )
    unsent.filter(by_email).update(due_at=timezone.now())
    transaction.on_commit(lambda: announce("deliveries"))


def in_trouble(actor: Actor) -> QuerySet[Delivery]:
    require_role(actor, Role.ADMIN)
    return Delivery.objects.filter(~Q(error=""), workspace_id=actor.workspace_id)


@transaction.atomic
def retry(actor: Actor, delivery_id: int | None) -> int:
    """All that are in the same trouble as this one, or all. What has gone stale is still not sent."""
    chosen = in_trouble(actor)
    locks.before_changing_many()
    if delivery_id is not None:
        trouble = chosen.filter(pk=delivery_id).values(*TROUBLE).first()
        chosen = chosen.filter(**trouble) if trouble else chosen.none()
    lanes = list(chosen.values_list("lane", flat=True).distinct())
    state = Case(When(state=State.FAILED, then=Value(State.WAITING.value, TextField())), default=F("state"))
    count = chosen.update(state=state, due_at=timezone.now(), failures=0, error="")
    Lane.objects.filter(name__in=lanes).update(paused_until=None)
    record(actor, Entry("notification.retried", {"count": count}))
    transaction.on_commit(lambda: announce("deliveries"))
    return count

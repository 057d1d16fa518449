"""The process that acts on deadlines and due work. Any number may run; a wake-up only makes it sooner."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

import django
import psycopg
from django.conf import settings
from django.db import connection

import signoff.celery  # noqa: F401 (names the settings, and is the app that tasks are sent through)
from common.hub import CHANNEL
from common.outages import UNREACHABLE
from signoff.operations.heartbeats import Heartbeat
from signoff.operations.workers import send_probe

IDLE_SECONDS = 1.0
# Under load, this gathers many changes into one round.
SHORTEST_ROUND_SECONDS = 0.1
AFTER_A_FAULT_SECONDS = 10.0

logger = logging.getLogger(__name__)


@dataclass
class Chore:
    name: str
    # Does one batch, and says whether there may be more.
    work: Callable[[], bool]
    rest_seconds: float = 0
    due: float = 0
    is_failing: bool = False

    def take_turn(self) -> bool:
        if time.monotonic() < self.due:
            return False
        try:
            more = self.work()
        except UNREACHABLE:
            raise
        except Exception:  # a fault in one must not stop the others
            logger.exception("The scheduler failed at %s.", self.name)
            self.due = time.monotonic() + AFTER_A_FAULT_SECONDS
            self.is_failing = True
            return False
        self.is_failing = False
        self.due = 0 if more else time.monotonic() + self.rest_seconds
        return more


def _chores() -> list[Chore]:
    from accounts.signin.throttling import forget_old_guesses
    from approvals.actions.cataloguing import reassess_waiting
    from approvals.actions.erasing import apply_retention
    from approvals.actions.executing import SWEEP_BATCH, apply_deadlines
    from approvals.actions.rejudging import apply_new_policy, remind_and_escalate
    from approvals.actions.requesting import expire_requests
    from audit.sealer import Sealer
    from common.executors import run
    from insights.tallying import tally
    from notifications.dispatch import dispatch
    from notifications.email.resets import hand_over_resets
    from signoff.checkpoint_mail import hand_over_due

    return [
        Chore("deadlines", lambda: run(apply_deadlines()) == SWEEP_BATCH),
        Chore("a new policy", lambda: run(apply_new_policy()), rest_seconds=0.5),
        Chore("the tool catalogue", lambda: run(reassess_waiting()), rest_seconds=0.5),
        Chore("reminders", lambda: run(remind_and_escalate()), rest_seconds=0.9),
        Chore("notifications", dispatch),
        Chore("requested runs", lambda: run(expire_requests()) > 0, rest_seconds=0.5),
        Chore("sealing", Sealer().take_turn),
        Chore("checkpoints", hand_over_due, rest_seconds=2),
        Chore("password resets", hand_over_resets, rest_seconds=0.9),
        Chore("old guesses", forget_old_guesses, rest_seconds=600),
        Chore("insights", tally, rest_seconds=0.9),
        Chore("retention", lambda: run(apply_retention()), rest_seconds=5),
    ]


def main() -> None:
    django.setup()
    chores = _chores()
    # On its own thread, so that a dead broker holds up no deadline.
    heartbeat = Heartbeat("scheduler", after_beat=send_probe)
    heartbeat.start_until_sigterm()
    while True:
        try:
            with psycopg.connect(settings.DATABASE_URL, autocommit=True) as listener:
                listener.execute(f"LISTEN {CHANNEL}")
                while True:
                    started = time.monotonic()
                    has_more = sum(chore.take_turn() for chore in chores)
                    heartbeat.worked = True
                    heartbeat.failing = tuple(chore.name for chore in chores if chore.is_failing)
                    if not has_more:
                        time.sleep(max(0, started + SHORTEST_ROUND_SECONDS - time.monotonic()))
                        list(listener.notifies(timeout=IDLE_SECONDS, stop_after=1))
                    list(listener.notifies(timeout=0))
        except UNREACHABLE:
            logger.warning("The scheduler can't reach the database; trying again.")
            connection.close()
            time.sleep(IDLE_SECONDS)

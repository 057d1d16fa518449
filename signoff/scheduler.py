"""The process that acts on deadlines and due work. Any number may run; a wake-up only makes it sooner."""

import logging
import time

import django
import psycopg
from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

import signoff.celery  # noqa: F401 (names the settings, and is the app that tasks are sent through)
from common.hub import CHANNEL

IDLE_SECONDS = 1.0
# Under load, this gathers many changes into one round.
SHORTEST_ROUND_SECONDS = 0.1
# Retention counts in days, so it needn't look in every round.
RETENTION_REST_SECONDS = 5.0

logger = logging.getLogger(__name__)
_next_erasure = 0.0


def main() -> None:
    django.setup()
    from audit.sealer import Sealer

    sealer = Sealer()
    while True:
        try:
            with psycopg.connect(settings.DATABASE_URL, autocommit=True) as listener:
                listener.execute(f"LISTEN {CHANNEL}")
                while True:
                    started = time.monotonic()
                    if not any([_round(), sealer.take_turn()]):
                        time.sleep(max(0, started + SHORTEST_ROUND_SECONDS - time.monotonic()))
                        list(listener.notifies(timeout=IDLE_SECONDS, stop_after=1))
                    list(listener.notifies(timeout=0))
        except (psycopg.OperationalError, OperationalError, InterfaceError):
            logger.warning("The scheduler can't reach the database; trying again.")
            connection.close()
            time.sleep(IDLE_SECONDS)


def _erase_due() -> bool:
    from approvals.actions.erasing import apply_retention
    from common.executors import run

    global _next_erasure
    if time.monotonic() < _next_erasure:
        return False
    more = run(apply_retention())
    _next_erasure = 0 if more else time.monotonic() + RETENTION_REST_SECONDS
    return more


def _round() -> bool:
    """Does one batch of everything that is due. True if there may be more."""
    from approvals.actions.executing import SWEEP_BATCH, apply_deadlines
    from approvals.actions.requesting import expire_requests
    from common.executors import run
    from notifications.dispatch import dispatch

    more_deadlines = run(apply_deadlines()) == SWEEP_BATCH
    more_requests = run(expire_requests()) > 0
    more_erasures = _erase_due()
    return dispatch() or more_deadlines or more_requests or more_erasures

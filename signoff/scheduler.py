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

logger = logging.getLogger(__name__)


def main() -> None:
    django.setup()
    while True:
        try:
            with psycopg.connect(settings.DATABASE_URL, autocommit=True) as listener:
                listener.execute(f"LISTEN {CHANNEL}")
                while True:
                    started = time.monotonic()
                    if not _round():
                        time.sleep(max(0, started + SHORTEST_ROUND_SECONDS - time.monotonic()))
                        list(listener.notifies(timeout=IDLE_SECONDS, stop_after=1))
                    list(listener.notifies(timeout=0))
        except (psycopg.OperationalError, OperationalError, InterfaceError):
            logger.warning("The scheduler can't reach the database; trying again.")
            connection.close()
            time.sleep(IDLE_SECONDS)


def _round() -> bool:
    """Does one batch of everything that is due. True if there may be more."""
    from approvals.actions.executing import SWEEP_BATCH, apply_deadlines
    from approvals.actions.requesting import expire_requests
    from common.executors import run
    from notifications.dispatch import dispatch

    more_deadlines = run(apply_deadlines()) == SWEEP_BATCH
    more_requests = run(expire_requests()) > 0
    return dispatch() or more_deadlines or more_requests

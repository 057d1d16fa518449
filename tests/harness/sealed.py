"""A workspace's log, as an auditor and a dishonest superuser get at it."""

import io
from contextlib import contextmanager

import msgspec
import psutil
from django.db import transaction

from audit import sealer, verifying
from audit.bundles import bundle_lines
from audit.log import Entry, record
from audit.models import Event
from harness.team import sql


def log_some(team, count):
    with transaction.atomic():
        for n in range(count):
            record(
                team.operator, Entry("sample.logged", {"n": n}, {"words": f"Zoë said {n}"} if n % 2 else None)
            )


def checkpoint_of(team):
    return sealer.seal(team.id).note


def key_of(team):
    return sealer.seal(team.id).identity.signer.key


def bundle_of(team, checkpoint_size=None, **filters):
    events = Event.objects.filter(**filters) if filters else None
    return list(bundle_lines(team.id, events, checkpoint_size))


def leaves_in(lines):
    return [bytes(msgspec.json.decode(line, type=dict[str, msgspec.Raw])["event"]) for line in lines[1:-1]]


def verify(lines, key=None, *earlier):
    return verifying.verify(io.BytesIO(b"".join(lines)), key, earlier)


def fault_in(lines, key=None, *earlier):
    try:
        verify(lines, key, *earlier)
    except verifying.NotIntact as fault:
        return str(fault)
    raise AssertionError("The bundle passed.")


@contextmanager
def as_superuser():
    """Triggers are off for this transaction alone. Touch only your own workspace's rows."""
    with transaction.atomic():
        sql("SET LOCAL session_replication_role = replica")
        yield


@contextmanager
def without_scheduler(server):
    """Use it with workspaces made inside: the scheduler may be stopped while it has another's lock."""
    [scheduler] = [
        each for each in psutil.Process(server.process.pid).children() if "scheduler" in each.cmdline()
    ]
    scheduler.suspend()
    try:
        yield
    finally:
        scheduler.resume()

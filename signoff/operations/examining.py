"""The checks of `signoff doctor`. None starts, writes or sends anything."""

import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psycopg
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error

from signoff import database, datadir, schema, sharing
from signoff.datadir import SetupError
from signoff.operations.finding import Finding, Level

CLOCK_WARNING_SECONDS, CLOCK_FAILURE_SECONDS = 1, 5
BROKER_SECONDS = 5


def examine() -> Iterator[Finding]:
    """Stops where the remaining checks would only repeat a failure."""
    # Before the settings, since loading them makes a missing folder or key, and closes an open folder.
    for name, check in [("Data folder", _folder), ("Keys", _keys), ("Settings", _settings)]:
        yield (finding := _tried(name, check))
        if finding.level == "failed":
            yield Finding("The rest", "warning", "Not checked.", "Fix that, and run `signoff doctor` again.")
            return
    try:
        yield from _with_database()
    finally:
        database.disconnect()
    yield from _outside_services()


def _tried(name: str, check: Callable[[], str]) -> Finding:
    """A check says what it found, or raises an error that says what to do."""
    try:
        return Finding(name, "ok", check())
    except (SetupError, ImproperlyConfigured) as error:
        return Finding(name, "failed", str(error))
    except OSError as error:
        return Finding(name, "failed", str(error), "Run this as the user that runs Signoff.")
    except (psycopg.Error, Error) as error:
        return Finding(name, "failed", str(error), "Check the database and SIGNOFF_DATABASE_URL.")


def _require_private(path: Path, mode: int) -> None:
    if stat.S_IMODE(datadir.own_status(path).st_mode) & 0o077:
        raise SetupError(f"Other users have access to {path}. Run `chmod {mode:o}` on it.")


def _folder() -> str:
    folder = datadir.data_dir_path()
    if not folder.is_dir():
        raise SetupError(f"There is no folder {folder}. Set SIGNOFF_DATA_DIR, or run `signoff serve` once.")
    _require_private(folder, 0o700)
    return f"{folder} is private."


def _keys() -> str:
    folder = datadir.data_dir_path()
    if not (folder / "secret_key").exists():
        raise SetupError(f"{folder} has no secret_key. Set SIGNOFF_DATA_DIR, or run `signoff serve` once.")
    for key in [folder / "secret_key", *folder.glob("seals/*.key")]:
        _require_private(key, 0o600)
    return "Only this user can read them."


def _settings() -> str:
    database.set_up_django()
    return "All can be used."


def _with_database() -> Iterator[Finding]:
    yield (reached := _tried("Database", _database))
    if reached.level == "failed":
        yield Finding("Processes and seals", "warning", "Not checked, since that takes the database.")
        return
    yield _tried("LISTEN", _listen)
    yield _clock()
    yield (migrated := _tried("Migrations", _migrations))
    if migrated.level == "failed":
        return
    yield _tried("Keys and database", _keys_fit)

    from accounts.models import Workspace
    from signoff.operations import health, heartbeats

    processes = heartbeats.processes()
    yield from health.about_processes(processes)
    workspaces = list(Workspace.objects.order_by("pk"))
    checks: dict[str, Callable[[int], Finding]] = {
        "Seals": partial(health.about_seals, processes=processes),
        "Deliveries": health.about_deliveries,
    }
    for name, about in checks.items():
        found = [about(each.pk)._replace(name=f"{name} of {each.name}") for each in workspaces]
        troubled = [each for each in found if each.level != "ok"]
        yield from troubled or [Finding(name, "ok", f"In order in every workspace ({len(workspaces)}).")]


def _database() -> str:
    if not (datadir.outside_database_url() or (datadir.socket_dir() / ".s.PGSQL.5432").exists()):
        raise SetupError(
            "The embedded one is not running. Start `signoff serve`, or set SIGNOFF_DATABASE_URL."
        )
    with schema.guarded() as guard:
        return f"PostgreSQL {guard.info.parameter_status('server_version')} answers."


def _listen() -> str:
    with schema.connect() as listener:
        if not schema.hears_notifications(listener):
            raise SetupError("Wake-ups don't arrive. Point SIGNOFF_DATABASE_URL at PostgreSQL, not a pooler.")
    return "A wake-up from another connection arrived."


def _clock() -> Finding:
    with schema.connect() as session:
        before = time.time()
        [(theirs,)] = session.execute("SELECT extract(epoch FROM clock_timestamp())::float")
        # Only what the round trip can't explain
        apart = max(before - theirs, theirs - time.time(), 0)
    if apart < CLOCK_WARNING_SECONDS:
        return Finding("Clock", "ok", "It agrees with the database's.")
    text = f"It is {apart:,.1f} s from the database's, so deadlines and leases end early or late."
    level: Level = "warning" if apart < CLOCK_FAILURE_SECONDS else "failed"
    return Finding("Clock", level, text, "Run NTP on both machines.")


def _migrations() -> str:
    had, lacking = schema.compared()
    if lacking:
        raise SetupError(
            f"{lacking} not applied. Stop Signoff, and run `signoff migrate` or `signoff serve`."
        )
    return f"All {had} are applied."


def _keys_fit() -> str:
    with schema.connect() as session:
        sharing.check_secret_key(session)
        sharing.check_signing_keys(session)
    return "They belong together."


def _outside_services() -> Iterator[Finding]:
    from notifications.channel import Undelivered
    from notifications.email import smtp
    from notifications.slack import api

    def reached(name: str, check: Callable[[], None], text: str, advice: str) -> Finding:
        try:
            check()
        except Undelivered as error:
            return Finding(name, "failed", f"{str(error).rstrip('.')}.", advice)
        return Finding(name, "ok", text)

    yield _tried("Broker", _broker)
    if server := settings.MAIL_SERVER:
        text = f"{server.host} lets us in. Nothing was sent."
        yield reached("Mail", partial(smtp.check, server), text, "Check SIGNOFF_EMAIL_URL.")
    if settings.SLACK_APP:
        yield reached("Slack", api.check_token, "It accepts the bot token.", "See docs/slack.md.")


def _broker() -> str:
    if not settings.BROKER_URL:
        return "It is the queue in the database."
    import kombu

    timeouts = {"socket_connect_timeout": BROKER_SECONDS, "socket_timeout": BROKER_SECONDS, "max_retries": 0}
    with (
        suppress(Exception),  # each transport has errors of its own, and some quote the password
        kombu.Connection(
            settings.BROKER_URL, connect_timeout=BROKER_SECONDS, transport_options=timeouts
        ) as to,
    ):
        to.ensure_connection(max_retries=0)
        return f"{to.as_uri()} answers."
    raise SetupError("It can't be reached, so no notification goes out. Check it, and SIGNOFF_BROKER_URL.")

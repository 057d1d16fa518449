"""The parts of `signoff serve` as commands of their own, for several machines: see docs/deploying.md."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

import click
from django.conf import settings

from signoff import children, environment
from signoff.commands import serve
from signoff.datadir import SetupError, outside_database_url


@click.command()
@click.option("--new-secret-key", is_flag=True, help="Take this data folder's key in place of a lost one.")
def migrate(new_secret_key: bool) -> None:
    """Create or upgrade the tables of an outside database."""
    from signoff import database

    _set_up()
    applied = database.upgrade(new_secret_key=new_secret_key)
    click.echo(f"Migrations applied: {applied}." if applied else "The database is up to date.")


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.pass_context
def web(context: click.Context, port: int, host: str) -> None:
    """Run only the pages and the API."""
    with serve.bind(host, port) as listener, _running("web"):
        context.invoke(children.web, descriptor=listener.detach())


@click.command()
@click.pass_context
def worker(context: click.Context) -> None:
    """Run only the sending of notifications."""
    with _running("worker"):
        context.invoke(children.worker)


@click.command()
@click.pass_context
def scheduler(context: click.Context) -> None:
    """Run only deadlines, sealing and other due work."""
    with _running("scheduler"):
        context.invoke(children.scheduler)


@click.command()
@click.pass_context
def slack_socket(context: click.Context) -> None:
    """Run only the receiving of Slack's clicks, in Socket Mode."""
    if not environment.text("SIGNOFF_SLACK_APP_TOKEN"):
        raise SetupError("Socket Mode needs SIGNOFF_SLACK_APP_TOKEN. Without it, clicks go to `signoff web`.")
    with _running("slack-socket"):
        context.invoke(children.slack)


def _set_up() -> None:
    from signoff import database

    if not outside_database_url():
        raise SetupError("Set SIGNOFF_DATABASE_URL. For the embedded database, `signoff serve` does it all.")
    database.set_up_django()


@contextmanager
def _running(name: str) -> Iterator[None]:
    with suppress(KeyboardInterrupt):
        serve.on_stop_signals(_stop)
        from signoff import database

        _set_up()
        # The default would put links to 127.0.0.1 into every notification.
        if not environment.text("SIGNOFF_PUBLIC_URL"):
            raise SetupError("Set SIGNOFF_PUBLIC_URL to the address that people will open, on every machine.")
        serve.check_broker()
        with database.for_process():
            click.echo(f"signoff {name} has joined {settings.PUBLIC_URL}")
            yield


def _stop(number: int, frame: FrameType | None) -> None:
    serve.on_stop_signals(signal.SIG_IGN)  # A second signal must not cut the stop short.
    raise KeyboardInterrupt

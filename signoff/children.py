"""The processes that `signoff serve` runs beside the database. To add one, write a command and list it."""

import asyncio
import logging
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from signoff import supervisor

BACKLOG = 16_384
OPEN_FILES = (65_536, 24_576, 10_240)  # macOS refuses the larger ones, though it reports no hard limit.
KEEP_ALIVE_SECONDS = 75  # Longer than the longest wait, and than the usual proxy's idle time.
LARGEST_SOCKET_MESSAGE = 16_384
REQUEST_GRACE_SECONDS = 8  # Docker kills after ten.


def standard(listener: socket.socket) -> list[supervisor.Child]:
    from django.conf import settings

    uses_socket_mode = settings.SLACK_APP and settings.SLACK_APP.app_token
    return [
        child("web", str(listener.fileno()), pass_fds=[listener.fileno()]),
        child("worker", stdout=subprocess.DEVNULL),  # Its log goes to stderr; stdout gets only chatter.
        child("scheduler"),
        *([child("slack")] if uses_socket_mode else []),
    ]


def child(name: str, *arguments: str, **options: Any) -> supervisor.Child:
    # -P: a folder named like one of our packages, where the user happens to stand, must not be imported.
    command = [sys.executable, "-P", "-u", "-m", "signoff.children", name, *arguments]
    command.append(f"--tag={supervisor.tag()}")
    return supervisor.Child(name, command, options, stop_seconds=REQUEST_GRACE_SECONDS + 2)


@click.group()
def main() -> None:
    pass


tagged = click.option("--tag", expose_value=False)


@main.command()
@click.argument("descriptor", type=int)
@tagged
def web(descriptor: int) -> None:
    """The supervisor owns the socket, so requests queue up while a crashed web process is replaced."""
    import uvicorn

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            from signoff.asgi import hub

            hub.begin_stopping()
            asyncio.get_running_loop().call_later(REQUEST_GRACE_SECONDS, self.hang_up)
            await super().shutdown(sockets)

        def hang_up(self) -> None:
            for connection in list(self.server_state.connections):
                connection.transport.abort()
            logging.getLogger("uvicorn.error").disabled = True  # It would print a traceback for each.
            for request in self.server_state.tasks:
                request.cancel()

    _raise_open_files_limit()
    config = uvicorn.Config(
        "signoff.asgi:application",
        loop="uvloop",
        http="httptools",
        lifespan="on",
        access_log=False,
        log_config=None,  # Its lines go through ours.
        log_level="warning",
        server_header=False,
        proxy_headers=False,  # signoff.doorway reads them, and must see who connected.
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=REQUEST_GRACE_SECONDS + 1,
        ws_per_message_deflate=False,  # Messages are tiny, and a compressor for each socket is not.
        ws_max_size=LARGEST_SOCKET_MESSAGE,
    )
    Server(config).run([socket.socket(fileno=descriptor)])


def _raise_open_files_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in OPEN_FILES:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            return


@main.command()
@tagged
def worker() -> None:
    from celery.signals import worker_shutting_down
    from django.conf import settings

    from signoff.celery import app
    from signoff.operations.workers import watch_this_worker

    watch_this_worker()
    worker_shutting_down.connect(_exit_once_idle)
    warnings.filterwarnings("ignore", message=r"(?s).*superuser privileges")  # Many lines, on every start
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=WARNING"]
    app.start(["--quiet", "worker", "--pool=threads", f"--concurrency={settings.WORKER_THREADS}", *options])


def _exit_once_idle(**_: object) -> None:
    """Celery would sit out several seconds of polling first. Tasks under way still get to finish."""
    from celery.worker import state

    from signoff.operations.workers import heartbeat

    def watch() -> None:
        while state.active_requests:
            time.sleep(0.05)
        heartbeat.leave_and_exit()

    threading.Thread(target=watch, daemon=True).start()


@main.command()
@tagged
def scheduler() -> None:
    from signoff import scheduler

    scheduler.main()


@main.command()
@tagged
def slack() -> None:
    from signoff import database

    database.set_up_django()
    from notifications.slack import socket_mode
    from signoff.operations.heartbeats import Heartbeat

    Heartbeat("slack", socket_mode.is_connected).start_until_sigterm()
    socket_mode.main()


@main.command()
@click.argument("folder", type=Path)
@tagged
def sample_agent(folder: Path) -> None:
    from signoff.demo import agent

    agent.play(folder)
    signal.pause()  # Ending would count as a crash, and start another round.


if __name__ == "__main__":
    main()

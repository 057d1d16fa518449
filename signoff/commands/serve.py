"""`signoff serve`: the database, the web server, the worker and the scheduler, from one command."""

import errno
import http.client
import ipaddress
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Any
from urllib.parse import urlsplit

import click
from django.conf import settings

from signoff import children, demo, supervisor
from signoff.datadir import LAST_ADDRESS, SetupError, data_dir

READY_PATIENCE = 120
NOTIFICATION_SETTINGS = ("SIGNOFF_EMAIL_URL", "SIGNOFF_SLACK_BOT_TOKEN")


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0: any free port."
)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Beyond loopback, set SIGNOFF_PUBLIC_URL."
)
@click.option("--demo", "is_demo", is_flag=True, help="Try it with a sample agent, on data of its own.")
def serve(port: int, host: str, is_demo: bool) -> None:
    """Run Signoff until Ctrl-C."""
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        on_stop_signals(signal.default_int_handler)
        from signoff import database

        if is_demo:
            demo.use_own_data()
        stack.enter_context(database.only_server())
        listener = stack.enter_context(bind(host, port))
        os.environ["SIGNOFF_PUBLIC_URL"] = _public_url(listener)
        database.set_up_django()
        check_broker()
        processes = stack.enter_context(database.for_server())
        (data_dir() / LAST_ADDRESS).write_text(f"{settings.PUBLIC_URL}\n")

        processes += _start(stack, *children.standard(listener))
        stack.callback(listener.close)  # So that clients are refused, not kept waiting, while we stop.
        if is_demo:
            sample_agent, welcome = stack.enter_context(demo.prepared(_local_url(listener)))
        else:
            welcome = _first_start_lines()
        database.disconnect()
        _wait_until_ready(listener, processes)
        click.echo(_banner(welcome))
        if is_demo:
            processes += _start(stack, sample_agent)
        stack.callback(on_stop_signals, signal.SIG_IGN)  # A second Ctrl-C must not cut the stop short.
        supervisor.keep_alive(*processes)


def _start(stack: ExitStack, *processes: supervisor.Child) -> list[supervisor.Child]:
    stack.enter_context(supervisor.running(*processes))
    return list(processes)


def on_stop_signals(handler: Callable[..., Any] | signal.Handlers) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup means it
        signal.signal(signal.SIGHUP, handler)


def bind(host: str, port: int) -> socket.socket:
    """Takes the port before any slow work. The web process listens on it once it can answer."""
    host = host.strip().strip("[]")
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, TypeError) as error:  # TypeError: a host name that can't be encoded
        listener.close()
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is in use by another program. Choose another with --port."
            ) from None
        raise SetupError(
            f"Can't listen on {host} port {port}: {getattr(error, 'strerror', error)}."
        ) from None
    return listener


def _public_url(listener: socket.socket) -> str:
    if given := os.environ.get("SIGNOFF_PUBLIC_URL", "").strip():
        return given
    host = listener.getsockname()[0]
    if not ipaddress.ip_address(host).is_loopback:
        raise SetupError(
            f"To listen on {host}, set SIGNOFF_PUBLIC_URL to the address that people will open, "
            "such as https://signoff.example.com."
        )
    return _local_url(listener)


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def check_broker() -> None:
    """Otherwise the worker would crash again and again, out of sight."""
    if not settings.BROKER_URL:
        return
    import kombu

    try:
        kombu.Connection(settings.BROKER_URL).get_transport_cls()
    except (KeyError, ValueError, ImportError, AttributeError):  # The last is kombu's for a missing package.
        raise SetupError("SIGNOFF_BROKER_URL must look like amqp://host or redis://host.") from None


def _wait_until_ready(listener: socket.socket, processes: list[supervisor.Child]) -> None:
    deadline = time.monotonic() + READY_PATIENCE
    while not _is_healthy(listener):
        for process in processes:
            if ending := process.ending():
                raise SetupError(f"The {process.name} process {ending} while Signoff was starting.")
        if time.monotonic() > deadline:
            raise SetupError(f"The web process was not ready after {READY_PATIENCE} s.")
        time.sleep(0.03)


def _is_healthy(listener: socket.socket) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection(urlsplit(_local_url(listener)).netloc, timeout=2)) as web,
    ):
        web.request("GET", "/healthz")
        return web.getresponse().status == 200
    return False


def _first_start_lines() -> list[str]:
    from accounts.actions import create_setup_link

    link = create_setup_link()
    return ["Create the first admin (the link works once):", f"  {link}"] if link else []


def _banner(welcome: list[str]) -> str:
    lines = [f"Signoff is ready at {click.style(settings.PUBLIC_URL, bold=True)}", f"Data: {data_dir()}"]
    if welcome:
        lines += ["", *welcome]
    if not any(os.environ.get(name, "").strip() for name in NOTIFICATION_SETTINGS):
        names = " or ".join(NOTIFICATION_SETTINGS)
        lines += [
            "",
            "Email and Slack are off. To be told of waiting calls,",
            f"set {names} (docs/notifications.md).",
        ]
    return "\n".join(f"  {line}".rstrip() for line in ["", *lines, "", "Ctrl-C stops it.", ""])

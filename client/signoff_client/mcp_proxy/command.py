"""`signoff-agent mcp`: its options, and its life from the client's first line to its last."""

import argparse
import asyncio
import hashlib
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ..config import optional_setting
from ..errors import ConfigError, SignoffError
from ..gate import Gate
from ..records import Provenance
from . import wire
from .admission import DEFAULT_WAIT_SECONDS, Admission
from .catalogue import Catalogue
from .proxy import Proxy
from .upstream import StdioUpstream, Upstream

CLOSING_SECONDS = 5
LONGEST_WAIT_SECONDS = 86_400


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="signoff-agent mcp",
        usage="%(prog)s [options] -- COMMAND...\n       %(prog)s [options] --url URL",
        description="Stands in for an MCP server on stdio, and puts its tool calls behind Signoff.",
    )
    add = parser.add_argument
    add("--name", help="tools are known as mcp__NAME__TOOL (default: made from the command or URL)")
    add("--url", help="a streamable HTTP server, instead of a command")
    add("--header", action="append", default=[], metavar="'NAME: VALUE'", help="for --url; expands ${VAR}")
    add("--goal", help="what reviewers are told that the agent is doing")
    add(
        "--wait",
        type=float,
        default=DEFAULT_WAIT_SECONDS,
        metavar="SECONDS",
        help="how long a call waits before the model is told to repeat it (default: %(default)g)",
    )
    add("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="starts a stdio server")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    if options.command[:1] == ["--"]:
        del options.command[0]
    try:
        _check(options)
        acts_for = optional_setting(None, "SIGNOFF_ACTS_FOR")
        asyncio.run(_serve(options, Gate(provenance=Provenance(acts_for=acts_for))))
    except SignoffError as error:
        print(f"signoff-agent mcp: {error}", file=sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1
    return 0


def _check(options: argparse.Namespace) -> None:
    if bool(options.command) == bool(options.url):
        raise ConfigError("Give either a command after --, or --url.")
    if options.header and not options.url:
        raise ConfigError("--header goes with --url.")
    if not 0 <= options.wait <= LONGEST_WAIT_SECONDS:
        raise ConfigError(f"--wait must be from 0 to {LONGEST_WAIT_SECONDS} seconds.")


def _host(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.hostname
    raise ConfigError("--url must start with http:// or https:// and name a host.")


def _name(options: argparse.Namespace) -> str:
    word = _host(options.url.strip()) if options.url else Path(options.command[0]).stem
    if options.name is None:
        # Never what the server calls itself, nor just "npx": tools of one name share trust and approvals.
        digest = hashlib.sha256(wire.encode(options.url or options.command)).hexdigest()
        return f"{re.sub('[^A-Za-z0-9]+', '-', word)[:40]}-{digest[:8]}"
    name: str = options.name.strip()
    if len(name) > 64 or not re.fullmatch(r"[A-Za-z0-9.-]+(_[A-Za-z0-9.-]+)*", name):
        raise ConfigError(
            "--name takes up to 64 letters, digits, dots, hyphens and single inner underscores."
        )
    return name


def _header(text: str) -> tuple[str, str]:
    def variable(match: re.Match[str]) -> str:
        if not (value := optional_setting(None, match[1])):
            raise ConfigError(f"--header uses {match[1]}, which is not set.")
        return value

    name, colon, value = (each.strip() for each in re.sub(r"\$\{(\w+)\}", variable, text).partition(":"))
    if not (colon and re.fullmatch(r"[\w.-]+", name, re.ASCII) and value.isascii() and value.isprintable()):
        raise ConfigError("--header must look like 'Name: value', in plain ASCII.")  # It may hold a secret.
    return name, value


def _upstream(options: argparse.Namespace, gate: Gate, catalogue: Catalogue) -> Upstream:
    if options.command:
        return StdioUpstream(options.command, gate.api.config.token)
    headers = dict(map(_header, options.header))
    from .streamable_http import HttpUpstream  # Only HTTP needs the `mcp` extra.

    return HttpUpstream(options.url.strip(), headers, catalogue)


async def _serve(options: argparse.Namespace, gate: Gate) -> None:
    loop = asyncio.get_running_loop()
    ended = asyncio.Event()

    def to_client(line: bytes) -> None:
        rest = memoryview(line + b"\n")
        try:
            while rest:
                rest = rest[os.write(1, rest) :]
        except OSError:
            ended.set()

    def listen() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError):
                _read_lines(lambda line: loop.call_soon_threadsafe(proxy.from_client, line))
            loop.call_soon_threadsafe(ended.set)

    catalogue = Catalogue(gate, _name(options))
    upstream = _upstream(options, gate, catalogue)
    proxy = Proxy(
        gate, catalogue, Admission(gate, catalogue, options.wait, options.goal), upstream, to_client
    )
    if sys.platform != "win32":
        for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(each, ended.set)
    # A thread, because asyncio can't read a file or a Windows console.
    serving = asyncio.create_task(upstream.serve(proxy, threading.Thread(target=listen, daemon=True).start))
    serving.add_done_callback(lambda _: ended.set())
    await ended.wait()
    failure = serving.exception() if serving.done() else None
    with suppress(TimeoutError):
        await asyncio.wait_for(proxy.close(), CLOSING_SECONDS)
    serving.cancel()
    await asyncio.gather(serving, return_exceptions=True)
    if failure:
        raise failure


def _read_lines(deliver: Callable[[bytes], object]) -> None:
    # Not sys.stdin: Python aborts at exit if a thread is still reading that.
    with open(0, "rb", closefd=False) as stdin:
        while line := stdin.readline(wire.LONGEST_LINE + 1):
            if line.strip():
                deliver(line)
            while line and not line.endswith(b"\n"):  # The rest of one that was too long.
                line = stdin.readline(wire.LONGEST_LINE)

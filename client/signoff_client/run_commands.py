"""`signoff-agent run` and `signoff-agent work`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from .cli import printable
from .config import optional_setting
from .extras import needs_extra
from .gate import Gate
from .records import Provenance

if TYPE_CHECKING:
    from .claude import RunResult


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="signoff-agent", description="Runs agents behind Signoff. Reads SIGNOFF_URL and SIGNOFF_TOKEN."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="start a Claude Agent SDK run; exits when it finishes or must wait")
    run.add_argument("goal", metavar="GOAL")
    run.add_argument("--cwd", metavar="DIR", help="the agent's working folder (default: this one)")
    work = commands.add_parser("work", help="resume this agent's runs as their calls are decided")
    work.add_argument("--once", action="store_true", help="resume those that are ready now, then exit")
    work.add_argument("--concurrency", type=int, default=4, metavar="N", help="runs at a time (default: 4)")
    work.add_argument(
        "--accept-runs-in", metavar="DIR", help="let reviewers start runs from the browser, in this folder"
    )
    for command in (run, work):
        command.add_argument(
            "--store-sessions",
            action="store_true",
            help="keep transcripts on the server, so that another machine can resume a run",
        )
    return parser


def run(argv: list[str]) -> int:
    arguments = _parser().parse_args(["run", *argv])
    return _claude(
        arguments, Gate(provenance=Provenance(acts_for=optional_setting(None, "SIGNOFF_ACTS_FOR")))
    )


def work(argv: list[str]) -> int:
    # No `acts_for`: a worker's runs act for whoever started them.
    return _claude(_parser().parse_args(["work", *argv]), Gate())


def _claude(arguments: argparse.Namespace, gate: Gate) -> int:
    import asyncio
    import signal

    with needs_extra("claude"):
        from claude_agent_sdk import ClaudeAgentOptions
    from . import claude

    status = 0

    def show(result: RunResult) -> None:
        nonlocal status
        status = 1 if result.error else status
        print(printable(_describe(result)), file=sys.stderr if result.error else sys.stdout, flush=True)

    async def command() -> None:
        if sys.platform != "win32" and (task := asyncio.current_task()):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        if arguments.command == "run":
            options, stored = ClaudeAgentOptions(cwd=arguments.cwd), arguments.store_sessions
            show(await claude.run(arguments.goal, options, gate=gate, store_sessions=stored))
        else:
            await claude.work(
                once=arguments.once,
                concurrency=arguments.concurrency,
                accept_runs_in=arguments.accept_runs_in,
                gate=gate,
                on_result=show,
                store_sessions=arguments.store_sessions,
            )

    try:
        asyncio.run(command())
    except asyncio.CancelledError:
        return 128 + signal.SIGTERM
    return status


def _describe(result: RunResult) -> str:
    run = result.run
    if result.error:
        return f"Run {run.run} {'could not be resumed' if result.waiting_for else 'failed'}: {result.error}"
    if (call := result.waiting_for) and call.status == "approved":
        return (
            f"Run {run.run} has approval for {call.tool}: {call.url}\n"
            "`signoff-agent work` resumes it, unless the agent is paused."
        )
    if call:
        return (
            f"Run {run.run} is waiting for a decision on {call.tool}: {call.url}\n"
            "`signoff-agent work` resumes it once that is made."
        )
    return f"Run {run.run} finished ({run.stop_reason}).\n{run.result or ''}".rstrip()

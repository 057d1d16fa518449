"""The sample agents. They have a script in place of a model, and reach Signoff through the client library."""

import json
import os
import sqlite3
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from signoff_client import Answered, ApiError, Client, Gate, NotRun, Redirected
from signoff_client.heartbeat import Heartbeat

from signoff.demo import TOKENS_VARIABLE, shop, support
from signoff.demo.tools import TOOLS, ToolError

# The same at every start, so that a start can end the runs which the one before left.
LEASE = PROFILE = "demo"
SCHEMAS = shop.load("schemas")
Step = dict[str, Any]


def play(folder: Path) -> None:
    tokens = json.loads(os.environ[TOKENS_VARIABLE])
    for token in tokens.values():
        _end_earlier_runs(token)
    runs = [SampleRun(script, tokens[script["agent"]], folder) for script in shop.runs()]
    with ThreadPoolExecutor(len(runs)) as threads:
        ends = []
        for run in reversed(runs):  # One at a time, since the inbox has the newest call on top.
            ends.append(threads.submit(run.pursue))
            run.at_rest.wait()
        _say("The sample agents are waiting for you.")
    for end in ends:
        end.result()
    _say(f"All runs have ended. Their work is in {folder} until you stop; start again for another round.")


def _end_earlier_runs(token: str) -> None:
    """Nothing would run their calls: they were for the scratch folder of an earlier start."""
    with Client(token=token) as client:
        for status in ("pending", "approved", "running"):
            for call in client.list_calls(status=status, limit=None):
                with suppress(ApiError):  # A run that is not the script's
                    client.finish_run(
                        call.run_id, LEASE, stop_reason="interrupted", result="The demo was started again."
                    )


class SampleRun:
    def __init__(self, script: dict[str, Any], token: str, folder: Path) -> None:
        self.at_rest = threading.Event()  # Set once the run waits for a person, or has ended
        self._script = script
        self._folder = folder
        self._key = str(uuid.uuid4())
        self._gate = Gate(
            token=token, run=self._key, goal=script["goal"], on_pending=lambda _: self.at_rest.set()
        )

    def pursue(self) -> None:
        client = self._gate.client
        try:
            run = client.start_run(self._key, lease=LEASE, profile=PROFILE, goal=self._script["goal"])
            heartbeat = Heartbeat(lambda: client.renew_lease(run.id, LEASE), float(run.heartbeat_seconds))
            try:
                stop_reason, result = self._take_steps(self._script["steps"])
            finally:
                heartbeat.stop()
            client.finish_run(run.id, LEASE, stop_reason=stop_reason, result=result)
        finally:
            self.at_rest.set()

    def _take_steps(self, steps: list[Step]) -> tuple[str, str]:
        """Returns the run's stop reason and its result, which is what the last step gave."""
        result = ""
        while steps:
            step, *steps = steps
            try:
                result = self._take(step)
            except Redirected as redirect:
                self._tell("redirected. Being only a script, it drops its plan and notes your instruction.")
                steps = [_note(redirect.call.id, (redirect.call.decision or {})["instruction"])]
            except Answered as answered:
                self._tell("answered. Being only a script, it notes your answer.")
                steps = [_note(answered.call.id, str(answered))]
            except NotRun as refusal:
                self._tell(f"not run, since it was {refusal.call.status}: {refusal.call.summary}")
                result = f"I left this undone, since it was {refusal.call.status}: {refusal.call.summary}"
                if refusal.call.run_stopped:
                    return "stopped", result
                steps = step.get("otherwise", [])
            except (ToolError, OSError, ValueError, sqlite3.Error, subprocess.TimeoutExpired) as error:
                self._tell(f"{step['tool']} failed. The call's page says why ({type(error).__name__}).")
                return "error", str(error)
        return "end_turn", result

    def _take(self, step: Step) -> str:
        step = step | support.refund_step() if step.get("replays_support_agent") else step
        tool = step["tool"]
        with self._gate.call(
            tool,
            step["input"],
            reason=step["reason"],
            cwd=self._folder,
            schema=SCHEMAS.get(tool),
            evidence=step.get("evidence"),
        ) as permit:
            permit.output = output = TOOLS[tool](self._folder, permit.input)
        self._tell(f"done{', as you edited it' if permit.call.edited else ''}: {permit.call.summary}")
        return output

    def _tell(self, text: str) -> None:
        if self.at_rest.is_set():  # Before that, it would only push the sign-in link off the screen.
            _say(f"{self._script['agent']}: {text}")


def _note(call_id: str, text: str) -> Step:
    return {
        "tool": "Write",
        "input": {"file_path": f"todo/{call_id[-6:]}.md", "content": f"{text}\n"},
        "reason": "A model would now act on what you said. A script can only write it down.",
    }


def _say(text: str) -> None:
    print(f"  {text}\n", end="")  # One write, so that lines from several runs don't mix.

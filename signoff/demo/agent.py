"""The sample agent. It has a script in place of a model, and reaches Signoff through the client library."""

import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from signoff_client import ApiError, Gate, NotRun, Redirected, in_run

from signoff.demo.tools import TOOLS, ToolError, write

SCENARIO = Path(__file__).with_name("scenario.toml")
Step = dict[str, Any]


def play(folder: Path) -> None:
    scenario = tomllib.loads(SCENARIO.read_text(encoding="utf-8"))
    for name, content in scenario["files"].items():
        write(folder, {"file_path": name, "content": content})
    gate = Gate(on_pending=lambda call: _say(f"waiting for you: {call.summary}"))
    _withdraw_earlier_calls(gate)

    def pursue(run: dict[str, Any]) -> None:
        with in_run(run["goal"]):
            _take_steps(gate, folder, [_in_folder(step, folder) for step in run["steps"]])

    with ThreadPoolExecutor(len(scenario["runs"])) as runs:
        list(runs.map(pursue, scenario["runs"]))
    _say(f"finished. Its work is in {folder} until you stop the demo; start again for another round.")


def _withdraw_earlier_calls(gate: Gate) -> None:
    """Nothing would run them: they were for the scratch folder of an earlier start."""
    for status in ("pending", "approved"):
        for call in gate.client.list_calls(status=status, limit=None):
            with suppress(ApiError):  # Decided or expired in the meantime
                gate.client.cancel(call.id, "The demo was started again.")


def _take_steps(gate: Gate, folder: Path, steps: list[Step]) -> None:
    while steps:
        step, *steps = steps
        try:
            with gate.call(step["tool"], step["input"], reason=step["reason"], cwd=folder) as permit:
                permit.output = TOOLS[step["tool"]](folder, permit.input)
            _say(f"done{', as you edited it' if permit.call.edited else ''}: {permit.call.summary}")
        except Redirected as redirect:
            _say("redirected. Being only a script, it drops its plan and notes your instruction.")
            steps = [_note(folder, (redirect.call.decision or {})["instruction"], redirect.call.id)]
        except NotRun as refusal:
            _say(f"not run, since it was {refusal.call.status}: {refusal.call.summary}")
            steps = [] if refusal.call.run_stopped else step.get("otherwise", [])
        except (ToolError, OSError, ValueError, subprocess.TimeoutExpired) as error:
            _say(f"{step['tool']} failed. The call's page says why ({type(error).__name__}).")
            steps = step.get("otherwise", [])


def _note(folder: Path, instruction: str, call_id: str) -> Step:
    return {
        "tool": "Write",
        "input": {"file_path": f"{folder}/todo/{call_id[-6:]}.md", "content": f"{instruction}\n"},
        "reason": "A model would now follow your instruction. A script can only write it down.",
    }


def _in_folder(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {name: _in_folder(part, folder) for name, part in value.items()}
    if isinstance(value, list):
        return [_in_folder(part, folder) for part in value]
    return value.replace("{folder}", str(folder)) if isinstance(value, str) else value


def _say(text: str) -> None:
    print(f"  Sample agent: {text}\n", end="")  # One write, so that lines from several runs don't mix.

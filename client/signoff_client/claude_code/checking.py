"""Finds the ways in which Claude Code's settings switch the hook off, or let it fail open."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ..errors import ConfigError
from ..records import JsonObject
from .following import AFTER_TOOL
from .options import PARTING_SECONDS, Options
from .settings import LOCAL, SettingsFile, our_words, user_file

FIRST_TO_FAIL_CLOSED = (2, 1, 295)
DEFAULT_TIMEOUT = 600
MANAGED = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)

Finding = tuple[Literal["ok", "note", "FAIL"], str]


class Installed(NamedTuple):
    path: Path
    event: str
    group: JsonObject
    hook: JsonObject
    program: list[str]
    argv: list[str]


class SetUp:
    def __init__(self, given: Path | None) -> None:
        self._given = given
        self._broken: list[str] = []
        self._files: list[SettingsFile] = []
        # A later file overrides an earlier one.
        paths = [user_file(), Path(".claude/settings.json"), LOCAL, *([given] if given else []), MANAGED]
        for path in {path.resolve(): path for path in paths}.values():
            try:
                self._files.append(SettingsFile(path))
            except ConfigError as error:
                self._broken.append(str(error))
        self._ours = [
            Installed(file.path, event, group, hook, *words)
            for file in self._files
            for event, group, hook in file.hooks()
            if (words := our_words(hook))
        ]
        self._gates = [
            each for each in self._ours if each.event == "PreToolUse" and "--notify-only" not in each.argv
        ]
        self._main = self._gates or [each for each in self._ours if each.event == "PermissionRequest"]

    def options(self) -> Options:
        try:
            return Options(self._main[-1].argv if self._main else [])
        except ValueError:
            return Options([])  # `findings` names the fault.

    def findings(self) -> Iterator[Finding]:
        faults = [*self._broken, *(self._faults() if self._ours else [])]
        yield from (("FAIL", fault) for fault in faults)
        if not self._ours:
            missing = "Not installed. For Claude Code, run `signoff-agent hook install`."
            yield "FAIL" if self._given else "note", missing
            return
        if not faults:
            does = "Gates every tool" if self._gates else "Notifies only, and gates nothing"
            yield "ok", f"{does}, from {self._main[-1].path}."
        if os.environ.get("SIGNOFF_TOKEN"):
            yield "note", "SIGNOFF_TOKEN is set here. Claude Code's commands inherit it, if started so."
        if not self._gates:
            return
        for file in self._files:
            if any(event == "PreToolUse" and not our_words(hook) for event, _, hook in file.hooks()):
                yield "note", f"Another PreToolUse hook in {file.path} could change a call after approval."
        yield _cli_version()
        yield "note", "`claude --bare` runs no hooks, and no setting can prevent that."

    def _faults(self) -> Iterator[str]:
        managed = any(each.path == MANAGED for each in self._main)
        switches = [file for file in self._files if "disableAllHooks" in file.fields]
        if (
            switches
            and switches[-1].fields["disableAllHooks"]
            and (switches[-1].path == MANAGED or not managed)
        ):
            yield f'"disableAllHooks" in {switches[-1].path} switches the hook off.'
        for file in self._files:
            if file.path == MANAGED and file.fields.get("allowManagedHooksOnly") and not managed:
                yield f'"allowManagedHooksOnly" in {file.path} switches the hook off.'
        if os.environ.get("CLAUDE_CODE_SIMPLE", "").strip().lower() in ("1", "true", "yes", "on"):
            yield "CLAUDE_CODE_SIMPLE is set, which like --bare switches every hook off."
        if not self._main:
            yield "There is no PreToolUse hook, so nothing is gated."
        if len({each.hook["command"] for each in self._gates}) > 1:
            places = " and ".join(str(each.path) for each in self._gates)
            yield f"The hooks in {places} differ, so both would ask about each call. Uninstall one."
        for event in AFTER_TOOL if self._gates else ():
            if all(each.event != event for each in self._ours):
                yield f"There is no {event} hook, so outcomes would be unknown."
        for each in self._ours:
            for fault in _faults_of(each, each in self._main, each in self._gates):
                yield f"{each.event} in {each.path}: {fault}"


def _faults_of(installed: Installed, is_main: bool, gates: bool) -> Iterator[str]:
    hook = installed.hook
    timeout = hook.get("timeout", DEFAULT_TIMEOUT)
    if hook.get("type") != "command":
        yield '"type" must be "command".'
    if type(timeout) not in (int, float) or timeout <= 0:
        yield '"timeout" must be a number above 0, without quotes, or the hook is ignored.'
        timeout = None
    if installed.group.get("matcher") not in (None, "", "*", ".*") or "if" in hook:
        yield 'a "matcher" or an "if" lets other calls go by.'
    if not is_main:
        return
    for word in installed.program:
        if "/" in word and not set(word) & set("$=") and not Path(word).expanduser().exists():
            yield f"{word} does not exist."
    try:
        wait = Options(installed.argv).wait
    except ValueError as error:
        yield str(error)
        return
    if not gates:
        return
    if hook.get("async") or hook.get("asyncRewake"):
        yield '"async" lets the tool run without waiting for the answer.'
    if hook.get("onFailure") != "block":
        yield 'without "onFailure": "block", the tool runs if the hook times out.'
    if not re.search(r"\|\|\s*exit 2\s*$", hook["command"]):
        yield "the command must end in `|| exit 2`, to block if it can't start."
    if timeout and timeout < wait + PARTING_SECONDS:
        yield f'"timeout" must be at least {wait + PARTING_SECONDS:g}, to outlast the wait.'


def _cli_version() -> Finding:
    least = ".".join(map(str, FIRST_TO_FAIL_CLOSED))
    try:
        program = shutil.which("claude")
        said = subprocess.check_output([program, "--version"], text=True, timeout=20) if program else ""
    except (OSError, subprocess.SubprocessError):
        said = ""
    if not (found := re.search(r"(\d+)\.(\d+)\.(\d+)", said)):
        return "note", f"No `claude` on PATH told its version. It must be {least} or newer."
    if tuple(map(int, found.groups())) < FIRST_TO_FAIL_CLOSED:
        return "FAIL", f"Claude Code {found[0]} runs a tool whose hook fails. Update to {least} or newer."
    return "ok", f"Claude Code {found[0]} blocks a tool whose hook fails."

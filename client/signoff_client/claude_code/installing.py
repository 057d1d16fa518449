"""`signoff-agent hook install` and `uninstall`."""

import argparse
import json
import math
import os
import shlex
import shutil
import sys
from hashlib import sha256
from pathlib import Path

from ..config import Config
from ..errors import ConfigError
from ..records import JsonObject
from .following import AFTER_TOOL, EVENTS
from .options import PARTING_SECONDS, wait_seconds
from .settings import LOCAL, SettingsFile, user_file, write_atomically

WAIT_SECONDS = 3600
FOLLOWING_SECONDS = 15
# Stop and the next prompt find the calls that never reached a Post event.
GATE_FOLLOWS = (*AFTER_TOOL, "UserPromptSubmit", "Stop", "SessionEnd")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="signoff-agent hook",
        description="Without a command, answers the Claude Code event on standard input. "
        "That takes --wait SECONDS, --notify-only and --credentials FILE.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    install = commands.add_parser("install", help="add the hook, for SIGNOFF_URL and SIGNOFF_TOKEN")
    for command in (install, commands.add_parser("uninstall", help="take the hook out")):
        where = command.add_mutually_exclusive_group()
        where.add_argument("--settings", metavar="FILE", type=Path, default=LOCAL, help=f"default: {LOCAL}")
        where.add_argument("--user", action="store_true", help="your own settings, for every project")
    install.add_argument("--notify-only", action="store_true", help="only say when the terminal is waiting")
    install.add_argument(
        "--wait", metavar="SECONDS", default=str(WAIT_SECONDS), help="for a decision (default: %(default)s)"
    )
    return parser


def main(argv: list[str]) -> int:
    arguments = _parser().parse_args(argv)
    file = SettingsFile(user_file() if arguments.user else arguments.settings.expanduser())
    try:
        if arguments.command == "uninstall":
            print(f"Took the hook out of {file.path}." if file.set_ours({}) else f"{file.path} has no hook.")
            return 0
        wait = wait_seconds(arguments.wait)
        start = [*program(), "hook"]
        credentials = _save_credentials(Config(None, None, None))
        command = shlex.join([*start, "--credentials", str(credentials)])
        changed = file.set_ours(_notifying(command) if arguments.notify_only else _gating(command, wait))
    except (OSError, ValueError) as error:
        raise ConfigError(f"{file.path} was left as it is. {error}") from None
    print(
        f"The hook is {'now' if changed else 'already'} in {file.path}, and its token in {credentials}.\n"
        "Start Claude Code without SIGNOFF_TOKEN in its environment, which its commands inherit.\n"
        "Check the set-up with `signoff-agent doctor`."
    )
    return 0


def program() -> list[str]:
    """Independent of PATH. With -E, a project's PYTHONPATH can't put its own modules into the hook."""
    started = Path(sys.argv[0])
    script = (
        str(started.absolute())
        if started.name == "signoff-agent"
        else shutil.which("signoff-agent", path=Path(sys.executable).parent) or shutil.which("signoff-agent")
    )
    if not script:
        raise ConfigError("The signoff-agent program can't be found. Install signoff-client with pip.")
    return [script] if sys.platform == "win32" else [sys.executable, "-E", script]


def _save_credentials(config: Config) -> Path:
    """Named by content: Claude Code runs a command once, however many settings files have it."""
    data = json.dumps({"url": config.url, "token": config.token}).encode()
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute()
    # Under this name, policy counts reading it as touching a secret.
    path = home / "signoff" / sha256(data).hexdigest()[:12] / "credentials"
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    write_atomically(path, data, 0o600)
    return path


def _gating(command: str, wait: float) -> dict[str, JsonObject]:
    gate = {
        "type": "command",
        "command": f"{command} --wait {wait:g} || exit 2",
        "timeout": math.ceil(wait) + PARTING_SECONDS,
        "onFailure": "block",
        "statusMessage": "Waiting for Signoff",
    }
    following = {"type": "command", "command": f"{command} || exit 1", "timeout": FOLLOWING_SECONDS}
    return {"PreToolUse": gate} | dict.fromkeys(GATE_FOLLOWS, following)


def _notifying(command: str) -> dict[str, JsonObject]:
    hook = {"type": "command", "command": f"{command} --notify-only || exit 1", "timeout": FOLLOWING_SECONDS}
    # In the background, except as the session ends: nothing would be left to finish it.
    return {event: hook if event == "SessionEnd" else hook | {"async": True} for event in EVENTS}

"""`signoff-agent doctor`: a line for each check."""

import argparse
import json
import subprocess
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path

from .api import NOT_SENT
from .claude_code.checking import Finding, SetUp
from .claude_code.installing import program
from .claude_code.options import Options
from .cli import printable
from .client import Client
from .config import optional_setting
from .errors import ApiError, SignoffError
from .exchange import exchange
from .gate import random_key
from .records import Provenance, ToolCall

WAIT_SECONDS = 3


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="signoff-agent doctor",
        description="Checks the server, the token and Claude Code's hook, and sends one harmless call. "
        "Uses the installed hook's URL and token, or else SIGNOFF_URL and SIGNOFF_TOKEN.",
    )
    parser.add_argument("--settings", metavar="FILE", type=Path, help="a file given to `claude --settings`")
    set_up = SetUp(parser.parse_args(argv).settings)
    failed = False
    for check, (result, words) in _checks(set_up):
        failed |= result == "FAIL"
        print(f"{result:5}{check:8} {printable(' '.join(words.splitlines()))}", flush=True)
    return int(failed)


def _checks(set_up: SetUp) -> Iterator[tuple[str, Finding]]:
    options = set_up.options()
    check = "URL"
    try:
        with Client(*options.url_and_token(), retry_seconds=0) as client:
            config = client.api.config
            described = client.perform(exchange(config, "GET", "/openapi.json", None, patience=0))
            if described.get("info", {}).get("title") != "Signoff":
                raise SignoffError(f"{config.url} is not a Signoff server.")
            yield check, ("ok", f"Signoff answers at {config.url}.")
            if not config.tls and not _is_loopback(config.host):
                yield check, ("note", "Without https, the token and every call travel unencrypted.")
            if options.credentials and optional_setting(None, "SIGNOFF_TOKEN") not in (None, config.token):
                yield check, ("note", "These checks use the hook's saved URL and token, not SIGNOFF_TOKEN.")

            check = "Token"
            me = client.me()
            if me["kind"] != "agent":
                raise SignoffError("This is a person's token. Use `signoff token create --agent NAME`.")
            yield check, ("ok", f"It belongs to the agent {me['name']}.")

            check = "Version"
            submission = described["paths"]["/api/v1/calls"]["post"]["requestBody"]["content"]
            taken = submission["application/json"]["schema"]["properties"]
            server = f"The server ({described['info']['version']})"
            if unknown := {*ToolCall._fields, *Provenance._fields} - {*NOT_SENT, *taken}:
                raise SignoffError(f"{server} does not know {', '.join(sorted(unknown))}. Update it.")
            yield check, ("ok", f"{server} takes all that this client sends.")

            check = "Call"
            yield check, _whole_loop(client, options)
    except (SignoffError, ValueError, LookupError, OSError, subprocess.SubprocessError) as error:
        about_token = str(error).startswith("SIGNOFF_TOKEN") or (
            isinstance(error, ApiError) and error.status == 401
        )
        yield "Token" if about_token else check, ("FAIL", str(error))
    yield from (("Hook", finding) for finding in set_up.findings())


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _whole_loop(client: Client, options: Options) -> Finding:
    """Through real hook processes, though never a command from a settings file, which may be a stranger's."""
    run = f"doctor-{random_key()}"
    command = [*program(), "hook", "--wait", str(WAIT_SECONDS)]
    command += ["--credentials", options.credentials] if options.credentials else []
    call = {
        "tool_name": "TaskList",
        "tool_input": {},
        "tool_use_id": "check",
        "tool_response": "Nothing ran.",
    }
    common = {"session_id": run, "prompt_id": run, "prompt": "Check the set-up (signoff-agent doctor)"}
    said = ""
    for event in ("UserPromptSubmit", "PreToolUse", "PostToolUse", "SessionEnd"):
        sent = json.dumps(common | call | {"hook_event_name": event})
        done = subprocess.run(command, input=sent, capture_output=True, text=True, timeout=60)
        if done.returncode:
            return "FAIL", done.stderr.strip()
        answer = json.loads(done.stdout or "{}")
        said += answer.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")
        said += answer.get("systemMessage", "")
    match client.list_calls(run=run):
        case [stored] if stored.status == "succeeded":
            return "ok", f"A harmless call was submitted, claimed and reported: {stored.url}"
        case [stored] if stored.verdict != "allow":
            return (
                "note",
                f"Policy says {stored.verdict} to a harmless call, so no claim was tried: {stored.url}",
            )
    return "FAIL", f"A harmless call did not get through. {said}"

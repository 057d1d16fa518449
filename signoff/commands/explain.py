"""`signoff explain`: what calls would do, with no server and no database."""

import sys
from collections.abc import Callable
from typing import Any, BinaryIO

import click

import effects
from common import exactjson
from common.errors import Invalid, Refusal
from policy.facts import Facts
from policy.verdicts import by_default, judge
from signoff.datadir import data_dir_path

SHOWN = ("summary", "parameters", "effects", "warnings", "diff")


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--policy", "policy_file", type=click.File("rb"), help="Judge by this file, and add `why`.")
def explain(file: BinaryIO, policy_file: BinaryIO | None) -> None:
    """Say what calls would do.

    Reads JSON Lines of {tool, input, cwd?, schema?} from FILE or standard input, and prints a line of JSON
    for each. A line that can't be read is reported as opaque, with an `error`, and the exit status is then 1.
    """
    private_folders = [str(data_dir_path())]
    failed, judged = False, _judge_in(policy_file) if policy_file else None
    for number, line in enumerate(file, 1):
        if not (line := line.removeprefix(b"\xef\xbb\xbf").strip()):
            continue
        try:
            tool, input, cwd, schema = _call_in(exactjson.parse(line))
            analysis, error = effects.analyse(tool, input, cwd, schema, private_folders=private_folders), {}
        except Refusal as refusal:
            click.echo(f"Line {number}: {refusal.detail}", err=True)
            analysis, error = effects.analyse("an unreadable call", {}), {"error": refusal.detail}
            failed = True
        result: dict[str, str] = {"risk": analysis.risk, "verdict": by_default(analysis).then}
        if judged and not error:
            result |= judged(tool, input, cwd, analysis)
        shown = {name: value for name in SHOWN if (value := getattr(analysis, name)) is not None}
        click.echo(exactjson.encode(result | shown | error))
    sys.exit(failed)


def _judge_in(file: BinaryIO) -> Callable[..., dict[str, str]]:
    from approvals.assessment import stored_analysis
    from policy.linting import VARIABLES
    from policy.loading import load
    from signoff.commands.policy import source_in

    policy = load(source_in(file))
    agent, run = (dict.fromkeys(VARIABLES[name], "") for name in ("agent", "run"))

    def judged(tool: str, input: Any, cwd: str | None, analysis: effects.Analysis) -> dict[str, str]:
        verdict = judge(
            policy, Facts(tool, exactjson.dumps(input), cwd, stored_analysis(analysis), agent, run)
        )
        return {"verdict": verdict.then, "why": verdict.why}

    return judged


def _call_in(row: Any) -> tuple[str, dict[str, Any], str | None, Any]:
    if not isinstance(row, dict):
        raise Invalid("line", 'It must be an object like {"tool": "Bash", "input": {"command": "ls"}}')
    for name, kind, words in (
        ("tool", str, "a string"),
        ("input", dict, "an object"),
        ("cwd", str | None, "a string"),
    ):
        if not isinstance(row.get(name), kind):
            raise Invalid(name, f"It must be {words}")
    return (
        row["tool"],
        row["input"],
        row.get("cwd"),
        row["schema"] if isinstance(row.get("schema"), dict) else None,
    )

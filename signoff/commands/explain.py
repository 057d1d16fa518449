"""`signoff explain`: what calls would do, with no server and no database."""

import sys
from typing import Any, BinaryIO

import click

import effects
from common import exactjson
from common.errors import Invalid, Refusal
from policy.verdicts import by_default
from signoff.datadir import data_dir_path

SHOWN = ("summary", "parameters", "effects", "warnings", "diff")


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
def explain(file: BinaryIO) -> None:
    """Say what calls would do.

    Reads JSON Lines of {tool, input, cwd?, schema?} from FILE or standard input, and prints a line of JSON
    for each. A line that can't be read is reported as opaque, with an `error`, and the exit status is then 1.
    """
    private_folders = [str(data_dir_path())]
    failed = False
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
        result = {"risk": analysis.risk, "verdict": by_default(analysis).then}
        shown = {name: value for name in SHOWN if (value := getattr(analysis, name)) is not None}
        click.echo(exactjson.encode(result | shown | error))
    sys.exit(failed)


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

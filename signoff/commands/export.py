"""`signoff audit export`. It shares its group with `verify`, so Django is imported only when it runs."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import click

from signoff.commands.audit import audit
from signoff.commands.operating import in_workspace, operating

__all__ = ["audit"]

FILTERS = {
    "since": "A date or time: 2027-01-31, '31 Jan 2027 14:00', '7 days ago'.",
    "until": "The same. The day or minute that it names is included.",
    "zone": "Their time zone, such as Europe/Paris. Without it, UTC.",
    "agent": "Its name.",
    "tool": "Its name.",
    "risk": "One or more, with commas.",
    "status": "One or more, with commas.",
    "reviewer": "The email address of whoever decided.",
    "channel": "Where they decided: browser, slack or api.",
    "run": "The agent's own name for the run.",
    "target": "How a path, table or address starts.",
    "q": "Words in the summary, targets, goal or reasons.",
}


def _with_filters(command: Callable[..., Any]) -> Callable[..., Any]:
    for name, meaning in reversed(FILTERS.items()):
        flags = ("--search", "-q") if name == "q" else (f"--{name}",)
        command = click.option(*flags, name, multiple=True, help=meaning)(command)
    return command


@contextmanager
def writing(output: str) -> Iterator[IO[bytes]]:
    """A file gets its name only once it is whole and on the disk."""
    if output == "-":
        yield sys.stdout.buffer
        return
    path = Path(output).expanduser()
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as stream:
                yield stream
            return
        path = path.resolve()
        descriptor, partial = tempfile.mkstemp(".partial", f".{path.name[:50]}.", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)
    except OSError as error:
        raise click.ClickException(f"Can't write {output}: {error.strerror}.") from None


@audit.command()
@click.option("--format", "kind", type=click.Choice(["bundle", "csv", "jsonl"], False), required=True)
@click.option("--output", "-o", metavar="FILE", required=True, help="- for standard output.")
@in_workspace
@_with_filters
@click.option(
    "--checkpoint-size",
    type=click.IntRange(0),
    help="Let a filtered bundle be checked against the earlier checkpoint of this size (its second line).",
)
def export(
    kind: str, output: str, workspace: str | None, checkpoint_size: int | None, **filters: tuple[str, ...]
) -> None:
    """Write the history as a sealed bundle, or as a row or line for each call. Secrets stay masked."""
    for name, values in filters.items():
        if len(values) > 1 and name not in ("risk", "status", "channel", "q"):
            raise click.UsageError(f"--{name} takes one value. Export once for each.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it clears up too
    with operating(workspace, must_exist=True) as actor:
        from approvals.exports import exporting
        from approvals.history.filters import Filters

        chosen = Filters.parse({name: ",".join(values) for name, values in filters.items()})
        wanted = exporting.Export(format=kind, filters=chosen, checkpoint_size=checkpoint_size)
        is_watched = sys.stderr.isatty() and not (output == "-" and sys.stdout.isatty())
        count = 0
        with writing(output) as file:
            exporting.begin(actor, wanted)
            size = exporting.expected_size(actor, wanted) if is_watched else 0
            with click.progressbar(
                length=size, label="Exporting", file=sys.stderr, hidden=not is_watched
            ) as bar:
                for piece in exporting.pieces(actor, wanted):
                    file.write(piece.text)
                    bar.update(piece.size)
                    count += piece.size
        if output != "-":
            noun = "line" if kind == "bundle" else "call"
            click.echo(f"Wrote {count:,} {noun}{'s' * (count != 1)} to {output}.", err=True)

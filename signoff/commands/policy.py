"""`signoff policy`: check, apply and show a workspace's rules."""

import codecs
from typing import BinaryIO

import click

from policy import loading
from signoff.commands.operating import in_workspace, operating


@click.group()
def policy() -> None:
    """Check, apply and show the rules."""


def source_in(file: BinaryIO) -> str:
    """The text of a valid policy file. Otherwise the command ends, with a line for each mistake."""
    # Enough for any valid file in any of these encodings, and for the loader to see that another is too long.
    data = file.read(4 * loading.MOST_BYTES)
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        source = data.decode("utf-16" if is_wide else "utf-8-sig")
        loading.load(source)
    except UnicodeDecodeError as error:
        problems = [
            (data.count(b"\n", 0, error.start) + 1, "This is not UTF-8 text. Save the file as UTF-8.")
        ]
    except loading.BadPolicy as refusal:
        problems = refusal.problems
    else:
        return source
    listed = "".join(f"\nLine {line}: {cause}" for line, cause in problems)
    raise click.ClickException(f"The policy in {getattr(file, 'name', 'the input')} can't be used.{listed}")


def chosen_source(file: BinaryIO | None, preset: str | None) -> str:
    if file is not None and preset is None:
        return source_in(file)
    if file is None and preset is not None:
        return loading.presets()[preset]
    raise click.UsageError("Give either FILE or --preset NAME.")


or_preset = click.option(
    "--preset", type=click.Choice(list(loading.presets()), case_sensitive=False), help="Instead of FILE."
)


def _counted(source: str) -> str:
    count = len(loading.load(source).rules)
    return f"{count:,} rule{'s' * (count != 1)}"


@policy.command()
@click.argument("file", type=click.File("rb"), required=False)
@or_preset
@in_workspace
def apply(file: BinaryIO | None, preset: str | None, workspace: str | None) -> None:
    """Put the policy in FILE in force. With -, it is read from standard input."""
    source = chosen_source(file, preset)
    with operating(workspace) as actor:
        from policy import actions

        before = actions.current_version(actor.workspace_id)
        version = actions.apply_policy(actor, source)
        state = "was in force already" if version == before else "is in force"
        click.echo(f"Version {version.number} {state}, with {_counted(source)}.")
        for warning in actions.warnings_about(actor.workspace_id, loading.load(source)):
            click.echo(f"Warning: {warning}", err=True)


@policy.command()
@click.argument("file", type=click.File("rb"))
def check(file: BinaryIO) -> None:
    """Look for mistakes in FILE. It needs no database."""
    click.echo(f"The policy is valid, with {_counted(source_in(file))}.")


@policy.command()
@click.argument("file", type=click.File("rb"), required=False)
@or_preset
@click.option(
    "--calls", type=click.IntRange(1, 1_000_000), help="How many of the newest. Without it, 100,000."
)
@in_workspace
def backtest(file: BinaryIO | None, preset: str | None, calls: int | None, workspace: str | None) -> None:
    """Replay past calls through the policy in FILE, beside the one in force. It changes nothing."""
    source = chosen_source(file, preset)
    with operating(workspace, must_exist=True) as actor:
        from approvals.autonomy import printing, replaying

        printing.run_backtest(actor.workspace_id, source, calls or replaying.NEWEST_CALLS)


@policy.command()
@click.option("--version", "number", type=click.IntRange(0, 2**31 - 1), help="Without it, the one in force.")
@in_workspace
def show(number: int | None, workspace: str | None) -> None:
    """Print the policy file. Version 0 is the default."""
    with operating(workspace, must_exist=True) as actor:
        from policy import actions

        click.echo(actions.source_of(actor.workspace_id, number).rstrip("\n"))

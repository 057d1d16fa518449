"""Commands that erase content. Models can be imported only once Django is set up."""

import sys
from uuid import UUID

import click

from signoff.commands.operating import in_workspace, operating

without_asking = click.option("--yes", is_flag=True, help="Don't ask before erasing.")


def _confirm(question: str, yes: bool) -> None:
    if not (yes or sys.stdin.isatty()):
        raise click.ClickException(
            f"{question} It can't be undone, so nothing was changed. Confirm with --yes."
        )
    if not yes:
        click.confirm(f"{question} It can't be undone.", abort=True, err=True)


def _in_words(days: int | None) -> str:
    if days is None:
        return "Content is kept for ever."
    return f"Content is erased {days:,} day{'s' * (days > 1)} after a call or run has ended."


@click.group()
def retention() -> None:
    """Choose how long inputs and outputs are kept."""


@retention.command("show")
@in_workspace
def show_retention(workspace: str | None) -> None:
    """Print the workspace's period."""
    with operating(workspace) as actor:
        from approvals.models import Retention

        periods = Retention.objects.filter(workspace=actor.workspace_id)
        click.echo(_in_words(periods.values_list("days", flat=True).first()))


@retention.command("set")
@click.argument("days")
@without_asking
@in_workspace
def set_retention(days: str, yes: bool, workspace: str | None) -> None:
    """Have the server erase content DAYS after its end. `off` keeps it for ever."""
    with operating(workspace) as actor:
        from pydantic import TypeAdapter

        from approvals.actions import erasing
        from approvals.requests import RetentionPeriod
        from common.errors import validated
        from common.executors import run

        wanted = {"days": None if days.strip().lower() == "off" else days}
        period = validated(TypeAdapter(RetentionPeriod), wanted)
        if period.days and (due := run(erasing.count_due(actor, period.days))):
            _confirm(f"This erases {due:,} call{'s' * (due > 1)} now.", yes)
        run(erasing.set_retention(actor, period))
        click.echo(_in_words(period.days))


@click.command()
@click.argument("what", type=click.Choice(["call", "run"], case_sensitive=False))
@click.argument("row_id", metavar="ID", type=click.UUID)
@without_asking
@in_workspace
def erase(what: str, row_id: UUID, yes: bool, workspace: str | None) -> None:
    """Erase the content of one call, or of a run and all its calls. ID is in its page's address."""
    with operating(workspace) as actor:
        from approvals.actions import erasing
        from common.executors import run

        if what == "call":
            _confirm(f"This erases the call: {run(erasing.erasable_call(actor, row_id)).summary}", yes)
            run(erasing.erase_call(actor, row_id))
        else:
            count = run(erasing.erasable_run(actor, row_id)).calls.count()
            _confirm(f"This erases the run and its {count:,} call{'s' * (count != 1)}.", yes)
            run(erasing.erase_run(actor, row_id))
        click.echo(f"Erased the content of {what} {row_id}.")

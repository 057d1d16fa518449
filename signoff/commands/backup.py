"""`signoff backup` and `signoff restore`."""

import shlex
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from signoff import datadir
from signoff.commands.export import writing

if TYPE_CHECKING:
    from signoff.backup.aftermath import Report

WHEN = "%Y-%m-%d %H:%M:%S UTC"


@click.command()
@click.argument("file")
def backup(file: str) -> None:
    """Write the database and the keys to FILE (- for standard output). The server may be running."""
    from signoff import database

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = datadir.data_dir_path()
    # With an outside database, a mistyped folder would give a backup with new, useless keys.
    if not (folder / ("secret_key" if datadir.outside_database_url() else "postgres")).exists():
        raise click.ClickException(
            f"There is no Signoff data in {folder}. "
            "Set SIGNOFF_DATA_DIR and SIGNOFF_DATABASE_URL as the server has them."
        )
    if file != "-" and folder in Path(file).expanduser().resolve().parents:
        raise click.ClickException(f"Keep the backup outside the data folder, {folder}.")
    with writing(file) as output, database.for_command(_require_this_release):
        from signoff.backup import taking

        taken = taking.take(output)
    for warning in taken.warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(
        f"Backed up the database and the keys as of {taken.manifest.taken_at:{WHEN}}.\n"
        "The backup holds private keys and calls with their secrets, and is not encrypted.",
        err=file == "-",
    )


def _require_this_release() -> None:
    """A backup is the way back from an upgrade, so taking one must not be what upgrades."""
    from signoff import schema

    had, lacking = schema.compared()
    if not had:
        raise click.ClickException("The database is empty, so there is nothing to back up.")
    if lacking:
        raise click.ClickException(
            "The database is of an older release of Signoff, and was left as it is. "
            "Take the backup with that release."
        )


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--current",
    is_flag=True,
    help="Nobody's access has changed since the backup, as in a planned move: keep tokens, sessions, "
    "passwords, links, webhooks and remembered approvals.",
)
def restore(file: Path, current: bool) -> None:
    """Restore FILE into an empty data folder and, with SIGNOFF_DATABASE_URL, an empty database.

    Open calls go back to people, agents start paused, and the audit log gets a new key.
    """
    from signoff.backup import restoring

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = restoring.restore(file.expanduser(), current=current)
    click.echo("\n".join(_what_was_done(report, current)))
    click.echo("\nNext:")
    for number, step in enumerate(_next_steps(report, current), 1):
        click.echo(f"  {number}. {step}")


def _what_was_done(report: "Report", current: bool) -> Iterator[str]:
    yield f"Restored the backup of {report.taken_at:{WHEN}}. Data: {datadir.data_dir_path()}"
    if report.migrations:
        yield f"  Migrations applied, since it was of an older release: {report.migrations}"
    if report.foreign_tables:
        yield f"  Tables left out, since they are not Signoff's: {', '.join(report.foreign_tables)}"
    yield f'  Calls back with people, marked "may already have run": {report.calls["pending"]:,}'
    yield f"  Calls that were running, and are now unknown: {report.calls['unknown']:,}"
    yield "  All agents are paused."
    if current:
        yield "  Nobody's access was revoked (--current)."
    else:
        counts = ", ".join(f"{what} ({count:,})" for what, count in report.revoked.items() if count)
        yield f"  Revoked: {counts or 'there was nothing to revoke'}."
    for workspace in report.workspaces:
        yield f"  The audit log of {workspace.name} goes on under a new key: {workspace.key}"
        if workspace.problem:
            yield f"  Warning: in the backup, that log did not fit its keys. {workspace.problem}"


def _next_steps(report: "Report", current: bool) -> Iterator[str]:
    yield "Make sure that the old server is stopped for good."
    if not current:
        admins = sorted({email for workspace in report.workspaces for email in workspace.admins})
        yield (
            "Before you start this one, run `signoff user deactivate EMAIL` for whoever has left since the "
            "backup, and `signoff user remove EMAIL --role ROLE` for each role that was taken away. "
            f"The admins are: {', '.join(admins) or 'nobody'}."
        )
        yield (
            "People sign in again by single sign-on or a password reset. Without email, set a password with "
            "`signoff user add EMAIL --role ROLE --password-stdin`."
        )
        yield "Give each agent a new token (`signoff token create --agent NAME`), and switch webhooks on."
    yield "Repeat what was done since the backup: changes of policy, stopped runs, pauses and erasures."
    yield "Run `signoff serve`. For each marked call, find out whether it ran before you approve it."
    resuming = (f"`signoff resume --workspace {shlex.quote(each.name)}`" for each in report.workspaces)
    yield f"Let agents work again: {', '.join(resuming)}."
    yield "Give the new key to your auditors, and take a new backup."

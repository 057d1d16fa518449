"""Commands for the audit log. `verify` must work with no Django, database or data folder."""

import re
from pathlib import Path
from typing import IO

import click

from audit import notes, verifying
from signoff.commands.operating import in_workspace, operating

LONGEST_FILE = 16 * 1024 * 1024


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST_FILE)
    except OSError as error:
        raise click.BadParameter(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise click.BadParameter(f"{path} is not UTF-8 text.") from None
    if len(text) == LONGEST_FILE:
        raise click.BadParameter(f"{path} is too large to be a key or a list of checkpoints.")
    return text


def _key(context: click.Context, option: click.Parameter, given: str | None) -> notes.Key | None:
    if given is None:
        return None
    text = given if re.search(r"\+[0-9a-f]{8}\+", given) else _text_of(Path(given))
    try:
        return notes.Key.parse(text.strip())
    except notes.BadNote as fault:
        raise click.BadParameter(f"This {fault}. `signoff audit key` prints it.") from None


def _checkpoints(context: click.Context, option: click.Parameter, paths: tuple[Path, ...]) -> list[str]:
    found = []
    for path in paths:
        if not (in_file := notes.checkpoints_in(_text_of(path))):
            raise click.BadParameter(f"{path} holds no checkpoint. `signoff audit checkpoint` prints one.")
        found += in_file
    return found


earlier_checkpoints = click.option(
    "--checkpoint",
    "earlier",
    type=click.Path(path_type=Path),
    metavar="FILE",
    multiple=True,
    callback=_checkpoints,
    help="A file of one or more earlier checkpoints, which the log must extend. Repeatable.",
)
NO_CHECKPOINT = (
    "No earlier checkpoint was given (--checkpoint): whoever has the key could have rewritten the log."
)


def _entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"


@click.group()
def audit() -> None:
    """Export, verify and check the audit log."""


@audit.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "--key",
    metavar="KEY|FILE",
    callback=_key,
    help="A key of this log that you trust: the one that signed it, or an older one.",
)
@earlier_checkpoints
def verify(file: IO[bytes], key: notes.Key | None, earlier: list[str]) -> None:
    """Verify a bundle offline. Exits with 0 only if it is intact."""
    try:
        found = verifying.verify(file, key, earlier)
    except verifying.NotIntact as fault:
        raise click.ClickException(f"NOT VERIFIED. {fault}") from None
    size = found.checkpoint.size
    if found.filtered:
        click.echo(f"Intact: {_entries(found.entries)} of the log's {size:,}.")
        click.echo("The bundle is filtered: nothing proves that it has every entry that matches the filter.")
    else:
        click.echo(f"Intact: {_entries(size)}, the whole log.")
    if found.erased:
        click.echo(f"The content of {_entries(found.erased)} was erased, as the log records.")
    if found.lost:
        click.echo(
            f"Warning: the content of {_entries(found.lost)} is missing with no erasure in this bundle, "
            f"starting at entry {found.first_lost:,}."
        )
    signer = str(found.key).encode("unicode_escape").decode()
    if key is None:
        click.echo(f"Signed by {signer}")
        click.echo(
            "No trusted key was given (--key): anyone could have made this bundle with a key of their own."
        )
    elif key == found.key:
        click.echo("Signed by the trusted key.")
    else:
        click.echo(f"Signed by a successor of the trusted key. Keep both. The new one is {signer}")
    if found.earlier:
        click.echo(
            f"It extends the earlier checkpoint of {_entries(max(old.size for old in found.earlier))}."
        )
    else:
        click.echo(NO_CHECKPOINT)


@audit.command()
@earlier_checkpoints
@in_workspace
def check(earlier: list[str], workspace: str | None) -> None:
    """Check the database's events and calls against the seals. Exits with 0 only if all agree."""
    with operating(workspace, must_exist=True) as actor:
        from approvals import integrity

        report = integrity.check(actor.workspace_id, earlier)
    for finding in report.findings:
        click.echo(finding.text)
    if report.count > len(report.findings):
        click.echo(f"… and {report.count - len(report.findings):,} more.")
    checked = f"Sealed entries checked: {report.entries:,}. Calls checked: {report.calls:,}."
    if report.count:
        raise click.ClickException(f"NOT INTACT. Faults: {report.count:,}. {checked}")
    click.echo(f"Intact. {checked}")
    if report.erased:
        click.echo(f"The content of {_entries(report.erased)} was erased, as the log records.")
    click.echo("The log extends the earlier checkpoint." if earlier else NO_CHECKPOINT)


@audit.command()
@in_workspace
def checkpoint(workspace: str | None) -> None:
    """Seal up to now, and print the signed checkpoint. Keep it where this server can't change it."""
    with operating(workspace, must_exist=True) as actor:
        from audit import sealer

        click.echo(sealer.seal(actor.workspace_id).note.encode(), nl=False)


@audit.command()
@in_workspace
def key(workspace: str | None) -> None:
    """Print the log's public key, for auditors to keep."""
    with operating(workspace, must_exist=True) as actor:
        from audit import sealer

        click.echo(sealer.seal(actor.workspace_id).identity.signer.key)


@audit.command("rotate-key")
@in_workspace
def rotate_key(workspace: str | None) -> None:
    """Replace the signing key, and print the new public key. Whoever trusts the old one can follow."""
    with operating(workspace, must_exist=True) as actor:
        from audit import sealer

        click.echo(sealer.rotate_key(actor))


@audit.command()
@click.option("--reason", required=True, help="What happened. It goes into the log.")
@in_workspace
def restart(reason: str, workspace: str | None) -> None:
    """After sealing has stopped, accept the database as it is, and print the new log's key.

    No earlier key or checkpoint fits the new log, so every auditor will see that this happened.
    """
    with operating(workspace, must_exist=True) as actor:
        from audit import sealer

        click.echo(sealer.restart(actor, reason.encode(errors="replace").decode()))

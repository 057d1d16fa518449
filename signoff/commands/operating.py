"""What commands that act in a workspace share. Models can be imported only once Django is set up."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from audit.actors import Actor

in_workspace = click.option("--workspace", metavar="NAME", help="Without it, the default workspace.")


@contextmanager
def operating(workspace: str | None = None, *, must_exist: bool = False) -> Iterator[Actor]:
    """With `must_exist`, a mistyped data folder is refused, where a new and spotless log would mislead."""
    from signoff import database, datadir

    folder = datadir.data_dir_path()
    if must_exist and not (datadir.outside_database_url() or (folder / "postgres").exists()):
        raise click.ClickException(f"There is no Signoff database in {folder}. Set SIGNOFF_DATA_DIR.")
    with database.for_command():
        from accounts import actions

        yield actions.operator(workspace)

"""Commands that pause and resume agents."""

import click

from signoff.commands.operating import in_workspace, operating

one_agent = click.option("--agent", "name", metavar="NAME", help="Without it, the whole workspace.")


@click.command()
@one_agent
@in_workspace
def pause(name: str | None, workspace: str | None) -> None:
    """Keep agents from submitting calls and from starting approved ones."""
    _switch(name, workspace, pausing=True)


@click.command()
@one_agent
@in_workspace
def resume(name: str | None, workspace: str | None) -> None:
    """End a pause. An agent that was paused by name is resumed by name."""
    _switch(name, workspace, pausing=False)


def _switch(name: str | None, workspace: str | None, *, pausing: bool) -> None:
    with operating(workspace, must_exist=True) as actor:
        from approvals.actions import pausing as switches
        from common.executors import run

        paused = run((switches.pause if pausing else switches.resume)(actor, name))
    names = ["the whole workspace"] * paused.workspace + [f"agent {each}" for each in paused.agents]
    click.echo(f"Paused: {', '.join(names)}." if names else "Nothing is paused.")

"""Commands for people, agents, tokens and workspaces. Models can be imported only once Django is set up."""

import sys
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


@click.group()
def user() -> None:
    """Add and remove people, and link them to Slack."""


@user.command("add")
@click.argument("email")
@click.option("--role", "roles", multiple=True, required=True, help="reviewer, auditor or admin. Repeatable.")
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")
@in_workspace
def add_user(email: str, roles: tuple[str, ...], password_stdin: bool, workspace: str | None) -> None:
    """Add a person, or give one more roles or a new password."""
    password = _read_password() if password_stdin else None
    with operating(workspace) as actor:
        from accounts import actions

        person = actions.add_user(actor, email, roles, password)
        held = person.memberships.get(workspace=actor.workspace_id).roles
        click.echo(f"{person.email}: {', '.join(held)}")
        if not person.has_usable_password():
            click.echo("They have no password yet. To set one, repeat this with --password-stdin.", err=True)


@user.command("remove")
@click.argument("email")
@click.option("--role", "roles", multiple=True, help="Take only this role away. Repeatable.")
@in_workspace
def remove_user(email: str, roles: tuple[str, ...], workspace: str | None) -> None:
    """Take a person's roles away. Their decisions stay in the history."""
    with operating(workspace) as actor:
        from accounts import actions
        from accounts.models import Role

        left = actions.remove_roles(actor, email, roles or Role.values)
        click.echo(f"Roles left: {', '.join(left) or 'none'}")


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    try:
        password = sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise click.ClickException("The password on standard input is not UTF-8 text.") from None
    if not password or set(password) & set("\r\n\0"):  # No sign-in form could send these.
        raise click.ClickException("Give the password as one line on standard input.")
    return password


@user.command("link-slack")
@click.argument("email")
@click.argument("team_id")
@click.argument("user_id")
@in_workspace
def link_slack(email: str, team_id: str, user_id: str, workspace: str | None) -> None:
    """Let a person decide from Slack, as member USER_ID of team TEAM_ID."""
    with operating(workspace) as actor:
        from accounts import actions

        person = actions.find_user(actor, email)
        actions.link_slack(actor, person, team_id, user_id)
        click.echo(f"Linked {person.email} to Slack.")


@click.group()
def token() -> None:
    """Create, list and revoke API tokens."""


@token.command("create")
@click.option("--agent", "agent_name", metavar="NAME", help="For this agent, which is created if it is new.")
@click.option("--user", "email", metavar="EMAIL", help="For this person.")
@in_workspace
def create_token(agent_name: str | None, email: str | None, workspace: str | None) -> None:
    """Print a new token. It can't be shown again."""
    if (agent_name is None) == (email is None):
        raise click.UsageError("Give either --agent NAME or --user EMAIL.")
    with operating(workspace) as actor:
        from accounts import actions

        if agent_name is not None:
            click.echo(actions.create_agent_token(actor, agent_name))
        elif email is not None:
            click.echo(actions.create_user_token(actor, email))


@token.command("list")
@in_workspace
def list_tokens(workspace: str | None) -> None:
    """List tokens by number, with the first characters of each."""
    rows = [("NUMBER", "BEGINS", "CREATED", "STATE", "HOLDER")]
    with operating(workspace) as actor:
        from accounts.models import Token

        tokens = Token.objects.filter(workspace=actor.workspace_id).select_related("agent", "user")
        for found in tokens.order_by("pk"):
            holder = f"agent {found.agent.name}" if found.agent else f"user {found.user}"
            state = "revoked" if found.revoked_at else "live"
            rows.append((str(found.pk), found.prefix, f"{found.created_at:%Y-%m-%d}", state, holder))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@token.command("revoke")
@click.argument("number", type=int)
@in_workspace
def revoke_token(number: int, workspace: str | None) -> None:
    """Revoke the token with this NUMBER in `signoff token list`."""
    with operating(workspace) as actor:
        from accounts import actions

        actions.revoke_token(actor, number)
        click.echo(f"Revoked token {number}.")


@click.group()
def agent() -> None:
    """Change an agent's owner, team and limits."""


@agent.command("set")
@click.argument("name")
@click.option("--max-pending", type=int, help="How many of its calls may wait at once.")
@click.option("--owner", metavar="EMAIL", help="Its calls show under Mine for this person. '' for nobody.")
@click.option("--team", metavar="NAME", help="Its calls show under My teams for this team. '' for none.")
@in_workspace
def set_agent(
    name: str, max_pending: int | None, owner: str | None, team: str | None, workspace: str | None
) -> None:
    """Change the agent NAME."""
    with operating(workspace) as actor:
        from accounts import actions

        changed = actions.change_agent(actor, name, max_pending=max_pending, owner=owner, team=team)
        held = f"owner {changed.owner or 'nobody'}, team {changed.team or 'none'}"
        click.echo(f"{changed.name}: {held}, at most {changed.max_pending:,} pending calls")


@click.group()
def team() -> None:
    """Group people into teams."""


@team.command("set")
@click.argument("name")
@click.option("--add", metavar="EMAIL", multiple=True, help="A new member. Repeatable.")
@click.option("--remove", metavar="EMAIL", multiple=True, help="A member who leaves. Repeatable.")
@in_workspace
def set_team(name: str, add: tuple[str, ...], remove: tuple[str, ...], workspace: str | None) -> None:
    """Change the members of the team NAME, which is created if it is new."""
    with operating(workspace) as actor:
        from accounts import actions

        changed = actions.change_team(actor, name, add, remove)
        click.echo(f"{changed.name}: {', '.join(sorted(map(str, changed.members.all()))) or 'no members'}")


@click.group()
def workspace() -> None:
    """Add workspaces."""


@workspace.command("add")
@click.argument("name")
def add_workspace(name: str) -> None:
    """Add a workspace. Other commands reach it with --workspace NAME."""
    with operating():
        from accounts import actions

        click.echo(f"Added the workspace {actions.add_workspace(name).name}.")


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

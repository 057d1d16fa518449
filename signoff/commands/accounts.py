"""Commands for people, agents, tokens and workspaces."""

import sys

import click

from signoff.commands.operating import in_workspace, operating

expiring = click.option("--expires-in", "days", type=int, metavar="DAYS", help="The new token's lifetime.")


@click.group()
def user() -> None:
    """Add, invite, deactivate and unlock people, and link them to Slack."""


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


@user.command("invite")
@click.argument("email")
@click.option("--role", "roles", multiple=True, required=True, help="reviewer, auditor or admin. Repeatable.")
@in_workspace
def invite_user(email: str, roles: tuple[str, ...], workspace: str | None) -> None:
    """Print an invitation's link, and email one if email is set up."""
    with operating(workspace) as actor:
        from accounts import actions
        from notifications.channel import Undelivered
        from notifications.email.invitations import send_invitation

        invited = actions.invite(actor, email, roles)
        _print_link(invited.link_to_show)
        try:
            send_invitation(invited)
        except Undelivered as failure:
            click.echo(f"The email was not sent. {failure}", err=True)


@user.command("deactivate")
@click.argument("email")
@click.option("--workspace", metavar="NAME", help="Only there. Without it, the whole account.")
def deactivate_user(email: str, workspace: str | None) -> None:
    """End a person's sessions, tokens, Slack link and remembered approvals. Their history stays."""
    with operating(workspace, must_exist=True) as actor:
        from accounts import actions

        (actions.deactivate_account if workspace is None else actions.deactivate)(actor, email)
        click.echo(f"Deactivated {email.strip()} in {'every' if workspace is None else 'that'} workspace.")


@user.command("reactivate")
@click.argument("email")
@click.option("--role", "roles", multiple=True, help="Without it, the roles that they had. Repeatable.")
@in_workspace
def reactivate_user(email: str, roles: tuple[str, ...], workspace: str | None) -> None:
    """Let a person back into a workspace. For a whole account, use `unlock`."""
    with operating(workspace, must_exist=True) as actor:
        from accounts import actions

        membership = actions.reactivate(actor, email, roles or None)
        click.echo(f"{membership.user}: {', '.join(membership.roles) or 'no role'}")


@user.command("unlock")
@click.argument("email")
@in_workspace
def unlock_user(email: str, workspace: str | None) -> None:
    """Reactivate a person, clear their wrong tries and second factor, and print a link that signs them in."""
    with operating(workspace, must_exist=True) as actor:
        from accounts import actions

        _print_link(actions.unlock(actor, email))
        click.echo("It works once. `signoff user add --password-stdin` replaces a lost password.", err=True)


def _print_link(link: str) -> None:
    from signoff import environment

    click.echo(link)
    if not environment.known_public_url():
        click.echo("SIGNOFF_PUBLIC_URL is not set here, so this assumes the default address.", err=True)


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
    """Create, list, rotate and revoke API tokens."""


@token.command("create")
@click.option("--agent", "agent_name", metavar="NAME", help="For this agent, which is created if it is new.")
@click.option("--user", "email", metavar="EMAIL", help="For this person.")
@expiring
@in_workspace
def create_token(agent_name: str | None, email: str | None, days: int | None, workspace: str | None) -> None:
    """Print a new token. It can't be shown again."""
    if (agent_name is None) == (email is None):
        raise click.UsageError("Give either --agent NAME or --user EMAIL.")
    with operating(workspace) as actor:
        from accounts import actions

        if agent_name is not None:
            click.echo(actions.create_agent_token(actor, agent_name, days))
        elif email is not None:
            click.echo(actions.create_user_token(actor, email, days))


@token.command("rotate")
@click.argument("number", type=int)
@click.option(
    "--overlap", default=24, metavar="HOURS", show_default=True, help="How long the old one works on."
)
@expiring
@in_workspace
def rotate_token(number: int, overlap: int, days: int | None, workspace: str | None) -> None:
    """Print a token that replaces the one with this NUMBER in `signoff token list`."""
    with operating(workspace) as actor:
        from accounts import actions

        click.echo(actions.rotate_token(actor, number, overlap, days))


@token.command("list")
@in_workspace
def list_tokens(workspace: str | None) -> None:
    """List tokens by number, with the first characters of each."""
    rows = [("NUMBER", "BEGINS", "CREATED", "EXPIRES", "LAST USED", "STATE", "HOLDER")]
    with operating(workspace) as actor:
        from django.db.models import F

        from accounts.models import Token

        tokens = Token.objects.filter(workspace=actor.workspace_id).select_related("agent", "user")
        for found in tokens.annotate(used_at=F("last_use__at")).order_by("pk"):
            holder = f"agent {found.agent.name}" if found.agent else f"user {found.user}"
            expires, used = (
                f"{moment:%Y-%m-%dT%H:%MZ}" if moment else "never"
                for moment in (found.expires_at, found.used_at)
            )
            created = f"{found.created_at:%Y-%m-%d}"
            rows.append((str(found.pk), found.prefix, created, expires, used, found.state, holder))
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
    """Add and rename workspaces."""


@workspace.command("add")
@click.argument("name")
def add_workspace(name: str) -> None:
    """Add a workspace. Other commands reach it with --workspace NAME."""
    with operating():
        from accounts import actions

        click.echo(f"Added the workspace {actions.add_workspace(name).name}.")


@workspace.command("rename")
@click.argument("name")
@click.argument("new_name")
def rename_workspace(name: str, new_name: str) -> None:
    """Rename a workspace. If SIGNOFF_OIDC_GROUPS names it, change that too."""
    with operating(name, must_exist=True) as actor:
        from accounts import actions

        click.echo(f"It is now called {actions.rename_workspace(actor, new_name)}.")

import click

from signoff.commands.operating import in_workspace, operating


@click.group()
def sso() -> None:
    """Look after single sign-on."""


@sso.command()
@click.argument("email")
@in_workspace
def unlink(email: str, workspace: str | None) -> None:
    """Forget a person's identity at the provider. The next one to prove that address gets the account."""
    with operating(workspace) as actor:
        from accounts.signin import identities

        identities.unlink(actor, email)
        click.echo(f"{email.strip().lower()} is unlinked.")

"""The `signoff` command. A command's module is imported only when it runs, so each pays for its own needs."""

import importlib
import sys
from typing import Any

import click

COMMANDS = {
    "serve": "signoff.commands.serve",
    "web": "signoff.commands.processes",
    "worker": "signoff.commands.processes",
    "scheduler": "signoff.commands.processes",
    "slack-socket": "signoff.commands.processes",
    "migrate": "signoff.commands.processes",
    "doctor": "signoff.commands.doctor",
    "explain": "signoff.commands.explain",
    "policy": "signoff.commands.policy",
    "audit": "signoff.commands.export",
    "user": "signoff.commands.accounts",
    "sso": "signoff.commands.sso",
    "token": "signoff.commands.accounts",
    "agent": "signoff.commands.accounts",
    "team": "signoff.commands.accounts",
    "workspace": "signoff.commands.accounts",
    "pause": "signoff.commands.pausing",
    "resume": "signoff.commands.pausing",
    "retention": "signoff.commands.retention",
    "erase": "signoff.commands.retention",
    "backup": "signoff.commands.backup",
    "restore": "signoff.commands.backup",
}

# Errors that are shown as one line, with these words before it. They are named, not imported, since
# an error can only come from a module that the command has loaded.
EXPECTED_ERRORS = {
    ("signoff.datadir", "SetupError"): "",
    ("common.errors", "Refusal"): "",
    ("django.core.exceptions", "ImproperlyConfigured"): "",
    ("psycopg", "OperationalError"): "Can't use the database: ",
    ("django.db", "OperationalError"): "Can't use the database: ",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(COMMANDS[cmd_name])
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            for (module, name), opening in EXPECTED_ERRORS.items():
                if isinstance(error, getattr(sys.modules.get(module), name, ())):
                    raise click.ClickException(opening + " ".join(str(error).split())) from error
            raise


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="signoff")
def main() -> None:
    """People approve AI agents' risky tool calls. Settings are SIGNOFF_* environment variables."""

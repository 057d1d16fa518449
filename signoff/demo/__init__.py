"""`signoff serve --demo`: a sample person, and scripted agents that work on a scratch folder."""

import importlib.util
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from signoff import children, supervisor
from signoff.datadir import SetupError, data_dir
from signoff.demo import shop

PERSON = "demo@example.com"
TEAM = "sample-team"
TOKENS_VARIABLE = "SAMPLE_AGENT_TOKENS"


def use_own_data() -> None:
    """The demo adds an admin, so it must never reach a real database, whatever the shell has set."""
    if importlib.util.find_spec("signoff_client") is None:
        raise SetupError(
            "The demo needs signoff-client in this environment. Install its wheel, "
            "or run `pip install ./client` in Signoff's source."
        )
    os.environ["SIGNOFF_DATA_DIR"] = str(data_dir() / "demo")
    for name in ("SIGNOFF_DATABASE_URL", "SIGNOFF_POOLER_URL", "SIGNOFF_BROKER_URL"):
        os.environ.pop(name, None)


@contextmanager
def prepared(server_url: str) -> Iterator[tuple[supervisor.Child, list[str]]]:
    """Yields the sample agents' process, not yet started, and the lines that welcome a newcomer."""
    from accounts import actions
    from accounts.models import Role, Token
    from signoff.demo import governing

    actor = actions.operator()
    link = actions.create_sign_in_link(actions.add_user(actor, PERSON, Role.values))
    agents = sorted({run["agent"] for run in shop.runs()})
    for earlier in Token.objects.filter(
        workspace=actor.workspace_id, agent__name__in=agents, revoked_at=None
    ):
        actions.revoke_token(actor, earlier.pk)
    tokens = {name: actions.create_agent_token(actor, name) for name in agents}
    # So that the views "Mine" and "My teams" have calls too
    actions.change_team(actor, TEAM, add=[PERSON])
    actions.change_agent(actor, "sample-coder", owner=PERSON)
    actions.change_agent(actor, "sample-support", team=TEAM)
    governing.set_up(actor, tokens["sample-support"])

    # As real agents would be, they are given their tokens and none of the server's settings.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SIGNOFF_")}
    environment |= {"SIGNOFF_URL": server_url, TOKENS_VARIABLE: json.dumps(tokens)}

    with shop.in_scratch_folder() as folder:
        welcome = [
            f"This is the demo. Scripted agents are at work on sample files in {folder}.",
            "Sign in to review what they want to do (the link works once):",
            f"  {link}",
            "Approve a call to see it run. Deny the top one to see its agent try again.",
        ]
        yield children.child("sample-agent", str(folder), env=environment), welcome

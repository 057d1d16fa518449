"""`signoff serve --demo`: a sample person, and a scripted agent that works on a scratch folder."""

import importlib.util
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from signoff import children, supervisor
from signoff.datadir import SetupError, data_dir

PERSON = "demo@example.com"
AGENT = "sample-agent"


def use_own_data() -> None:
    """The demo adds an admin, so it must never reach a real database, whatever the shell has set."""
    if importlib.util.find_spec("signoff_client") is None:
        raise SetupError("The demo needs the client library: run `pip install ./client` in Signoff's source.")
    os.environ["SIGNOFF_DATA_DIR"] = str(data_dir() / "demo")
    for name in ("SIGNOFF_DATABASE_URL", "SIGNOFF_BROKER_URL"):
        os.environ.pop(name, None)


@contextmanager
def prepared(server_url: str) -> Iterator[tuple[supervisor.Child, list[str]]]:
    """Yields the sample agent's process, not yet started, and the lines that welcome a newcomer."""
    from accounts import actions
    from accounts.models import Role, Token

    actor = actions.operator()
    link = actions.create_sign_in_link(actions.add_user(actor, PERSON, Role.values))
    for earlier in Token.objects.filter(workspace=actor.workspace_id, agent__name=AGENT, revoked_at=None):
        actions.revoke_token(actor, earlier.pk)
    # As a real agent would be, it is given its token and none of the server's settings.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SIGNOFF_")}
    environment |= {"SIGNOFF_URL": server_url, "SIGNOFF_TOKEN": actions.create_agent_token(actor, AGENT)}

    with tempfile.TemporaryDirectory(prefix="sample-project-") as scratch:
        welcome = [
            f"This is the demo. A scripted agent is at work on sample files in {Path(scratch)}.",
            "Sign in to review what it wants to do (the link works once):",
            f"  {link}",
        ]
        yield children.child("sample-agent", scratch, env=environment), welcome

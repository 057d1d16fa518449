"""The demo's sample policy, and its one confirmed tool."""

from pathlib import Path

from accounts.access import hashed, holder_of
from approvals.actions import cataloguing
from audit.actors import Actor
from common.executors import run
from policy import actions, standing
from policy.catalogue import definitions, noticing, reading
from policy.models import Tool
from signoff.demo import shop

TOOL = "refund"
SENTENCE = "Refund {amount} {currency} for order {order} ({reason})"


def set_up(admin: Actor, agent_token: str) -> None:
    """Only at the first start, so that what a visitor has changed stays."""
    if actions.current_version(admin.workspace_id):
        return
    agent = run(holder_of(hashed(agent_token)))
    catalogue = run(standing.present(agent.workspace_id, agent.id or 0)).catalogue
    run(noticing.notice(agent, catalogue, definitions.sighting(TOOL, shop.load("schemas")[TOOL], None)))
    tool = Tool.objects.get(workspace=admin.workspace_id, name=TOOL)
    said = cataloguing.Confirmation(reading.fingerprint(tool), "external_message", SENTENCE, pin=True)
    run(cataloguing.confirm(admin, tool.pk, said))
    actions.apply_policy(admin, Path(__file__).with_name("policy.yaml").read_text(encoding="utf-8"))

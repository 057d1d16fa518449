"""The endpoint from which a monitor fetches checkpoints."""

from base64 import b64encode

from pydantic import Field
from typing_extensions import TypedDict  # pydantic needs this one on Python 3.11

from agents.routing import Exchange, endpoint
from approvals.requests import Request
from audit import status
from common.errors import Forbidden


class Earlier(Request):
    checkpoint_size: int = Field(0, ge=0, description="Of an earlier checkpoint, for a consistency proof.")


class CheckpointReply(TypedDict):
    checkpoint: str
    size: int
    key: str
    handovers: list[str]
    consistency: list[str]
    problem: str | None


@endpoint("GET", "checkpoint")
async def get_checkpoint(exchange: Exchange, request: Earlier) -> CheckpointReply:
    """The audit log's latest signed checkpoint (people). `problem` says why sealing has stopped, if so."""
    if exchange.actor.kind != "person":
        raise Forbidden("An agent's token can't read the audit log.")
    latest = status.latest(exchange.actor.workspace_id, request.checkpoint_size)
    signed, proof, problem = await exchange.db.run(latest)
    return {
        "checkpoint": signed.note,
        "size": signed.checkpoint.size,
        "key": str(signed.identity.signer.key),
        "handovers": list(signed.identity.handovers),
        "consistency": [b64encode(each).decode() for each in proof],
        "problem": problem or None,
    }

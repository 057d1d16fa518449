"""Run it once to ask, and again after deciding: python messages.py "Refund order A1, 19.90"."""

import os
import sys
from decimal import Decimal

import anthropic
from signoff_client.messages import FileCheckpoint, ToolLoop


def refund(order: str, amount: Decimal, idempotency_key: str) -> str:
    """Refunds an order. This sample only prints."""
    print(f"Refunding {amount} on {order}, with the key {idempotency_key}")
    return "Refunded."


loop = ToolLoop(anthropic.Anthropic(), [refund], model=os.environ.get("ANTHROPIC_MODEL", "claude-sonnet-5-6"))
result = loop.run(sys.argv[1], FileCheckpoint("refund.json"), wait=False)

for call in result.waiting_for:
    print(f"Decide at {call.url} and run this again.")
if result.stop_reason:
    print(result.text)
    sys.exit(0 if result.succeeded else f"The run ended with {result.stop_reason}.")

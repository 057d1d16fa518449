"""A support agent that searches, cites, is graded and proposes a refund. All its data is sample data.

    python support_agent.py "Settle the complaint about order 1038"

A policy rule that allows `py:search` keeps its searches out of the inbox.
"""

import os
import re
import sys
from decimal import Decimal
from typing import Literal

import anthropic
from signoff_client.evidence import INSTRUCTIONS, Rubric, search_results
from signoff_client.messages import Blocks, Tool, ToolLoop

KNOWLEDGE_BASE = [
    {
        "source": "kb://tickets/1038",
        "title": "Ticket for order 1038",
        "content": ["The teapot (34.00 EUR) arrived broken.", "The customer also paid 5.90 EUR for postage."],
    },
    {
        "source": "https://shop.example.com/help/damaged-goods",
        "title": "Damaged goods",
        "content": [
            "An item that arrives damaged is refunded at its full price.",
            "Ask for a photo of the damage before refunding more than 25 EUR.",
        ],
    },
    {
        "source": "kb://articles/shipping-costs",
        "title": "Shipping costs",
        "content": ["Shipping costs are refunded only if a parcel is lost."],
    },
]
RUBRIC = Rubric("""
    - The order is the one that the task names.
    - A source allows a refund for this reason.
    - The amount is no more than the sources allow.
""")


def search(query: str) -> Blocks:
    """Finds tickets and help articles that hold any of these words."""
    return search_results(
        each for each in KNOWLEDGE_BASE if words(query) & words(" ".join([each["title"], *each["content"]]))
    )


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def refund(
    order: int,
    amount: Decimal,
    currency: Literal["EUR", "GBP", "USD"],
    reason: Literal["damaged", "late", "unwanted"],
) -> str:
    """Refunds an order. This sample only prints."""
    print(f"Refunding {amount} {currency} on order {order} ({reason})")
    return "Refunded."


loop = ToolLoop(
    anthropic.Anthropic(),
    [search, Tool(refund, rubric=RUBRIC, best_of=3)],
    model=os.environ.get("ANTHROPIC_MODEL", "claude-sonnet-5-6"),
    system=f"You settle complaints for the Sample Shop. {INSTRUCTIONS}",
)
result = loop.run(sys.argv[1])
print(result.text)
sys.exit(0 if result.succeeded else f"The run ended with {result.stop_reason}.")

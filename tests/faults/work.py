"""The sample work, and the policy on it. The checker holds its own reading of that policy."""

import random
from decimal import Decimal

# In the first, calls come slowly enough to be announced singly, and reviewers wait to be told of each.
ANNOUNCED, BUSY = "default", "busy"

POLICY = """
rules:
  - {name: Look-ups pass, when: tool == "look_up", then: allow}
  - {name: Large refunds need two, when: tool == "refund" && input.amount > 500, then: ask, approvals: 2}
  - {name: Never wipe, when: tool == "wipe", then: deny, reason: Not here.}
"""


def approvals_needed(tool, input):
    if tool == "refund":
        return 2 if input["amount"] > 500 else 1
    return {"look_up": 0, "wipe": float("inf")}[tool]


def call_at(run, step):
    """The same for whichever process gets there."""
    chance = random.Random(f"{run} {step}")
    (tool,) = chance.choices(["refund", "look_up", "wipe"], [12, 7, 1])
    return tool, {
        "amount": chance.randrange(1, 700),
        "order": 2**63 + chance.randrange(10**6),
        "rate": Decimal(f"0.{chance.randrange(1000)}00000000000000000001"),
        "note": chance.choice(["sample", "naïve 注文 🙂", "nul \0 and\r\nlines", "100% '$1'"]),
    }

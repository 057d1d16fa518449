"""Starts an agent, which exits when a refund has to wait. Run it again to go on.

python openai_agents_refund.py "Refund order A1 in full: 1990 cents"
"""

import asyncio
import sys
from pathlib import Path

from signoff_client.openai_agents import GatedRunner

from agents import Agent, function_tool

SAVED = Path("paused-run.json")


@function_tool
def refund(order: str, cents: int) -> str:
    """Pays an order back."""
    print(f"Refunding {cents} cents of {order}")
    return "Refunded"


agent = Agent(name="Support", instructions="Settle the customer's request.", tools=[refund])


async def main() -> None:
    runner = GatedRunner(agent)
    outcome = await (runner.resume(SAVED.read_text()) if SAVED.exists() else runner.run(sys.argv[1]))
    if outcome.saved:
        SAVED.write_text(outcome.saved)
        print("Waiting for", *(call.url for call in outcome.waiting))
    else:
        SAVED.unlink(missing_ok=True)
        print(outcome.result.final_output if outcome.result else outcome.stopped)


if __name__ == "__main__":
    asyncio.run(main())

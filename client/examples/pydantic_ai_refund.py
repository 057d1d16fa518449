"""python pydantic_ai_refund.py PROVIDER:MODEL "Refund 20 on order A1" """

import sys

from pydantic_ai import Agent, DeferredToolRequests
from signoff_client.pydantic_ai import Signoff


def refund(order: str, amount: int) -> str:
    """Refunds an order. This sample moves no money."""
    print(f"Refunded {amount} on {order}")
    return "Refunded"


def main(model: str, prompt: str) -> None:
    signoff = Signoff()
    agent = Agent(model, tools=[refund], capabilities=[signoff], output_type=[str, DeferredToolRequests])
    result = agent.run_sync(prompt)
    while isinstance(result.output, DeferredToolRequests):
        # With the messages and the output saved, the process can exit here.
        answers = signoff.decisions(result.output)
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)
    print(result.output)


if __name__ == "__main__":
    main(*sys.argv[1:])

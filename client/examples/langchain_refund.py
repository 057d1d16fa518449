"""python langchain_refund.py PROVIDER:MODEL "Refund 20 on order A1" """

import sys

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from signoff_client.langchain import Signoff


def refund(order: str, amount: int) -> str:
    """Refunds an order. This sample moves no money."""
    print(f"Refunded {amount} on {order}")
    return "Refunded"


def main(model: str, prompt: str) -> None:
    signoff = Signoff()
    # With a checkpointer that is stored, the process can exit while a person decides.
    agent = create_agent(model, [refund], middleware=[signoff], checkpointer=InMemorySaver())
    result = signoff.run(agent, {"messages": [("user", prompt)]}, {"configurable": {"thread_id": "sample"}})
    print(result["messages"][-1].text)


if __name__ == "__main__":
    main(*sys.argv[1:])

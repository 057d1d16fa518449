"""python managed_agents.py ENVIRONMENT_ID GOAL: runs a managed agent whose tools all go through Signoff."""

import sys

from anthropic import Anthropic
from signoff_client.managed import always_ask, follow

environment_id, goal = sys.argv[1:]
client = Anthropic()
agent = client.beta.agents.create(
    name="Sample builder", model="claude-sonnet-4-6", tools=always_ask([{"type": "agent_toolset_20260401"}])
)
session = client.beta.sessions.create(agent=agent.id, environment_id=environment_id)
client.beta.sessions.events.send(
    session.id, events=[{"type": "user.message", "content": [{"type": "text", "text": goal}]}]
)
result = follow(client, session.id)
print(result.text)
sys.exit(result.stop_reason != "end_turn")

from managed_api import ManagedApi, use
from signoff_client.managed import follow

from conformance import stage


class Driver(stage.Driver):
    edits = False

    def start(self, notes):
        uses = [use("append", {"note": note}, "agent.mcp_tool_use", mcp_server_name="log") for note in notes]
        self.api = ManagedApi(*uses, run=lambda each: self.stage.append(**each["input"]))
        self.api.say(self.stage.goal)
        self.resume()

    def resume(self):
        return follow(self.api.client, self.api.id, wait=False).stop_reason == "end_turn"

    def replay(self):
        """The session's events are the only saved state. Here they lag, and show the request as open."""
        asked = next(
            n for n, event in enumerate(self.api.events) if event["type"] == "user.tool_confirmation"
        )
        self.api.uses = {each["id"]: each for each in self.api.events if each["type"] == "agent.mcp_tool_use"}
        self.api.events[asked:], self.api.answers = [], {}
        assert self.resume()

    def heard(self):
        return self.api.heard()

    def close(self):
        self.api.close()

from managed_api import ManagedApi, use
from signoff_client.managed import follow

from conformance import stage


class Driver(stage.Driver):
    edits = False

    def use_for(self, note):
        return use("append", {"note": note}, "agent.mcp_tool_use", mcp_server_name="log")

    def start(self, notes):
        self.api = ManagedApi(*map(self.use_for, notes), run=lambda each: self.stage.append(**each["input"]))
        self.api.say(self.stage.goal)
        self.resume()

    def resume(self):
        ended = follow(self.api.client, self.api.id, wait=False).stop_reason == "end_turn"
        if ended and self.later:
            self.api.script, self.later = [self.use_for(self.later)], None
            self.api.say("Go on.")
            return self.resume()
        return ended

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

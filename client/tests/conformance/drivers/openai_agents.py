import asyncio

from agents.testing import function_call
from scripted_openai import heard, scripted
from signoff_client.openai_agents import GatedRunner

from agents import Agent, function_tool
from conformance import stage


class Driver(stage.Driver):
    def runner(self):
        @function_tool
        def append(note: str) -> str:
            return self.stage.append(note)

        return GatedRunner(Agent(name="Clerk", model=self.model, tools=[append]), gate=self.stage.gate())

    def start(self, notes):
        self.model = scripted(
            *[
                [
                    function_call("append", {"note": note}, call_id=f"call_{t}_{n}")
                    for n, note in enumerate(turn)
                ]
                for t, turn in enumerate(self.turns(notes))
            ]
        )
        self.first = self.saved = asyncio.run(self.runner().run(self.stage.goal)).saved

    def resume(self):
        if self.saved:
            self.saved = asyncio.run(self.runner().resume(self.saved)).saved
        return self.saved is None

    def replay(self):
        asyncio.run(self.runner().resume(self.first))

    def heard(self):
        return heard(self.model)

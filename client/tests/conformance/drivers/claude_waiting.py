"""`claude.gated`, with the SDK's own `query`."""

import asyncio
import uuid

from claude_agent_sdk import query
from scripted_model import bash
from signoff_client import claude

from conformance import stage


class Driver(stage.Driver):
    pauses = False

    def input_for(self, note):
        return {"command": f"echo {note} >> log" + ("; cat inbox" if self.later else "")}

    def start(self, notes):
        self.bench, self.session = self.stage.bench, str(uuid.uuid4())
        self.calls = [bash(**self.input_for(note)) for note in notes]
        second = [[bash(**self.input_for(self.later))]] if self.later else []
        self.chat = self.bench.script(self.calls, *second)
        self.done = stage.in_background(self.play)

    def play(self):
        async def drain():
            options = self.bench.options(cwd=self.bench.folder, session_id=self.session)
            gated = claude.gated(options, gate=self.stage.gate(), timeout=60)
            return [message async for message in query(prompt=self.stage.goal, options=gated)]

        return asyncio.run(drain())

    def resume(self):
        return self.done.done() and bool(self.done.result())

    def replay(self):
        """The same session from its start, in which the model makes the very same call."""
        [transcript] = self.bench.home.glob(f".claude/projects/*/{self.session}.jsonl")
        transcript.unlink()
        self.chat = self.bench.script(self.calls)
        self.play()
        assert self.chat.tool_results()[0]["is_error"]

    def heard(self):
        return self.chat.heard()

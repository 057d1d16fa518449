import asyncio
import threading

import mcp_servers
from bench import SIGNOFF_AGENT
from mcp import Client, StdioServerParameters

from conformance import stage


class Driver(stage.Driver):
    """Its model repeats a call for as long as it is told that the call is waiting."""

    pauses = False

    def start(self, notes):
        self.notes, self.told = notes, []
        self.ended, self.replaying, self.leaving = threading.Event(), threading.Event(), threading.Event()
        self.session = stage.in_background(lambda: asyncio.run(self.converse()))

    async def converse(self):
        server = mcp_servers.command("notes", self.stage.log)
        options = ["mcp", "--name", "notes", "--wait", "0.3", "--goal", self.stage.goal, "--", *server]
        proxy = StdioServerParameters(command=str(SIGNOFF_AGENT), args=options, env=self.stage.bench.env)
        async with Client(proxy) as client:
            await client.list_tools()
            for turn in self.turns(self.notes):
                await asyncio.gather(*[self.call(client, note) for note in turn])
            self.ended.set()
            await asyncio.to_thread(self.leaving.wait)
            if self.replaying.is_set():
                await client.call_tool("append", self.input_for(self.notes[0]))

    async def call(self, client, note):
        while not self.leaving.is_set():
            result = await client.call_tool("append", self.input_for(note))
            self.told.append(text := "\n".join(block.text for block in result.content))
            if "waiting for approval" not in text:
                return

    def resume(self):
        if self.session.done():
            self.session.result()
        return self.ended.is_set()

    def replay(self):
        self.replaying.set()
        self.close()

    def heard(self):
        return "\n".join(self.told)

    def close(self):
        self.leaving.set()
        self.session.result(30)

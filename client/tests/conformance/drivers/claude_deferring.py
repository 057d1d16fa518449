"""`claude.run` and `claude.work`, with the transcript on disk."""

import asyncio
from dataclasses import replace

from scripted_model import bash, say
from signoff_client.claude.leg import Leg
from signoff_client.claude.options import hardened

from conformance import stage


class Driver(stage.Driver):
    def input_for(self, note):
        return {"command": f"echo {note} >> log" + ("; cat inbox" if self.later else "")}

    def start(self, notes):
        self.bench, self.notes = self.stage.bench, notes
        self.chat = self.bench.script(*[self.ask_for_what_is_left] * (len(notes) + 2))
        self.asked = {}
        self.result = self.bench.run(gate=self.stage.gate())
        [self.transcript] = self.bench.home.glob(f".claude/projects/*/{self.result.run.run}.jsonl")
        self.first_saved = self.transcript.read_text()

    def ask_for_what_is_left(self):
        """The CLI defers one call of a turn, and tells the model to make the others again."""
        settled = {
            self.asked.get(result["tool_use_id"])
            for result in self.chat.tool_results()
            if "Make it again" not in str(result["content"])
        }
        left = ([note for note in turn if note not in settled] for turn in self.turns(self.notes))
        calls = {note: bash(**self.input_for(note)) for note in next(filter(None, left), [])}
        self.asked |= {call["id"]: note for note, call in calls.items()}
        return list(calls.values()) or [say("Done.")]

    def resume(self):
        for self.result in self.bench.work(gate=self.stage.gate()):  # noqa: B020
            assert not self.result.error
        return self.result.run.status == "finished"

    def replay(self):
        """No worker is offered a finished run, so this plays one that got past the lease."""
        self.transcript.write_text(self.first_saved)
        options = hardened(self.bench.options(cwd=self.bench.folder), self.stage.token)
        leg = Leg(self.stage.gate(), self.result.run, lambda: asyncio.sleep(0))
        asyncio.run(leg.play(None, replace(options, resume=self.result.run.run), None))
        assert self.chat.tool_results()[0]["is_error"]

    def heard(self):
        return self.chat.heard()

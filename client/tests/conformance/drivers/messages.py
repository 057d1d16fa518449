import anthropic
from scripted_model import use
from signoff_client.messages import MemoryCheckpoint, ToolLoop

from conformance import stage


class Driver(stage.Driver):
    def _go(self, saved):
        def append(note: str):
            return self.stage.append(note)

        checkpoint, gate = MemoryCheckpoint(saved), self.stage.gate()
        try:
            with gate.client, anthropic.Anthropic() as client:
                loop = ToolLoop(client, [append], model="scripted", gate=gate)
                return loop.run(self.stage.goal, checkpoint, wait=False).succeeded
        finally:
            self.saved = checkpoint.state

    def start(self, notes):
        self.conversation = self.stage.bench.script(
            *[[use("append", note=note) for note in turn] for turn in self.turns(notes)]
        )
        self._go(None)
        self.first = self.saved

    def resume(self):
        return self._go(self.saved)

    def replay(self):
        assert self._go(self.first)
        assert "already run" in self.heard()

    def heard(self):
        return self.conversation.heard()

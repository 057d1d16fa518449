"""`@gated`, with a thread for each call. What the caller gets back is what a model would hear."""

from signoff_client import SignoffError, gated

from conformance import stage


class Driver(stage.Driver):
    pauses = False
    sees_results = False

    def _call(self, note, timeout=30):
        @gated(gate=self.gate, timeout=timeout, on_edit=lambda result, message: f"{message}\n{result}")
        def append(note: str):
            return self.stage.append(note)

        try:
            return append(note)
        except SignoffError as refusal:
            return refusal.message

    def start(self, notes):
        self.gate, self.notes = self.stage.gate(goal=self.stage.goal), notes
        notes = [note for turn in self.turns(notes) for note in turn]
        self.calls = [stage.in_background(lambda note=note: self._call(note)) for note in notes]

    def resume(self):
        return all(call.done() for call in self.calls)

    def replay(self):
        # There is no saved state. The same call again is a new one, which the old approval doesn't cover.
        assert "Nobody decided" in self._call(self.notes[0], timeout=0.1)

    def heard(self):
        return "\n".join(call.result() for call in self.calls)

    def close(self):
        self.gate.client.close()

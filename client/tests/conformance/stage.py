"""What the conformance suite gives an adapter's driver, and what it asks of it."""

import threading
import uuid
from concurrent.futures import Future

from signoff_client import Gate


class Stage:
    """One test's agent machine (`bench`), with the tool that every driver offers its model."""

    def __init__(self, bench, url, token):
        self.bench, self.url, self.token = bench, url, token
        self.goal = bench.goal
        self.log = bench.folder / "log"
        self.inbox = bench.folder / "inbox"  # Its text ends the tool's result.
        self.mark = uuid.uuid4().hex[:12]
        bench.env.update(SIGNOFF_URL=url, SIGNOFF_TOKEN=token, SIGNOFF_RETRY_SECONDS="0")

    def gate(self, **options):
        return Gate(self.url, self.token, retry_seconds=0, **options)

    def append(self, note):
        with self.log.open("a") as log:
            log.write(f"{note}\n")
        return f"Noted {note}" + (self.inbox.read_text() if self.inbox.exists() else "")

    def ran(self):
        return sorted(self.bench.lines())


class Driver:
    """Plays one framework. Its model asks, in one turn, to append each note, and then says it is done."""

    # Whether reviewers are offered an edit.
    edits = True
    # Whether the agent exits while it waits. If not, it waits in the background (see `in_background`).
    pauses = True
    # Whether the adapter sees earlier results.
    sees_results = True
    # A note that the model appends in a second turn, after the first one's results.
    later = None

    def __init__(self, stage):
        self.stage = stage

    def input_for(self, note):
        return {"note": note}

    def turns(self, notes):
        return [notes, [self.later]] if self.later else [notes]

    def start(self, notes):
        """Returns once the agent has paused, is waiting in the background, or has ended. May raise."""
        raise NotImplementedError

    def resume(self):
        """Goes on from what was last saved as text, in fresh objects. True once the agent has ended."""
        raise NotImplementedError

    def replay(self):
        """After the end: goes on once more from the first saved state, or delivers the same request again."""
        raise NotImplementedError

    def heard(self):
        """All that the model was sent and did not say itself."""
        raise NotImplementedError

    def close(self):
        pass


def in_background(work):
    done = Future()

    def run():
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return done

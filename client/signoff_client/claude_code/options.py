"""The hook's command line, read without argparse, which is slow to import."""

import json
import math

# Inside the 600 s after which Claude Code ends a hook that has no `timeout`.
DEFAULT_WAIT_SECONDS = 540.0
LONGEST_WAIT_SECONDS = 7 * 86400
# What the hook may need after its wait, to withdraw the call and answer.
PARTING_SECONDS = 30


def wait_seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= LONGEST_WAIT_SECONDS:
        raise ValueError(f"--wait must be a number of seconds above 0, and at most {LONGEST_WAIT_SECONDS}.")
    return seconds


class Options:
    def __init__(self, argv: list[str]) -> None:
        self.notify_only = False
        self.wait = DEFAULT_WAIT_SECONDS
        self.credentials: str | None = None
        words = iter(argv)
        for word in words:
            name, joined, value = word.partition("=")
            if word == "--notify-only":
                self.notify_only = True
            elif name == "--wait":
                self.wait = wait_seconds(value if joined else next(words, ""))
            elif name == "--credentials":
                self.credentials = value if joined else next(words, "")
            else:
                raise ValueError(f"{word!r} is not an option. See `signoff-agent hook --help`.")

    def url_and_token(self) -> tuple[str | None, str | None]:
        """Both from the file or both from the environment, so that a saved token goes to its own server."""
        if self.credentials is None:
            return None, None
        try:
            with open(self.credentials, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
                saved = json.load(file)
            return str(saved["url"]), str(saved["token"])
        except (OSError, ValueError, LookupError, TypeError):
            raise ValueError(
                "The saved URL and token can't be read. Run `signoff-agent hook install` again."
            ) from None

"""Claude Code's settings files, read and written as their owners keep them."""

import codecs
import json
import os
import re
import shlex
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..records import JsonObject

LOCAL = Path(".claude/settings.local.json")
_PROGRAMS = ("signoff-agent", "signoff-agent.exe")


def user_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")


def our_words(hook: Any) -> tuple[list[str], list[str]] | None:
    """If the hook is Signoff's: the words that start it, and its options."""
    try:
        words = shlex.split(hook["command"]) if isinstance(hook["command"], str) else []
    except (ValueError, LookupError, TypeError):
        return None
    for place, word in enumerate(words):
        if Path(word).name in _PROGRAMS and words[place + 1 : place + 2] == ["hook"]:
            end = words.index("||", place) if "||" in words[place:] else len(words)
            return words[: place + 1], words[place + 2 : end]
    return None


def write_atomically(path: Path, data: bytes, mode: int) -> None:
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        Path(draft).chmod(mode)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
    fields: JsonObject = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"{name!r} is there twice, so one of them would be lost")
        fields[name] = value
    return fields


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            data = path.read_bytes() if path.exists() else b""
            # Claude Code reads UTF-8, so that is what is saved, whatever an editor left.
            self._mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
            self._text = data.decode(json.detect_encoding(data))
            self.fields = json.loads(self._text.rstrip() or "{}", object_pairs_hook=_without_repeats)
        except OSError as error:
            raise ConfigError(f"{path} can't be read: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path} is not valid JSON: {error}. It was left as it is.") from None
        events = self.fields.get("hooks") or {} if isinstance(self.fields, dict) else None
        if not isinstance(events, dict) or not all(isinstance(each, list) for each in events.values()):
            raise ConfigError(f'{path} must be an object whose "hooks" holds a list for each event.')
        self.events: dict[str, list[Any]] = events

    def hooks(self) -> Iterator[tuple[str, JsonObject, Any]]:
        """Each with its event and its group."""
        for event, groups in self.events.items():
            for group in groups:
                if isinstance(group, dict) and isinstance(group.get("hooks"), list):
                    yield from ((event, group, hook) for hook in group["hooks"])

    def set_ours(self, wanted: dict[str, JsonObject]) -> bool:
        """Makes Signoff's hooks exactly these, one to an event. Returns whether that changed the file."""
        ours = [(event, group, hook) for event, group, hook in self.hooks() if our_words(hook)]
        if len(ours) == len(wanted) and all(
            {"hooks": [hook]} in self.events.get(event, []) for event, hook in wanted.items()
        ):
            return False
        for event, group, hook in ours:
            group["hooks"].remove(hook)
            if not group["hooks"]:
                self.events[event].remove(group)
            if not self.events[event] and event not in wanted:
                del self.events[event]
        for event, hook in wanted.items():
            self.events.setdefault(event, []).append({"hooks": [hook]})
        self.fields["hooks"] = self.events
        if not self.events:
            del self.fields["hooks"]
        self._save()
        return True

    def _save(self) -> None:
        indent = re.search(r'^[ \t]+(?=")', self._text, re.MULTILINE)
        text = json.dumps(self.fields, indent=indent[0] if indent else 2, ensure_ascii=False)
        text += "\n" if self._text.endswith("\n") or not self._text.strip() else ""
        text = text.replace("\n", "\r\n") if "\r\n" in self._text else text
        target = self.path.resolve()  # A link into a dotfiles repository stays a link.
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
        write_atomically(target, self._mark + text.encode(errors="backslashreplace"), mode)

"""The values in a call's input whose origin matters. Patterns are compiled only once they could match."""

# pathlib is slow to import.
# ruff: noqa: PTH111
import os
import re
from collections.abc import Iterator
from itertools import islice

from ..disk import absolute
from ..observing import SECRET_PATH
from ..records import ToolCall

MOST_VALUES = 50
MOST_FIELDS = 5000
MOST_CHARACTERS = 100_000
LONGEST_VALUE = 500

_NAMES = {
    "recipient": "to cc bcc recipient email channel phone",
    "account": "account iban wallet payee beneficiary",
    "url": "url uri host hostname domain endpoint webhook",
    "path": "path file filename filepath dir directory folder",
    "command": "command cmd script arg argv",
    "secret": "password secret token key",
}
_KIND_OF = {name + plural: kind for kind in _NAMES for name in _NAMES[kind].split() for plural in ("", "s")}
# What these tools put in a file is not where the call goes.
_FILE_TOOLS = ("Read", "Glob", "Grep", "Edit", "Write", "NotebookEdit")
_EVERYDAY = ("/dev/null", "/dev/std", "/bin/", "/usr/bin/")
_NETWORK_PROGRAMS = {"curl", "wget", "ssh", "nc", "ping", "dig"}
_REMOVING_OR_SENDING = _NETWORK_PROGRAMS | {"rm", "mv", "shred", "unlink", "truncate", "scp", "rsync", "mail"}

_URL = r"(?<![a-zA-Z])[a-zA-Z]{2,12}://[^\s\"'<>`|\\]+"
_EMAIL = r"(?<![\w.+%-])\w[\w.+%-]*+(?:'[\w.+-]++)?@[\w-]++(?:\.[\w-]++)+"
_IBAN = r"(?i)\b[a-z]{2}\d\d(?: ?[a-z\d]){11,30}"
_WALLET = r"\b0x[\da-fA-F]{40}\b"


class Value:
    def __init__(self, field: str, kind: str, text: str) -> None:
        self.field, self.kind, self.text = field, kind, text
        self.spellings = {text.partition("#")[0].split("://", 1)[-1].rstrip("/") if kind == "url" else text}
        # A file of the working folder, which a listing may name without that meaning anything.
        self.is_ordinary = False
        # For a URL without its query: the URL that it stands in for.
        self.part_of: Value | None = None


def values_in(call: ToolCall) -> list[Value]:
    found: dict[tuple[str, str], Value] = {}
    room = MOST_CHARACTERS
    # Named fields first, so that a long body can't crowd out the recipient.
    for field, named, text in sorted(islice(_fields(call.input), MOST_FIELDS), key=lambda each: not each[1]):
        if named == "secret" or (call.tool in _FILE_TOOLS and named != "path"):
            continue
        text, room = text[:room].strip(), max(0, room - len(text))
        # Reading, editing and running the project's own files is most of a coding agent's day.
        is_routine = call.tool in _FILE_TOOLS or (
            named == "command" and _REMOVING_OR_SENDING.isdisjoint(_words(text))
        )
        for kind, each in _candidates(text, named):
            for value in _path(field, each, call) if kind == "path" else _with_base(field, kind, each):
                is_inside = call.cwd or not each.startswith(("/", "~", "$", ".."))
                if value.is_ordinary and is_routine and is_inside:
                    continue
                if min(map(len, value.spellings)) >= 3 and len(value.text) <= LONGEST_VALUE:
                    found.setdefault((kind, value.text), value)
            if len(found) >= MOST_VALUES:
                return list(found.values())
    return list(found.values())


def _fields(input: object) -> Iterator[tuple[str, str, str]]:
    """Each text with its dotted path, and the kind that its name or else its parent's suggests."""
    queue = [("", "", input)]
    for field, named, value in islice(queue, MOST_FIELDS):
        if isinstance(value, dict):
            queue += [(f"{field}.{key}", _kind(str(key), named), each) for key, each in value.items()]
        elif isinstance(value, list | tuple):
            queue += [(f"{field}.{n}", named, each) for n, each in enumerate(value[:MOST_FIELDS])]
        elif isinstance(value, str) or (type(value) is int and named and 999 < value < 10**40):
            yield field[1:200], named, str(value)


def _kind(key: str, of_parent: str) -> str:
    snake = "".join(f"_{each}" if each.isupper() else each for each in key[:60])
    for name in (key[:60], snake):
        words = [word for word in name.lower().split("_") if word not in ("id", "ids", "number", "address")]
        if not words or (words[-1] in _KIND_OF):
            return _KIND_OF[words[-1]] if words else of_parent
    return ""


def _candidates(text: str, named: str) -> Iterator[tuple[str, str]]:
    rest = text
    if "://" in rest:
        for url in re.findall(_URL, rest):
            url = url.partition(";")[0] if named == "command" else url
            yield "url", url.rstrip(".,;:!?]}&*" + ("" if "(" in url else ")"))
        rest = re.sub(_URL, " ", rest)
    if "@" in rest and named != "path":
        yield from (("recipient", address) for address in re.findall(_EMAIL, rest))
        rest = re.sub(_EMAIL, " ", rest)
    if named != "path" and sum(map(rest.count, "0123456789")) >= 8:
        for account in [*re.findall(_WALLET, rest), *filter(None, map(_iban, re.findall(_IBAN, rest)))]:
            yield "account", account
            if named != "command":
                return
    if named == "command":
        yield from _in_command(rest)
    elif rest == text and "\n" not in text:
        if named == "path" or (text.startswith(("/", "~/", "./", "../")) and " " not in text):
            yield "path", text
        elif named and not (named == "recipient" and re.fullmatch(r"\d{4}-\d\d-\d\d.*", text)):
            yield named, text


def _iban(text: str) -> str | None:
    """Its check digits tell it from a hash, and tell where it ends and the sentence goes on."""
    while len(plain := text.replace(" ", "")) >= 15:
        if plain.isascii() and int("".join(str(int(each, 36)) for each in plain[4:] + plain[:4])) % 97 == 1:
            return text
        text = text.rpartition(" ")[0]
    return None


def _words(command: str) -> list[str]:
    return command.translate(dict.fromkeys(b"\"'`;|&<>()=@,", " ")).split()


def _in_command(command: str) -> Iterator[tuple[str, str]]:
    words = _words(command)
    is_remote = not _NETWORK_PROGRAMS.isdisjoint(words)
    for word in words:
        if word.startswith("-") or len(word) > LONGEST_VALUE:
            continue
        if is_remote and re.fullmatch(r"[\w-]+(\.[\w-]+)+(:\d+)?([/?].*)?", word):
            yield "url", word
        elif "/" in word or ("." in word[:-1] and word.rpartition(".")[2][:1].isalpha()):
            yield "path", word


def _with_base(field: str, kind: str, text: str) -> Iterator[Value]:
    yield (whole := Value(field, kind, text))
    if kind == "url" and "?" in text:  # An injected page gives the address, and the agent adds the data.
        base = Value(field, kind, text.partition("?")[0])
        base.part_of = whole
        yield base


def _path(field: str, text: str, call: ToolCall) -> Iterator[Value]:
    if "\0" in text or len(text) > LONGEST_VALUE:
        return
    value, home = Value(field, "path", text), os.path.expanduser("~")
    folder = absolute(".", call.cwd or os.sep).rstrip(os.sep) + os.sep
    place = absolute(text.replace("${HOME}", "~").replace("$HOME", "~"), folder)
    if place + os.sep == folder or place.startswith(_EVERYDAY):
        return
    value.spellings = {text.rstrip("/"), place}
    if place.startswith(home + os.sep):
        value.spellings.add("~" + place[len(home) :])
    if place.startswith(folder):  # With no working folder, a listing may explain a file anywhere.
        inside = place[len(folder) :]
        if call.cwd:
            value.spellings |= {inside, f"./{inside}"}
        value.is_ordinary = not (SECRET_PATH.search(inside) or inside.startswith((".git/", ".claude/")))
    yield value

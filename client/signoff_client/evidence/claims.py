"""What the model asserted, took back, or said that it doesn't know."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import accumulate

from ..records import JsonObject
from .sources import plain

INSTRUCTIONS = (
    "Before you call a tool that changes something, state the facts that it rests on and cite the search "
    "results. To take back a claim, write a line of `Retracted: ` and the claim in the same words. For each "
    "thing that matters and that you could not find out, write a line of `Unknown: ` and that thing."
)
CITATION = ("search_result_index", "start_block_index", "end_block_index", "cited_text", "source", "title")
FEWEST_WORDS = 4

_MARKED = re.compile(r"^[ \t>*_`•-]*+(retracted|unknown)[ *_`]*+:[ \t*_`]*+(.*)", re.I | re.M)
_SENTENCE = re.compile(r"\S(?:[^\n.!?。]|[.!?](?=[^\s\0]))*+[.!?。]?")
_PLAN = re.compile(r"\W*+(?:(?:so|now|next|first),? )?(?:let me|let's|i['’]ll|i will|i['’]m going to) ", re.I)
# Stands for cited text while the rest is split into sentences.
_CITED = "\0"


class Statements:
    """Reads the model's replies in order. A claim that is made again replaces its earlier self."""

    def __init__(self) -> None:
        self.claims: dict[str, JsonObject] = {}
        self.unknowns: dict[str, str] = {}
        # Of the latest reply that says anything: earlier remarks are not what this call rests on.
        self._uncited: list[str] = []
        self._said_uncited: set[str] = set()
        # In the reply that is being read.
        self._taken_back: set[str] = set()

    def read(self, reply: list[JsonObject]) -> None:
        blocks = [each if each.get("type") == "text" else {"text": "\n"} for each in reply]
        text = "".join(block["text"] for block in blocks)
        if not text.strip():
            return
        self._taken_back.clear()
        starts = [0, *accumulate(len(block["text"]) for block in blocks)]
        marked = deque(_MARKED.finditer(text))
        rest = _MARKED.sub(lambda line: " " * len(line[0]), text)
        for index, block in enumerate(blocks):
            own = rest[starts[index] : starts[index + 1]].strip()
            if own and (citations := _citations(block)):
                self._add({"text": own, "citations": citations})
            while marked and marked[0].start() < starts[index + 1]:
                line = marked.popleft()
                self._note(line[1].lower(), line[2].strip(" \t\r*_`"))
        self._uncited = [
            each for each in _uncited(blocks, starts, rest) if _key(each) not in self._taken_back
        ]
        self._said_uncited.update(map(_key, self._uncited))

    def all_claims(self) -> list[JsonObject]:
        bare = {_key(text): {"text": text, "citations": []} for text in self._uncited}
        # Said again without a citation, a retracted claim is a claim once more.
        standing = {key: claim for key, claim in self.claims.items() if not claim.get("retracted")}
        return list((self.claims | bare | standing).values())

    def _add(self, claim: JsonObject) -> None:
        self.claims.pop(_key(claim["text"]), None)
        self.claims[_key(claim["text"])] = claim

    def _note(self, mark: str, said: str) -> None:
        if (key := _key(said)) and mark == "unknown":
            self.unknowns[key] = said
        elif key:
            self._retract(said, key)

    def _retract(self, said: str, key: str) -> None:
        near = (each for each in self.claims if f" {key} " in f" {each} " or f" {each} " in f" {key} ")
        meant = [key] if key in self.claims else [] if key in self._said_uncited else list(near)
        for each in meant:
            self.claims[each]["retracted"] = True
        if not meant:
            self._add({"text": said, "citations": [], "retracted": True})
        self._taken_back.add(key)


def _key(text: str) -> str:
    return " ".join(filter(None, (word.strip(".,;:!\"'“”‘’*_`") for word in text.casefold().split())))


def _citations(block: JsonObject) -> list[JsonObject]:
    """As the model gave them. Checking them is the server's job."""
    given = map(plain, block.get("citations") or ())
    return [
        {name: each[name] for name in ("type", *CITATION) if each.get(name) is not None}
        for each in given
        if each.get("type") == "search_result_location"
    ]


def _uncited(blocks: list[JsonObject], starts: list[int], text: str) -> Iterator[str]:
    """Statements, and anything with a figure. Not questions, plans, or the words that lead to a citation."""
    pieces = []
    for index, block in enumerate(blocks):
        own = text[starts[index] : starts[index + 1]]
        ends_sentence = own.rstrip(" ").endswith((".", "!", "?", "。", "\n"))
        pieces.append(_CITED + "\n" * ends_sentence if block.get("citations") else own)
    for sentence in _SENTENCE.findall("".join(pieces)):
        if sentence.endswith("?") or _PLAN.match(sentence):
            continue
        for part in sentence.split(_CITED):
            part = part.strip().lstrip(",;*•#> ").removeprefix("- ").strip()
            words = len(part.split())
            is_statement = _CITED not in sentence and words >= FEWEST_WORDS
            has_figure = any(map(str.isdigit, part)) and any(map(str.isalpha, part))
            if (is_statement or has_figure) and not part.endswith(":"):
                yield part

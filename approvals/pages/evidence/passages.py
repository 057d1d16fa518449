"""Sources, and the passages that citations point at."""

from typing import Any, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.evidence.findings import CitationFinding, at
from approvals.pages.code import as_text
from approvals.pages.evidence.links import link_to
from common import exactjson

LONGEST_PASSAGE = 1200
LONGEST_PREVIEW = 300
LONGEST_NAME = 200
AROUND_A_QUOTE = 300
_FAULTS = {
    "empty": "It quotes no words, so it supports nothing.",
    "no_source": "It points at a source that the agent did not send.",
    "no_blocks": "It points at blocks that this source does not have.",
    "other_text": "The quote is not in the passage that it points at.",
    "other_source": "It names another source than the one that it points at.",
    "other_title": "It gives another title than that of the source that it points at.",
}


class Quotation(NamedTuple):
    source: SafeString | None
    passage: SafeString | None
    fault: str = ""
    # What the citation says instead.
    cited: SafeString | None = None


def words(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else exactjson.dumps(value)
    return " ".join(text.split())


def cut(text: str, longest: int | None) -> SafeString:
    if longest is None or len(text) <= longest:
        return as_text(text)
    more = f"{len(text) - longest:,}"
    return format_html('{}<span class="muted">… {} more characters</span>', as_text(text[:longest]), more)


class Sources:
    def __init__(self, evidence: Any, *, everything: bool) -> None:
        self._evidence = evidence
        self._longest = None if everything else LONGEST_PASSAGE
        self._longest_preview = None if everything else LONGEST_PREVIEW
        self._names: dict[int, SafeString] = {}

    def name(self, index: int) -> SafeString:
        """A title is never the link's text, since it could pass for another host."""
        if index not in self._names:
            source = at(self._evidence, "sources", index)
            title, address = words(at(source, "title")), at(source, "source")
            if link := link_to(str(address)):
                anchor = '<a href="{}" target="_blank" rel="noopener noreferrer nofollow">{}</a>'
                where = format_html(anchor, link.href, link.host)
            else:
                where = format_html("<code>{}</code>", cut(words(address), LONGEST_NAME))
            self._names[index] = format_html("<bdi>{}</bdi> {}", cut(title, LONGEST_NAME), where)
        return self._names[index]

    def _text(self, index: int, start: int = 0, end: int | None = None) -> str:
        blocks = at(self._evidence, "sources", index, "content")
        listed = blocks[start:end] if isinstance(blocks, list) else []
        return " ".join(words(at(block, "text")) for block in listed)

    def preview(self, index: int) -> SafeString:
        return cut(self._text(index), self._longest_preview)

    def quotation(self, found: CitationFinding, citation: Any) -> Quotation:
        quote, fault = words(at(citation, "cited_text")), _FAULTS.get(found.result, "")
        cited = cut(quote, self._longest) if fault and quote else None
        if found.result == "no_source":
            return Quotation(None, None, fault, cited)
        name = self.name(found.source)
        if found.result in ("no_blocks", "empty"):
            return Quotation(name, None, fault, cited)
        if found.result in ("other_source", "other_title"):
            cited = cut(words(at(citation, found.result.removeprefix("other_"))), LONGEST_NAME)
        passage = self._text(found.source, found.start, found.end)
        return Quotation(name, self._in_context(passage, quote), fault, cited)

    def _in_context(self, passage: str, quote: str) -> SafeString:
        """A quote never stands alone: the words before it may be “not” or “unless”."""
        start = passage.find(quote) if quote and quote != passage else -1
        if start < 0:
            return cut(passage, self._longest)
        before, after = passage[:start], passage[start + len(quote) :]
        if self._longest and len(before) > AROUND_A_QUOTE:
            before = f"…{before[-AROUND_A_QUOTE:]}"
        rest = cut(after, self._longest and AROUND_A_QUOTE)
        return format_html("{}<b>{}</b>{}", as_text(before), cut(quote, self._longest), rest)

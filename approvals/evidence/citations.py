"""Whether each citation points at blocks that were sent, and quotes them."""

from itertools import accumulate

from approvals.evidence.findings import FITTING, CitationFinding, ClaimFinding, Match, Support
from approvals.evidence.shape import Citation, Claim, Source
from common.errors import Invalid

# Citations can point at one long block again and again, so the request's size is no bound on the work.
MOST_CITED_CHARACTERS = 20_000_000


def _squeezed(text: str) -> str:
    return "".join(text.split())


class _Library:
    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources
        self._texts: dict[int, tuple[str, list[int]]] = {}
        self._searched = 0

    def _text(self, index: int) -> tuple[str, list[int]]:
        """All of a source without its white space, and where each block starts."""
        if index not in self._texts:
            blocks = [_squeezed(block.text) for block in self._sources[index].content]
            self._texts[index] = "".join(blocks), [0, *accumulate(map(len, blocks))]
        return self._texts[index]

    def match(self, citation: Citation) -> Match:
        index, start, end = citation.search_result_index, citation.start_block_index, citation.end_block_index
        if not 0 <= index < len(self._sources):
            return "no_source"
        source = self._sources[index]
        if not 0 <= start < end <= len(source.content):
            return "no_blocks"
        text, starts = self._text(index)
        self._searched += starts[end] - starts[start] + len(source.source) + len(source.title)
        if self._searched > MOST_CITED_CHARACTERS:
            cause = f"The cited blocks may hold at most {MOST_CITED_CHARACTERS:,} characters in all"
            raise Invalid("evidence.claims", cause)
        quote = _squeezed(citation.cited_text)
        if text.find(quote, starts[start], starts[end]) < 0:
            return "other_text"
        if citation.source is not None and citation.source.strip() != source.source.strip():
            return "other_source"
        if citation.title is not None and _squeezed(citation.title) != _squeezed(source.title):
            return "other_title"
        return "matches" if any(map(str.isalnum, quote)) else "empty"


def _support(claim: Claim, results: list[Match]) -> Support:
    if claim.retracted:
        return "retracted"
    if any(result not in FITTING for result in results):  # a true citation does not excuse a false one
        return "mismatched"
    return "supported" if "matches" in results else "unsupported"


def checked_claims(claims: list[Claim], sources: list[Source]) -> list[ClaimFinding]:
    library, found = _Library(sources), []
    for claim in claims:
        citations = [
            CitationFinding(
                library.match(each), each.search_result_index, each.start_block_index, each.end_block_index
            )
            for each in claim.citations
        ]
        found.append(ClaimFinding(_support(claim, [each.result for each in citations]), citations))
    return found

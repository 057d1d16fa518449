"""Sample evidence: a small knowledge base, and citations into it."""

RULE = "Damaged goods are refunded in full within 30 days."
CAP = "Refunds above $200 need a photo."
REFUND = {"tool": "refund", "input": {"order": "A-1", "amount": 120, "to": "pat@example.net"}}
TAINTED = {"field": "to", "kind": "recipient", "value": "pat@example.net", "seen": "tool_result"}


def source(*blocks, source="kb://refunds", title="Refund policy"):
    content = [{"type": "text", "text": text} for text in blocks or (RULE, CAP)]
    return {"type": "search_result", "source": source, "title": title, "content": content}


def cite(text=RULE, index=0, start=0, end=1, **more):
    pointer = {"search_result_index": index, "start_block_index": start, "end_block_index": end}
    return pointer | {"cited_text": text} | more


def claim(*citations, text="The order can be refunded.", **more):
    return {"text": text, "citations": list(citations)} | more


def citing(*claims, **more):
    return {"sources": [source()], "claims": list(claims)} | more


def library(size):
    """That many sources of five blocks, and a claim for each."""
    block = "Article {}, part {}. " + "Goods that arrive damaged are replaced or refunded. " * 5
    sources = [
        source(*(block.format(n, part) for part in range(5)), source=f"https://kb.example.com/{n}")
        for n in range(size)
    ]
    return {"sources": sources, "claims": [claim(cite(block.format(n, 0), n)) for n in range(size)]}

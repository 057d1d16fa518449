"""What a tool's name, or an `action` argument, suggests. It is a guess, and may only raise the risk."""

from typing import NamedTuple

from effects.tools.fields import words


class Guess(NamedTuple):
    verb: str
    # Completes "it looks like it ...".
    does: str


def _each(names: str, verb: str, does: str) -> dict[str, Guess]:
    return dict.fromkeys(names.split(), Guess(verb, does))


SENDS, PAYS = Guess("send", "sends a message"), Guess("pay", "moves money")
_VERBS = {
    **_each(
        "delete del remove rm rmdir unlink destroy purge erase wipe prune", "delete", "deletes something"
    ),
    **_each("truncate clear flush empty discard expunge shred trash", "delete", "deletes something"),
    **_each("terminate kill uninstall teardown deprovision", "delete", "removes something"),
    **_each("revoke", "delete", "takes access away"),
    **_each("drop", "drop", "drops something"),
    **_each("overwrite reset rollback force", "overwrite", "overwrites something"),
    **_each("send sendmail reply forward notify broadcast invite dm", *SENDS),
    **_each("publish tweet retweet announce", "send", "publishes something"),
    **_each("upload share", "send", "shares something"),
    **_each("pay refund charge payout withdraw purchase buy sell donate reimburse", *PAYS),
}
# These are nouns too. They count at the start of a name, or after a word such as "create".
_NOUNS = {
    **_each("email mail message sms mms notification invitation", *SENDS),
    **_each(
        "comment post issue gist review release announcement", "send", "posts something for others to see"
    ),
    **_each("payment transfer wire invoice", *PAYS),
}
_MAKES = frozenset("create add new make post submit issue open write leave initiate execute process".split())
_LOOKS = frozenset(
    "get list search find read view show describe count check lookup query fetch is has preview".split()
)
_JOINS = frozenset(("and", "or", "then"))


def own_words(tool: str) -> list[str]:
    """Without `mcp__server__` or `py:`, which say where a tool lives, not what it does."""
    return words((tool.split("__", 2)[-1] if tool.startswith("mcp__") else tool).rpartition(":")[2])


def only_looks(name: list[str]) -> bool:
    first = next((word for word in name if word in _LOOKS or word in _VERBS or word in _MAKES), None)
    if first == "issue" and name[-1] in _LOOKS:
        return True
    return first in _LOOKS and _JOINS.isdisjoint(name)


def guesses(name: list[str]) -> list[Guess]:
    if not name or only_looks(name):  # get_refund refunds nothing
        return []
    found = [_VERBS[word] for word in name if word in _VERBS]
    made = next((n for n, word in enumerate(name) if word in _MAKES), None)
    if made is not None and not found:
        found += [_NOUNS[word] for word in name[made + 1 :] if word in _NOUNS]
        if name[made + 1 : made + 3] == ["pull", "request"]:
            found.append(_NOUNS["post"])
    if not found and name[0] in _NOUNS and (len(name) == 1 or name[0] not in ("issue", "review", "release")):
        found.append(_NOUNS[name[0]])
    if SENDS in found and not {"money", "payment", "funds"}.isdisjoint(name):
        found[found.index(SENDS)] = PAYS
    return list({guess.verb: guess for guess in found}.values())

"""The scopes that a reviewer is offered for a call: only those under which the same call would pass."""

import hashlib
import posixpath
import re
import secrets
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from common import exactjson
from effects import paths
from effects.findings import shown
from effects.tools import arguments
from policy import scopes, verdicts
from policy.facts import Facts, View, views_of
from policy.rules import Policy
from policy.scopes import Remembered, Scope, fingerprint_of, fingerprint_without, keyed

MOST_COMMANDS = 8
# Nobody reads more before pressing a button.
LONGEST_WORDS = 1000

# Which record a payment is about, and notes on it. Never where the money goes.
_REFERENCE = re.compile(
    r"(order|charge|invoice|payment|payment intent|transaction|ticket|customer)( id| number)?"
    r"|idempotency key|reference|reason|note|memo|comment|description"
)


class Offer(NamedTuple):
    id: str
    label: str
    words: str
    scope_json: str

    @property
    def checksum(self) -> str:
        """Lets an approval name the words that the reviewer read."""
        return hashlib.sha256(self.words.encode()).hexdigest()[:16]


def _offer(id: str, label: str, words: str, scope: Scope) -> Offer:
    return Offer(id, label, words, msgspec.json.encode(scope).decode())


def offers(policy: Policy, facts: Facts, summary: str) -> list[Offer]:
    """Narrowest first. `summary` is the call's, masked."""
    key, (whole, parts) = secrets.token_hex(16), views_of(facts)
    facts = facts._replace(luck=0)  # a part that a rule allows only most of the time needs the grant too

    def passes(scope: Scope) -> bool:
        grant = Remembered(0, msgspec.json.encode(scope).decode())
        return bool(verdicts.judge(policy, facts, [grant]).grants)

    exact = scopes.Exact(key, keyed(key, fingerprint_without(facts, ())), whole.risk)
    if not passes(exact):
        return []
    wider = [
        *_subcommands(key, facts, parts, passes),
        *_folders(key, facts, whole, passes),
        *_amounts(key, facts, whole, passes),
    ]
    readable = [each for each in wider if len(each.words) <= LONGEST_WORDS and _reads_true(each.words)]
    return [_offer("exact", "This exact call", exact.words(shown(summary, LONGEST_WORDS)), exact), *readable]


def _reads_true(words: str) -> bool:
    """Not if a secret or an unseen character is in them."""
    return scopes.is_whole(words) and shown(words, LONGEST_WORDS) == words


def _subcommands(
    key: str, facts: Facts, parts: list[View], passes: Callable[[Scope], bool]
) -> Iterator[Offer]:
    # Those that only read come last, since they are needed only where policy asks about reads.
    named = sorted((part for part in parts if part.subcommand), key=lambda part: part.risk == "read")
    commands = tuple(dict.fromkeys(map(scopes.Command.of, named)))[:MOST_COMMANDS]
    scope = scopes.Subcommands(key, keyed(key, fingerprint_without(facts, scopes.SHELL_FIELDS)), commands)
    if not (commands and facts.cwd and passes(scope)):
        return
    for command in commands:
        others = tuple(each for each in scope.commands if each != command)
        if others and passes(narrower := msgspec.structs.replace(scope, commands=others)):
            scope = narrower
    label = "This subcommand" if len(scope.commands) == 1 else "These subcommands"
    yield _offer("subcommand", label, scope.words(facts.cwd), scope)


def _folders(key: str, facts: Facts, whole: View, passes: Callable[[Scope], bool]) -> Iterator[Offer]:
    if not (facts.cwd and len(whole.effects) == 1 and scopes.is_plain_write(whole.effects[0])):
        return
    own, cwd = posixpath.dirname(whole.effects[0]["target"]), paths.resolve(facts.cwd, ".")
    choices = [("folder", "Writes under this folder", own)]
    if own != cwd:
        choices.append(("working_folder", "Writes under the working folder", cwd))
    for id, label, folder in choices:
        scope = scopes.Folder(key, keyed(key, fingerprint_of(facts.cwd)), folder)
        if "/" in folder.rstrip("/") and passes(scope):  # never a whole disk
            yield _offer(id, label, scope.words(), scope)


def _amounts(key: str, facts: Facts, whole: View, passes: Callable[[Scope], bool]) -> Iterator[Offer]:
    money = {name: value for name, value in whole.input.items() if arguments.is_about_money(name)}
    numbers = [name for name, value in money.items() if scopes.is_amount(value)]
    if len(numbers) != 1:
        return
    masked = exactjson.loads(facts.analysis_json)["parameters"]
    if any(masked.get(name) != value for name, value in money.items()):
        return
    currency = ", ".join(value for value in money.values() if isinstance(value, str))
    references = tuple(
        name
        for name, value in whole.input.items()
        if isinstance(value, str) and _REFERENCE.fullmatch(arguments.key(name))
    )
    choices: list[tuple[str, str, tuple[str, ...]]] = [("amount", "Up to this amount", ())]
    if references:
        choices.append(("amount_any_reference", "Up to this amount, with any reference", references))
    for id, label, free in choices:
        same = keyed(key, fingerprint_without(facts, (numbers[0], *free)))
        scope = scopes.Amount(key, same, numbers[0], exactjson.dumps(money[numbers[0]]), free, whole.risk)
        if passes(scope):
            yield _offer(id, label, scope.words(facts.tool, currency), scope)

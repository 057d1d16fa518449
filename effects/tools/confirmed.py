"""A tool whose risk an admin has confirmed. That replaces the guesses, but not what can be parsed."""

from itertools import islice
from typing import Any

from effects.analysis import SEVERITY, VERBS
from effects.findings import shown
from effects.masking import mask_value
from effects.tools import names, sentences, unlisted
from effects.tools.fields import Field
from effects.tools.use import Confirmed, Use

# risk: (its verb, unless the tool's name suggests a closer one, and what completes "which ...")
RISKS = {
    "read": ("read", "only reads"),
    "write": ("write", "changes something"),
    "opaque": ("run", "runs code"),
    "external_message": ("send", "sends something out"),
    "destructive": ("overwrite", "deletes or overwrites something"),
}


def describe_confirmed(use: Use, input: dict[str, Any], schema: dict[str, Any], said: Confirmed) -> None:
    findings, name = use.findings, names.own_words(use.tool)
    found = unlisted.examined(use, input, schema)
    _add_own_effects(use, said.risk, name, found)
    parsed = unlisted.describe_parsed(use, name, found)
    unparsed = islice(unlisted.parsable(name, found), unlisted.MOST_PARSED, None)
    if len(found) > unlisted.MOST_FIELDS or any(unparsed):
        findings.unknown("Calls {} with more than could be examined", use.tool)
    if said.sentence:
        opening = sentences.filled(said.sentence, mask_value(use.values))
    else:
        opening = f"Calls {shown(use.tool, 100)}{unlisted.details(input)}, which {RISKS[said.risk][1]}."
    use.summary = unlisted.joined([opening, *dict.fromkeys(parsed)])


def _add_own_effects(use: Use, risk: str, name: list[str], found: list[Field]) -> None:
    findings, (verb, does) = use.findings, RISKS[risk]
    chosen = unlisted.from_action(found)
    guesses = names.guesses(name) + chosen
    verb = next((each.verb for each in guesses if VERBS[each.verb][0] == risk), verb)
    findings.add(verb, ("Calls ", f", which {does}"), use.tool, lasting=risk not in ("read", "destructive"))
    for guess in chosen:
        if SEVERITY[VERBS[guess.verb][0]] > SEVERITY[risk]:
            findings.doubt(f"By one of its arguments it {guess.does}, which is more than an admin confirmed.")
    if SEVERITY[risk] >= SEVERITY["external_message"]:
        # Recipients and amounts stay among the effects, where rules look for them.
        own = len(findings.found)
        unlisted.describe_guesses(use, guesses, found, only_looks=False)
        findings.found[own:] = [each for each in findings.found[own:] if each.known]

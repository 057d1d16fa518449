"""Any other tool. It is at least opaque: its name, annotations and arguments can only raise that.

The wording keeps the sources apart: "probably" and "looks like" are guesses from a name, "says" is the
tool's own claim, and what "its command" or "its query" would do was parsed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from effects.analysis import SEVERITY, VERBS
from effects.findings import Findings, shown
from effects.masking import is_secret_name, mask_value
from effects.shell import analyse_shell
from effects.tools import arguments, fields, names
from effects.tools.arguments import Recipient
from effects.tools.fields import Field
from effects.tools.names import Guess
from effects.tools.use import Use
from effects.urls import check_host, describe_request, parse_url

MOST_FIELDS = 5000
MOST_PARSED = 50
MOST_RECIPIENTS = 1000
MOST_NAMED = 5
LONGEST_SUMMARY = 500

_ACTIONS = ("action", "method", "operation", "op", "mode", "command")
_PATHS = ("path", "paths", "file", "files", "file path", "filepath", "filename", "attachment", "attachments")


def describe_unlisted(use: Use, input: dict[str, Any], schema: dict[str, Any], hints: dict[str, Any]) -> None:
    findings, name = use.findings, names.own_words(use.tool)
    findings.add("run", "Calls {}", use.tool)
    found = examined(use, input, schema)

    guesses = names.guesses(name) + from_action(found)
    clauses, particulars = describe_guesses(use, guesses, found, only_looks=names.only_looks(name))
    names_money_or_people = any(each.target != use.tool for each in findings.found)
    claims = _describe_hints(use, hints)
    parsed = describe_parsed(use, name, found)
    says_enough = any(each.target != use.tool and each.verb != "pay" for each in findings.found)
    if any(each.verb == "pay" and each.known for each in findings.found):
        input = {name: value for name, value in input.items() if not arguments.is_about_money(name)}
    some = "" if says_enough else details(input)
    calls, guess = f"Calls {shown(use.tool, 100)}{some}", " and ".join(clauses)
    if names_money_or_people:
        opening = " ".join([*[f"Probably {guess}."] * bool(guess), *particulars, f"{calls}."])
    else:
        opening = f"{calls}, which looks like it {guess}." if guess else f"{calls}."
    use.summary = joined([opening, *dict.fromkeys(parsed), *claims])


def examined(use: Use, input: dict[str, Any], schema: dict[str, Any]) -> list[Field]:
    findings, found = use.findings, list(islice(fields.walk(use.values, schema), MOST_FIELDS + 1))
    if len(found) > MOST_FIELDS:
        findings.warn(f"Only the first {MOST_FIELDS:,} fields were examined.")
    if undeclared := [field.path for field in found if fields.is_undeclared(field, schema)]:
        findings.warn(f"Not in the tool's schema: {_listed(undeclared)}.")
    required = arguments.texts(schema.get("required"))
    if missing := [name for name in required if name not in use.values]:
        findings.warn(f"Required by the tool's schema, but missing: {_listed(missing)}.")
    for name in use.values.keys() - input.keys():
        use.labels[name] = f"{fields.label(name, schema)} (default)"
    named = (
        path
        for field in found
        if arguments.key(field.name) in _PATHS
        for path in arguments.texts(field.value)
    )
    for path in islice(named, MOST_FIELDS):
        if findings.is_secret(path):
            findings.secret(f"Names {path}, which may hold secrets.")
    return found


def from_action(found: list[Field]) -> list[Guess]:
    """One tool often does several things, chosen by an argument such as `action: "delete"`."""
    return [
        guess
        for field in found
        if field.name in _ACTIONS and isinstance(field.value, str) and field.value.isidentifier()
        # An HTTP method is described with its address.
        if not (field.name == "method" and "url" in field.siblings)
        for guess in names.guesses(fields.words(field.value))
    ]


def describe_guesses(
    use: Use, guesses: list[Guess], found: list[Field], *, only_looks: bool
) -> tuple[list[str], list[str]]:
    """What it "looks like" it does, and sentences on recipients and amounts that no name accounts for."""
    findings, by_verb = use.findings, {guess.verb: guess for guess in guesses}
    found = [] if only_looks else [field for field in found if not _is_secret(field)]
    expected = "send" in by_verb or "pay" in by_verb
    everyone = (each for field in found for each in arguments.recipients(field, expected=expected))
    people = list(dict.fromkeys(islice(everyone, MOST_RECIPIENTS + 1)))
    amounts = [
        text for field in found if (text := arguments.amount(field, use.values, expected="pay" in by_verb))
    ]
    to = _describe_recipients(findings, people, is_payee="pay" in by_verb and "send" not in by_verb)
    for amount in amounts:
        findings.add("pay", "May move an amount of {}", amount, lasting=True)

    clauses = []
    for verb, does in sorted(by_verb.values(), key=lambda guess: -SEVERITY[VERBS[guess.verb][0]]):
        if not (verb == "pay" and amounts) and not (verb == "send" and people):
            findings.add(
                verb, ("The call of ", f" looks like it {does}"), use.tool, known=False, lasting=True
            )
        if verb == "pay" and amounts:
            does, amounts = f"moves {_listed(amounts)}", []
        if to and (verb == "send" or (verb == "pay" and "send" not in by_verb)):
            does, to = f"{does} to {to}", ""
        clauses.append(does)
    sentences = [f"Addressed to {to}."] if to else []
    return clauses, sentences + ([f"Names an amount of {_listed(amounts)}."] if amounts else [])


def _describe_recipients(findings: Findings, people: list[Recipient], *, is_payee: bool) -> str:
    if len(people) > MOST_RECIPIENTS:
        findings.warn(f"There are more than {MOST_RECIPIENTS:,} recipients. Only these are counted.")
    named = []
    for address, copy in people[:MOST_RECIPIENTS]:
        how = f" ({copy})" if copy else ""
        findings.add(
            "send", (f"May send {'money' if is_payee else 'something'} to ", how), address, lasting=True
        )
        named.append(shown(address, 100) + how)
        domain = address.rpartition("@")[2] if "@" in address[1:] else ""
        if not domain.isascii() or "xn--" in domain.lower():
            check_host(findings, parse_url(domain))
    hidden = [each.address for each in people[MOST_NAMED:] if each.copy == "bcc"]
    if hidden:
        findings.warn(f"Blind copies also go to {_listed(hidden)}.")
    return _listed(named) if named else ""


def _describe_hints(use: Use, hints: dict[str, Any]) -> list[str]:
    """MCP's annotations. The others mean nothing for a tool that calls itself read-only."""
    if hints.get("readOnlyHint") is True:
        return (
            ["It says that it only reads, which Signoff can't check."]
            if use.findings.worst() <= SEVERITY["opaque"]
            else []
        )
    if hints.get("destructiveHint") is True:
        verb, claim = "overwrite", "it can delete or overwrite things"
    elif hints.get("openWorldHint") is True:
        verb, claim = "send", "it acts on outside systems"
    else:
        return []
    if use.findings.worst() >= SEVERITY[VERBS[verb][0]]:
        return []
    use.findings.add(verb, ("The tool ", f" says that {claim}"), use.tool, known=False, lasting=True)
    return [f"It says that {claim}."]


def describe_parsed(use: Use, name: list[str], found: list[Field]) -> list[str]:
    findings, sentences = use.findings, []
    for count, (field, language, describe) in enumerate(parsable(name, found)):
        if count == MOST_PARSED:
            findings.warn(f"Only the first {MOST_PARSED} commands, queries and addresses were examined.")
            break
        # Apart, and with no working folder: the tool may run it anywhere.
        part = Findings(None, findings.private_folders)
        describe(part)
        analysis = part.analysis({})
        is_own_field = language and not field.parent and isinstance(field.value, str)
        findings.adopt(part, field.name if is_own_field else None)
        findings.secret_words |= part.secret_words
        findings.touches_secrets |= part.touches_secrets
        findings.doubtful |= part.doubtful
        for warning in analysis.warnings:
            findings.warn(warning)
        if is_own_field:
            use.languages[field.name] = language
        how = {"bash": ", read as shell", "sql": ", read as SQL"}.get(language, "")
        sentences.append((SEVERITY[analysis.risk], f"Its {shown(field.name, 40)}{how}: {analysis.summary}"))
    return [sentence for _, sentence in sorted(sentences, key=lambda each: -each[0])]


def parsable(
    name: list[str], found: list[Field]
) -> Iterator[tuple[Field, str, Callable[[Findings], object]]]:
    """Commands and queries come first, so that many addresses can't crowd one out."""
    for field in found:
        for command in arguments.commands(field, name):
            yield field, "bash", partial(analyse_shell, command=command)
        for query in arguments.queries(field, name):
            from effects.sql import analyse_sql

            yield field, "sql", partial(analyse_sql, text=query)
    for field in found:
        for url in arguments.urls(field):
            yield field, "", partial(_describe_address, field=field, url=url, name=name)


def _describe_address(findings: Findings, *, field: Field, url: str, name: list[str]) -> None:
    if _is_secret(field):
        url = parse_url(url)._replace(rest="").text
    method, has_body = arguments.method(field, name), arguments.has_body(field)
    describe_request(findings, method or "GET", url, has_body=has_body)
    if method is None:  # The tool may only store it.
        says = "May send data to " if has_body else "May contact "
        findings.found[:] = [each._replace(before=says, reversible=None) for each in findings.found]


def _is_secret(field: Field | None) -> bool:
    return field is not None and (is_secret_name(field.name) or _is_secret(field.parent))


def details(input: dict[str, Any]) -> str:
    """A few short arguments, so that two calls of one tool can be told apart in a list."""
    short = {
        name: value
        for name, value in islice(input.items(), 20)
        if (isinstance(value, str) and 0 < len(value) <= 60)
        or (fields.is_number(value) and -1e20 < value < 1e20)
    }
    pairs = [f"{shown(name, 30)}: {shown(str(value), 60)}" for name, value in mask_value(short).items()]
    more = ", …" if len(input) > len(pairs[:3]) else ""
    return f" ({', '.join(pairs[:3])}{more})" if pairs else ""


def _listed(things: list[str]) -> str:
    named = [shown(thing, 110) for thing in things[:MOST_NAMED]]
    if len(things) > MOST_NAMED:
        named.append(f"{len(things) - MOST_NAMED:,} more")
    return named[0] if len(named) == 1 else f"{', '.join(named[:-1])} and {named[-1]}"


def joined(sentences: list[str]) -> str:
    summary = " ".join(sentences[:2])
    for count, sentence in enumerate(sentences[2:], 2):
        if len(summary) + len(sentence) > LONGEST_SUMMARY:
            return f"{summary} And {len(sentences) - count:,} more."
        summary += f" {sentence}"
    return summary

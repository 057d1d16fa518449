"""Turns written words into their values: braces, variables, substitutions, splitting and globs."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from effects.masking import is_secret_name
from effects.shell.scope import Scope
from effects.shell.syntax import Arithmetic, Parts, RawWord, Substitution, Text, Unreadable, Variable
from effects.shell.words import UNKNOWN_OUTPUT, Certainty, Word, joined, pattern, unknown

if TYPE_CHECKING:
    from effects.shell.walker import Walker

MOST_ALTERNATIVES = 256
LONGEST_QUOTED_SOURCE = 200

_BRACES = re.compile(
    r"\{(?:([^{},]*+,[^{}]*+)|(\d{1,9})\.\.(\d{1,9})(\.\.\d{1,9})?|([a-z]\.\.[a-z]|[A-Z]\.\.[A-Z]))\}"
)
_LEFTOVER_BRACES = re.compile(r"[^{]*+\{(?:[^,]*+,[^}]*+\})|.*\{-?\w++\.\.-?\w", re.DOTALL)
_NAMES = re.compile(r"(?<![\w#])[A-Za-z_]\w*")
_PLAIN_TARGET = re.compile(r"\s*+[A-Za-z_]\w*+\s*+=(?!=)")
_ONE_NUMBER = re.compile(r"\s*+\w++\s*+=\s*+(0|[1-9]\d*+)(\s*+[-+*]\s*+(0|[1-9]\d*+))*+\s*+")
_EVERY_ITEM = re.compile(r"\$\{?(\w+\[)?@")
_BLANKS = re.compile(r"[ \t\n]+")


def expand_all(walker: "Walker", scope: Scope, raw_words: list[RawWord]) -> list[Word]:
    words = []
    for raw in raw_words:
        if isinstance(raw, str):
            words.append(Word(raw))
        else:
            for parts in _without_braces(raw):
                words += _fields(walker, scope, parts)
    return words


def expand_one(walker: "Walker", scope: Scope, raw: RawWord) -> Word:
    """As in an assignment or a heredoc, where nothing is split."""
    if isinstance(raw, str):
        return Word(raw)
    pieces = []
    for n, part in enumerate(raw):
        if isinstance(part, Text):
            pieces.append(_tilde(part) if n == 0 and not part.quoted else Word(part.text))
        else:
            values = _values(walker, scope, part)
            pieces.append(values[0] if len(values) == 1 else _any_of(part.source, values))
    return joined(pieces)


def check_number(walker: "Walker", word: Word) -> None:
    # Bash evaluates any other text there as an expression, and an expression can hold a command.
    if not word.is_number:
        walker.findings.unknown("Evaluates {} as arithmetic, which can run code", word.text)


def _without_braces(parts: Parts) -> list[Parts]:
    if not any(isinstance(part, Text) and not part.quoted and "{" in part.text for part in parts):
        return [parts]
    done: list[Parts] = []
    waiting = [parts]
    while waiting:
        parts = waiting.pop()
        if len(done) + len(waiting) > MOST_ALTERNATIVES or sum(len(part[0]) for part in parts) > 4096:
            raise Unreadable("a very large brace expansion")
        for n, part in enumerate(parts):
            if isinstance(part, Text) and not part.quoted and (braces := _BRACES.search(part.text)):
                if n and braces.start() == 0 and parts[n - 1][0].startswith("$"):  # $a{b,c} names $ab and $ac
                    raise Unreadable("an unusual brace expansion")
                before, after = part.text[: braces.start()], part.text[braces.end() :]
                waiting += [
                    (*parts[:n], *each, *parts[n + 1 :]) for each in _alternatives(braces, before, after)
                ][::-1]
                break
        else:
            outline = "".join(
                part.text if isinstance(part, Text) and not part.quoted else "x" for part in parts
            )
            if _LEFTOVER_BRACES.match(outline):
                raise Unreadable("an unusual brace expansion")
            done.append(parts)
    return done


def _alternatives(braces: re.Match[str], before: str, after: str) -> list[Parts]:
    if braces[1]:
        return [(Text(before + each + after, False),) for each in braces[1].split(",")]
    if braces[5]:
        low, high = sorted([ord(braces[5][0]), ord(braces[5][-1])])
        letters = [chr(code) for code in range(low, high + 1)][:: 1 if ord(braces[5][0]) == low else -1]
        return [(Text(before + letter + after, False),) for letter in letters]
    first, last = sorted([int(braces[2]), int(braces[3])])
    if last - first < 10 and not braces[4] and not braces[2].startswith("0"):
        return [(Text(f"{before}{number}{after}", False),) for number in range(first, last + 1)]
    # Two words, so that it is seen to fill more than one place.
    return [(Text(before, False), Arithmetic(f"[{braces[2]}..{braces[3]}]", ()), Text(after, False))] * 2


def _tilde(part: Text) -> Word:
    if part.text.startswith("~") and re.match(r"~[-+\d]", part.text):  # a folder from the shell's stack
        return unknown(part.text, Certainty.NAME)
    return Word(part.text)


def _fields(walker: "Walker", scope: Scope, parts: Parts) -> list[Word]:
    fields: list[list[Word]] = [[]]
    for n, part in enumerate(parts):
        if isinstance(part, Text):
            if part.quoted:
                fields[-1].append(Word(part.text, quoted_tilde=part.text.startswith("~")))
            elif part.text:
                plain = _tilde(part) if n == 0 else Word(part.text)
                fields[-1].append(pattern(part.text) if plain.exact else plain)
            continue
        values = _values(walker, scope, part)
        is_one_word = isinstance(part, Arithmetic) or (part.quoted and not _EVERY_ITEM.match(part.source))
        if len(values) > 1 and len(parts) == 1 and not is_one_word:
            return [_unquoted(value) for value in values]
        value = values[0] if len(values) == 1 else _any_of(part.source, values)
        if is_one_word:
            fields[-1].append(replace(value, many=False, splits=False) if value.many else value)
        elif value.exact:
            for place, text in enumerate(_BLANKS.split(value.text)):
                fields += [[]] if place else []
                fields[-1] += [pattern(text)] if text else []
        else:
            fields[-1].append(_unquoted(value))
    return [_with_brackets(joined(pieces), parts) for pieces in fields if pieces]


def _unquoted(value: Word) -> Word:
    if value.is_number:
        return replace(value, many=True) if value.several else value
    if value.has_blanks:
        value = replace(value, certainty=Certainty.ANYTHING, picked=False)
    return replace(value, many=True, splits=value.certainty == Certainty.ANYTHING, outline=None)


def _with_brackets(word: Word, parts: Parts) -> Word:
    """A bracket that opens unquoted is a wildcard even if quotes follow inside it."""
    if (
        not word.glob
        and "]" in word.text
        and any(isinstance(part, Text) and not part.quoted and "[" in part.text for part in parts)
    ):
        found = pattern(word.text)
        if found.glob:
            return replace(
                word,
                glob=True,
                many=True,
                fixed=min(found.fixed or 0, len(word.text) if word.fixed is None else word.fixed),
            )
    return word


def _any_of(source: str, values: list[Word]) -> Word:
    tame = all(not value.exact and value.is_tame and not value.may_start_with_dash for value in values)
    downloaded = any(value.downloaded for value in values)
    return unknown(
        source[:LONGEST_QUOTED_SOURCE], Certainty.NAME if tame else Certainty.ANYTHING, downloaded=downloaded
    )


def _values(walker: "Walker", scope: Scope, part: Variable | Substitution | Arithmetic) -> list[Word]:
    source = (
        part.source
        if len(part.source) <= LONGEST_QUOTED_SOURCE
        else f"{part.source[:LONGEST_QUOTED_SOURCE]}…"
    )
    if isinstance(part, Arithmetic):
        evaluate(walker, scope, part.expression)
        return [unknown(source, Certainty.NUMBER)]
    if isinstance(part, Variable):
        return [_variable(walker, scope, part, source)]
    output = walker.block(part.body, scope.subshell(), UNKNOWN_OUTPUT)
    if not source.startswith(("$", "`")):
        return [Word(source, Certainty.NAME, 0, pipe=output)]
    if len(output) == 1 and output[0].exact:
        return [Word(output[0].text.rstrip("\n"))]
    if any(line.exact for line in output) or not output:
        return [_any_of(source, list(output or UNKNOWN_OUTPUT))]
    return [line if line.picked and line.is_tame else line.standing_for(source) for line in output]


def _variable(walker: "Walker", scope: Scope, part: Variable, source: str) -> Word:
    value = scope.value_of(part.name)
    walker.spend(len(value.text) // 200)
    argument = expand_one(walker, scope, part.argument) if part.argument else Word("")
    if part.operator == "length":
        return unknown(source, Certainty.NUMBER)
    if is_secret_name(part.name):
        if part.name not in scope.variables:
            walker.findings.secret(f"Uses ${part.name}, which may hold a secret.")
        # Never resolved, or the value would show up where it is not masked.
        return unknown(source, downloaded=value.downloaded)
    if not part.operator or (part.operator in (":-", ":?") and value.exact and value.text):
        return value
    # Cutting the end off leaves the start as it was.
    keeps_start = (
        part.operator in ("%", "%%") and not value.exact and value.is_tame and not value.may_start_with_dash
    )
    certainty = Certainty.NAME if keeps_start else Certainty.ANYTHING
    return unknown(source, certainty, downloaded=value.downloaded or argument.downloaded)


def evaluate(walker: "Walker", scope: Scope, expression: Parts) -> None:
    outline = ""
    for part in expression:
        if isinstance(part, Text):
            outline += part.text
        else:
            check_number(walker, expand_one(walker, scope, (part,)))
            outline += "0"
    assigns = re.search(r"(?<![=!<>])=(?!=)|[<>]{2}=|\+\+|--", outline)
    target = _PLAIN_TARGET.match(outline)
    used = set(_NAMES.findall(outline, target.end() if target else 0))
    for name in dict.fromkeys(_NAMES.findall(outline)):
        if name in used:
            check_number(walker, scope.value_of(name))
        if assigns:
            before = scope.value_of(name)
            walker.assign(scope, name, unknown(f"${name}", Certainty.NUMBER))
            if before.several or not (name in used or _ONE_NUMBER.fullmatch(outline)):
                scope.forget([(name, before)])  # the assignment may fail, or be to another name

"""Mistakes in a condition that can be found without a call. Left in, a deny rule might never match."""

import re
from collections.abc import Collection, Iterator
from dataclasses import fields
from typing import Any, get_args

from effects.analysis import SEVERITY, VERBS, Effect
from policy import conditions
from policy.facts import NO_EVIDENCE, CheckResult
from policy.tokens import MACROS, Token, Tokens
from policy.values import unknown

# A value's shape: a mapping of fields, a list of one shape, its possible texts, a type, or None for any.
_EFFECT: dict[str, Any] = {
    **{each.name: None for each in fields(Effect)},
    **{"verb": tuple(VERBS), "target": str, "text": str, "reversible": bool, "known": bool},
    **{"path": bool, "inside": bool, "configures": bool},
}
_EVIDENCE: dict[str, Any] = {
    name: [str] if isinstance(value, list) else type(value) for name, value in NO_EVIDENCE.variable().items()
} | {"check": (*get_args(CheckResult), "")}
_LITERALS = {bool: ("truth", "true or false, without quotes"), int: ("number", "a number, without quotes")}
VARIABLES: dict[str, Any] = {
    "tool": str,
    "input": None,
    "subcommand": str,
    "risk": tuple(SEVERITY),
    "effects": [_EFFECT],
    "touches_secrets": bool,
    "cwd": str,
    "agent": dict.fromkeys(("name", "team", "owner"), str),
    "run": dict.fromkeys(("id", "goal", "model", "acts_for"), str),
    "evidence": _EVIDENCE,
}
_TYPES = ("int", "uint", "double", "string", "bytes", "bool", "list", "map", "null_type", "type")
_FUNCTIONS = (
    "has",
    "size",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "type",
    "dyn",
    "timestamp",
    "duration",
)
_OF_TEXT = ("contains", "startsWith", "endsWith", "matches", *conditions.EXTRAS)
_OF_TIMES = (
    "FullYear",
    "Month",
    "Date",
    "DayOfMonth",
    "DayOfWeek",
    "DayOfYear",
    "Hours",
    "Minutes",
    "Seconds",
)
_METHODS = ("size", *_OF_TEXT, *MACROS, *(f"get{name}" for name in _OF_TIMES))
_SLIPS = {
    "=": "Write == to compare, not =.",
    "and": "Write && instead of “and”.",
    "or": "Write || instead of “or”.",
    "not": "Write !(…) instead of “not”.",
    "&": "Write && instead of &.",
    "|": "Write || instead of |.",
    "#": "A # can't start a comment inside a condition. Put the comment on a line above the rule.",
    **dict.fromkeys("“”‘’„«»", 'It has curly quotes. Retype them as straight ones (").'),
    **dict.fromkeys("\"'", "A quote is never closed."),
}


def mistakes_in(when: str) -> list[str]:
    import cel

    tokens = Tokens(when)
    try:
        program = cel.compile(when)
    except ValueError as error:
        return [_syntax(tokens, str(error))]
    if found := list(dict.fromkeys(_misnamed(tokens))):
        return found
    try:
        result = program.execute(_SAMPLE)
    except Exception:  # It needs a real call.
        return []
    return [] if isinstance(result, bool) else ['A condition must be true or false, like tool == "Bash".']


def miscased_tools(when: str, tools: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each name that `tool` is compared with and that is one of these but for its case, with that one."""
    import cel

    tokens, named = Tokens(when), []
    for n, token in enumerate(tokens):
        if token.text == "tool" and (found := tokens.compared(n, n + 1)):
            named += [str(cel.evaluate(each.text)) for each in found[1] if each.kind == "text"]
    for name in dict.fromkeys(named):
        if name not in tools:
            alike = [each for each in tools if each.lower() == name.lower()]
            # Naming both is deliberate: the other may be a tool that no agent has used yet.
            if alike and not set(alike) & set(named):
                yield name, min(alike)


_SAMPLE = {
    name: dict.fromkeys(shape, "") if isinstance(shape, dict) else [] if name == "effects" else ""
    for name, shape in VARIABLES.items()
} | {"input": {}, "touches_secrets": False, "evidence": NO_EVIDENCE.variable()}


def _syntax(tokens: Tokens, error: str) -> str:
    if slip := next((_SLIPS[text] for _, each, _ in tokens if (text := each.lower()) in _SLIPS), None):
        return slip
    if re.search(r"token recognition error at: '[\"'].*\\", error):
        return 'A backslash in quotes must be doubled, or the text marked as raw, like r"\\d+".'
    found = re.search(r"ERROR: <input>:\d+:(\d+): (?:Syntax error: )?(.*?)(?: expecting .*)?$", error, re.M)
    if not found or "'<EOF>'" in found[2]:
        return "The condition is not complete. Look for an open bracket or a missing value."
    return f"The condition is not valid CEL at its character {found[1]}: {found[2][:100]}."


def _misnamed(tokens: Tokens) -> Iterator[str]:
    # For each open bracket: the variable that it binds, with its shape, and the value that goes on after it.
    brackets: list[tuple[dict[str, Any], Any, int]] = []
    # The value that ends at the present token, and where it starts.
    shape: Any = None
    first = 0
    for n, (kind, text, _) in enumerate(tokens):
        before, after = tokens.at(n - 1).text, tokens.at(n + 1).text
        if text in ("(", "[", "{"):
            bound, item = {}, shape[0] if isinstance(shape, list) else None
            if text == "(" and before in MACROS and tokens.at(n - 2).text == ".":
                bound = {after: item}
                if after in VARIABLES:
                    yield f"“{after}” is a variable already. Give the item another name."
            brackets.append((bound, item if text == "[" else shape if before == "filter" else None, first))
            shape = None
            continue
        if text in (")", "]", "}") and brackets:
            _, shape, first = brackets.pop()
        elif text == ".":
            continue
        elif kind != "name" or text in ("in", "null"):
            shape = None
        elif after == "(":
            yield from _miscalled(tokens, n, shape)
            continue
        elif before == ".":
            if isinstance(shape, dict) and text not in shape:
                yield unknown("field", text, shape)
            elif shape == [_EFFECT]:
                yield f"effects is a list. Write effects.exists(e, e.{text} == …)."
            elif shape is not None and not isinstance(shape, dict):
                yield f"{tokens.at(n - 2).text} has no fields, so it has no “{text}”."
            shape = shape.get(text) if isinstance(shape, dict) else None
        else:
            known = VARIABLES | {name: each for bound, _, _ in brackets for name, each in bound.items()}
            if text not in known and text not in _TYPES:
                hint = " Text goes in quotes." if before in ("==", "!=", "[", ",") else ""
                yield unknown("variable", text, [*known, "true", "false"]) + hint
            shape, first = known.get(text), n
        if shape is not None:
            yield from _miscompared(tokens, first, n + 1, shape)


def _miscalled(tokens: Tokens, n: int, shape: Any) -> Iterator[str]:
    name, argument = tokens[n].text, tokens.at(n + 2)
    if tokens.at(n - 1).text != ".":
        if name in _METHODS and name not in _FUNCTIONS:
            yield f"{name} comes after its subject, like input.command.{name}(…)."
        elif name not in _FUNCTIONS:
            yield _SLIPS.get(name.lower()) or unknown("function", name, _FUNCTIONS)
    elif name not in _METHODS:
        yield unknown("function", name, _METHODS)
    elif name in _OF_TEXT and (isinstance(shape, list | dict) or tokens.at(n - 2).text == "input"):
        yield f"{name} works on text, which {tokens.at(n - 2).text} is not."
    elif name in MACROS and tokens.at(n + 3).text != ",":
        yield f"{name} takes a name and a condition, like effects.{name}(e, e.known)."
    elif name == "matches" and argument.kind == "text" and tokens.at(n + 3).text == ")":
        yield from _bad_pattern(argument)


def _bad_pattern(pattern: Token) -> Iterator[str]:
    import cel

    if "\b" in str(cel.evaluate(pattern.text)):
        yield 'In plain quotes \\b is a backspace. Mark the pattern as raw, like r"\\brm\\b".'
    try:
        cel.evaluate(f'"".matches({pattern.text})')
    except Exception as error:
        cause = str(error).splitlines()[-1].removeprefix("error: ").partition(". Check")[0]
        yield f"{pattern.text[:60]} is not a valid regular expression: {cause[:100]}."


def _miscompared(tokens: Tokens, first: int, end: int, shape: Any) -> Iterator[str]:
    import cel

    name = tokens[end - 1].text
    is_ordered = tokens.at(end).text in ("<", "<=", ">", ">=")
    if isinstance(shape, tuple) and is_ordered:
        yield f'{name} would be ordered by the alphabet. List them: {name} in ["{shape[-1]}", …].'
    if shape == [str] and is_ordered:
        yield f"{name} is a list. Write {name}.size() to count it."
    if shape == [_EFFECT] and tokens.at(first - 1).text == "in" and tokens.at(end).text != ".":
        yield "Effects are not texts. Write effects.exists(e, e.verb == …)."
    found = tokens.compared(first, end)
    for literal in found[1] if found else ():
        if isinstance(shape, list | dict):
            yield f"{name} is not a single value, so it never equals {literal.text[:60]}."
        elif literal.kind != (wanted := _LITERALS.get(shape, ("text", "text in quotes")))[0]:
            yield f"{name} never equals {literal.text[:60]}: it is {wanted[1]}."
        elif isinstance(shape, tuple) and (value := str(cel.evaluate(literal.text))) not in shape:
            yield unknown(name, value, shape)

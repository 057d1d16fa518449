"""What sqlglot is asked: whether a query is well formed, what it reads, and whether a condition always holds.

It gets our tokens written out plainly, so that its own idea of strings and comments does not matter.
"""

import logging
import operator
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect

from effects.sql.syntax import Tokens

# Its messages quote the SQL, secrets and all.
logging.getLogger("sqlglot").disabled = True

GRAMMARS = ("postgres", "mysql", "sqlite", "duckdb", "tsql")
# sqlglot backtracks, at worst exponentially, so its steps are rationed by length and for each call.
STEPS_PER_CHARACTER = 10
MOST_STEPS = 60_000
LONGEST_LITERAL = 500
# Stands for what was left out of a string or a name.
LEFT_OUT = "\ufffd"
_UNSAFE = re.compile(r"['\"`\\\x00-\x1f]")
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NullSafeEQ: operator.eq,
    exp.Is: operator.eq,
    exp.NEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}


class Query(NamedTuple):
    tables: list[str]
    # Names that look like calls but are not, as t in `AS t(a, b)`.
    aliases: Counter[str]


class _OutOfSteps(Exception):
    pass


@cache
def _parser_for(grammar: str) -> tuple[Dialect, Any]:
    dialect = Dialect.get_or_raise(grammar)

    class Rationed(dialect.parser_class):  # type: ignore[name-defined,misc]
        FUNCTIONS: dict[str, Any] = {}  # we judge functions by name, whatever their arguments
        steps_left = 0

        def _advance(self, times: int = 1) -> None:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise _OutOfSteps
            super()._advance(times)

    return dialect, Rationed


def _plain(tokens: Tokens, quote: str) -> str:
    parts: list[str] = []
    end = -1
    for token in tokens:
        text = token.text
        if token.kind == "group":
            text = f"({_plain(token.inner, quote)})"
        elif token.kind in ("string", "name"):
            mark = quote if token.kind == "name" else "'"
            cut = LEFT_OUT if len(text) > LONGEST_LITERAL else ""
            text = f"{mark}{_UNSAFE.sub(LEFT_OUT, text[:LONGEST_LITERAL])}{cut}{mark}"
        is_joined = token.start == end and token.kind != "string" and not (text == "-" == parts[-1][-1:])
        parts.append(text if is_joined else f" {text}")
        end = token.end
    return "".join(parts)


class Grammar:
    def __init__(self, dialect: str | None) -> None:
        self._grammars = sorted(GRAMMARS, key=lambda grammar: grammar != dialect)
        self._steps_left = MOST_STEPS

    def query(self, tokens: Tokens) -> Query | None:
        tree = self._parse(tokens, (exp.Query, exp.Values, exp.DML))
        if tree is None:
            return None
        nodes = list(tree.find_all(exp.Table, exp.TableAlias, exp.CTE, bfs=False))
        own = {node.alias.lower() for node in nodes if isinstance(node, exp.CTE)}
        tables = [
            ".".join(part.name for part in node.parts)
            for node in nodes
            if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot)
        ]
        return Query(
            [name for name in dict.fromkeys(tables) if name.lower() not in own or "." in name],
            Counter(node.name.lower() for node in nodes if isinstance(node, exp.TableAlias) and node.columns),
        )

    def always_holds(self, condition: Tokens) -> bool:
        tree = self._parse(condition, (exp.Condition,))
        return tree is not None and _truth(tree) is True

    def _parse(self, tokens: Tokens, wanted: tuple[type, ...]) -> Any:
        for grammar in self._grammars:
            if self._steps_left <= 0:
                break
            text = _plain(tokens, "`" if grammar == "mysql" else '"')
            if grammar == "mysql" and any(token.key == "#" for token in tokens):
                continue
            dialect, parser_class = _parser_for(grammar)
            parser = parser_class(dialect=dialect)
            parser.steps_left = ration = min(STEPS_PER_CHARACTER * len(text), self._steps_left)
            try:
                [tree] = parser.parse(dialect.tokenize(text), text)
            except Exception:  # on odd input it raises more than its own errors
                tree = None
            self._steps_left -= ration - parser.steps_left + len(text) // 4 + 10
            if isinstance(tree, wanted) and not tree.find(exp.Command):  # type: ignore[attr-defined]
                return tree
        return None


def _truth(node: Any) -> bool | None:
    """None if it depends on the row. Rows in which a column is NULL are not worth an exception."""
    node = node.unnest()
    if isinstance(node, exp.And | exp.Or):
        parts, decisive = list(node.flatten()), isinstance(node, exp.Or)
        truths = {_truth(part) for part in parts}
        if decisive in truths or (len(parts) == 2 and _are_opposites(*parts)):
            return decisive
        return None if None in truths else not decisive
    if isinstance(node, exp.Not):
        truth = _truth(node.this)
        return None if truth is None else not truth
    truth = _simple_truth(node)
    return not truth if truth is not None and node.args.get("negate") else truth


def _simple_truth(node: Any) -> bool | None:
    if isinstance(node, exp.Like | exp.ILike):
        return True if node.expression.is_string and set(node.expression.name) == {"%"} else None
    if isinstance(node, exp.In):
        return True if any(_compare(operator.eq, node.this, each) for each in node.expressions) else None
    if compare := _COMPARISONS.get(type(node)):
        return _compare(compare, node.this, node.expression)
    value = _constant(node)
    return bool(value) if isinstance(value, float) else {"t": True, "true": True, "1": True}.get(value or "")


def _compare(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool | None:
    a, b = _constant(left), _constant(right)
    if a is not None and type(a) is type(b):
        return compare(a, b)
    return compare(0, 0) if isinstance(left, exp.Column) and left == right else None


def _constant(node: Any) -> float | str | None:
    if isinstance(node, exp.Paren):
        return _constant(node.unnest())
    if isinstance(node, exp.Boolean):
        return float(node.this)
    if not isinstance(node, exp.Literal):
        return None
    text: str = node.name
    return text if node.is_string else float(text) if re.fullmatch(r"[0-9]+\.?[0-9]*", text) else None


def _are_opposites(a: Any, b: Any) -> bool:
    """As in `x IS NULL OR x IS NOT NULL`."""

    def plain(node: Any) -> tuple[bool, type, Any, Any]:
        is_negated = isinstance(node, exp.Not)
        node = node.this.unnest() if is_negated else node
        is_negated ^= isinstance(node, exp.NEQ) or bool(node.args.get("negate"))
        kind = exp.EQ if isinstance(node, exp.NEQ) else type(node)
        return is_negated, kind, node.this, node.expression

    first, second = plain(a), plain(b)
    return first[0] != second[0] and first[1] in (exp.Is, exp.EQ) and first[1:] == second[1:]

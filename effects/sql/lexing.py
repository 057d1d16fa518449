"""Cuts SQL into tokens as one kind of database would. Kinds disagree on where strings and comments end."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

Lexicon = frozenset[str]

# Each habit, and what a text must hold for the habit to matter.
_HABITS = {
    "backslashes": r"\\",
    "backslashes_in_names": r"\\",
    "escape_strings": r"'\s*'|[eE]'|'\s*(--|/\*)",
    "hash_comments": "#",
    "slash_comments": "//",
    "nested_comments": r"/\*",
    "mysql_comments": r"/\*|--",
    "return_ends_comments": r"\r",
    "dollar_quotes": r"\$",
    "backticks": "`",
    "brackets": r"\[",
    "doubled_brackets": r"\]\]",
    "variables": r"[$@:#]",
    "triple_quotes": "'''|\"\"\"",
    "q_quotes": "[qQ]'",
}
_POSTGRES = "escape_strings nested_comments dollar_quotes return_ends_comments"
_MYSQL = "hash_comments mysql_comments backticks"
_ESCAPING = "backslashes backslashes_in_names"
LEXICONS: dict[str, Lexicon] = {
    name: frozenset(habits.split())
    for name, habits in {
        "postgres": _POSTGRES,
        "mysql": f"{_MYSQL} {_ESCAPING}",
        "sqlite": "backticks brackets variables",
        "tsql": "nested_comments brackets doubled_brackets return_ends_comments",
        "oracle": "q_quotes",
        "snowflake": "backslashes slash_comments dollar_quotes return_ends_comments",
        "bigquery": f"{_ESCAPING} hash_comments backticks triple_quotes return_ends_comments",
        "clickhouse": f"{_ESCAPING} hash_comments slash_comments nested_comments backticks dollar_quotes",
        "spark": f"{_ESCAPING} nested_comments backticks return_ends_comments",
        "postgres without standard_conforming_strings": f"{_POSTGRES} backslashes",
        "mysql with ANSI_QUOTES": f"{_MYSQL} backslashes",
        "mysql with NO_BACKSLASH_ESCAPES": _MYSQL,
        "duckdb": _POSTGRES,
    }.items()
}
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    # word, name (quoted), string, number, variable, symbol, comment or group (in parentheses); `broken` is a
    # syntax error, and `odd` is something that servers of one kind may read in several ways.
    kind: str
    # A word in lower case, or a symbol; "" for the rest, so that nothing quoted passes for a keyword.
    key: str
    # Without its quotes.
    text: str
    start: int
    end: int
    inner: "tuple[Token, ...]" = ()


def lexicons_for(text: str, dialect: str | None) -> list[Lexicon]:
    """One for each way in which this text might be read, the dialect's first."""
    habits = {habit for habit, sign in _HABITS.items() if re.search(sign, text)}
    distinct: dict[Lexicon, Lexicon] = {}
    for lexicon in (LEXICONS.get(dialect or "", LEXICONS["postgres"]), *LEXICONS.values()):
        distinct.setdefault(lexicon & habits, lexicon)
    return list(distinct.values())


def _quoted(mark: str, backslashes: bool) -> str:
    if backslashes:
        return rf"{mark}(?:[^{mark}\\]++|\\.|{mark}{mark})*+{mark}"
    return rf"{mark}(?:[^{mark}]++|{mark}{mark})*+{mark}"


@cache
def _pattern(lexicon: Lexicon) -> re.Pattern[str]:
    rest_of_line = r"[^\n\r]*" if "return_ends_comments" in lexicon else r"[^\n]*"
    rules = [  # (the habit that it needs, the kind of token, its pattern)
        ("mysql_comments", "odd", r"/\*M?!\d*|/\*\+(?=[^*]{0,999}+(?!\*/))|/\*\+(?=[^*]*?['\"`;\\])"),
        ("mysql_comments", "symbol", r"-(?=-[^\x00-\x20\x7f])"),
        ("", "comment", f"--{rest_of_line}"),
        ("hash_comments", "comment", f"#{rest_of_line}"),
        ("slash_comments", "comment", f"//{rest_of_line}"),
        ("nested_comments", "nested", r"/\*"),
        ("", "comment", r"/\*.*?\*/"),
        (
            "triple_quotes",
            "string",
            "|".join(rf"{q * 3}(?:[^\\{q}]++|\\.|{q}(?!{q}{q}))*+{q * 3}" for q in "'\""),
        ),
        ("triple_quotes", "broken", "(?:'''|\"\"\").*"),
        (
            "q_quotes",
            "string",
            r"[nN]?[qQ]'(?:\[.*?\]|\(.*?\)|\{.*?\}|<.*?>|(?P<mark>[^\[({<]).*?(?P=mark))'",
        ),
        ("q_quotes", "broken", r"[nN]?[qQ]'.*"),
        ("escape_strings", "string", "[eE]" + _quoted("'", True)),
        ("escape_strings", "broken", "[eE]'.*"),
        ("", "odd", r"[uU]&(?=['\"])|:::"),
        ("", "string", "[nNxXbB]?" + _quoted("'", "backslashes" in lexicon)),
        ("", "name", _quoted('"', "backslashes_in_names" in lexicon)),
        ("backticks", "name", r"`(?:[^`\\]++|``)*+`"),
        ("backticks", "odd", _quoted("`", False)),
        ("doubled_brackets", "name", r"\[(?:[^\]]++|\]\])*+\]"),
        ("brackets", "name", r"\[[^\]]*+\]"),
        ("brackets", "broken", r"\[.*"),
        ("dollar_quotes", "dollars", r"\$(?:[A-Za-z_\x80-\U0010ffff][\w\x80-\U0010ffff]*+)?\$"),
        ("variables", "variable", r"[$@:#][\w$](?:[\w$]|::)*+(?:\([^ \t-\r)]*+\)?)?"),
        ("", "broken", r"(?:['\"]|/\*).*"),
        (
            "",
            "number",
            r"(?>0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?![\w$])",
        ),
        ("", "odd", r"[0-9][\w$.]*"),
        ("", "word", r"[^\W0-9][\w$]*"),
        ("", "variable", r"(?:@@?|\$)[\w$]+"),
        ("", "symbol", r"::|:=|[-+*/<>=~!@#%^&|?(),;.:\[\]{}]"),
        ("", "broken", "."),
    ]
    choices = [
        f"(?P<{kind}_{n}>{rule})" for n, (habit, kind, rule) in enumerate(rules) if habit in {"", *lexicon}
    ]
    return re.compile(rf"[ \t-\r]*+(?:{'|'.join(choices)})", re.DOTALL)


def scan(text: str, lexicon: Lexicon, place: int = 0) -> Iterator[Token]:
    match = _pattern(lexicon).match
    previous = ""
    while found := match(text, place):
        group = found.lastgroup or ""
        kind, value = group.partition("_")[0], found[group]
        start, place = found.span(group)
        key = ""
        if kind == "word":
            key = value.lower() if value.isascii() else value
        elif kind == "symbol":
            key = value
        elif kind == "name":
            value = value[1:-1].replace(value[-1] * 2, value[-1])
        elif kind == "string":
            value = value.lstrip("eEnNxXbBqQ")[1:-1].replace("''", "'")
            if previous == "string" and "escape_strings" in lexicon:
                kind = "odd"  # Postgres joins the two, and reads the second by the rules of the first
        elif kind == "dollars":
            end = text.find(value, place)
            kind, value, place = ("string", text[place:end], end + len(value)) if end >= 0 else _rest(text)
        elif kind == "nested":
            kind, value, place = _nested_comment(text, place)
        if kind != "comment":
            previous = kind
        yield Token(kind, key, value, start, place)


def _rest(text: str) -> tuple[str, str, int]:
    return "broken", "", len(text)


def _nested_comment(text: str, place: int) -> tuple[str, str, int]:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, place):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return "comment", "", edge.end()
    return _rest(text)

"""Tokens as statements, and small ways to look at one."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from effects.sql.lexing import Lexicon, Token, scan

MOST_TOKENS = 10_000
DEEPEST = 32

Tokens = tuple[Token, ...]
NOTHING = Token("", "", "", 0, 0)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ROUTINES = words("function procedure proc trigger event macro rule")
_OPENS_BODY = words(
    "atomic select insert update delete replace declare set if with return call drop truncate"
)
_NOT_A_BLOCK = words("if loop while repeat")
# SQL Server needs no semicolon between statements.
_MAY_RUN_ON = words("select insert update delete drop truncate set use begin if declare print")
_STARTS_ANEW = {("delete", "from"), ("truncate", "table"), ("drop", "table"), ("drop", "database")}


class Statement(NamedTuple):
    tokens: Tokens
    # "", "broken" or "odd", as for tokens.
    flaw: str


def split(text: str, lexicon: Lexicon) -> tuple[tuple[Statement, ...], bool]:
    """The statements, and whether those are all of them."""
    scanned = list(islice(scan(text, lexicon), MOST_TOKENS + 1))
    is_whole = len(scanned) <= MOST_TOKENS
    pieces: list[list[Token]] = [[]]
    for token in scanned:
        if token.key == ";":
            pieces.append([])
        elif token.kind != "comment":
            pieces[-1].append(token)
    statements = [_grouped(piece) for piece in pieces[: None if is_whole else -1] if piece]
    return tuple(part for each in _with_bodies(statements) for part in _apart(each)), is_whole


def _grouped(tokens: list[Token]) -> Statement:
    levels: list[list[Token]] = [[]]
    flaws = {token.kind for token in tokens}

    def close(end: int) -> None:
        inner = tuple(levels.pop())
        levels[-1][-1] = Token("group", "(", "", levels[-1][-1].start, end, inner)

    for token in tokens:
        if token.key == ")" and len(levels) > 1:
            close(token.end)
        elif token.key == "(" and len(levels) > DEEPEST:
            flaws.add("odd")
            break
        elif token.key == ")":
            flaws.add("broken")
            levels[-1].append(token)
        elif not (token.kind == "odd" and token.text.startswith("/*")):  # MySQL runs what is in /*! */
            levels[-1].append(token)
            if token.key == "(":
                levels.append([])
    while len(levels) > 1:
        flaws.add("broken")
        close(tokens[-1].end)
    return Statement(
        tuple(levels[0] or tokens), next((flaw for flaw in ("odd", "broken") if flaw in flaws), "")
    )


def _with_bodies(statements: list[Statement]) -> list[Statement]:
    """The semicolons between a routine's BEGIN and END don't end its definition."""
    done: list[Statement] = []
    waiting: list[Statement] = []
    depth = 0
    for statement in statements:
        tokens = statement.tokens
        if waiting or (tokens[0].key == "create" and find(tokens[:12], ROUTINES) is not None):
            for n, token in enumerate(tokens):
                following = at(tokens, n + 1).key
                opens_case = depth and token.key == "case" and at(tokens, n - 1).key != "end"
                if opens_case or (token.key == "begin" and following in _OPENS_BODY):
                    depth += 1
                elif depth and token.key == "end" and following not in _NOT_A_BLOCK:
                    depth -= 1
        waiting.append(statement)
        if not depth:
            flaw = max(each.flaw for each in waiting)
            done.append(Statement(tuple(token for each in waiting for token in each.tokens), flaw))
            waiting = []
    return done + waiting


def _apart(statement: Statement) -> list[Statement]:
    tokens = statement.tokens
    if tokens[0].key not in _MAY_RUN_ON:
        return [statement]
    cuts = [
        n
        for n in range(1, len(tokens) - 1)
        if (tokens[n].key, tokens[n + 1].key) in _STARTS_ANEW and tokens[n - 1].key not in (".", "as", ",")
    ]
    return [Statement(tokens[a:b], statement.flaw) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


def at(tokens: Tokens, place: int) -> Token:
    return tokens[place] if 0 <= place < len(tokens) else NOTHING


def keys(tokens: Tokens) -> str:
    """For matching with a pattern: keywords and symbols as they are, and _ for anything else."""
    return " ".join(token.key or "_" for token in tokens)


def find(tokens: Tokens, wanted: Collection[str], start: int = 0) -> int | None:
    """Outside parentheses, and not as the column in `t.where`."""
    return next(
        (n for n in range(start, len(tokens)) if tokens[n].key in wanted and at(tokens, n - 1).key != "."),
        None,
    )


def until(tokens: Tokens, wanted: Collection[str]) -> Tokens:
    return tokens[: find(tokens, wanted)]


def after(tokens: Tokens, wanted: Collection[str]) -> Tokens:
    place = find(tokens, wanted)
    return () if place is None else tokens[place + 1 :]


def skip(tokens: Tokens, unwanted: Collection[str]) -> Tokens:
    """Without leading keywords. The last token stays, since a table may be named like one."""
    place = 0
    while place < len(tokens) - 1 and tokens[place].key in unwanted and tokens[place + 1].key != ".":
        place += 1
    return tokens[place:]


def listed(tokens: Tokens, separators: Collection[str] = (",",)) -> list[Tokens]:
    cuts = [n for n, token in enumerate(tokens) if token.key in separators]
    return [tokens[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(tokens)], strict=True) if a + 1 < b]


def take_name(tokens: Tokens) -> tuple[str, Tokens]:
    """A name such as public.users, and what follows it."""
    if at(tokens, 0).kind in ("", "group"):
        return "(unnamed)", tokens
    end = 2 if tokens[0].kind == "symbol" else 1  # SQL Server's #temporary
    while at(tokens, end).key in (".", "@"):
        end += 2
    return "".join(token.text for token in tokens[:end]), tokens[end:]


def levels_of(tokens: Tokens) -> Iterator[Tokens]:
    """The tokens, and what is in each pair of parentheses below them."""
    waiting = [tokens]
    for level in waiting:
        yield level
        waiting += [token.inner for token in level if token.inner]

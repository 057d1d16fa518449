"""Tells statements apart by their leading keywords, and follows those that hold others."""

import re
from collections import Counter
from collections.abc import Callable

from effects.sql import definitions, rows, sessions
from effects.sql.expressions import check_secret, look_through, may_name_a_file, read_table, use_file
from effects.sql.functions import SECRET_SETTING
from effects.sql.lexing import LEXICONS
from effects.sql.reading import Reading
from effects.sql.syntax import (
    NOTHING,
    Statement,
    Tokens,
    after,
    at,
    find,
    keys,
    levels_of,
    skip,
    split,
    take_name,
    words,
)

DEEPEST = 8
_QUERIES = words("select with values table from (")
_CHANGES = words("insert update delete merge replace upsert")
_EXPLAIN_OPTIONS = words(
    "analyze analyse verbose query plan extended partitions format = json tree traditional"
)
_STARTS_STEP = words("begin then else loop")
_UPKEEP = {
    "vacuum": "Tidies up the storage of {}",
    "optimize": "Tidies up the storage of {}",
    "cluster": "Rewrites the storage of {}",
    "repair": "Repairs {}",
    "analyze": "Updates the statistics of {}",
    "analyse": "Updates the statistics of {}",
    "reindex": "Rebuilds the indexes of {}",
    "refresh": "Refreshes {}",
    "checkpoint": "Flushes {} to disk",
    "lock": "Locks {}",
}
_UPKEEP_OPTIONS = words(
    "( full freeze verbose analyze table tables concurrently materialized view only local"
)
_OTHER_WRITES = {
    "comment": "Sets a comment {}",
    "rename": "Renames {}",
    "kill": "Ends the connection or query {}",
    "notify": "Signals the programs that listen to {}",
    "listen": "Listens to {}",
    "unlisten": "Stops listening to {}",
    "flush": "Flushes {}",
    "unlock": "Unlocks {}",
    "discard": "Resets the connection: {}",
    "deallocate": "Forgets the prepared statement {}",
    "reassign": "Hands over what is {}",
    "detach": "Closes the attached database {}",
}


def follow(reading: Reading, statement: Statement) -> None:
    tokens = statement.tokens
    _statement(reading, tokens)
    for level in levels_of(tokens):
        for token in level:
            if token.kind in ("word", "name", "string"):
                check_secret(reading, token.text)
    if statement.flaw:
        reading.unknown(tokens, "syntax" if statement.flaw == "broken" else "")


def _statement(reading: Reading, tokens: Tokens) -> None:
    first = at(tokens, 0)
    if reading.depth >= DEEPEST or not tokens:
        reading.unknown(tokens)
        return
    reading.depth += 1
    if first.key in _QUERIES:
        _query(reading, tokens)
    elif first.key in _HANDLERS:
        _HANDLERS[first.key](reading, _without_changes(reading, tokens) if first.key in _CHANGES else tokens)
    elif first.key in _UPKEEP:
        _upkeep(reading, tokens)
    elif first.key in _OTHER_WRITES:
        reading.add("write", _OTHER_WRITES[first.key], reading.quote(tokens[1:]))
    else:
        # These start what another kind of database takes for a comment.
        reading.unknown(tokens, "syntax" if first.key in ("-", "#", "/") else "")
    reading.depth -= 1


def _without_changes(reading: Reading, tokens: Tokens) -> Tokens:
    """Follows the changes that stand in parentheses, as in a WITH, and leaves the parentheses empty."""
    kept = []
    for token in tokens:
        if inner := token.inner:
            if _is_change(inner) or (inner[0].key == "with" and _main_change(inner)):
                _statement(reading, inner)
                token = token._replace(inner=())
            else:
                token = token._replace(inner=_without_changes(reading, inner))
        kept.append(token)
    return tuple(kept)


def _is_change(tokens: Tokens) -> bool:
    """Not a column of that name, nor the functions insert() and replace()."""
    following = at(tokens, 1)
    is_function = following.kind == "group" and tokens[0].key in ("insert", "replace")
    return tokens[0].key in _CHANGES and following.kind not in ("", "symbol") and not is_function


def _main_change(tokens: Tokens) -> int | None:
    """Where the change starts in `WITH … DELETE …`."""
    place = find(tokens, _CHANGES | {"select"})
    while place is not None and (tokens[place - 1].key in ("with", "recursive", ",")):
        place = find(tokens, _CHANGES | {"select"}, place + 1)
    return place if place is not None and tokens[place].key != "select" else None


def _query(reading: Reading, tokens: Tokens, *, is_filling: bool = False) -> None:
    since = len(reading.acts)
    query = reading.grammar.query(tokens)
    place = _main_change(tokens) if tokens[0].key == "with" else None
    if place:
        _statement(reading, tokens[place:])
    rest = _without_changes(reading, tokens[:place])
    look_through(reading, rest, query.aliases if query else Counter(), is_query=not is_filling)
    is_changing = any(act.verb not in ("read", "run") for act in reading.acts[since:])
    changed = {act.target for act in reading.acts[since:]}
    for table in query.tables if query else ():
        if table not in changed:
            read_table(reading, table)
    if query is None and not (is_changing or is_filling):
        reading.unknown(tokens, "" if may_name_a_file(tokens) else "syntax")
    elif len(reading.acts) == since:
        reading.add("read", "Looks up {}", reading.quote(tokens[1:] if tokens[0].key == "select" else tokens))


def _explain(reading: Reading, tokens: Tokens) -> None:
    rest = tokens[1:]
    if at(rest, 0).kind == "group" and len(rest) > 1 and at(rest[0].inner, 0).key not in _QUERIES | _CHANGES:
        rest = rest[1:]
    rest = skip(rest, _EXPLAIN_OPTIONS)
    options = tokens[: len(tokens) - len(rest)]
    if any(token.text.lower() in ("analyze", "analyse") for level in levels_of(options) for token in level):
        since = len(reading.acts)
        _statement(reading, rest)
        if any(act.verb != "read" for act in reading.acts[since:]):
            reading.warnings.append("EXPLAIN ANALYZE really runs the statement.")
    elif at(rest, 0).key in _QUERIES | _CHANGES and len(rest) > 1:
        since = len(reading.acts)
        _statement(reading, rest)
        # Planning may already call functions and open files.
        reading.acts[since:] = [
            act for act in reading.acts[since:] if act.verb == "run" or act.about in ("call", "url", "file")
        ]
        reading.add("read", "Shows the plan for {}", reading.quote(rest), ", without running it")
    elif rest and len(take_name(rest)[1]) <= 1 and rest[-1].kind != "group":
        read_table(reading, take_name(rest)[0])
    else:
        reading.unknown(tokens)


def _upkeep(reading: Reading, tokens: Tokens) -> None:
    if tokens[0].key == "analyze" and find(tokens[:5], _CHANGES | {"select"}) is not None:
        _explain(reading, (NOTHING, *tokens))  # MariaDB's spelling
    elif tokens[0].key == "vacuum" and (copy := after(tokens, ("into",))):
        use_file(reading, "write", copy[0].text)
    else:
        rest = skip((*tokens[1:], NOTHING), _UPKEEP_OPTIONS)[:-1]
        reading.add("write", _UPKEEP[tokens[0].key], reading.quote(rest) if rest else "the whole database")


def _copy(reading: Reading, tokens: Tokens) -> None:
    place = find(tokens, ("from", "to"))
    if place is None or place < 2:
        reading.unknown(tokens)
        return
    is_export, end = tokens[place].key == "to", at(tokens, place + 1)
    if not is_export:
        reading.add("write", "Adds rows to {}", take_name(tokens[1:])[0], about="table")
    elif tokens[1].kind == "group":
        _statement(reading, tokens[1].inner)
    else:
        read_table(reading, take_name(skip(tokens[1:], ("binary",)))[0])
    if end.key == "program":
        reading.add("run", "Runs the shell command {}", at(tokens, place + 2).text)
    elif end.key not in ("stdin", "stdout", "pstdin", "pstdout"):
        use_file(reading, "write" if is_export else "read", end.text or reading.quote((end,)))
    look_through(reading, after(tokens[place:], ("where",)), Counter(), is_query=False)


def _create(reading: Reading, tokens: Tokens) -> None:
    if query := definitions.create(reading, tokens):
        if query[0].key in _QUERIES:
            _query(reading, query, is_filling=True)
        elif query[0].key == "execute":
            _statement(reading, query)


def _do(reading: Reading, tokens: Tokens) -> None:
    body = next((token for token in tokens if token.kind == "string"), None)
    reading.add("run", "Runs a block of code: {}", reading.quote(tokens[1:]))
    if body is None or reading.depth > 1:
        return
    reading.has_quoted_body = True
    inner = Reading(body.text, reading.grammar, depth=reading.depth)
    for step, _ in split(body.text, LEXICONS["postgres"])[0]:
        place = find(step, ("drop", "delete", "truncate", "update", "alter"))
        if place is not None and (place == 0 or step[place - 1].key in _STARTS_STEP):
            _statement(inner, step[place:])
    reading.acts += [act for act in inner.acts if act.verb in ("drop", "delete", "overwrite")]


def _call(reading: Reading, tokens: Tokens) -> None:
    reading.add("run", "Runs the stored code {}", reading.quote(tokens[1:]))


def _prepare(reading: Reading, tokens: Tokens) -> None:
    """What is prepared, or given a cursor, is taken to run."""
    reading.add("run", "Prepares {} to run later", at(tokens, 1).text)
    if rest := after(tokens, ("as", "for")):
        _statement(reading, rest)


def _attach(reading: Reading, tokens: Tokens) -> None:
    path = at(skip(tokens[1:], ("database", "if", "not", "exists")), 0).text
    reading.add("write", "Opens or creates the database {}", path, about="file")
    look_through(reading, tokens[1:], Counter(), is_query=False)


def _summarize(reading: Reading, tokens: Tokens) -> None:
    _explain(reading, tokens) if at(tokens, 1).key not in _QUERIES else _query(reading, tokens[1:])


def _show(reading: Reading, tokens: Tokens) -> None:
    what = reading.quote(tokens[1:])
    if keys(tokens[1:3]).startswith(("grants", "create user", "create server")) or SECRET_SETTING.search(
        what
    ):
        reading.secrets.append(f"SHOW {what} may reveal passwords.")
    if at(tokens, 1).key in _QUERIES - {"table"} or re.fullmatch(
        r"show (table )?_|show \S+ \. \S+", keys(tokens)
    ):
        _explain(reading, tokens)  # to DuckDB, it means DESCRIBE
    else:
        reading.add("read", "Shows {}", what)
        look_through(reading, skip(tokens[1:], ("create",)), Counter(), is_query=True)


_HANDLERS: dict[str, Callable[[Reading, Tokens], None]] = {
    key: handler
    for names, handler in [
        ("insert replace upsert", rows.insert),
        ("update", rows.update),
        ("delete", rows.delete),
        ("merge", rows.merge),
        ("truncate", rows.truncate),
        ("load", rows.load),
        ("create", _create),
        ("alter", definitions.alter),
        ("drop", definitions.drop),
        ("grant revoke", definitions.grant),
        ("explain describe desc", _explain),
        ("summarize", _summarize),
        ("copy", _copy),
        ("do", _do),
        ("call exec execute", _call),
        ("prepare declare", _prepare),
        ("attach", _attach),
        ("show", _show),
        ("set reset", sessions.setting),
        ("use", sessions.use),
        ("pragma", sessions.pragma),
        ("begin start commit end rollback abort savepoint release", sessions.transaction),
    ]
    for key in names.split()
}

"""Statements that change rows."""

from collections import Counter

from effects.sql.expressions import look_through, use_file
from effects.sql.reading import Reading
from effects.sql.syntax import Tokens, after, at, find, keys, listed, skip, take_name, until, words

_MODIFIERS = words(
    "low_priority high_priority delayed quick ignore only or rollback abort replace fail top ( percent"
)
_ENDS_CONDITION = words("returning order limit option")
_JOINS = words(", join straight_join")


def _extent(reading: Reading, tokens: Tokens) -> str | None:
    """Which rows, as the end of a sentence. None for every row."""
    condition = until(after(tokens, ("where",)), _ENDS_CONDITION)
    if condition and not reading.grammar.always_holds(condition):
        return f" where {reading.quote(condition)}"
    if condition:
        reading.warnings.append(f"The condition {reading.quote(condition)} holds for every row.")
    if at(limit := after(tokens, ("limit",)), 0).kind == "number":
        return f", at most {limit[0].text}"
    if at(tokens, 1).key == "top" and at(tokens, 3).key != "percent":
        return f", at most {reading.quote(at(tokens, 2).inner)}"
    if find(tokens, ("join",)) is not None and find(tokens, ("left", "right", "cross", "full")) is None:
        joined_on = until(after(tokens, ("on",)), ("set", "where", "join", *_ENDS_CONDITION))
        if joined_on and not reading.grammar.always_holds(joined_on):
            return f" where {reading.quote(joined_on)}"
    return None


def _tables(sources: Tokens) -> dict[str, str]:
    """By alias and by name."""
    tables = {}
    for source in listed(sources, _JOINS):
        name, rest = take_name(skip(source, ("only",)))
        tables[name.lower()] = tables[at(skip(rest, ("as",)), 0).text.lower()] = name
    return tables


def delete(reading: Reading, tokens: Tokens) -> None:
    rest = until(skip(tokens[1:], _MODIFIERS), ("where", "output", *_ENDS_CONDITION))
    if at(rest, 0).key == "from":
        rest = rest[1:]
    tables = _tables(after(rest, ("from", "using")))
    extent = _extent(reading, tokens)
    for target in listed(until(rest, ("from", "using"))) or [()]:
        name = take_name(skip(target, ("only",)))[0].removesuffix(".*")
        says = "Deletes every row of {}" if extent is None else "Deletes rows of {}"
        reading.add("delete", says, tables.get(name.lower(), name), extent or "", about="table")
    look_through(reading, tokens, _aliases(reading, tokens), is_query=False)


def update(reading: Reading, tokens: Tokens) -> None:
    sources = until(skip(tokens[1:], _MODIFIERS), ("set",))
    tables = _tables(until(after(tokens, ("from",)), ("where",))) if len(sources) == 1 else _tables(sources)
    first = take_name(sources)[0]
    columns: dict[str, list[str]] = {}
    for assignment in listed(until(after(tokens, ("set",)), ("from", "where", *_ENDS_CONDITION))):
        if find(assignment, ("=",)) is not None:
            for column in listed(assignment[0].inner) or [assignment]:
                owner, _, name = take_name(column)[0].rpartition(".")
                table = tables.get(owner.lower()) if owner else None
                columns.setdefault(table or tables.get(first.lower(), first), []).append(name)
    extent = _extent(reading, tokens)
    for table, names in (columns or {first: ["values"]}).items():
        what = ", ".join(names) if len(names) <= 3 else f"{len(names)} columns"
        if extent is None:
            reading.add("overwrite", f"Overwrites {what} in every row of {{}}", table, about="table")
        else:
            reading.add(
                "write", f"Changes {what} in rows of {{}}", table, extent, lasting=True, about="table"
            )
    look_through(reading, tokens, _aliases(reading, tokens), is_query=False)


def insert(reading: Reading, tokens: Tokens) -> None:
    named = skip(tokens[1:], _MODIFIERS | {"into", "overwrite", "table"})
    table, rest = take_name(named)
    opening = keys(tokens[: len(tokens) - len(named)]).split()
    if "overwrite" in opening:
        reading.add("overwrite", "Replaces every row of {}", table, about="table")
    elif {"replace", "upsert"} & set(opening) or find(rest, ("update",)) is not None:
        reading.add("write", "Adds or replaces rows in {}", table, lasting=True, about="table")
    else:
        reading.add("write", "Adds rows to {}", table, about="table")
    rest = rest[2:] if at(rest, 0).key == "as" else rest
    if find(rest, ("exec", "execute")) is not None:
        reading.unknown(tokens)
    look_through(reading, rest, _aliases(reading, tokens) + Counter(["value"]), is_query=False)


def merge(reading: Reading, tokens: Tokens) -> None:
    table = take_name(skip(tokens[1:], _MODIFIERS | {"into"}))[0]
    source = at(after(tokens, ("using",)), 0).text or "a query"
    if find(tokens, ("delete",)) is not None:
        reading.add("delete", "Deletes rows of {}", table, f" by comparing it with {source}", about="table")
    if find(tokens, ("update", "insert")) is not None or find(tokens, ("delete",)) is None:
        reading.add("write", f"Merges rows from {source} into {{}}", table, lasting=True, about="table")
    look_through(reading, tokens, _aliases(reading, tokens), is_query=False)


def _aliases(reading: Reading, tokens: Tokens) -> Counter[str]:
    """A plain list of values has none, and may be long."""
    query = None if find(tokens, ("from", "using")) is None else reading.grammar.query(tokens)
    return query.aliases if query else Counter()


def truncate(reading: Reading, tokens: Tokens) -> None:
    more = " and of every table that refers to it" if tokens[-1].key == "cascade" else ""
    for target in listed(tokens[1:]) or [()]:
        name = take_name(skip(target, ("table", "only", "if", "exists")))[0]
        reading.add("delete", "Deletes every row of {}", name, more, about="table")


def load(reading: Reading, tokens: Tokens) -> None:
    if at(tokens, 1).key not in ("data", "xml"):
        reading.add("run", "Loads the extension {}", reading.quote(tokens[1:]))
        return
    use_file(reading, "read", at(after(tokens, ("infile",)), 0).text)
    table = take_name(after(tokens, ("table",)))[0]
    reading.add(
        "write", "Adds rows to {}", table, lasting=find(tokens, ("replace",)) is not None, about="table"
    )

"""Statements that create, change and drop tables and other objects, or say who may use them."""

import re

from effects.sql.reading import Reading
from effects.sql.syntax import ROUTINES, Tokens, after, at, find, keys, listed, skip, take_name, until, words

_KINDS = ROUTINES | words("""
table tables view index schema database sequence type domain extension role user group login policy
tablespace server publication subscription aggregate operator cast collation statistics language routine
synonym secret wrapper owned system
""")
_QUALIFIERS = words("materialized foreign temporary temp unique virtual")
_BEFORE_NAME = words("if not exists concurrently only")
_HOLDS_DATA = words("table tables database schema tablespace")
_NOT_DATA = re.compile(r"drop (not null|default|identity|expression)\b")
_PARTS = words("constraint index key partition check attribute")
_DESTROYS = re.compile(r"\b(drop\s+(table|schema|database)|delete\s+from|truncate)\b", re.I)


def _object(tokens: Tokens) -> tuple[str, str, Tokens]:
    """Its kind as a keyword and in words, and the tokens from its name on."""
    place = find(tokens[:14], _KINDS, 1)
    if place is None:
        return "", "object", tokens[1:]
    kind = tokens[place].key
    if kind == "event" and at(tokens, place + 1).key == "trigger":
        kind, place = "trigger", place + 1
    qualifier = tokens[place - 1].key
    label = f"{qualifier} {kind}" if qualifier in _QUALIFIERS else kind
    label = label.replace("temp ", "temporary ").replace("tables", "table") if kind != "tablespace" else label
    return kind, label, skip(tokens[place + 1 :], _BEFORE_NAME)


def _about(kind: str) -> str:
    return "table" if kind in ("table", "tables", "view") else ""


def drop(reading: Reading, tokens: Tokens) -> None:
    kind, label, rest = _object(tokens)
    more = " and everything in it" if kind in _HOLDS_DATA else ""
    if tokens[-1].key == "cascade":
        more += ", with all that depends on it"
    if kind == "owned":
        reading.add("drop", "Drops everything that {} owns", reading.quote(rest[1:]))
    elif not kind:
        reading.add("drop", "Drops {}", reading.quote(rest))
    else:
        for target in listed(rest) or [()]:
            reading.add("drop", f"Drops the {label} {{}}", take_name(target)[0], more, about=_about(kind))


def create(reading: Reading, tokens: Tokens) -> Tokens:
    """Returns the query that fills the new object, if there is one."""
    kind, label, rest = _object(tokens)
    name = take_name(rest)[0]
    replaces = keys(tokens[1:3]) in ("or replace", "or alter")
    if not kind:
        reading.unknown(tokens)
    elif kind == "index":
        table = take_name(skip(after(rest, ("on",)), _BEFORE_NAME))[0]
        what = "an index" if at(rest, 0).key == "on" else f"the {label} {name}"
        reading.add("write", f"Creates {what} on {{}}", table, about="table")
    elif replaces and kind in _HOLDS_DATA:
        reading.add("overwrite", f"Replaces the {label} {{}} and everything in it", name, about=_about(kind))
    else:
        says = f"Creates {'or replaces ' if replaces else ''}the {label} {{}}"
        reading.add("write", says, name, lasting=replaces, about=_about(kind))
    _warn_of_rights(reading, kind, rest)
    if kind in ROUTINES:
        body = reading.text[tokens[0].start : tokens[-1].end]
        reading.has_quoted_body |= any(reading.text[token.start] == "$" for token in rest)
        harm = ", and can delete data" if _DESTROYS.search(body) else ""
        reading.warnings.append(f"The code in {name} runs later{harm}.")
    elif kind == "table" or label == "materialized view":
        for n, token in enumerate(rest):
            if token.key == "select" or (token.key == "as" and n):
                return rest[n + (token.key == "as") :]
    return ()


def alter(reading: Reading, tokens: Tokens) -> None:
    kind, label, rest = _object(tokens)
    name, changes = take_name(rest)
    if kind == "system":
        reading.add("write", "Changes the server's settings: {}", reading.quote(rest), lasting=True)
        return
    if not kind:
        reading.add("write", "Changes {}", reading.quote(rest), lasting=True)
        return
    _warn_of_rights(reading, kind, changes)
    for change in listed(changes) or [()]:
        _change(reading, kind, label, name, change)


def _change(reading: Reading, kind: str, label: str, name: str, change: Tokens) -> None:
    about, opening = _about(kind), at(change, 0).key
    place = find(change, ("drop", "truncate", "delete", "discard") if opening != "add" else ("drop",))
    if place is not None and not _NOT_DATA.match(keys(change[place : place + 3])):
        what = change[place + 1 :]
        if change[place].key != "drop":
            reading.add("delete", "Deletes rows of {}", name, f": {reading.quote(change)}", about=about)
        elif at(what, 0).key == "primary":
            reading.add("drop", "Drops the primary key of {}", name, about=about)
        elif kind != "table":
            reading.add("drop", f"Drops {reading.quote(what)} from the {label} {{}}", name, about=about)
        else:
            part = next((token.key for token in what[:2] if token.key in _PARTS), "column")
            called = take_name(skip(what, _BEFORE_NAME | {part, "foreign"}))[0]
            reading.add("drop", f"Drops the {part} {called} of {{}}", name, about=about)
    elif keys(change[:2]) == "rename to":
        reading.add(
            "write", f"Renames the {label} {{}}", name, f" to {take_name(change[2:])[0]}", about=about
        )
    elif keys(change[:2]) == "add constraint":
        reading.add("write", f"Adds the constraint {take_name(change[2:])[0]} to {{}}", name, about=about)
    elif keys(change[:2]) == "add column":
        column = take_name(skip(change[2:], _BEFORE_NAME))[0]
        reading.add("write", f"Adds the column {column} to {{}}", name, about=about)
    else:
        secret = find(change, ("password", "identified")) if kind != "table" else None
        how = "sets its password" if secret is not None else reading.quote(change)
        lasting = opening not in ("add", "rename")
        reading.add("write", f"Changes the {label} {{}}", name, f": {how}", lasting=lasting, about=about)


def _warn_of_rights(reading: Reading, kind: str, tokens: Tokens) -> None:
    if kind in ("role", "user") and find(tokens, ("superuser",)) is not None:
        reading.warnings.append("Gives full control of the database server.")


def grant(reading: Reading, tokens: Tokens) -> None:
    is_given = tokens[0].key == "grant"
    rights = reading.quote(until(tokens[1:], ("to", "from")))
    people = reading.quote(until(after(tokens, ("to", "from")), ("identified", "with")))
    reading.add("write", f"Grants {rights} to {{}}" if is_given else f"Takes {rights} away from {{}}", people)

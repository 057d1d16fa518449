"""What can hide anywhere in a statement: calls, locks, INTO, files and further statements."""

import re
from collections import Counter

from effects.sql import functions
from effects.sql.lexing import Token
from effects.sql.reading import Reading
from effects.sql.syntax import Tokens, after, at, find, keys, levels_of, listed, skip, take_name, words

# Any of these may start another statement in SQL Server, with no semicolon before it.
_COMMANDS = words("""
insert update delete merge drop alter create truncate grant revoke deny exec execute kill shutdown backup
restore dbcc reconfigure waitfor checkpoint use set declare begin commit rollback writetext updatetext
setuser revert raiserror disable enable receive send procedure
""")
# After one of these, a word is a name or a value.
_EXPECTS_MORE = words("select from join where and or not by as on distinct when then , . = < > + - / |")
_LOCKING_HINTS = words("updlock xlock tablock tablockx holdlock")
_LOCKS = re.compile(r"for (update|share|no key update|key share)|lock in share")
_FILE = re.compile(r"/|\ufffd|\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx|txt|db|duckdb|avro|gz|zst)\b", re.I)
_URL = re.compile(r"\s*[A-Za-z][\w+.-]+:")


def look_through(reading: Reading, tokens: Tokens, aliases: Counter[str], *, is_query: bool) -> None:
    """`aliases` are names that may stand before a parenthesis, each so many times, without being calls."""
    for level in levels_of(tokens):
        for n, token in enumerate(level):
            if token.kind == "variable" and at(level, n + 1).key == ":=":
                _into(reading, (token,))
            if token.kind not in ("word", "name"):
                continue
            before, following = at(level, n - 1), at(level, n + 1)
            if following.kind == "group":
                if aliases[token.text.lower()] > 0 and before.key != ".":
                    aliases[token.text.lower()] -= 1
                else:
                    _call(reading, level, n)
            elif before.key == ".":
                _attribute(reading, level, n)
            if is_query and token.key and before.key != ".":
                _keyword(reading, level, n)


def _name(token: Token) -> str:
    return token.key or token.text


def _call(reading: Reading, level: Tokens, n: int) -> None:
    token, first = level[n], n
    while at(level, first - 1).key == "." and first > 1:
        first -= 2
    name = ".".join(_name(each) for each in level[first : n + 1 : 2]).removeprefix("pg_catalog.")
    arguments = level[n + 1].inner
    if first == n and (token.key in functions.NOT_CALLS or at(level, n - 1).key == "::"):
        return
    before = at(level, n - 1)
    follows_word = before.kind in ("word", "name") and before.key not in functions.NOT_CALLS
    if follows_word and token.key in functions.SECOND_KEYWORDS:
        return
    count = len(listed(arguments))
    if name == "last_insert_id" and arguments:
        reading.add("write", "Changes a setting with {}", reading.quote(level[first : n + 2]), about="call")
    elif functions.is_pure(name) and functions.ARGUMENT_COUNTS.get(name, count) == count:
        if name == "current_setting" and (
            keys(arguments[:2]) not in ("_", "_ ,") or _is_secret(arguments[0])
        ):
            reading.secrets.append("Reads a setting that may hold a password.")
    elif (
        name in functions.FILE_READERS
        and keys(arguments[:2]) in ("_", "_ ,")
        and arguments[0].kind == "string"
    ):
        use_file(reading, "read", arguments[0].text)
    elif not _known_call(reading, name, level[first : n + 2]):
        written = "".join(each.text for each in level[first : n + 1])
        reading.add("run", "Calls the function {}", written, about="call")


def _is_secret(setting: Token) -> bool:
    return setting.kind != "string" or bool(functions.SECRET_SETTING.search(setting.text))


def _known_call(reading: Reading, name: str, call: Tokens) -> bool:
    if name in functions.WRITERS:
        verb, says = functions.WRITERS[name]
        reading.add(verb, says, reading.quote(call), lasting=True, about="call")
    elif name in functions.SERVER_FILE_READERS:
        reading.add("read", "Reads the database server's files with {}", reading.quote(call), about="call")
        reading.secrets.append("Reads files on the database server, which may hold secrets.")
    else:
        return False
    return True


def _attribute(reading: Reading, level: Tokens, n: int) -> None:
    """Postgres takes x.f for f(x), and Oracle writes s.nextval."""
    name, owner = _name(level[n]), at(level, n - 2)
    if _known_call(reading, name, level[max(n - 2, 0) : n + 1]) or functions.is_pure(name):
        return
    is_table = _name(owner) == "pg_catalog" and at(level, n - 3).key in ("from", "join", ",", "table")
    is_suspect = name.startswith(("pg_", "dblink", "ts_stat")) and not name.startswith(
        ("pg_stat_st", "pg_buffercache")
    )
    if owner.kind == "group" or (is_suspect and not is_table):
        reading.add("run", "May call the function {}", level[n].text, about="call")


def _keyword(reading: Reading, level: Tokens, n: int) -> None:
    key, before, following = level[n].key, at(level, n - 1), at(level, n + 1)
    if key in _LOCKING_HINTS or (key in ("for", "lock") and _LOCKS.match(keys(level[n : n + 4]))):
        reading.add("write", "Locks {} against changes by others", "the rows that it reads")
    elif key == "into":
        _into(reading, level[n + 1 : n + 10])
    elif key == "next" and following.key == "value":
        _known_call(reading, "nextval", level[n : n + 4])
    elif key in _COMMANDS and before.kind and not _expects_more(level, n - 1):
        is_clause = (before.key, key) in (("for", "update"), ("key", "update"), ("character", "set"))
        is_function = key in ("insert", "truncate") and following.kind == "group"
        if not (is_clause or is_function or (key == "use" and following.key in ("index", "key"))):
            reading.unknown(level[n : n + 4])


def _expects_more(level: Tokens, n: int) -> bool:
    return level[n].key in _EXPECTS_MORE and not (level[n].kind == "word" and at(level, n - 1).key == ".")


def _into(reading: Reading, rest: Tokens) -> None:
    if at(rest, 0).key in ("outfile", "dumpfile"):
        use_file(reading, "write", at(rest, 1).text)
    elif at(rest, 0).kind == "variable":
        reading.add("write", "Sets the variable {}", rest[0].text)
    else:
        name = take_name(skip(rest, ("temp", "temporary", "unlogged", "table")))[0]
        reading.add("write", "Creates the table {} from a query", name, about="table")


def may_name_a_file(tokens: Tokens) -> bool:
    """In place of a table, in a query that could not be parsed."""
    sources = (
        source[0]
        for level in levels_of(tokens)
        if find(level, ("from", "join")) is not None
        for source in listed(after(level, ("from",)) or level, ("from", "join", ","))
    )
    return any(not source.key and _FILE.search(source.text) for source in sources)


def read_table(reading: Reading, name: str) -> None:
    if _FILE.search(name):  # DuckDB takes a file or an address for a table
        use_file(reading, "read", name)
    elif name.lower().rpartition(".")[2] in functions.WRITERS:
        reading.add("run", "May call the function {}", name, about="call")
    else:
        reading.add("read", "Reads the table {}", name, about="table")
        check_secret(reading, name.rpartition(".")[2])


def check_secret(reading: Reading, name: str) -> None:
    if name.lower() in functions.SECRET_TABLES:
        reading.secrets.append(f"Touches {name}, which may hold passwords.")


def use_file(reading: Reading, verb: str, path: str) -> None:
    if "\\" in path or "\ufffd" in path:
        reading.add("run", "Uses a file whose name Signoff can't make out: {}", path, about="call")
    elif _URL.match(path):
        reading.add(
            *(("fetch", "Fetches {}") if verb == "read" else ("send", "Uploads data to {}")),
            path,
            about="url",
        )
    else:
        reading.add(verb, f"{verb.title()}s the file {{}}", path, lasting=verb == "write", about="file")

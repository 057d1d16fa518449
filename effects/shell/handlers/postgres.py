"""psql with its backslash commands, and the programs that dump and restore a Postgres database."""

import re

from effects.shell.handlers.databases import (
    client_command,
    is_legible,
    line_end,
    place,
    run_file,
    run_sql,
    standard_input,
    tokens_from,
)
from effects.shell.invocation import ROLES, Invocation, handler
from effects.shell.words import Word

_COMMAND = re.compile(r"\\(!|[^\s\\]*)\s*(.*)", re.DOTALL)
_SENDS = {"g", "gx", "gdesc", "crosstabview"}
_LISTS = re.compile(r"(d[A-Za-z]{0,6}|l|list|z|sf|sv|lo_list|conninfo)[Sx+]{0,3}")
_LISTED = {
    "dt": "tables",
    "d": "tables",
    "l": "databases",
    "list": "databases",
    "dn": "schemas",
    "di": "indexes",
}
_LISTED |= {
    "du": "users",
    "dg": "users",
    "dv": "views",
    "df": "functions",
    "dx": "extensions",
    "ds": "sequences",
}
_DISPLAYS = re.compile(r"[xatHCTfhq?]|timing|pset|echo|qecho|warn|help|quit|p|print|errverbose|(un)?restrict")
_DISPLAY_VARIABLE = re.compile(
    r"(ON_ERROR_STOP|ON_ERROR_ROLLBACK|VERBOSITY|QUIET|ECHO(_HIDDEN)?|FETCH_COUNT) \w+"
)
# In an argument, these run a shell, start another command, or bring in a variable.
_ACTIVE = re.compile(r"[`\\]|(?<!:):[\w'\"{]")
_BARE_FILE = re.compile(
    r"\b(to|from)\s+(?!p?std(?:in|out)\b|program\b)([^\s'();]+)(?=[^()']*(\([^()]*\))?\s*$)", re.I
)


def _place(call: Invocation, operands: list[Word]) -> str:
    database = call.value("-d", "--dbname") or next(iter(operands), None)
    return place(call, database, call.value("-h", "--host"))


@handler("psql")
def psql(call: Invocation) -> None:
    where = _place(call, call.operands)
    for word in call.values("-o", "--output"):
        _output(call, word)
    for word in call.values("-v", "--set", "--variable"):
        if not word.exact or word.text.upper().startswith(("SINGLE", "PROMPT", "HIST")):
            call.unexplained.append(word)
    if call.has("-l", "--list"):
        call.findings.add("read", ("Lists ", where), "the databases")
    elif not call.has("-c", "--command", "-f", "--file"):
        _script(call, standard_input(call), where)
    for name, word in [(option.name, option.value) for option in call.options if option.value]:
        if name in ("-f", "--file"):
            _script(call, standard_input(call), where) if word == Word("-") else run_file(call, word, where)
        elif name in ("-c", "--command") and is_legible(call, word, "postgres", where):
            if word.text.startswith("\\"):
                where = _command(call, word.text, where)
            else:
                run_sql(call, word.text, "postgres", where)


def _output(call: Invocation, word: Word) -> None:
    if word.text.startswith("|"):
        call.findings.unknown(("Pipes its results to ", call.scope.where), word.text[1:].strip())
        ROLES["shell"](call, word.after(1))
    elif word.text:
        call.touch("write", word)


def _script(call: Invocation, word: Word, where: str) -> None:
    if not is_legible(call, word, "postgres", where):
        return
    text, start = word.text, 0
    waiting: list[str] = []
    while start < len(text):
        stop, last, colon = len(text), ";", -1
        for token in tokens_from(call, text, "postgres", start):
            if token.text == "\\" and token.kind == "broken":
                stop = token.start
                break
            if token.start == colon and token.kind != "symbol":
                call.findings.unknown(("Puts the psql variable ", " into its SQL"), token.text)
            last, colon = token.key, token.end if token.key == ":" else -1
        waiting.append(text[start:stop])
        start = line_end(text, stop)
        line = text[stop:start]
        name = found[1] if (found := _COMMAND.match(line)) else ""
        if name in _SENDS | {"gexec", "gset"}:
            waiting.append("\n;")
        elif line and last != ";":  # the statement goes on after it
            client_command(call, line, where)
        if name in ("c", "connect"):
            run_sql(call, "".join(waiting), "postgres", where)
            waiting = []
        if line:
            where = _command(call, line, where)
    run_sql(call, "".join(waiting), "postgres", where)


def _command(call: Invocation, line: str, where: str) -> str:
    """Returns the place where SQL runs from here on."""
    found = _COMMAND.match(line.strip())
    name, argument = found.groups() if found else ("", "")
    is_plain = not _ACTIVE.search(argument)
    if name == "!" and argument:
        call.findings.unknown(("Has psql run the shell command ", call.scope.where), argument)
        ROLES["shell"](call, Word(argument))
    elif name.lower() == "copy":
        run_sql(
            call,
            "COPY " + (_BARE_FILE.sub(r"\1 '\2'", argument) if len(argument) < 2000 else argument),
            "postgres",
            where,
        )
    elif name == "gexec":
        call.findings.unknown(("Runs ", where), "each result of a query as more SQL")
    elif name in ("o", "out", "g", "gx", "w", "write") and argument and is_plain and argument[0] != "(":
        _output(call, Word(argument.strip("'")))
    elif name in ("i", "include", "ir", "include_relative") and is_plain and argument:
        run_file(call, Word(argument.strip("'")), where)
    elif name in ("c", "connect") and re.fullmatch(r"\w[\w-]*;?", argument):
        return place(call, Word(argument.removesuffix(";")), call.value("-h", "--host"))
    elif _LISTS.fullmatch(name) and is_plain:
        kind = _LISTED.get(name.rstrip("S+"), f"objects (\\{name})")
        says, what = ("Describes ", argument) if argument else ("Lists ", f"the {kind}")
        call.findings.add("read", (says, where), what)
        if name.startswith(("deu", "dRs", "dconfig")):
            call.findings.secret(f"\\{name} may show passwords.")
    elif not (
        (_DISPLAYS.fullmatch(name) and is_plain)
        or (name in _SENDS | {"o", "out"} and not argument)
        or (name == "set" and _DISPLAY_VARIABLE.fullmatch(argument))
    ):
        client_command(call, line, where)
    return where


@handler("pg_dump")
def pg_dump(call: Invocation) -> None:
    tables = [word.text for word in call.values("-t", "--table")]
    is_schema = call.has("-s", "--schema-only")
    what = ", ".join(tables) or ("the tables" if is_schema else "everything")
    says = "Reads the definitions of " if is_schema else "Reads "
    call.findings.add("read", (says, _place(call, call.operands)), what)
    patterns = call.values("-t", "--table", "-n", "--schema")
    if any(not word.exact or re.search(r"pg_|^[^a-z]|[*?|\[]", word.text, re.I) for word in patterns):
        call.findings.secret("The dump may take in catalogues that hold passwords.")


@handler("pg_restore")
def pg_restore(call: Invocation) -> None:
    dump = call.operands[0].text if call.operands else "its input"
    if not call.has("-d", "--dbname") or call.has("-l", "--list"):
        call.findings.add("read", ("Shows what is in the dump from ", call.scope.where), dump)
    elif call.has("-c", "--clean"):
        call.findings.add(
            "drop", ("Drops and replaces ", _place(call, [])), f"all that the dump from {dump} holds"
        )
    else:
        call.findings.add("write", ("Restores the dump from ", _place(call, [])), dump, lasting=True)

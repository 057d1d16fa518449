"""The sqlite3 and duckdb shells, with their dot commands."""

import re

from effects.shell import files
from effects.shell.handlers.databases import (
    client_command,
    is_legible,
    line_end,
    run_file,
    run_sql,
    standard_input,
    tokens_from,
)
from effects.shell.invocation import ROLES, Invocation, handler
from effects.shell.words import Word

_SHOWS = {
    "tables": "Lists the tables",
    "table": "Lists the tables",
    "schema": "Shows the table definitions",
    "fullschema": "Shows the table definitions",
    "indexes": "Lists the indexes",
    "indices": "Lists the indexes",
    "databases": "Lists the attached databases",
    "dbinfo": "Shows the size and settings",
    "dump": "Reads everything",
}
_DISPLAYS = re.compile(
    r"mode|headers?|width|separator|nullvalue|timer|timeout|echo|eqp|bail|changes|stats|show|print|help|version|quit"
    r"|exit|maxrows|maxwidth"
)
# Alone on a line, these end a statement as a semicolon does.
_OTHER_ENDING = re.compile(r"^[ \t\r\f\v]*+(/(?!\*)|go\b)", re.I | re.M)


@handler("sqlite")
def sqlite(call: Invocation) -> None:
    dialect = "duckdb" if call.names[0] == "duckdb" else "sqlite"
    where = call.scope.where
    if call.operands and (database := call.operands[0]).text not in ("", ":memory:"):
        where = f" in {files.locate(call.scope, database).text}{where}"
        files.check(call.walker, call.scope, database, "read", "content")
        if database.many or re.match(
            r"[\w+]{2,}:(?![^?%]*\?(mode=ro|immutable=1)$)|(?!file)[\w+]{2,}:", database.text
        ):
            call.unexplained.append(database)  # an address, or several words of which the later are SQL
        elif database.text.startswith("file:"):
            files.check(call.walker, call.scope, Word(database.text[5:].partition("?")[0]), "read", "content")
    scripts = [*call.values("-c", "-s"), *call.operands[1:]]
    for word in call.values("-init", "-f"):
        run_file(call, word, where)
    # Given as an argument, a command takes in the lines below it too.
    call.unexplained += [
        word for word in [*call.values("-cmd"), *scripts] if re.match(r"\..*\n\s*\S", word.text)
    ]
    if not (scripts or call.has("-f", "-no-stdin")):
        scripts = [standard_input(call)]
    for word in [*call.values("-cmd"), *scripts]:
        if is_legible(call, word, dialect, where):
            _script(call, word.text, dialect, where)


def _script(call: Invocation, text: str, dialect: str, where: str) -> None:
    if found := _OTHER_ENDING.search(text):
        client_command(call, found[1], where)
    start = 0
    pieces = []
    while start < len(text):
        stop, last = len(text), ";"
        for token in tokens_from(call, text, dialect, start):
            if token.key == "." and last == ";" and text[token.start - 1 : token.start] in ("", "\n"):
                stop = token.start
                break
            last = token.key
        pieces.append(text[start:stop])
        start = line_end(text, stop)
        if stop < start:
            _command(call, text[stop:start], where)
    run_sql(call, "".join(pieces), dialect, where)


def _command(call: Invocation, line: str, where: str) -> None:
    name, *arguments = [each.strip("'\"") for each in line[1:].split()] or [""]
    is_plain = not any(each.startswith(("-", "|")) for each in arguments)
    # Those that show something put their arguments into SQL of their own.
    if name in _SHOWS and re.fullmatch(r"[\w\s.%*-]*;?\s*", " ".join(arguments)):
        says, _, what = _SHOWS[name].partition(" ")
        call.findings.add(
            "read", (f"{says} ", where), f"{what} of {' '.join(arguments)}" if arguments else what
        )
    elif name in ("shell", "system"):
        client_command(call, line, where)
        ROLES["shell"](call, Word(line.partition(name)[2]))
    elif name in ("output", "once", "backup", "save", "clone") and arguments and is_plain:
        if arguments[-1] != "stdout" or name != "output":
            call.touch("write", Word(arguments[-1]))
    elif name == "read" and arguments and is_plain:
        run_file(call, Word(arguments[0]), where)
    elif name == "import" and len(arguments) > 1 and "|" not in line:
        call.findings.add("write", ("Adds rows to ", where), arguments[-1])
    elif name == "restore" and arguments:
        call.findings.add("overwrite", ("Replaces everything with the backup ", where), arguments[-1])
    elif not (_DISPLAYS.fullmatch(name) or (name == "output" and not arguments)):
        client_command(call, line, where)

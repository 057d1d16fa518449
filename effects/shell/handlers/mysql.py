"""The clients of MySQL and MariaDB."""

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
from effects.shell.words import Word, spaced

_ADMIN_READS = {"ping", "status", "version", "processlist", "proc", "variables", "extended-status"}


@handler("mysql")
def mysql(call: Invocation) -> None:
    database = next(iter(call.operands), None) or call.value("-D", "--database")
    where = place(call, database, call.value("-h", "--host"))
    for word in call.values("--init-command"):
        _script(call, word, where)
    given = [word for word in call.values("-e", "--execute") if word.text]
    _script(call, spaced(given) if given else standard_input(call), where)


def _script(call: Invocation, word: Word, where: str) -> None:
    if not is_legible(call, word, "mysql", where):
        return
    text, start = word.text, 0
    pieces = []
    while start < len(text):
        stop, last = len(text), ";"
        for token in tokens_from(call, text, "mysql", start):
            if (token.kind, token.text) == ("broken", "\\") or (
                last == ";" and token.key in ("source", "system")
            ):
                stop = token.start
                break
            last = token.key
        pieces.append(text[start:stop])
        if text[stop : stop + 2] in ("\\G", "\\g"):
            pieces.append(";")
            start = stop + 2
        elif stop < len(text):
            # A semicolon ends some of these, so what follows one is read as SQL too.
            line = text[stop : line_end(text, stop)].partition(";")[0]
            _command(call, line, where)
            start = stop + len(line)
        else:
            break
    run_sql(call, "".join(pieces), "mysql", where)


def _command(call: Invocation, line: str, where: str) -> None:
    name, _, argument = line.partition(" ")
    if name.lower() in ("source", "\\.") and argument.strip():
        run_file(call, Word(argument.strip()), where)
        return
    client_command(call, line, where)
    if name.lower() in ("system", "\\!"):
        ROLES["shell"](call, Word(argument))


@handler("mysqldump")
def mysqldump(call: Invocation) -> None:
    operands, host = call.operands, call.value("-h", "--host")
    is_all = call.has("-A", "--all-databases")
    if is_all or call.has("-B", "--databases"):
        what, where = ", ".join(word.text for word in operands) or "every database", place(call, None, host)
    else:
        what = ", ".join(word.text for word in operands[1:]) or "everything"
        where = place(call, next(iter(operands), None), host)
    call.findings.add(
        "read", ("Reads the definitions of " if call.has("-d", "--no-data") else "Reads ", where), what
    )
    if is_all or any(not word.exact or word.text.lower() == "mysql" for word in operands):
        call.findings.secret("The dump may take in MySQL's own accounts, which hold passwords.")


@handler("mysqladmin")
def mysqladmin(call: Invocation) -> None:
    """It takes any number of commands in a row."""
    where = place(call, None, call.value("-h", "--host"))
    words = iter(call.operands)
    for word in words:
        name = word.text.lower() if word.exact else ""
        if name in _ADMIN_READS:
            call.findings.add("read", ("Asks the database server for ", where), name)
        elif name in ("create", "drop", "kill"):
            target = next(words, Word("…"))
            verb, before, after = {
                "create": ("write", "Creates the database ", ""),
                "drop": ("drop", "Drops the database ", " and everything in it"),
                "kill": ("write", "Ends the database connection ", ""),
            }[name]
            call.findings.add(verb, (before, after + where), target.text, known=target.exact)
        elif name == "password":
            next(words, None)
            call.findings.add("write", ("Changes ", where), "a database password", lasting=True)
        elif name in ("shutdown", "reload", "refresh") or name.startswith(("flush-", "start-", "stop-")):
            call.findings.add("write", ("Tells the database server to ", where), name)
        else:
            client_command(call, word.text, where)

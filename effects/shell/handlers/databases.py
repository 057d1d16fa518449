"""What database clients share: naming the database, and finding the SQL that they are given."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from effects.shell import files
from effects.shell.invocation import Invocation, role
from effects.shell.words import Word
from effects.sql import analyse_sql
from effects.sql.lexing import LEXICONS, Token, scan
from effects.urls import parse_url

_UNSEEN = "What {} stands for is only known when it runs."
_SETTING = re.compile(r"(\w{1,40})\s*=\s*'?([^\s&']*)")
# Any other setting in a connection string may name a file to write, or change how SQL is read.
_PLAIN_SETTINGS = re.compile(
    r"host(addr)?|port|dbname|user|password|ssl(mode|rootcert|cert|key)?|connect_timeout|application_name"
    r"|channel_binding|target_session_attrs|tls|authSource|replicaSet|retryWrites|w|appName|directConnection"
)
_ADDRESS_VARIABLE = re.compile(
    r"\$\{?((?:[A-Z]+_){0,4}(?:URL|URI|DSN|HOST|USER|PORT|DB|DATABASE|DB_NAME))\}?"
)


def place(call: Invocation, database: Word | None, host: Word | None) -> str:
    """Such as " in the database shop on db-1". `database` may be a connection string."""
    name, server = database.text if database else "", host.text if host else ""
    settings = ""
    if "://" in name:
        address = parse_url(name)
        path, _, settings = address.rest.partition("?")
        name, server = unquote(path.lstrip("/")), address.host or server
    elif "=" in name:
        name, settings = "", name
    found = dict(_SETTING.findall(settings))
    if database and ("%" in settings or not all(map(_PLAIN_SETTINGS.fullmatch, found))):
        call.unexplained.append(database)
    name, server = found.get("dbname", name), found.get("hostaddr") or found.get("host", server)
    _allow_inherited_address(call)
    if database and not database.exact and database not in call.unexplained:
        call.findings.doubt(_UNSEEN.format(name if name.startswith("$") else "the address"))
    return (
        (f" in the database {name}" if name else "") + (f" on {server}" if server else "") + call.scope.where
    )


def _allow_inherited_address(call: Invocation) -> None:
    """`psql "$DATABASE_URL"` could hold an option, but is nearly always what it says."""
    for word in list(call.unexplained):
        if (
            not word.exact
            and (found := _ADDRESS_VARIABLE.fullmatch(word.text))
            and found[1] not in call.scope.variables
        ):
            call.unexplained.remove(word)
            call.findings.doubt(_UNSEEN.format(word.text))


def run_sql(call: Invocation, text: str, dialect: str | None, where: str, *, known: bool = True) -> None:
    if text.strip():
        call.walker.spend(10 + min(len(text), 40_000) // 4)
        analyse_sql(call.findings, text, dialect, where, is_sure=True, cwd=call.scope.cwd or "/", known=known)
        if call.scope.cwd is None:
            call.findings.doubt("Any files that the SQL names are in an unknown folder.")


def is_legible(call: Invocation, word: Word, dialect: str | None, where: str) -> bool:
    """If not, that is recorded, along with any harm in the part that is certain."""
    if not word.exact:
        if word.fixed == 0:
            call.findings.unknown(("Runs SQL from ", where), word.text)
        else:
            call.findings.unknown(("Runs SQL that is put together as it runs: ", where), word.text)
            run_sql(call, word.text, dialect, where, known=False)
        if word.downloaded:
            call.findings.warn(files.FROM_THE_NETWORK)
    return word.exact


def standard_input(call: Invocation) -> Word:
    if len(call.stdin) == 1 and (call.stdin[0].exact or call.stdin[0].fixed):
        return call.stdin[0]
    return Word("its input", fixed=0, downloaded=any(line.downloaded for line in call.stdin))


def run_file(call: Invocation, word: Word, where: str) -> None:
    says = "Runs the SQL in {}" + where.removesuffix(call.scope.where)
    files.touch(call.walker, call.scope, "script", word, files.Touch("run", says))


def client_command(call: Invocation, line: str, where: str) -> None:
    call.walker.spend(10)
    call.findings.unknown((f"Runs the {call.names[0]} command ", where), line.strip())


def tokens_from(call: Invocation, text: str, dialect: str, start: int) -> Iterator[Token]:
    for n, token in enumerate(scan(text, LEXICONS[dialect], start)):
        if n % 20 == 0:
            call.walker.spend()
        if token.kind != "comment":
            yield token


def line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


@role("sql")
def sql(call: Invocation, word: Word) -> None:
    """SQL for a database of any kind."""
    if is_legible(call, word, None, call.scope.where):
        run_sql(call, word.text, None, call.scope.where)

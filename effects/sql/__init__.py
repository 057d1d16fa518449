"""SQL: `lexing` cuts it up as each kind of database would, and `statements` says what each piece does."""

import re
from typing import Any

from effects import paths
from effects.findings import LONGEST_TARGET, Findings, shown
from effects.parts import UNREADABLE, Draft
from effects.sql.functions import SECRET_IN_MYSQL
from effects.sql.lexing import lexicons_for
from effects.sql.reading import Act, Reading
from effects.sql.statements import follow
from effects.sql.syntax import split

LONGEST_TEXT = 1 << 20
MOST_LISTED = 50
_SPELLINGS = {"postgresql": "postgres", "mariadb": "mysql", "sqlite3": "sqlite", "mssql": "tsql"}
_NAMES_MYSQL = re.compile(r"\bmysql\b", re.I)


def analyse_sql(
    findings: Findings,
    text: str,
    dialect: str | None = None,
    where: str = "",
    *,
    is_sure: bool = False,
    cwd: str | None = None,
    known: bool = True,
) -> dict[str, Any]:
    """Records what the text does, and returns its tables, masked.

    Unless `is_sure`, the dialect is only someone's claim, and the text is read in the other ways too.
    `where` ends each sentence, as in " in the database shop". Files are looked for in `cwd`.
    `known` is False if parts of the text are filled in as it runs.
    """
    dialect = dialect and _SPELLINGS.get(dialect.lower(), dialect.lower())
    readings = _readings(text, dialect, is_sure)
    likeliest = min(readings, key=lambda reading: sum(act.about == "syntax" for act in reading.acts))
    acts = likeliest.acts
    for other in readings if not likeliest.has_quoted_body else ():
        if surprises := _surprises(acts, other):
            acts = acts + surprises
            findings.warn(
                "Databases differ on where this text's strings and comments end. Some would do more."
            )
    start = 0
    if findings.draft is None:  # in a shell command, all of it belongs to the client
        findings.rest["query"] = UNREADABLE
        for (tokens, flaw), end in likeliest.statements:
            query = UNREADABLE if flaw else likeliest.normal_form(tokens)
            findings.begin(Draft("query", query, more=_tables(acts[start:end])))
            for act in dict.fromkeys(acts[start:end]):
                _record(findings, act, where, cwd or findings.cwd, known)
            findings.draft, start = None, end
    for act in dict.fromkeys(acts[start:]):
        _record(findings, act, where, cwd or findings.cwd, known)
    for warning in likeliest.warnings:
        findings.warn(warning)
    for reading in readings:
        for warning in reading.secrets:
            findings.secret(warning)
        if _reads_mysql_accounts(reading, where):
            findings.secret("Touches MySQL's own accounts, which hold passwords.")
    return _tables(acts, MOST_LISTED)


def _tables(acts: list[Act], most: int | None = None) -> dict[str, Any]:
    names = dict.fromkeys(act.target for act in acts if act.about == "table")
    return {"tables": [shown(name, LONGEST_TARGET) for name in list(names)[:most]]}


def _readings(text: str, dialect: str | None, is_sure: bool) -> list[Reading]:
    from effects.sql.grammar import Grammar  # sqlglot is slow to import

    grammar, readings = Grammar(dialect), []
    start = text[:LONGEST_TEXT]
    lexicons = lexicons_for(start, dialect)[: 1 if is_sure and dialect else None]
    for statements, is_whole in dict.fromkeys(split(start, each) for each in lexicons):
        reading = Reading(start, grammar)
        for statement in statements[: None if start == text else -1]:
            follow(reading, statement)
            reading.statements.append((statement, len(reading.acts)))
        if not is_whole or start != text:
            reading.add("run", "Runs {}", "more SQL than Signoff reads")
        elif "\0" in text:
            reading.add("run", "Runs {}", "SQL with a NUL character, at which some databases stop reading")
        readings.append(reading)
    return readings


def _surprises(expected: list[Act], other: Reading) -> list[Act]:
    """What another kind of database would do on top, other than report a syntax error."""
    worst = max((act.severity for act in expected), default=0)
    seen = {(act.verb, act.target) for act in expected}
    return [
        act
        for act in other.acts
        if act.about != "syntax"
        and (act.verb, act.target) not in seen
        and (act.about == "file" or act.verb in ("drop", "delete") or act.severity > worst)
    ]


def _reads_mysql_accounts(reading: Reading, where: str) -> bool:
    names = [act.target.lower().rpartition(".")[2] for act in reading.acts if act.about == "table"]
    return not SECRET_IN_MYSQL.isdisjoint(names) and bool(_NAMES_MYSQL.search(f"{reading.text} {where}"))


def _record(findings: Findings, act: Act, where: str, cwd: str, known: bool) -> None:
    target, after = act.target, act.after
    if act.about == "file":
        target = paths.resolve(target, cwd)
        findings.check_path(act.verb, target, "content" if act.verb == "read" else "name", glob=True)
    elif act.about != "url" and where:
        # The place goes before a quoted condition, where it can't be taken for a part of it.
        after = where + after if after.startswith((" where ", ":")) else f"{after}{',' * bool(after)}{where}"
    findings.add(
        act.verb, (act.before, after), target, known=known and act.verb != "run", lasting=act.lasting
    )

"""Everything that follows from a call's content, worked out the same way on submit and on edit.

Pure, so that it can run in another process. It takes JSON as text, which is cheap to send there.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import effects
from approvals.likeness import kind_of
from common import exactjson
from effects.findings import Findings
from effects.tools.use import Confirmed

MOST_TO_INSPECT = 20
UNREAD = "Signoff could not work out what this call does: it is too large or too intricate. Read it yourself."
# These are for the agent's machine, and are not masked.
_STORED = [field.name for field in fields(effects.Analysis) if field.name not in ("scripts", "deletes")]


class Content(NamedTuple):
    """What a digest covers."""

    tool: str
    input: dict[str, Any]
    cwd: str | None
    preconditions: dict[str, Any] | None = None
    evidence: dict[str, Any] | None = None

    def digest(self, salt: str) -> str:
        # Salted, so that a digest in the log or on a page is no way to guess a short secret.
        return hashlib.sha256(salt.encode() + exactjson.canonical(tuple(self))).hexdigest()


class Subject(NamedTuple):
    """What an analysis looks at."""

    tool: str
    input_json: str
    cwd: str | None = None
    schema_json: str | None = None
    observed_json: str | None = None
    annotations_json: str | None = None
    # From the catalogue.
    confirmed: Confirmed | None = None
    secret_fields: tuple[str, ...] = ()


class Assessment(NamedTuple):
    risk: str
    kind: str
    warning_count: int
    summary: str
    analysis_json: str
    part_count: int
    # Where the agent's machine should look before it queues the call.
    inspect: dict[str, list[str]]

    def columns(self) -> dict[str, Any]:
        return {
            name: value for name, value in self._asdict().items() if name not in ("inspect", "part_count")
        }


def assess(subject: Subject, private_folders: Sequence[str] = ()) -> Assessment:
    analysis = effects.analyse(
        subject.tool,
        exactjson.loads(subject.input_json),
        subject.cwd,
        exactjson.loads(subject.schema_json or "null"),
        observed=exactjson.loads(subject.observed_json or "null"),
        annotations=exactjson.loads(subject.annotations_json or "null"),
        private_folders=private_folders,
        confirmed=subject.confirmed,
        secret_fields=subject.secret_fields,
    )
    return _assessment(subject.tool, analysis)


def unread(tool: str, masked_input_json: str) -> Assessment:
    """For a call whose analysis ran out of time or failed."""
    findings = Findings(None)
    findings.unknown("Calls {} with input that could not be analysed", tool)
    findings.secret(UNREAD)  # it may touch secrets, for all we know
    parameters: Any = exactjson.Raw(masked_input_json)
    return _assessment(tool, findings.analysis(parameters))


def warm_up() -> None:
    """Loads the tables of programs and the SQL parser, which the first call would otherwise wait for."""
    effects.analyse("Bash", {"command": "git status && psql -c 'SELECT a FROM b'"}, "/")


def stored_analysis(analysis: effects.Analysis) -> str:
    return exactjson.dumps({name: getattr(analysis, name) for name in _STORED})


def _assessment(tool: str, analysis: effects.Analysis) -> Assessment:
    return Assessment(
        analysis.risk,
        kind_of(tool, analysis),
        len(analysis.warnings),
        analysis.summary,
        stored_analysis(analysis),
        len(analysis.parts),
        {"scripts": analysis.scripts[:MOST_TO_INSPECT], "deletes": analysis.deletes[:MOST_TO_INSPECT]},
    )

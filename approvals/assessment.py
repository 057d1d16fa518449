"""Everything that follows from a call's content, worked out the same way on submit and on edit."""

import hashlib
from typing import Any, NamedTuple

import effects
from audit.log import Entry
from common import exactjson
from policy.verdicts import judge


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


class Assessment(NamedTuple):
    """Named like the columns of `Call` that it fills."""

    digest: str
    input_json: str
    risk: str
    summary: str
    analysis_json: str
    verdict: str
    why: str

    def entry(self, kind: str, data: dict[str, Any], content: dict[str, Any]) -> Entry:
        """An event that keeps the call as it was shown."""
        return Entry(
            kind,
            data | {"digest": self.digest, "risk": self.risk, "verdict": self.verdict, "why": self.why},
            content | {"input": exactjson.Raw(self.input_json), "shown": exactjson.Raw(self.analysis_json)},
        )


def assess(content: Content, schema: dict[str, Any] | None, salt: str) -> Assessment:
    analysis = effects.analyse(content.tool, content.input, content.cwd, schema)
    verdict = judge(analysis)
    return Assessment(
        content.digest(salt),
        exactjson.dumps(content.input),
        analysis.risk,
        analysis.summary,
        exactjson.dumps(analysis),
        verdict.then,
        verdict.why,
    )

"""Which analyser a call goes to. Only the exact names in `listed.toml` are trusted to be what they say."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import islice
from typing import Any

from effects.analysis import Analysis
from effects.findings import Findings
from effects.masking import mask_value
from effects.text import character_warnings
from effects.tools import fields, reports
from effects.tools.listed import ANALYSERS, SCHEMAS
from effects.tools.unlisted import describe_unlisted
from effects.tools.use import Use

MOST_LABELS = 1000


def schema_of(tool: str) -> dict[str, Any] | None:
    """The JSON Schema of a listed tool's input."""
    return deepcopy(SCHEMAS.get(tool))


def analyse(
    tool: str,
    input: dict[str, Any],
    cwd: str | None = None,
    schema: Any = None,
    *,
    observed: Any = None,
    annotations: Any = None,
    private_folders: Sequence[str] = (),
) -> Analysis:
    """`schema`, `annotations` and `observed` come from the agent. None of them can lower the risk."""
    findings = Findings(cwd, private_folders)
    for place, text in (("tool's name", tool), ("working folder", cwd or "")):
        for warning in character_warnings(text):
            findings.warn(f"In the {place}: {warning}")
    for warning in character_warnings(fields.all_text(input)):
        findings.warn(warning)

    schema = SCHEMAS.get(tool, fields.as_object(schema))
    use = Use(findings, tool, fields.with_defaults(input, schema), fields.as_object(observed))
    if tool in SCHEMAS:
        _describe_listed(use, input, schema)
        use.labels |= {name: each["title"] for name, each in schema["properties"].items()}
    else:
        describe_unlisted(use, input, schema, fields.as_object(annotations))

    parameters = mask_value(use.values)
    analysis = findings.analysis(
        parameters,
        labels={
            name: use.labels.get(name) or fields.label(name, schema)
            for name in islice(parameters, MOST_LABELS)
        },
        languages={name: language for name, language in use.languages.items() if name in parameters},
        diff=use.diff,
        reported=[findings.shown(sentence, reports.LONGEST_SENTENCE) for sentence in use.reported],
    )
    analysis.summary = use.summary or analysis.summary
    return analysis


def _describe_listed(use: Use, input: dict[str, Any], schema: dict[str, Any]) -> None:
    """What can be understood is still described, so that a stray field hides no deletion."""
    faults = fields.faults(input, schema)
    for name, fault in faults.items():
        use.findings.warn(f"The field {name} {fault}.")
    if not any(name in faults for name in schema.get("required", ())):
        use.unusable = frozenset(faults)
        ANALYSERS[use.tool](use)
    if faults:
        use.findings.unknown("Calls {} with input that it is not known to take", use.tool)

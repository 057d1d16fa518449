"""Which analyser a call goes to. Only the exact names in `listed.toml` are trusted to be what they say."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from itertools import islice
from typing import Any

from effects.analysis import Analysis
from effects.findings import Findings
from effects.marked import hidden
from effects.masking import mask_value
from effects.text import character_warnings
from effects.tools import fields, reports
from effects.tools.confirmed import describe_confirmed
from effects.tools.listed import ANALYSERS, SCHEMAS
from effects.tools.unlisted import describe_unlisted
from effects.tools.use import Confirmed, Use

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
    confirmed: Confirmed | None = None,
    secret_fields: Sequence[str] = (),
) -> Analysis:
    """`schema`, `annotations` and `observed` come from the agent. None of them can lower the risk.

    `confirmed` and `secret_fields` come from an admin, and count only for a tool that is not listed.
    """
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
        describe = (
            partial(describe_confirmed, schema=schema, said=confirmed)
            if confirmed
            else partial(describe_unlisted, schema=schema, hints=fields.as_object(annotations))
        )
        _describe_without(secret_fields, use, input, describe)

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


def _describe_without(
    secret_fields: Sequence[str], use: Use, input: dict[str, Any], describe: Callable[[Use, Any], None]
) -> None:
    """What is said is said of the masked call. What its secret fields would do still counts."""
    findings, exact = use.findings, use.values
    use.values = hidden(exact, exact, secret_fields)
    describe(use, hidden(input, input, secret_fields))
    if not secret_fields or use.values == exact:
        return
    unmasked = Findings(findings.cwd, findings.private_folders)
    describe(Use(unmasked, use.tool, exact, use.observed), input)
    said, before = {(each.verb, each.target) for each in findings.found}, findings.worst()
    for verb in dict.fromkeys(each.verb for each in unmasked.found if (each.verb, each.target) not in said):
        findings.add(verb, ("Through a secret field, ", f" may {verb} something"), use.tool, known=False)
    if findings.worst() > before:
        findings.warn("What is in a secret field makes this call riskier than it reads.")
    if unmasked.touches_secrets and not findings.touches_secrets:
        findings.secret("A secret field names something that may hold secrets.")
    findings.doubtful |= unmasked.doubtful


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

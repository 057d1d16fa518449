"""Adding a rule to a policy's text. Writing the parsed file out again would lose its comments."""

import math
from typing import Any

import yaml

from common.errors import Conflict
from policy.loading import BadPolicy, cleaned, load
from policy.rules import Rule


def with_rule(source: str, rule: Rule) -> str:
    """`rule` is an earned one. The result is read back, and must differ by that rule alone."""
    fields = {"name": rule.name, "when": rule.when, "then": rule.then, "earned": True}
    fields["sample"] = f"{rule.sample:.0%}"
    text, cause = cleaned(source), "Its layout is unusual."
    try:
        before = load(text)
        text = _inserted(text if text.endswith("\n") else text + "\n", fields)
        if vars(load(text)) | {"identity": 0} == vars(before) | {
            "identity": 0,
            "rules": (*before.rules, rule),
        }:
            return text
    except BadPolicy as refusal:
        cause = refusal.detail
    except yaml.YAMLError:
        pass
    raise Conflict("not_appendable", f"This rule could not be added to the policy's text. {cause}")


def _inserted(text: str, fields: dict[str, object]) -> str:
    def dumped(value: object, *, flow: bool) -> str:
        return yaml.safe_dump(
            value, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=math.inf
        )

    def item(column: int) -> str:
        return "".join(" " * column + line for line in dumped([fields], flow=False).splitlines(keepends=True))

    def after_the_line(index: int) -> int:
        return index if text[index - 1 : index] == "\n" else text.index("\n", index) + 1

    def spliced(start: int, end: int, new: str) -> str:
        return text[:start] + new + text[end:]

    root: Any = yaml.compose(text, yaml.SafeLoader)
    inline = dumped(fields, flow=True).strip()
    margin, start, end = root.start_mark.column, root.start_mark.index, root.end_mark.index
    rules = next((value for key, value in root.value if str(key.value).strip().lower() == "rules"), None)
    if rules is None:
        if root.flow_style:
            return spliced(start + 1, start + 1, f"rules: [{inline}]{', ' * bool(root.value)}")
        return spliced(end, end, f"{' ' * margin}rules:\n{item(margin + 2)}")

    start, end = rules.start_mark.index, rules.end_mark.index
    if not isinstance(rules, yaml.SequenceNode) or not rules.value:
        if root.flow_style:
            return spliced(start, end, f" [{inline}]")
        line_end = after_the_line(end)
        return spliced(len(text[:start].rstrip(" ")), line_end, text[end:line_end] + item(margin + 2))
    if rules.flow_style:
        last = rules.value[-1].end_mark.index
        return spliced(last, last, f", {inline}")
    # A block's own end lies past the comments that introduce whatever follows it.
    scanned: Any = yaml.scan(text, yaml.SafeLoader)
    tokens = [each for each in scanned if start <= each.start_mark.index < end]
    last = after_the_line(max(each.end_mark.index for each in tokens))
    column = next(each.start_mark.column for each in tokens if each.id == "-")
    return spliced(last, last, item(column))

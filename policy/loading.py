"""From a policy file to a `Policy`. YAML gives only the structure: every value is read from its text."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from common.errors import MOST_ERRORS, FieldError, Invalid
from policy import values
from policy.linting import mistakes_in
from policy.rules import NO_LIMITS, Limits, Policy, Rule
from policy.tokens import Tokens
from policy.values import Mistake

MOST_BYTES = 512 * 1024
MOST_RULES = 1000
MOST_CONDITION = 2000
MOST_NAMES = 100
MOST_DEPTH = 8
USUAL_SAMPLE = 0.1
PRESETS = Path(__file__).parent / "presets"

_Readers = dict[str, Callable[[str], Any]]
_FALLBACKS: _Readers = {
    "reads": values.choice("allow", "ask"),
    "unlisted_tools": values.choice("ask", "deny"),
}
_LIMITS: _Readers = {
    "calls_per_run": values.count(10_000),
    "cost_per_run": values.dollars,
    "errors_in_a_row": values.count(10_000),
    "denials_per_run": values.count(10_000),
    "calls_per_minute": values.count(1_000_000),
}
_ANY_RULE: _Readers = {
    "name": values.text(200),
    "when": values.text(MOST_CONDITION),
    "then": values.choice("allow", "ask", "deny"),
    "reason": values.text(1000),
}
_ONLY_FOR: dict[str, _Readers] = {
    "ask": {
        "approvals": values.count(20),
        "teams": values.team,
        "people": values.person,
        "not_requester": values.flag,
        "browser_only": values.flag,
        "remind_after": values.duration,
        "escalate_after": values.duration,
        "escalate_to": values.team,
        "expires_after": values.lifetime,
    },
    "allow": {"earned": values.flag, "sample": values.share},
}
_RULE = _ANY_RULE | _ONLY_FOR["ask"] | _ONLY_FOR["allow"]
_SPELLINGS = {"team": "teams", "person": "people"}
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_AS_BLOCK = "Write `when: |` and put the condition on the next line, indented."
_UNREADABLE = "The policy in force can't be read. An admin must apply it again."


class BadPolicy(Invalid):
    """`problems` are line numbers with causes, in the file's order."""

    def __init__(self, problems: Collection[tuple[int, str]]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda each: each[0])[:MOST_ERRORS]
        first, *more = (FieldError(field=f"Line {line}", cause=cause) for line, cause in self.problems)
        super().__init__(first["field"], first["cause"], *more)


def cleaned(source: str) -> str:
    """The text that is stored: no byte order mark, and one kind of line end."""
    return re.sub("\r+\n?", "\n", source.removeprefix("\ufeff"))


@lru_cache(32)
def load(source: str) -> Policy:
    """Raises `BadPolicy`, and nothing else."""
    return _Reading(cleaned(source), checks_conditions=True).policy()


@lru_cache(32)
def stored(source: str) -> Policy:
    """A version that was accepted once, perhaps by another release. It never raises, and never loosens."""
    try:
        return _Reading(cleaned(source), checks_conditions=False).policy()
    except BadPolicy:
        return Policy((Rule("Unreadable policy", "true", "deny", _UNREADABLE),))


def presets() -> dict[str, str]:
    return {path.stem: path.read_text("utf-8") for path in sorted(PRESETS.glob("*.yaml"), reverse=True)}


class _Reading:
    def __init__(self, source: str, checks_conditions: bool) -> None:
        self.source, self.checks_conditions = source, checks_conditions
        self.lines = [*source.split("\n"), ""]
        self.problems: list[tuple[int, str]] = []

    def policy(self) -> Policy:
        keys = self.mapping(self.document(), [*_FALLBACKS, "limits", "rules"], "The file")
        policy = Policy(
            self.rules(keys["rules"]) if "rules" in keys else (),
            **self.fields(keys, _FALLBACKS),
            **(self.limits(keys["limits"]) if "limits" in keys else {}),
        )
        if self.problems:
            raise BadPolicy(self.problems)
        return policy

    def refuse(self, node: Node, cause: str) -> None:
        self.problems.append((node.start_mark.line + 1, cause))
        if len(self.problems) >= MOST_ERRORS:
            raise BadPolicy(self.problems)

    def document(self) -> Node:
        if len(self.source.encode(errors="replace")) > MOST_BYTES:
            raise BadPolicy([(1, f"A policy file may have {MOST_BYTES // 1024} KiB at most.")])
        if found := _UNPRINTABLE.search(self.source):
            cause = f"It has the invisible character U+{ord(found[0]):04X}. Save the file as plain UTF-8."
            raise BadPolicy([(self.source.count("\n", 0, found.start()) + 1, cause)])
        try:
            self.refuse_yaml_extras()
            documents = [each for each in yaml.compose_all(self.source, _Loader) if each.value != ""]
        except yaml.MarkedYAMLError as error:
            raise BadPolicy([*self.problems, self.explained(error)]) from None
        if not documents:
            raise BadPolicy([(1, "The file is empty. For a policy without rules, write `rules: []`.")])
        if len(documents) > 1:
            self.refuse(documents[1], "A second document starts here. Remove the --- above it.")
        document: Node = documents[0]
        return document

    def refuse_yaml_extras(self) -> None:
        """A tag would swallow the start of a condition, and aliases and nesting can be made to explode."""
        depth = 0
        for event in yaml.parse(self.source, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            line = event.start_mark.line + 1 if event.start_mark else 1
            if depth > MOST_DEPTH:
                raise BadPolicy([(line, "This is nested more deeply than any policy is.")])
            if getattr(event, "tag", None):
                self.problems.append((line, f"YAML drops a ! at the start of a value. {_AS_BLOCK}"))
            elif getattr(event, "anchor", None):
                self.problems.append((line, "Anchors and aliases (& and *) can't be used. Write it out."))
        if self.problems:
            raise BadPolicy(self.problems)

    def explained(self, error: yaml.MarkedYAMLError) -> tuple[int, str]:
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark] or [0]
        if "quoted scalar" in str(error.context) or "simple key" in str(error.context):
            marks.reverse()
        for n in (marks[0], marks[0] - 1):
            if re.match(r"[^:]*:\xa0", self.lines[n]):
                return n + 1, "The space after the colon is a no-break space. Retype it."
        text = self.lines[marks[0]]
        if re.match(r"[ -]*[\t\xa0]", text):
            cause = "It is indented with a tab or a no-break space. Use plain spaces."
        elif text.startswith("```"):
            cause = "Remove the lines of ``` around the policy."
        elif re.match(r"[ -]*when *: *!", text, re.I):
            cause = f"YAML drops a ! at the start of a value. {_AS_BLOCK}"
        elif re.match(r"[ -]*when *: *([\"'\[{]|.*: )", text, re.I):
            cause = f"YAML misreads the quotes, brackets or colon in this condition. {_AS_BLOCK}"
        elif re.match(r"[^:]*: .*: ", text) and "{" not in text:
            cause = "A value that contains a colon must be in quotes."
        else:
            cause = f"This is not valid YAML ({error.problem}). Check the indentation, colons and quotes."
        return min(marks[0], len(self.lines) - 2) + 1, cause

    def mapping(self, node: Node, known: Collection[str] | None, what: str) -> dict[str, Node]:
        """Without `known`, the keys are names."""
        if not isinstance(node, MappingNode):
            example = f"`{next(iter(known))}: …`" if known else "`nightly: {calls_per_run: 5000}`"
            start = " Put `rules:` above a list of rules." if what == "The file" else ""
            self.refuse(node, f"{what} must be keys with values, like {example}.{start}")
            return {}
        found: dict[str, Node] = {}
        for key, value in node.value:
            name = " ".join(key.value.lower().split()) if isinstance(key, ScalarNode) else "…"
            if known is not None:
                name = re.sub("[ -]", "_", name)
                name = _SPELLINGS.get(name, name)
            if known is not None and name not in known:
                misplaced = name in _RULE or name in _LIMITS or name in (*_FALLBACKS, "limits", "rules")
                cause = f"{name} does not belong here. Check its indentation."
                self.refuse(key, cause if misplaced else values.unknown("key", name, known))
            elif name in found:
                self.refuse(key, f"{name} is given twice. Keep one, or start a new rule with a dash.")
            else:
                found[name] = value
        return found

    def fields(self, keys: dict[str, Node], readers: _Readers) -> dict[str, Any]:
        found = {}
        for key, node in keys.items():
            try:
                if key in readers:
                    read = self.names if key in ("teams", "people") else self.single
                    found[key] = read(node, key, readers[key])
            except Mistake as mistake:
                self.refuse(node, f"{key}: {mistake}")
        return found

    def single(self, node: Node, key: str, read: Callable[[str], Any]) -> Any:
        if not isinstance(node, ScalarNode):
            raise Mistake("It takes a single value. If that has brackets or a colon, put it in quotes.")
        if _UNPRINTABLE.search(node.value):
            raise Mistake("A backslash in double quotes makes an invisible character. Use single quotes.")
        typed = node.value.strip() if key == "when" else " ".join(node.value.split())
        rest = "" if node.style else self.lines[node.end_mark.line][node.end_mark.column :]
        if key == "when" and rest.strip().startswith("#") and {'"', "'"} & {t.text for t in Tokens(typed)}:
            raise Mistake(f"YAML cuts it short at the #. {_AS_BLOCK}")
        if key in ("name", "reason") and re.match(r" #\S", rest):
            raise Mistake("YAML cuts it short at the #. Put it in quotes.")
        if key != "reason" and (not typed or (not node.style and typed in ("~", "null"))):
            raise Mistake("It has no value. Give one, or remove the key.")
        return read(typed)

    def names(self, node: Node, key: str, read: Callable[[str], str]) -> tuple[str, ...]:
        if isinstance(node, SequenceNode):
            names = [self.single(each, key, read) for each in node.value]
        else:
            names = [
                read(each.strip()) for each in re.split("[,;]", self.single(node, key, str)) if each.strip()
            ]
        if not 1 <= len(names) <= MOST_NAMES:
            raise Mistake(f"Name from 1 to {MOST_NAMES}, or remove the key so that any reviewer may decide.")
        return tuple(dict.fromkeys(names))

    def limits(self, node: Node) -> dict[str, Any]:
        keys = self.mapping(node, [*_LIMITS, "agents"], "limits") if node.value else {}
        limits, of_agents = replace(NO_LIMITS, **self.fields(keys, _LIMITS)), dict[str, Limits]()
        for name, own in (self.mapping(keys["agents"], None, "agents") if "agents" in keys else {}).items():
            given = self.fields(self.mapping(own, _LIMITS, "An agent's limits"), _LIMITS)
            of_agents[name] = replace(limits, **given)
        return {"limits": limits, "agent_limits": of_agents}

    def rules(self, node: Node) -> tuple[Rule, ...]:
        if node.value and not isinstance(node, SequenceNode):
            self.refuse(node, "rules must be a list. Start each rule with a dash, like `- name: …`.")
            return ()
        if len(node.value) > MOST_RULES:
            self.refuse(node.value[MOST_RULES], f"A policy may have {MOST_RULES:,} rules at most.")
            return ()
        lines: dict[str, int] = {}
        return tuple(filter(None, (self.rule(each, lines) for each in node.value)))

    def rule(self, node: Node, lines: dict[str, int]) -> Rule | None:
        """`lines` has the names that are taken, and where."""
        keys = self.mapping(node, _RULE, "A rule")
        given = self.fields(keys, _RULE)
        if keys or not node.value:
            for key in ("name", "when", "then"):
                if key not in keys:
                    self.refuse(node, f"This rule has no `{key}`.")
        if name := given.get("name", "").casefold():
            if name in lines:
                self.refuse(keys["name"], f"The rule on line {lines[name]} has this name already.")
            lines.setdefault(name, keys["name"].start_mark.line + 1)
        if "when" in given:
            given["when"] = self.condition(keys["when"], given["when"])
        if "then" in given:
            for key, cause in _misfits(given, keys):
                self.refuse(keys[key], cause)
        if given.get("earned"):
            given.setdefault("sample", USUAL_SAMPLE)
        return None if self.problems else Rule(**given)

    def condition(self, node: Node, when: str) -> str:
        if when.lower() in ("true", "false"):
            return when.lower()
        if self.checks_conditions:
            if Tokens(when).has_comment and getattr(node, "style", "") != "|":
                self.refuse(node, f"when: All that follows // would be ignored. {_AS_BLOCK}")
            for cause in mistakes_in(when):
                self.refuse(node, f"when: {cause}")
        return when


def _misfits(given: dict[str, Any], keys: Collection[str]) -> list[tuple[str, str]]:
    """Keys that would have no effect, or that nobody could satisfy."""
    if found := [
        (key, f"{key} goes with `then: {then}`, and this rule says {given['then']}.")
        for then, readers in _ONLY_FOR.items()
        for key in readers
        if key in keys and then != given["then"]
    ]:
        return found
    for key, other in (("escalate_after", "escalate_to"), ("escalate_to", "escalate_after")):
        if key in keys and other not in keys:
            found.append((key, f"{key} needs {other} as well."))
    for key in ("remind_after", "escalate_after"):
        if given.get(key, 0) >= given.get("expires_after", float("inf")):
            found.append((key, f"{key} must be shorter than expires_after, or it never happens."))
    named = len(given.get("people", ()))
    if 0 < named < given.get("approvals", 1) and not ("teams" in keys or "escalate_to" in keys):
        cause = f"{given['approvals']} approvals need as many people, and this rule names {named}."
        found.append(("approvals", cause))
    if given.get("earned") and given.get("sample") == 0:
        found.append(("sample", "An earned rule's sample can't be 0: nobody would notice it going wrong."))
    return found

"""The narrow kind of call that a past call is an instance of, and the condition that describes it."""

import json
import posixpath
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from effects.masking import MASK
from effects.tools.arguments import is_about_money
from policy.facts import Facts, View, gist_of, views_of

LONGEST_TEXT = 200
MOST_FIELDS = 30
LARGEST_AMOUNT = 10**12


class Habit(NamedTuple):
    agent: str
    tool: str
    risk: str
    kind: Literal["subcommand", "command", "folder", "amount"]
    # The subcommand, the whole command, the top folder under the working one, or the amount's field.
    subject: str
    # Other fields of the input that must have just these values, such as the currency.
    fixed: tuple[tuple[str, str], ...] = ()


class Instance(NamedTuple):
    habit: Habit
    folders: tuple[str, ...] = ()
    amount: Decimal = Decimal(0)
    fields: tuple[str, ...] = ()


def instance_of(facts: Facts) -> Instance | None:
    """None for a call that no narrow rule should cover, or that would take more than one."""
    gist = gist_of(facts.analysis_json)
    if gist.touches_secrets or gist.doubtful or gist.risk in ("read", "destructive"):
        return None
    found = [_of_part(facts, part) for part in views_of(facts)[1] if part.risk != "read"]
    if not found or found[0] is None or any(each is None or each.habit != found[0].habit for each in found):
        return None
    habit = found[0].habit
    texts = [habit.agent, habit.tool, habit.subject, *found[0].folders, *found[0].fields]
    return found[0] if all(map(_is_plain, texts + [text for pair in habit.fixed for text in pair])) else None


def _is_plain(text: str) -> bool:
    """An admin must be able to read all that they accept, and a placeholder would match no real call."""
    return len(text) <= LONGEST_TEXT and text.isprintable() and MASK not in text and "[secret-" not in text


def _of_part(facts: Facts, part: View) -> Instance | None:
    about = (facts.agent["name"], facts.tool, part.risk)
    if any(effect["configures"] for effect in part.effects):
        return None
    if part.subcommand and part.risk == "write":
        return Instance(Habit(*about, "subcommand", part.subcommand))
    if facts.tool == "Bash":
        # What `python` or `curl` does is all in its arguments, so its name would be a licence for anything.
        command = part.input.get("command")
        is_known = all(effect["known"] for effect in part.effects)
        return Instance(Habit(*about, "command", command)) if isinstance(command, str) and is_known else None
    if any(effect["verb"] == "pay" for effect in part.effects):
        return _of_payment(about, part.input)
    if part.risk == "write" and facts.cwd and all(effect["inside"] for effect in part.effects):
        folders = tuple(posixpath.dirname(effect["target"]) for effect in part.effects)
        cwd = facts.cwd.rstrip("/") + "/"
        if folders and all(folder.startswith(cwd) for folder in folders):
            tops = {cwd + folder.removeprefix(cwd).partition("/")[0] for folder in folders}
            return Instance(Habit(*about, "folder", min(tops)), folders) if len(tops) == 1 else None
    return None


def _of_payment(about: tuple[str, str, str], input: dict[str, Any]) -> Instance | None:
    # A list or an object could hold further amounts, which a ceiling on one field would not bound.
    if len(input) > MOST_FIELDS or any(isinstance(value, dict | list) for value in input.values()):
        return None
    money = {name: value for name, value in sorted(input.items()) if is_about_money(name)}
    fixed = tuple((name, value) for name, value in money.items() if isinstance(value, str))
    match [(name, value) for name, value in money.items() if not isinstance(value, str)]:
        case [(name, int() | Decimal() as amount)] if (
            not isinstance(amount, bool) and 0 < amount < LARGEST_AMOUNT
        ):
            if Decimal(amount) == round(Decimal(amount), 6):
                return Instance(Habit(*about, "amount", name, fixed), (), Decimal(amount), tuple(input))
    return None


def quoted(text: str) -> str:
    """Printable text as a CEL string."""
    return json.dumps(text, ensure_ascii=False)


def described(habit: Habit, instances: list[Instance]) -> tuple[str, str]:
    """A condition that covers these instances and as little else as it can, and the same in words."""
    clauses = [
        f"agent.name == {quoted(habit.agent)}",
        f"tool == {quoted(habit.tool)}",
        f"risk == {quoted(habit.risk)}",
        "!touches_secrets",
    ]
    if habit.kind == "subcommand":
        words = f"run {habit.subject}, changing no file outside its working folder"
        clauses.append(f"subcommand == {quoted(habit.subject)}")
        clauses.append("effects.all(e, !e.configures && (e.inside || !e.path))")
    elif habit.kind == "command":
        words = f"run exactly: {habit.subject}"
        clauses.append(f"input.command == {quoted(habit.subject)}")
    elif habit.kind == "folder":
        folder = posixpath.commonpath([folder for each in instances for folder in each.folders]) + "/"
        words = f"use {habit.tool} under {folder}"
        clauses.append(f"effects.all(e, e.inside && !e.configures && e.target.startsWith({quoted(folder)}))")
    else:
        ceiling = f"{max(each.amount for each in instances).normalize():f}"
        words = f"call {habit.tool} with {habit.subject} up to {ceiling}"
        words += "".join(f", {name} {value}" for name, value in habit.fixed)
        names = sorted({name for each in instances for name in each.fields})
        clauses += [f"input[{quoted(habit.subject)}] {bound}" for bound in ("> 0", f"<= {ceiling}")]
        clauses += [f"input[{quoted(name)}] == {quoted(value)}" for name, value in habit.fixed]
        clauses.append(f"input.all(field, field in [{', '.join(map(quoted, names))}])")
    return " && ".join(clauses), words

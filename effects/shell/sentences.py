"""Fills in the sentences of `programs/`, such as "Deletes [{args}]< in the namespace {-n}>"."""

import re
from functools import partial

from effects.findings import CHANGES
from effects.shell import files
from effects.shell.invocation import Invocation
from effects.shell.knowledge import Does
from effects.shell.words import Word

_BLANK = re.compile(r"<([^<>]*\{[^<>]*)>|\{([^{}|]+)(?:\|([^{}]*))?\}")


def say(call: Invocation, does: Does) -> None:
    before, after = fill(call, does.before)[0], fill(call, does.after)[0]
    if does.target == "{path}":
        kind = files.Touch(does.verb, f"{before.replace('{}', '{ }')}{{}}{after}", lasting=does.lasting)
        if chosen := [word for role, word in call.paths if role == "path"]:
            # With these options, what is in the source lands in the target itself.
            is_merge = call.has("-T", "--no-target-directory")
            if len(chosen) == 1 and not is_merge:
                kind = kind._replace(sources=tuple(word for role, word in call.paths if role == "source"))
            for word in chosen:
                files.touch(call.walker, call.scope, "path", word, kind)
            return
    target, known = fill(call, does.target)
    call.findings.add(
        does.verb,
        (before, after + call.scope.where),
        target,
        known=known,
        lasting=does.lasting,
        configures=does.verb in CHANGES and "config" in call.names,
    )


def fill(call: Invocation, template: str) -> tuple[str, bool]:
    """The text, and whether all of it is known."""
    if "{" not in template:
        return template, True
    used: list[Word] = []
    return _BLANK.sub(partial(_filled, call, used), template), all(word.is_placed for word in used)


def _filled(call: Invocation, used: list[Word], found: re.Match[str]) -> str:
    # Not a closure: one that calls itself would leave each analysis to the cycle collector.
    if found[1] is not None:  # an optional stretch, left out unless all its blanks can be filled
        is_complete = all(_words(call, inner[2]) for inner in _BLANK.finditer(found[1]))
        return _BLANK.sub(partial(_filled, call, used), found[1]) if is_complete else ""
    words = _words(call, found[2])
    used.extend(words)
    places = {id(word) for _, word in call.paths}
    texts = [files.locate(call.scope, word).text if id(word) in places else word.text for word in words]
    if found[2] == "most" and len(texts) > 1:
        return f"{', '.join(texts[:-1])} and {texts[-1]}"
    return " ".join(texts) if texts else "…" if found[3] is None else found[3]


def _words(call: Invocation, name: str) -> list[Word]:
    operands = call.operands
    if name.startswith("-"):
        return call.values(*name.split())
    if name[0].isdecimal():
        first = int(name.removesuffix("..")) - 1
        return operands[first:] if name.endswith("..") else operands[first : first + 1]
    if name.startswith("name"):
        return [Word(each) for each in call.names[int(name[4:]) - 1 : int(name[4:])]]
    if name == "cwd":
        return [
            Word(
                {None: "an unknown folder", ".": "the working folder"}.get(
                    call.scope.cwd, call.scope.cwd or ""
                )
            )
        ]
    if name == "to":
        is_folder = len(operands) > 2 or any(word.glob for word in operands[:-1])
        return [Word("into" if is_folder or (operands and operands[-1].text.endswith(("/", "/."))) else "to")]
    if name in ("command", "line"):
        return [Word(" ".join(call.names) if name == "command" else call.line)]
    return {"args": operands, "last": operands[-1:], "most": operands[:-1], "path": []}[name]

"""Programs that run another program in a way that needs more than the `command` role."""

import re
from dataclasses import replace

from effects.shell.handlers.builtins import SHOWS_ENVIRONMENT, assign_word
from effects.shell.invocation import Invocation, handler
from effects.shell.words import UNKNOWN_OUTPUT, Certainty, Word, joined, unknown

MOST_ITEMS = 50


def _after_assignments(call: Invocation) -> list[Word]:
    call.scope = call.scope.subshell()
    count = 0
    while count < len(call.operands) and "=" in call.operands[count].text[: call.operands[count].fixed]:
        assign_word(call, call.operands[count], exported=True)
        count += 1
    return call.operands[count:]


@handler("env")
def env(call: Invocation) -> None:
    if command := _after_assignments(call):
        call.run(command)
    else:
        call.findings.add("read", ("Shows ", call.scope.where), "the environment")
        call.findings.secret(SHOWS_ENVIRONMENT)


@handler("sudo")
def sudo(call: Invocation) -> None:
    user = call.value("-u", "--user")
    call.findings.warn(f"Runs as {user.text if user else 'root'}.")
    command = _after_assignments(call)
    call.scope.privileged = True
    if command:
        call.run(command)
    else:
        call.findings.add("run", ("Runs ", call.scope.where), call.line)


def with_item(word: Word, marker: str, item: Word) -> Word:
    """The word with `item` wherever `marker` stands in it."""
    if not word.exact:
        # The marker could also be in the part that we can't see.
        is_clear = word.certainty != Certainty.ANYTHING and marker not in word.text
        return (
            word
            if is_clear
            else replace(unknown(word.text.replace(marker, item.text)), many=word.many, splits=word.splits)
        )
    if marker not in word.text:
        return word
    pieces = [piece for text in word.text.split(marker) for piece in (item, Word(text))][1:]
    return joined([piece for piece in pieces if piece.text])


@handler("xargs")
def xargs(call: Invocation) -> None:
    command, items = call.operands or [Word("echo")], _items(call)
    call.stdin = UNKNOWN_OUTPUT
    marker = call.value("-I", "-J", "-i", "--replace") or (
        Word("{}") if call.has("-i", "--replace") else None
    )
    if marker is None:
        call.run(
            [*command, *(replace(item, many=not item.exact, splits=item.may_be_option) for item in items)]
        )
    elif not (marker.exact and marker.text) or call.has("-n", "-L", "-l", "--max-args", "--max-lines", "-J"):
        # GNU's xargs drops -I when one of those follows it.
        call.run([*command, replace(unknown("its input"), many=True, splits=True)])
        call.unexplained.append(marker)
    else:
        for item in items or UNKNOWN_OUTPUT:
            is_whole = item.several and call.has("-0", "--null")
            call.run(
                [
                    with_item(word, marker.text, replace(item, many=False, several=is_whole))
                    for word in command
                ]
            )
    if len(items) > 1 or any(line.exact or line.first_field for line in call.output):
        call.output = UNKNOWN_OUTPUT
    call.output = tuple(replace(line, several=True) if line.outline else line for line in call.output)


def _items(call: Invocation) -> list[Word]:
    lines = call.stdin
    if call.has("-a", "--arg-file") or call.value("-d", "--delimiter") not in (None, Word("\\n"), Word("\n")):
        return list(UNKNOWN_OUTPUT)
    if len(lines) == 1 and lines[0].exact:
        # Each may get a run of its own, where it need not be in the same place, so none may be an option.
        texts = lines[0].text.split()
        is_plain = not re.search(r"['\"\\]|(^|\s)-", lines[0].text) and len(texts) <= MOST_ITEMS
        if is_plain and (len(texts) == 1 or not call.options):
            return [Word(text) for text in texts]
    return [
        line if not line.exact and line.is_tame else unknown("its input", downloaded=line.downloaded)
        for line in lines
    ] or list(UNKNOWN_OUTPUT)

"""Programs whose output is followed, so that a later command can safely be given it."""

import re
from dataclasses import replace

from effects.shell.invocation import Invocation, handler
from effects.shell.words import NUMBERS, Certainty, Field, Word, picked_from, unknown

MOST_NAMES = 10
_PLAIN_FILE = re.compile(r"[\w./~][\w./~@+-]*")


def has_only(call: Invocation, names: str) -> bool:
    allowed = names.split()
    return all(option.name in allowed for option in call.options)


def lines_starting_with(field: Field) -> tuple[Word]:
    return (replace(unknown("its input"), first_field=field),)


def take_first_field(call: Invocation, separator: str) -> None:
    field = call.stdin[0].first_field if len(call.stdin) == 1 else None
    if field and field.separator == separator:
        call.output = (field.value,)


def number_lines(call: Invocation) -> None:
    """grep -n on one file. With more, or with context, a line starts otherwise."""
    options = "-n --line-number -i -v -w -x -E -F -P -e -m -o -s -a"
    if (
        call.has("-n", "--line-number") and has_only(call, options) and _is_one_file(call, "read")
    ) and not any(word.many or word.may_be_option for word in call.words):
        call.output = lines_starting_with(Field(":", NUMBERS))


def _is_one_file(call: Invocation, role: str) -> bool:
    return len(call.paths) <= 1 and all(
        how == role and word.exact and _PLAIN_FILE.fullmatch(word.text) for how, word in call.paths
    )


@handler("wc")
def wc(call: Invocation) -> None:
    if call.paths and has_only(call, "-l -c -w -m") and _is_one_file(call, "inspect"):
        call.output = lines_starting_with(Field(" ", NUMBERS))


@handler("cut")
def cut(call: Invocation) -> None:
    separator = call.value("-d")
    is_plain = has_only(call, "-d -f") and not call.operands and call.values("-f") == [Word("1")]
    if is_plain and separator and separator.exact:
        take_first_field(call, separator.text)


@handler("tr")
def tr(call: Invocation) -> None:
    removes_blanks = call.operands in ([Word(" ")], [Word("[:space:]")], [Word("\\n")])
    if (
        call.has("-d")
        and has_only(call, "-d")
        and removes_blanks
        and all(line.is_number and not line.exact for line in call.stdin)
    ):
        call.output = call.stdin


@handler("seq")
def seq(call: Invocation) -> None:
    if has_only(call, "-w --equal-width") and all(word.is_number for word in call.operands):
        call.output = (NUMBERS,)


@handler("stat")
def stat(call: Invocation) -> None:
    layouts = [word.code() or "" for word in call.values("-c", "--format")]
    if (
        layouts
        and has_only(call, "-c --format -L")
        and all(re.fullmatch("%[sXYZughi]", each) for each in layouts)
    ) and not any(word.may_be_option or word.may_start_with_dash for word in call.operands):
        call.output = (NUMBERS,)


@handler("ls")
def ls(call: Invocation) -> None:
    """It prints what it was given or, for a folder, the bare names in it."""
    given = call.operands
    if (
        has_only(call, "-1 -t -r -S -d -v")
        and len(given) <= MOST_NAMES
        and all(word.certainty == Certainty.EXACT and not word.text.startswith("-") for word in given)
    ):
        names = [word.text for word in given if word.text != "." or call.has("-d")]
        call.output = tuple(map(picked_from, names if call.has("-d") else [*names, "*"]))

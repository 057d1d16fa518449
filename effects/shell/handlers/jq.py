"""jq and yq: their filters can show the environment and load other files."""

import re

from effects.shell import files
from effects.shell.handlers.builtins import SHOWS_ENVIRONMENT
from effects.shell.invocation import Invocation, handler
from effects.shell.words import Word

# The roles of the values that an option takes.
_VALUES = {
    "--arg": ("text", "text"),
    "--argjson": ("text", "text"),
    "--slurpfile": ("text", "read"),
    "--rawfile": ("text", "read"),
    "--argfile": ("text", "read"),
    "--indent": ("text",),
}
_SWITCH = re.compile(
    r"-[abcCejMnrRsS0]+|--(null-input|raw-input|slurp|(compact|raw|join|ascii|color|monochrome)-output|raw-output0|tab"
    r"|sort-keys|unbuffered|stream|stream-errors|seq|exit-status|binary)|--"
)
# A string with nothing computed inside it is only text.
_PLAIN_STRING = re.compile(r'"(?:[^"\\]|\\[^(])*+"')
_ENVIRONMENT = re.compile(r"(?<![.\w])(env(?!\s*:)|ENV|strenv|envsubst)\b")
_LOADS = re.compile(r"(?<![.\w])(import|include|modulemeta)\b")
_YQ_RUNS = re.compile(r"(?<![.\w])(load|eval|system|(xml|str)_?load|split_?[dD]oc\w)")


def _check_filter(call: Invocation, word: Word) -> str:
    """Returns the filter without its plain strings."""
    text = word.code()
    if text is None:
        call.findings.secret(
            f"The filter {word.text} is only known when it runs. It could show the environment."
        )
        return ""
    if "\\(" not in text and "#" not in text and text.count('\\"') < 100:
        text = _PLAIN_STRING.sub('""', text)
    if _ENVIRONMENT.search(text):
        call.findings.secret(SHOWS_ENVIRONMENT)
    if _LOADS.search(text):
        call.findings.secret("The filter loads other files, which may hold secrets.")
    return text


@handler("jq")
def jq(call: Invocation) -> None:
    waiting = call.operands[::-1]
    operands: list[Word] = []
    only_values = False
    while waiting:
        word = waiting.pop()
        text = word.text if word.exact else ""
        if text in _VALUES:
            for how in _VALUES[text][: len(waiting)]:
                value = waiting.pop()
                if value.many:
                    call.unexplained.append(value)
                if how == "read":
                    call.touch(how, value)
        elif text in ("--args", "--jsonargs"):
            only_values = True
        elif _SWITCH.fullmatch(text):
            continue
        elif re.match(r"--|-[a-zA-Z]", word.text) or (only_values and word.may_be_option):
            call.unexplained.append(word)
        elif not (only_values and operands):
            operands.append(word)
    if operands:
        _check_filter(call, operands[0])
    for word in operands[1:]:
        call.touch("read", word)


@handler("yq")
def yq(call: Invocation) -> None:
    """The filter may be left out, so the first operand could be either."""
    operands = call.operands
    if operands:
        first = operands[0]
        if (first.code() is None and not first.picked) or _YQ_RUNS.search(_check_filter(call, first)):
            call.unexplained.append(first)
        if not first.text.startswith(".") or "/" in first.text or not operands[1:]:
            files.check(call.walker, call.scope, first, "read", "content")
    in_place = call.has("-i", "--inplace", "--in-place")
    for word in operands[1:] or (operands if in_place else []):
        call.touch("edit" if in_place else "read", word)
    if in_place and not operands:
        call.unexplained.append(call.words[-1])

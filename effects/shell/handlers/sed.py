"""sed: its script can write, read and run things of its own."""

import re

from effects.shell.invocation import Invocation, handler
from effects.shell.words import Word

_BETWEEN = re.compile(r"[\s;]*+")
_BLANKS = re.compile(r"[ \t]*+")
_LINE_NUMBER = re.compile(r"[+~]?\d++(?:~\d++)?|\$")
_ADDRESS_FLAGS = re.compile(r"[ \tIM]*+")
_NEGATION = re.compile(r"[ \t!]*+")
_CLASS = re.compile(r"\[\^?+\]?+(?:\[:\w++:\]|\[(?![:.=])|[^\[\]\n])*+\]")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_TEXT = re.compile(r"(?:[^\\\n]|\\.?)*+", re.DOTALL)
# GNU ends a label sooner than BSD, and so finds more commands, unless the line goes on after a backslash.
_LABEL = re.compile(r"(?![^\n]{0,500}\\\n)[ \t]*+[^\s;]*+")
_NUMBER = re.compile(r"[ \t]*+\d*+")
_FLAGS = re.compile(r"[gpiImMe\d \t]*+")
_ROLES = {"r": "read", "R": "read", "w": "write", "W": "write"}


class UnreadableScript(Exception):
    pass


class _Scanner:
    def __init__(self, script: str) -> None:
        self.script, self.at = script, 0
        # (a role, a file's name) or ("run", a command)
        self.actions: list[tuple[str, str]] = []
        # Some command runs to the end of its line.
        self.has_text = False

    def scan(self) -> None:
        self.take(_BETWEEN)
        while self.at < len(self.script):
            self.address()
            if self.skip(","):
                self.take(_BLANKS)
                self.address()
            self.take(_NEGATION)
            self.command(self.next())
            self.take(_BETWEEN)

    def take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.script, self.at)
        if not found:
            raise UnreadableScript
        self.at = found.end()
        return found[0]

    def skip(self, character: str) -> bool:
        is_next = self.script.startswith(character, self.at)
        self.at += is_next
        return is_next

    def next(self) -> str:
        if self.at >= len(self.script):
            raise UnreadableScript
        self.at += 1
        return self.script[self.at - 1]

    def address(self) -> None:
        if self.script.startswith(("/", "\\"), self.at):
            self.skip("\\")
            self.until(self.next(), is_pattern=True)
            self.take(_ADDRESS_FLAGS)
        elif _LINE_NUMBER.match(self.script, self.at):
            self.take(_LINE_NUMBER)
            self.take(_BLANKS)

    def until(self, delimiter: str, *, is_pattern: bool = False) -> None:
        if delimiter in "\\\n[]" or not delimiter.isascii():
            raise UnreadableScript
        while (character := self.next()) != delimiter:
            if character == "\\":
                self.next()
            elif character == "\n":
                raise UnreadableScript
            elif character == "[" and is_pattern:
                self.at -= 1
                self.take(_CLASS)

    def command(self, name: str) -> None:
        self.has_text = self.has_text or name in "rRaic:btT"
        if name in "sy":
            delimiter = self.next()
            self.until(delimiter, is_pattern=name == "s")
            self.until(delimiter)
            if "e" in self.take(_FLAGS):
                self.actions.append(("run", ""))
            if self.skip("w"):
                self.command("w")
        elif name in "rRwWe":
            self.actions.append((_ROLES.get(name, "run"), self.take(_REST_OF_LINE).lstrip()))
        elif name in "aic":
            self.take(_TEXT)
        elif name in ":btT":
            self.take(_LABEL)
        elif name in "qQl":
            self.take(_NUMBER)
        elif name == "#":
            self.take(_REST_OF_LINE)
        elif name not in "{}=dDFgGhHnNpPxz":
            raise UnreadableScript


@handler("sed")
def sed(call: Invocation) -> None:
    operands, scripts = list(call.operands), call.values("-e", "--expression")
    in_place = call.has("-i", "-I", "--in-place")
    # BSD takes the backup's ending as a word of its own: -i '' or -i .bak
    if (
        in_place
        and operands
        and re.fullmatch(r"(\.\w+)?", operands[0].text)
        and operands[1 - len(scripts[:1]) :]
    ):
        if not operands[0].text or not scripts or _comes_before_script(call, operands[0]):
            del operands[0]
    elif scripts and operands and _comes_before_script(call, operands[0]):
        call.unexplained.append(operands[0])  # to BSD, this is the script
    if not (scripts or call.has("-f", "--file")):
        scripts, operands = operands[:1], operands[1:]
    for word in operands:
        call.touch("edit" if in_place else "read", word)
    _follow(call, scripts)


def _comes_before_script(call: Invocation, operand: Word) -> bool:
    place = next(n for n, word in enumerate(call.words) if word is operand)
    return not any(re.match(r"-[a-zA-Z]*e|--expression", word.text) for word in call.words[:place])


def _follow(call: Invocation, scripts: list[Word]) -> None:
    texts = [word.program() for word in scripts]
    shown = "; ".join(word.text for word in scripts)
    if None in texts:
        call.findings.unknown(
            ("Runs a sed script that is put together as it runs: ", call.scope.where), shown
        )
        return
    scanner = _Scanner("\n".join(filter(None, texts)))
    try:
        scanner.scan()
        if scanner.has_text and any(word.several for word in scripts):
            raise UnreadableScript
    except UnreadableScript:
        call.findings.unknown(("Runs a sed script that Signoff can't read: ", call.scope.where), shown)
    for how, target in scanner.actions:
        if how == "run" or not target:
            call.findings.unknown(("Runs commands from a sed script: ", call.scope.where), shown)
        else:
            call.touch(how, Word(target, quoted_tilde=target.startswith("~")))

"""Quotes, escapes and expansions inside words.

tree-sitter-bash finds where commands lie, but it misses backticks in heredocs and in `${…}`, and splits some
words where bash does not. So words are read from the source here, and whatever is not understood is refused.
"""

import re
from typing import Protocol

from effects.shell.syntax import Arithmetic, Block, Parts, RawWord, Substitution, Text, Unreadable, Variable

_ALL_PLAIN = re.compile(r"[\w\-./=:,+@%^ ]*")
_BLANKS = re.compile(r"(?:[ \t]|\\\n)+")
_TEST_BLANKS = re.compile(r"(?:[ \t\n&|()]|[<>](?!\()|\\\n)+")
_UNQUOTED = re.compile(r"[^ \t\n\\'\"$`;&|()<>]+")
_IN_QUOTES = re.compile(r'[^\\"$`]+')
_IN_HEREDOC = re.compile(r"[^\\$`]+")
_IN_BRACES = re.compile(r"[^\\'\"$`{}()]+")
_IN_ARITHMETIC = re.compile(r"[\w \t\n+\-*/%<>=!&|^~?:,#]+")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*|[0-9@*#?$!-]")
_BRACED = re.compile(
    r"\$\{(#?)([A-Za-z_][A-Za-z0-9_]*|[0-9]+|[@*#?$])(\[(?:[@*]|\d+)\])?"
    r"(:?[-+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:[ \d:-]+(?=\})|(?=\}))"
)
_BACKTICKS = re.compile(r"`((?:[^\\`]|\\.)*+)`", re.DOTALL)
# Other shells end this at an escaped quote, so one is refused.
_ANSI_C = re.compile(r"\$'((?:[^\\']|\\[^'])*+)'")
_ANSI_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_ANSI_C_LETTERS = dict(zip('abefnrtv\\"', '\a\b\x1b\f\n\r\t\v\\"', strict=True))


class Source(Protocol):
    text: str

    def substitution_at(self, start: int) -> tuple[Block, int]:
        """The commands of the `$(`, `<(` or `>(` that starts there, and where it ends."""

    def parse_inner(self, text: str) -> Block: ...


Part = Text | Variable | Substitution | Arithmetic


def words_in(source: Source, start: int, end: int, *, in_test: bool = False) -> list[RawWord]:
    if _ALL_PLAIN.fullmatch(source.text, start, end):
        return [word for word in source.text[start:end].split(" ") if word]
    return _Lexer(source, start, end).words(_TEST_BLANKS if in_test else _BLANKS)


def heredoc_in(source: Source, start: int, end: int) -> Parts:
    return tuple(_Lexer(source, start, end).quoted(_IN_HEREDOC, "$`\\"))


def arithmetic_in(source: Source, start: int, end: int) -> Parts:
    """The span begins after `((`."""
    lexer = _Lexer(source, start, end)
    expression = lexer.arithmetic()
    if lexer.at != end:
        raise Unreadable("unusual arithmetic")
    return expression


class _Lexer:
    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source, self.text, self.at, self.end = source, source.text, start, end

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at, self.end):
            self.at = found.end()
        return found

    def sees(self, text: str | tuple[str, ...]) -> bool:
        return self.text.startswith(text, self.at, self.end)

    def words(self, blanks: re.Pattern[str]) -> list[RawWord]:
        words: list[RawWord] = []
        self.take(blanks)
        while self.at < self.end:
            if self.sees("#"):
                raise Unreadable("a comment inside a command")
            parts: list[Part] = []
            while self.at < self.end and (self.sees("\\\n") or not self.take(blanks)):
                self.unquoted(parts)
            first = parts[0]
            is_plain = (
                len(parts) == 1
                and isinstance(first, Text)
                and (first.quoted or _ALL_PLAIN.fullmatch(first.text))
            )
            # A quoted word stays in parts if, unquoted, it could pass for an assignment or a home folder.
            if (
                is_plain
                and isinstance(first, Text)
                and not (first.quoted and ("=" in first.text or first.text[:1] == "~"))
            ):
                words.append(first.text)
            else:
                words.append(tuple(parts))
        return words

    def unquoted(self, parts: list[Part]) -> None:
        if plain := self.take(_UNQUOTED):
            joins = (
                parts and isinstance(parts[-1], Text) and not parts[-1].quoted
            )  # across a line continuation
            parts.append(Text((parts.pop()[0] if joins else "") + plain[0], False))
        elif self.sees("\\"):
            escaped = self.text[self.at + 1 : min(self.at + 2, self.end)]
            if not escaped:
                raise Unreadable("a backslash at the end")
            if escaped != "\n":
                parts.append(Text(escaped, True))
            self.at += 2
        elif self.sees("'"):
            close = self.text.find("'", self.at + 1, self.end)
            if close < 0:
                raise Unreadable("an unclosed quote")
            parts.append(Text(self.text[self.at + 1 : close], True))
            self.at = close + 1
        elif self.sees('"'):
            parts += self.double_quoted()
        elif ansi_c := self.take(_ANSI_C):
            parts.append(Text(_ANSI_C_ESCAPE.sub(_ansi_c_character, ansi_c[1]), True))
        elif self.sees(("<(", ">(")):
            parts.append(self.substitution(quoted=True))
        elif self.sees(("$", "`")) and not self.sees(("$'", '$"')):
            parts.append(self.expansion(quoted=False))
        else:
            raise Unreadable("unusual syntax")

    def double_quoted(self) -> list[Part]:
        self.at += 1
        parts = self.quoted(_IN_QUOTES, '$`\\"')
        if not self.sees('"'):
            raise Unreadable("an unclosed quote")
        self.at += 1
        return parts or [Text("", True)]

    def quoted(self, plain: re.Pattern[str], escapable: str) -> list[Part]:
        parts: list[Part] = []
        pieces: list[str] = []
        while self.at < self.end:
            if found := self.take(plain):
                pieces.append(found[0])
            elif self.sees("\\"):
                escaped = self.text[self.at + 1 : min(self.at + 2, self.end)]
                pieces.append("" if escaped == "\n" else escaped if escaped in escapable else f"\\{escaped}")
                self.at += 1 + len(escaped)
            elif self.sees('"'):
                break
            else:
                parts += [Text("".join(pieces), True)] if pieces else []
                parts.append(self.expansion(quoted=True))
                pieces = []
        return [*parts, Text("".join(pieces), True)] if pieces else parts

    def expansion(self, quoted: bool) -> Part:
        start = self.at
        if backticks := self.take(_BACKTICKS):
            if quoted and '\\"' in backticks[1]:
                raise Unreadable("escaped quotes inside backticks")
            inner = re.sub(r"\\([$`\\])", r"\1", backticks[1])
            return Substitution(backticks[0], quoted, self.source.parse_inner(inner))
        if self.sees("$(("):
            self.at += 3
            expression = self.arithmetic()
            return Arithmetic(self.text[start : self.at], expression)
        if self.sees("$("):
            return self.substitution(quoted)
        if braced := self.take(_BRACED):
            argument = self.until_brace(quoted)
            operator = "length" if braced[1] else (braced[3] or "") + braced[4]
            return Variable(self.text[start : self.at], quoted, braced[2], operator, argument)
        if self.sees(("`", "${", "$[", "$\\\n")):
            raise Unreadable("an unusual expansion")
        self.at += 1
        if name := self.take(_NAME):
            if self.sees(("\\\n", "[")):  # the name goes on; zsh reads a subscript
                raise Unreadable("an unusual expansion")
            return Variable(self.text[start : self.at], quoted, name[0])
        if not quoted and self.sees(("=", "~", "^", "+")):  # flags, to zsh
            raise Unreadable("an unusual expansion")
        return Text("$", True)

    def substitution(self, quoted: bool) -> Substitution:
        start = self.at
        body, self.at = self.source.substitution_at(start)
        if self.at > self.end:
            raise Unreadable("unusual syntax")
        return Substitution(self.text[start : self.at], quoted, body)

    def until_brace(self, quoted: bool) -> Parts:
        parts: list[Part] = []
        while not self.sees("}"):
            if plain := self.take(_IN_BRACES):
                parts.append(Text(plain[0], quoted))
            elif self.at == self.end or (
                quoted and self.sees(("'", "$'"))
            ):  # a quote there may or may not quote
                raise Unreadable("an unusual expansion")
            else:
                self.unquoted(parts)
        self.at += 1
        return tuple(parts)

    def arithmetic(self) -> Parts:
        parts: list[Part] = []
        depth = 0
        while depth or not self.sees("))"):
            if plain := self.take(_IN_ARITHMETIC):
                parts.append(Text(plain[0], True))
            elif self.sees(("$", "`")):
                parts.append(self.expansion(quoted=True))
            elif self.sees("(") or (depth and self.sees(")")):
                depth += 1 if self.sees("(") else -1
                parts.append(Text(self.text[self.at], True))
                self.at += 1
            else:
                raise Unreadable("unusual arithmetic")
        self.at += 2
        return tuple(parts)


def _ansi_c_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code in _ANSI_C_LETTERS:
        return _ANSI_C_LETTERS[code]
    number = (
        int(code[1:], 16) if code[0] == "x" and code[1:] else int(code, 8) if code[0] in "01234567" else 0
    )
    if not 0 < number < 128:
        raise Unreadable("an unusual escape")
    return chr(number)

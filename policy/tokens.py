"""The words of a condition. The CEL library shows no syntax tree, so checks of its wording start here."""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*)
    |(?P<text>[bB]?[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')
      |[bB]?(?:\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'))
    |(?P<number>0[xX][0-9a-fA-F]+[uU]?|[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?[uU]?)
    |(?P<truth>(?:true|false)\b)
    |(?P<name>[A-Za-z_][A-Za-z0-9_]*)
    |(?P<sign>[=!<>]=|&&|\|\||\S)""",
    re.VERBOSE | re.DOTALL,
)
MACROS = ("exists", "all", "exists_one", "existsOne", "filter", "map")
LITERALS = ("text", "number", "truth")


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class Tokens(list[Token]):
    def __init__(self, when: str) -> None:
        found = (Token(str(each.lastgroup), each[0], each.start()) for each in _TOKEN.finditer(when))
        super().__init__()
        self.has_comment = False
        for token in found:
            if token.kind == "comment":
                self.has_comment = True
            else:
                self.append(token)

    def at(self, n: int) -> Token:
        """Beyond either end there are empty tokens."""
        return self[n] if 0 <= n < len(self) else Token("", "", -1)

    def compared(self, first: int, end: int) -> tuple[str, list[Token], int, int] | None:
        """If tokens first to end are compared with literals alone: the sign, those, and the whole's span."""
        before, sign, after = self.at(first - 1).text, self.at(end).text, self.at(end + 1)
        if sign in ("==", "!=") and after.kind in LITERALS:
            found = sign, [after], first, end + 2
        elif sign == "in" and after.text == "[":
            last = end + 2
            while self.at(last).kind in LITERALS or self.at(last).text == ",":
                last += 1
            if self.at(last).text != "]":
                return None
            found = sign, [each for each in self[end + 2 : last] if each.text != ","], first, last + 1
        elif before in ("==", "!=") and self.at(first - 2).kind in LITERALS:
            found = before, [self[first - 2]], first - 2, end
        else:
            return None
        opens = self.at(found[2] - 1).text in ("", "(", "&&", "||", ",", "?", ":")
        return found if opens and self.at(found[3]).text in ("", ")", "&&", "||", ",", "?", ":") else None

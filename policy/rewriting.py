"""What is added to a condition before it is compiled."""

import re

from policy.tokens import MACROS, Tokens

# Tokens from, tokens to, and the text to put before and after them.
_Wrapping = tuple[int, int, str, str]


def rewritten(when: str) -> str:
    tokens, pieces, done = Tokens(when), [], 0
    from_input = {"input"}
    for n, token in enumerate(tokens):
        if token.kind != "name" or tokens.at(n - 1).text == "." or token.start < done:
            continue
        end = _end_of_path(tokens, n)
        path, found = "".join(each.text for each in tokens[n:end]), None
        method = tokens.at(end + 1).text if tokens.at(end).text == "." else ""
        if method == "matches":
            found = _with_shortcut(tokens, n, end, path)
        elif token.text in from_input and method in MACROS:
            from_input.add(tokens.at(end + 3).text)
        elif token.text in from_input:
            found = _strictly_typed(tokens, n, end, path)
        if found and (start := tokens[found[0]].start) >= done:
            last = tokens[found[1] - 1]
            stop = last.start + len(last.text)
            pieces += [when[done:start], f"({found[2]}{when[start:stop]}{found[3]})"]
            done = stop
    return "".join(pieces) + when[done:]


def _end_of_path(tokens: Tokens, first: int) -> int:
    end = first + 1
    while True:
        if tokens.at(end).text == "." and tokens.at(end + 2).text != "(":
            end += 2
        elif tokens.at(end).text == "[" and tokens.at(end + 2).text == "]":
            end += 3
        else:
            return end


def _strictly_typed(tokens: Tokens, first: int, end: int, path: str) -> _Wrapping | None:
    """In CEL `"500" == 500` is just false, so an agent could get round a rule by sending another type.

    Ordering does fail between types. So an ordering goes beside it, which is false while the types agree.
    """
    found = tokens.compared(first, end)
    if not found or len({each.kind for each in found[1]}) != 1:
        return None
    sign, [literal, *_], first, end = found
    never = f"({path} < {literal.text} && {path} > {literal.text})"
    return first, end, "", f" && !{never}" if sign == "!=" else f" || {never}"


def _with_shortcut(tokens: Tokens, first: int, end: int, path: str) -> _Wrapping | None:
    """The library compiles a pattern at every use. Looking for its opening words first avoids most uses."""
    pattern = tokens.at(end + 3)
    if pattern.kind != "text" or tokens.at(end + 4).text != ")":
        return None
    opening = re.match(r"""(?:r["']\\b|r?["']\^?)((?:[A-Za-z0-9_ /:=,@-](?![*?{]))+)""", pattern.text)
    # In plain quotes, an escape could stand for any of the signs that matter here.
    is_raw, rest = pattern.text.startswith("r"), pattern.text
    if not opening or "(?" in rest or (not is_raw and "\\" in rest):
        return None
    if "[" not in rest:
        rest = re.sub(r"\([^()]*\)", "", re.sub(r"\\.", "", rest))
    return None if "|" in rest else (first, end + 5, f'{path}.contains("{opening[1]}") && ', "")

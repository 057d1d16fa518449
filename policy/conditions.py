"""A rule's `when`, which is CEL. The library takes half a second to import, so only a rule loads it."""

from functools import lru_cache
from typing import Any, NamedTuple

from policy.tokens import Tokens

MOST_COMPILED = 8192
# Functions that CEL lacks here, by their names in `cel.stdlib`. Only a rule that calls one pays for it.
EXTRAS = {"lowerAscii": "lower_ascii", "upperAscii": "upper_ascii", "trim": "trim", "split": "split"}
MACROS = ("exists", "all", "exists_one", "existsOne", "filter", "map")


class Condition(NamedTuple):
    # None if it does not compile, so that it fails on every call.
    program: Any
    variables: frozenset[str]
    extras: tuple[tuple[str, Any], ...] = ()


@lru_cache(MOST_COMPILED)
def compiled(when: str) -> Condition:
    import cel

    try:
        program = cel.compile(_strictly_typed(when))
    except ValueError:
        return Condition(None, frozenset())
    extras = tuple(
        (name, getattr(cel.stdlib, EXTRAS[name])) for name in program.functions() if name in EXTRAS
    )
    return Condition(program, frozenset(program.variables()), extras)


def _strictly_typed(when: str) -> str:
    """In CEL `"500" == 500` is just false, so an agent could pass a rule by sending another type.

    Ordering does fail between types. So each comparison of input with literals gets an ordering beside it,
    which changes nothing while the types agree.
    """
    tokens, roots, pieces, done = Tokens(when), {"input"}, [], 0
    for n, token in enumerate(tokens):
        if token.text not in roots or tokens.at(n - 1).text == ".":
            continue
        end = n + 1
        while True:
            if tokens.at(end).text == "." and tokens.at(end + 2).text != "(":
                end += 2
            elif tokens.at(end).text == "[" and tokens.at(end + 2).text == "]":
                end += 3
            else:
                break
        if tokens.at(end).text == "." and tokens.at(end + 1).text in MACROS:
            roots.add(tokens.at(end + 3).text)
        if not (found := tokens.compared(n, end)):
            continue
        sign, literals, first, last = found
        if len({each.kind for each in literals}) == 1:
            path, one = "".join(each.text for each in tokens[n:end]), literals[0].text
            start, stop = tokens[first].start, tokens[last - 1].start + len(tokens[last - 1].text)
            never = f"({path} < {one} && false == ({path} < {one}))"
            pieces += [when[done:start], f"({when[start:stop]} {'&& !' if sign == '!=' else '|| '}{never})"]
            done = stop
    return "".join(pieces) + when[done:]


def context_of(variables: dict[str, Any]) -> Any:
    import cel

    return cel.Context(variables)


def outcome(when: str, context: Any) -> bool | str:
    """Whether it holds, or why that can't be told. The cause quotes nothing but the rule itself."""
    program, _, extras = compiled(when)
    if program is None:
        return "its condition is not valid"
    try:
        for name, function in extras:
            context.add_function(name, function)
        result = program.execute(context)
    except KeyError as missing:
        name = str(missing.args[0])
        return f"the field {name} is missing" if name in when else "a field is missing"
    except IndexError:
        return "a list is shorter than it expects"
    except Exception:
        return "a value is not of the type that it expects, such as a number sent as text"
    return result if isinstance(result, bool) else "it gives something other than true or false"

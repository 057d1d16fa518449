"""A rule's `when`, which is CEL. The library takes half a second to import, so only a rule loads it."""

from functools import lru_cache
from typing import Any, NamedTuple

from policy.rewriting import rewritten

MOST_COMPILED = 8192
# Functions that CEL lacks here, by their names in `cel.stdlib`. Only a rule that calls one pays for it.
EXTRAS = {"lowerAscii": "lower_ascii", "upperAscii": "upper_ascii", "trim": "trim", "split": "split"}


class Condition(NamedTuple):
    # None if it does not compile, so that it fails on every call.
    program: Any
    variables: frozenset[str]
    extras: tuple[tuple[str, Any], ...] = ()


@lru_cache(MOST_COMPILED)
def compiled(when: str) -> Condition:
    import cel

    try:
        program = cel.compile(rewritten(when))
    except ValueError:
        return Condition(None, frozenset())
    extras = tuple(
        (name, getattr(cel.stdlib, EXTRAS[name])) for name in program.functions() if name in EXTRAS
    )
    return Condition(program, frozenset(program.variables()), extras)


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

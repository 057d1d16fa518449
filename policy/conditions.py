"""A rule's `when`, which is CEL. The library takes half a second to import, so only a rule loads it."""

from functools import lru_cache
from typing import Any, NamedTuple

MOST_COMPILED = 8192


class Condition(NamedTuple):
    program: Any
    variables: frozenset[str]


@lru_cache(MOST_COMPILED)
def compiled(when: str) -> Condition:
    import cel

    program = cel.compile(when)
    return Condition(program, frozenset(program.variables()))


def context_of(variables: dict[str, Any]) -> Any:
    import cel

    return cel.Context(variables)


def outcome(when: str, context: Any) -> bool | str:
    """Whether it holds, or why that can't be told. The cause quotes nothing but the rule itself."""
    try:
        result = compiled(when).program.execute(context)
    except KeyError as missing:
        name = str(missing.args[0])
        return f"the field {name} is missing" if name in when else "a field is missing"
    except IndexError:
        return "a list is shorter than it expects"
    except Exception:
        return "a value is not of the type that it expects, such as a number sent as text"
    return result if isinstance(result, bool) else "it gives something other than true or false"

"""Single values of a policy file, as people type them. Each reader raises `Mistake` with the cause."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from difflib import get_close_matches

DAY = 86_400
NEVER = 3650 * DAY
UNITS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
_SECONDS = {
    spelling: seconds
    for unit, seconds in (UNITS | {"wk": 7 * DAY, "hr": 3600, "min": 60, "sec": 1}).items()
    for spelling in (unit, f"{unit}s", unit[0])
}
# Commas only between thousands, since 1,5 is one and a half to some.
_NUMBER = r"(?:[1-9][0-9]{0,2}(?:[,_ ][0-9]{3}){1,4}|[0-9]{1,15})"
_DECIMAL = rf"(?:{_NUMBER}(?:\.[0-9]{{1,9}})?|\.[0-9]{{1,9}})"


class Mistake(Exception):
    pass


def unknown(kind: str, word: str, known: Collection[str]) -> str:
    spelt = {each.lower(): each for each in known}
    close = get_close_matches(word[:60].lower(), spelt, 1, 0.7)
    advice = f"Did you mean {spelt[close[0]]}?" if close else f"Use one of: {', '.join(known)}."
    return f"There is no {kind} “{word[:60]}”. {advice}"


def _number(typed: str) -> Decimal:
    return Decimal(re.sub("[,_ ]", "", typed))


def text(most: int) -> Callable[[str], str]:
    def read(typed: str) -> str:
        if len(typed) > most:
            raise Mistake(f"It has {len(typed):,} characters, and may have {most:,}.")
        return typed

    return read


def choice(*known: str) -> Callable[[str], str]:
    def read(typed: str) -> str:
        if typed.lower() not in known:
            raise Mistake(unknown("choice", typed, known))
        return typed.lower()

    return read


def flag(typed: str) -> bool:
    if typed.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise Mistake("Write true or false.")
    return typed.lower() in ("true", "yes", "on")


def count(most: int) -> Callable[[str], int]:
    def read(typed: str) -> int:
        if not (re.fullmatch(rf"{_NUMBER}(\.0)?", typed) and 1 <= _number(typed) <= most):
            raise Mistake(f"Write a whole number from 1 to {most:,}.")
        return int(_number(typed))

    return read


def dollars(typed: str) -> Decimal:
    found = re.fullmatch(rf"(?:\$|usd)? ?({_DECIMAL}) ?(?:\$|usd|dollars?)?", typed.lower())
    if not (found and 0 < _number(found[1]) <= 1_000_000):
        raise Mistake("Write an amount of US dollars above 0 and up to 1,000,000, like 20 or $7.50.")
    return _number(found[1])


def share(typed: str) -> float:
    found = re.fullmatch(rf"({_DECIMAL}) ?(%|percent)?", typed.lower())
    if found and not found[2] and _number(found[1]) >= 1:
        raise Mistake(f"Add a percent sign, like {found[1]}%.")
    if not (found and 0 <= (value := _number(found[1]) / (100 if found[2] else 1)) <= 1):
        raise Mistake("Write a share of up to 100%, like 10%.")
    return float(value)


def duration(typed: str) -> float:
    term = r"([0-9]{1,10}(?:\.[0-9]{1,9})?) ?([a-z]+),? ?"
    terms = re.findall(term, typed.lower()) if re.fullmatch(f"(?:{term}){{1,5}}", typed.lower()) else []
    if not terms or any(unit not in _SECONDS for _, unit in terms):
        raise Mistake("Write a time with its unit, like 30m, 1 hour or 2d.")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in terms)
    if not 1 <= seconds <= NEVER:
        raise Mistake("A time is from 1 second to 3,650 days.")
    return seconds


def lifetime(typed: str) -> float:
    return NEVER if typed.lower() == "never" else duration(typed)


def team(typed: str) -> str:
    if "@" in typed:
        raise Mistake(f"“{typed[:60]}” is not a team's name. Email addresses go under people.")
    return text(100)(typed.lower())


def person(typed: str) -> str:
    if not re.fullmatch(r"[^@\s<>“”‘\"]{1,64}@[^@\s<>“”’\"]{1,189}", typed):
        raise Mistake(f"“{typed[:60]}” is not an email address.")
    return typed.lower()

"""Dates and times as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

_AGO = re.compile(
    r"(?:(?:last )?(\d{1,3}) ?|last |an? )(min|minute|h|hour|d|day|w|week|month|year)s?(?: ago)?"
)
_MINUTES = {"mi": 1, "h": 60, "d": 1440, "w": 7 * 1440, "mo": 30 * 1440, "y": 365 * 1440}
_CLOCK = re.compile(
    r"(?:^| |(?<=\d)t)(?:at )?(?P<hour>\d\d?)(?=:| ?[ap]m)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,9}))?)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?$"
)
_DAYS = ["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_MONTHS = ["%Y %m", "%m %Y", "%b %Y", "%B %Y"]
_UNREADABLE = "Write a date such as 2027-01-31, 31 Jan 2027 14:00, yesterday or 7 days ago"
_DAY = timedelta(days=1)


def span_of(text: str, zone: tzinfo) -> tuple[datetime, datetime]:
    """The start of the year, month, day, minute or second that `text` names, and the start of the next."""
    text = " ".join(text.lower().replace(",", " ").split())
    now = datetime.now(UTC)
    if ago := _AGO.fullmatch(text):
        minutes = next(length for unit, length in _MINUTES.items() if ago[2].startswith(unit))
        moment = now - timedelta(minutes=minutes * int(ago[1] or 1))
        return moment, moment
    if text == "now":
        return now, now
    clock = _CLOCK.search(text)
    day_text = (text[: clock.start()] or "today") if clock else text
    first, following = _days(day_text, now.astimezone(zone).date())
    if clock is None:
        start, end = (datetime.combine(day, time(), zone).astimezone(UTC) for day in (first, following))
        return start, end
    if following - first != _DAY:
        raise ValueError(_UNREADABLE)
    step = 1e-6 if clock["fraction"] else 1 if clock["second"] else 60
    moment = _moment(first, clock, zone)
    return moment, moment + timedelta(seconds=step)


def _days(text: str, today: date) -> tuple[date, date]:
    if text in ("today", "yesterday"):
        day = today if text == "today" else today - _DAY
        return day, day + _DAY
    text = re.sub(
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b|\bof\b", "", text
    )
    text = " ".join(re.split(r"[ ./-]+", text)).strip()
    if re.fullmatch(r"\d\d? [a-z]+|[a-z]+ \d\d?", text):  # the last such day
        past = [
            day for year in range(9) for day in _read(f"{text} {today.year - year}", _DAYS) if day <= today
        ]
        days = past[:1]
    else:
        days = _read(text, _DAYS)
    if len(days) > 1:
        one, other = (f"{day.day} {day:%B %Y}" for day in days)
        raise ValueError(f"That could be {one} or {other}. Write the month's name")
    for day in days:
        return day, day + _DAY
    for month in _read(text, _MONTHS):
        return month, (month + 31 * _DAY).replace(day=1)
    for year in _read(text, ["%Y"]):
        return year, year.replace(year=year.year + 1)
    raise ValueError(_UNREADABLE)


def _read(text: str, formats: list[str]) -> list[date]:
    found = set()
    for each in formats:
        with suppress(ValueError):
            found.add(datetime.strptime(text, each).date())  # noqa: DTZ007
    return sorted(day for day in found if 1970 <= day.year < 3000)


def _moment(day: date, clock: re.Match[str], zone: tzinfo) -> datetime:
    hour, minute, second, hours, minutes = (
        int(clock[part] or 0) for part in ("hour", "minute", "second", "hours", "minutes")
    )
    if hour > (12 if clock["half"] else 23) or max(minute, second) > 59 or hours > 14:
        raise ValueError("There is no such time of day")
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    if clock["utc"] or clock["sign"]:
        zone = timezone(timedelta(hours=hours, minutes=minutes) * (-1 if clock["sign"] == "-" else 1))
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    moment = datetime.combine(day, time(hour, minute, second, microsecond), zone)
    if moment.utcoffset() != (other := moment.replace(fold=1)).utcoffset():
        raise ValueError(f"The clocks changed then in {zone}. Add {moment:%z} or {other:%z} after the time")
    return moment.astimezone(UTC)

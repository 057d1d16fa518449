"""Recipients, amounts, addresses, commands and SQL, wherever they lie in an unlisted tool's arguments."""

import re
import shlex
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from effects.tools.fields import Field, is_number, words

_RECIPIENT = re.compile(
    r"(?:(?:email|mail|send) )?(to|cc|bcc)"
    r"(?: (?:e?mails?|address(?:es)?|recipients?|list|numbers?|phone|ids?))*"
    r"|(?:recipients?|receivers?|attendees|invitees)(?: .*)?"
)
# Often just a detail of a record, so these count only where the tool's name is about sending or paying.
_MAYBE_RECIPIENT = re.compile(
    r"(e?mails?|phone|channel|chat|room|conversation|payee|destination|beneficiary)"
    r"( (ids?|name|number|address(es)?))?"
)
_DISPLAY_NAME = re.compile(r'"[^"]*+"(?=\s*+<)')
_SEPARATOR = re.compile(r"[,;\r\n]")
_TOKEN = re.compile(r"[^\s<>]+")
_PHONE = re.compile(r"\+[\d ().-]{6,20}")

_AMOUNT = re.compile(r"(.* )?(amount|cents)( .*)?")
_MAYBE_AMOUNT = re.compile(r"(.* )?(price|total|sum|value|cost|fee)( [a-z]{3})?")
_CURRENCIES = frozenset("usd eur gbp jpy chf cad aud nzd cny inr brl mxn sek nok dkk pln".split())
_MINOR_UNIT = re.compile(
    r"\b(?:in|of) (cents|pence)\b|\b(?:smallest|minor|lowest) (?:currency )?(?:unit|denomination)"
)
_MAJOR_UNIT = re.compile(
    r"\bin (?:whole |us )?(dollars|euros|pounds)\b|\b(?:major|whole|main) (?:currency )?units?\b"
)

_URL = re.compile(r"\s*+(https?|wss?|ftps?|file)://\S++\s*+", re.IGNORECASE)
_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
_BODIES = ("body", "data", "json", "payload", "form", "files")
_SHELL_WORDS = frozenset(("bash", "sh", "zsh", "shell", "terminal"))
_SQL_WORDS = frozenset(("sql", "postgres", "postgresql", "mysql", "sqlite", "bigquery", "snowflake"))
_SQL = re.compile(
    r"(?:\s|\(|--[^\n]*+\n|/\*[^*]*+\*/)*+(?:select\b.*?\bfrom\b|with\s+(?:recursive\s+)?\w++\s+as\b|insert\s+into\b"
    r"|delete\s+from\b|update\s++\S++\s++set\b|merge\s+into\b|truncate\s|begin\s*+;"
    r"|(?:drop|alter|create)\s+(?:table|database|schema|index|view|user|role|function)\b)",
    re.IGNORECASE | re.DOTALL,
)


class Recipient(NamedTuple):
    address: str
    # "cc", "bcc" or "".
    copy: str


def key(name: str) -> str:
    return " ".join(words(name))


def texts(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def recipients(field: Field, *, expected: bool) -> Iterator[Recipient]:
    """Unless they are `expected`, only an email address or phone number is one: `to` may be an airport."""
    name = key(field.name)
    holder = field if _RECIPIENT.fullmatch(name) else None
    if not holder and name in ("email", "address", "email address", "phone", "number", "id"):
        holder = field.parent
        while holder and not _RECIPIENT.fullmatch(key(holder.name)):
            holder = holder.parent
    if not holder and not (expected and _MAYBE_RECIPIENT.fullmatch(name)):
        return
    copy = next((word for word in words(holder.name) if word in ("cc", "bcc")), "") if holder else ""
    for value in field.value if isinstance(field.value, list) else [field.value]:
        written = value if isinstance(value, str) else _number(value) if is_number(value) else ""
        # In `"boss@example.com" <x@example.net>`, the mail goes to the second.
        for part in _SEPARATOR.split(_DISPLAY_NAME.sub("", written)):
            addresses = [token for token in _TOKEN.findall(part) if "@" in token]
            if not addresses and part.strip() and (expected or _PHONE.fullmatch(part.strip())):
                addresses = [part.strip()]
            yield from (Recipient(address, copy) for address in addresses)


def amount(field: Field, input: dict[str, Any], *, expected: bool) -> str | None:
    """The number as it was sent, with only the currency and unit that the tool declares."""
    name, value = key(field.name), field.value
    if name == "value" and field.parent and _AMOUNT.fullmatch(key(field.parent.name)):
        expected = True
    if not (_AMOUNT.fullmatch(name) or (expected and _MAYBE_AMOUNT.fullmatch(name))):
        return None
    if is_number(value):
        value = _number(value)
    elif not (isinstance(value, str) and len(value) <= 40 and any(map(str.isdecimal, value))):
        return None
    named = (word.upper() for word in name.split() if word in _CURRENCIES)
    currency = next(named, None) or _currency(field.siblings) or _currency(input)
    about = " ".join(
        text[:1000] for word in ("title", "description") for text in texts(field.schema.get(word))[:1]
    )
    about = f"{name.replace('cents', 'in cents').replace('minor', 'minor unit')}. {about.lower()}"
    minor, major = _MINOR_UNIT.search(about), _MAJOR_UNIT.search(about)
    if minor and not major:
        return f"{value} {minor[1] or 'of the smallest unit'}{f' ({currency})' if currency else ''}"
    if major and not minor:
        return f"{value} {currency or major[1] or '(whole units, currency not stated)'}"
    if not value.strip("0123456789.,+-eE "):
        return f"{value} ({currency + ', unit' if currency else 'currency and unit'} not stated)"
    return f"{value} ({currency})" if currency else str(value)


def is_about_money(name: str) -> bool:
    return bool(_AMOUNT.fullmatch(key(name))) or "currency" in words(name)


def _number(value: int | float | Decimal) -> str:
    return str(Decimal(value) if isinstance(value, int) else value)  # str() refuses a very long int


def _currency(values: dict[str, Any]) -> str | None:
    given = (values.get(name) for name in ("currency", "currency_code", "currencyCode", "Currency"))
    return next((value[:20].strip().upper() for value in given if isinstance(value, str)), None)


def urls(field: Field) -> list[str]:
    return [text for text in texts(field.value) if _URL.fullmatch(text)]


def method(field: Field, tool: list[str]) -> str | None:
    """Beside the address, or in a name such as `http_post`."""
    given = [
        text
        for name in ("method", "http_method", "httpMethod")
        for text in texts(field.siblings.get(name))[:1]
    ]
    given += tool if not {"http", "request", "requests"}.isdisjoint(tool) else []
    return next((word for text in given if (word := text[:20].strip().upper()) in _METHODS), None)


def has_body(field: Field) -> bool:
    return any(field.siblings.get(name) for name in _BODIES)


def commands(field: Field, tool: list[str]) -> list[str]:
    name, lines = key(field.name), texts(field.value)
    language = "".join(texts(field.siblings.get("language"))[:1])[:20].lower()
    is_shell = language in _SHELL_WORDS or (not language and not _SHELL_WORDS.isdisjoint(tool))
    if name in ("commands", "cmds") or (is_shell and name in ("script", "code", "input")):
        return lines
    if name not in ("command", "cmd", "shell command", "command line", "argv") or "enum" in field.schema:
        return []
    if isinstance(field.value, list):
        return [shlex.join(lines)] if lines else []
    more = field.siblings.get("args")
    more = shlex.join(texts(more)) if isinstance(more, list) else "".join(texts(more))
    return [f"{line} {more}" if more else line for line in lines]


def queries(field: Field, tool: list[str]) -> list[str]:
    name = words(field.name)
    if "sql" not in name and {"query", "queries", "statement", "statements"}.isdisjoint(name[-1:]):
        return []
    is_sql = "sql" in name or not _SQL_WORDS.isdisjoint(tool)
    return [text for text in texts(field.value) if is_sql or _SQL.match(text)]

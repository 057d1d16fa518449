"""Which calls someone is looking for. Pages, the API and exports all read the same filters."""

import re
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.http import QueryDict
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationInfo,
    field_validator,
)

from approvals.history import search, times
from approvals.models import Call, Cause, Status
from approvals.requests import Name, Request
from audit.actors import Actor
from common.errors import validated
from effects.analysis import SEVERITY

# Each tells one way of being denied from the others.
DENIALS = {
    "denied_by_person": Cause.PERSON,
    "denied_by_rule": Cause.POLICY,
    "denied_by_stop": Cause.RUN_STOPPED,
}
CHANNELS = ("browser", "slack", "api")
# Stands in a subquery where paging needs Postgres to look at one call at a time.
EACH = "/* each */"


def _trimmed(text: str) -> str:
    if "\0" in text:
        raise ValueError("It must not contain a NUL character")
    return text.strip()


def listed(value: Any) -> Any:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def _some_of(*known: str) -> Any:
    def check(values: list[str]) -> list[str]:
        if not set(values) <= set(known):
            raise ValueError(f"Choose from {', '.join(known)}")
        return list(dict.fromkeys(values))

    return BeforeValidator(listed), AfterValidator(check), Field(description=f"Any of: {', '.join(known)}.")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


Typed = Annotated[str, StringConstraints(max_length=search.LONGEST_KEY), AfterValidator(_trimmed)]


class During(Request):
    zone: Typed = Field("UTC", description="The time zone of `since` and `until`, such as Europe/Paris.")
    since: Typed = Field("", description="A date or time: 2027-01-31, 31 Jan 2027 14:00, 7 days ago.")
    until: Typed = Field("", description="The same. The day or minute that it names is included.")

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name.lower() not in _zones():
            raise ValueError("Name a time zone such as UTC or Europe/Paris")
        return _zones()[name.lower()]

    @field_validator("since", "until")
    @classmethod
    def _readable(cls, text: str, info: ValidationInfo) -> str:
        zone, since = ZoneInfo(info.data.get("zone", "UTC")), info.data.get("since")
        end = times.span_of(text, zone)[1] if text else None
        if end and since and end <= times.span_of(since, zone)[0]:
            raise ValueError("This is before the start")
        return text

    @property
    def start(self) -> datetime | None:
        return times.span_of(self.since, ZoneInfo(self.zone))[0] if self.since else None

    @property
    def end(self) -> datetime | None:
        """The first moment that is left out."""
        return times.span_of(self.until, ZoneInfo(self.zone))[1] if self.until else None

    @classmethod
    def parse(cls, given: str | Mapping[str, Any]) -> Self:
        """From a query string or a mapping. Blank values and other keys, such as `format`, are skipped."""
        given = QueryDict(given) if isinstance(given, str) else given
        if isinstance(given, QueryDict):
            given = {name: ",".join(filter(None, values)) for name, values in given.lists()}
        adapter: TypeAdapter[Self] = _adapter(cls)
        return validated(adapter, {name: given[name] for name in cls.model_fields if given.get(name)})

    def given(self) -> dict[str, str]:
        """The filters in use, as `parse` takes them."""
        used = self.model_dump(exclude_defaults=True, exclude=set() if self.since or self.until else {"zone"})
        return {name: ",".join(value) if isinstance(value, list) else value for name, value in used.items()}


_adapter: Any = cache(TypeAdapter)


class Filters(During):
    q: Typed = Field("", description="Words, all of which are in the summary, targets, goal or reasons.")
    target: Typed = Field("", description="How a path, table or address starts.")
    agent: Typed = Field("", description="Its name.")
    tool: Typed = ""
    risk: Annotated[list[str], *_some_of(*SEVERITY)] = []
    status: Annotated[list[str], *_some_of(*Status.values, *DENIALS)] = []
    reviewer: Typed = Field("", description="The email address of whoever decided, or of any approver.")
    channel: Annotated[list[str], *_some_of(*CHANNELS)] = []
    run: Name | None = Field(None, description="The agent's own name for the run.")

    @field_validator("q")
    @classmethod
    def _has_a_word(cls, text: str) -> str:
        if text and not any(map(str.isalnum, text)):
            raise ValueError("Search for a word or a number")
        return text

    @property
    def statuses(self) -> list[str]:
        return list({Status.DENIED.value if each in DENIALS else each for each in self.status})


AGENT = """(SELECT min(id) FROM accounts_agent
WHERE workspace_id = %(workspace)s AND lower(name) = lower(%(agent)s))"""
PERSON = "(SELECT min(id) FROM accounts_user WHERE email = lower(%(person)s))"
DECIDED_BY = f"decided_by_id = {PERSON}"
APPROVED_BY = f"facets @> ARRAY['{search.facet('approver', '')}' || {PERSON}]"
WORDS = "words @> (SELECT approvals_words(%(q)s))"
TARGET_STARTS = "key >= %(key)s AND key < %(key)s || chr(1114111)"
TARGET_SWEPT = "key = ANY(%(swept)s::text[])"
PLAIN_STATUS = "status = ANY(%(status)s::text[])"
DENIAL = "status = 'denied' AND cause = ANY(%(causes)s::text[])"
_CONDITIONS = {
    "since": "created_at >= %(start)s",
    "until": "created_at < %(end)s",
    "agent": f"agent_id = {AGENT}",
    "tool": "lower(tool) = lower(%(tool)s)",
    "risk": "risk = ANY(%(risks)s::text[])",
    "status": f"({PLAIN_STATUS} OR {DENIAL})",
    "reviewer": f"""({DECIDED_BY} OR (votes_json IS NOT NULL
        AND EXISTS (SELECT FROM approvals_terms WHERE call_id = call.id AND {APPROVED_BY} {EACH})))""",
    "channel": "decided_through = ANY(%(channels)s::text[])",
    "run": """run_id = ANY(ARRAY(SELECT id FROM approvals_run WHERE key = %(run)s
        AND agent_id IN (SELECT id FROM accounts_agent WHERE workspace_id = %(workspace)s)))""",
    "q": f"EXISTS (SELECT FROM approvals_terms WHERE call_id = call.id AND {WORDS} {EACH})",
    "target": f"""EXISTS (SELECT FROM approvals_target
        WHERE call_id = call.id AND ({TARGET_STARTS} OR {TARGET_SWEPT}) {EACH})""",
}


def conditions(actor: Actor, filters: Filters) -> tuple[dict[str, str], dict[str, Any]]:
    """What must hold of `approvals_call call`, by filter, and the parameters of that SQL."""
    used = {"workspace": "workspace_id = %(workspace)s"}
    if actor.kind == "agent":
        used["own"] = "agent_id = %(own)s"
    used |= {name: sql for name, sql in _CONDITIONS.items() if getattr(filters, name)}
    key = search.key_of(filters.target)
    return used, {
        "workspace": actor.workspace_id,
        "own": actor.id,
        "start": filters.start,
        "end": filters.end,
        "agent": filters.agent,
        "tool": filters.tool,
        "risks": filters.risk,
        "status": filters.status,
        "causes": [DENIALS[each].value for each in filters.status if each in DENIALS],
        "person": filters.reviewer,
        "channels": filters.channel,
        "run": filters.run,
        "q": filters.q,
        "key": key,
        "swept": [search.SWEPT + key[: slash.end()] for slash in re.finditer("/", key)],
    }


def matching(actor: Actor, filters: Filters) -> QuerySet[Call]:
    """Every match, however long that takes. `finding.newest` gives one page in bounded time."""
    used, params = conditions(actor, filters)
    named, sql = re.compile(r"%\((\w+)\)s"), " AND ".join(used.values())
    calls = Call.objects.filter(workspace=actor.workspace_id)
    if len(used) == 1:
        return calls
    ids = f"SELECT id FROM approvals_call call WHERE {named.sub('%s', sql)}"
    return calls.filter(id__in=RawSQL(ids, [params[name] for name in named.findall(sql)]))

"""Reading the audit log: a call's events, or a page of the workspace's."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator, Field

from accounts.models import Role
from approvals.history import wording
from approvals.history.filters import PERSON, During, Typed, listed
from approvals.history.finding import ON_INDEXES
from approvals.models import Call
from audit.actors import Actor
from common import exactjson
from common.errors import Forbidden, Invalid
from common.steps import Action, Query, transactional

_DECISIONS = ("approved", "voted", "edited", "denied", "redirected", "answered")
_ABOUT_ROLES = ("added", "changed", "slack", "invit", "joined", "unlocked", "reclaimed")
_ACTIVATIONS = ("deactivated", "account_deactivated", "reactivated")
# Each has a label, and the starts of the kinds in it.
TOPICS = {
    "decisions": ("Decisions", tuple(f"call.{each}" for each in _DECISIONS)),
    "sign_ins": ("Sign-ins", ("person.sign",)),
    "roles": ("Roles and teams", (*(f"person.{each}" for each in _ABOUT_ROLES + _ACTIVATIONS), "team.")),
    "tokens": ("Tokens and agents", ("token.", "agent.")),
    "reveals": ("Revealed secrets", ("call.secret_revealed",)),
    "exports": ("Exports", ("history.exported",)),
    "erasures": ("Erasure and retention", ("content.", "retention.")),
    "settings": ("Settings", ("workspace.", "webhook.", "slack.", "email.", "log.", "person.notif")),
    "tools": ("The tool catalogue", ("tool.",)),
    "calls": ("All about calls", ("call.",)),
    "runs": ("Runs", ("run.",)),
    "notifications": ("Notifications", ("notification.",)),
}
# What a reviewer who is neither an auditor nor an admin may read.
_OF_THE_WORK = ("call.", "run.", "notification.", "content.")
# Their content can be megabytes, so only a call's record reads it.
_BULKY = ["call.submitted", "call.reassessed", "call.edited", "call.succeeded", "call.failed", "run.finished"]
_PEOPLE_IN_DATA = ("user", "owner", "members")

_READ = """SELECT event.id, at, kind, actor_kind, actor_name, channel, run_id, call_id,
  (SELECT position FROM audit_seal WHERE event_id = event.id),
  content_hash IS NOT NULL AND NOT EXISTS (SELECT FROM audit_content WHERE event_id = event.id OFFSET 0),
  data_json,
  (SELECT body_json FROM audit_content WHERE event_id = event.id AND kind <> ALL(%(unread)s::text[]))
FROM audit_event event WHERE {} ORDER BY {}"""
_KINDS = """WITH RECURSIVE kinds (kind) AS (
  SELECT min(kind) FROM audit_event WHERE workspace_id = %(workspace)s
  UNION ALL
  SELECT (SELECT min(kind) FROM audit_event WHERE workspace_id = %(workspace)s AND kind > kinds.kind)
  FROM kinds WHERE kind IS NOT NULL)
SELECT kind FROM kinds WHERE kind IS NOT NULL"""
# The newest of each kind, then the newest of those: no filter has to skip an event.
_NEWEST = """event.id = ANY(ARRAY(SELECT id FROM unnest(%(kinds)s::text[]) wanted, LATERAL (
  SELECT id, at FROM audit_event WHERE workspace_id = %(workspace)s AND kind = wanted {}
  ORDER BY at DESC, id DESC LIMIT %(limit)s) newest ORDER BY at DESC, id DESC LIMIT %(limit)s))"""
_NAMES = """SELECT 'user', id, email FROM accounts_user WHERE id = ANY(%(users)s::bigint[])
UNION ALL SELECT 'agent', id, name FROM accounts_agent WHERE id = ANY(%(agents)s::bigint[])"""


class EventFilters(During):
    kind: Annotated[list[Typed], BeforeValidator(listed)] = Field(
        [], description=f"Any of: {', '.join(TOPICS)}, or the start of a kind such as token.created."
    )
    person: Typed = Field("", description="The email address of whoever did it.")


@dataclass
class Happening:
    id: int
    at: datetime
    kind: str
    actor_kind: str
    who: str
    channel: str
    run_id: UUID | None
    call_id: UUID | None
    # Its place in the sealed log, from 0, or None until it is sealed.
    position: int | None
    content_gone: bool
    data: dict[str, Any]
    content: dict[str, Any]
    what: str = ""

    @property
    def said(self) -> str:
        return "" if self.kind == "call.submitted" else wording.said(self.content)


def require_person(actor: Actor) -> None:
    if actor.kind == "agent":
        raise Forbidden("An agent's token can't read the audit log: it holds what people tell each other.")


def of_call(call: Call, *, whole: bool, latest: int | None = None) -> Action[list[Happening]]:
    """In order. Unless `whole`, inputs and outputs are left out."""
    sql = _READ.format("run_id = %(run)s AND call_id = %(call)s", "id DESC LIMIT %(latest)s")
    params = {"run": call.run_id, "call": call.id, "latest": latest, "unread": [] if whole else _BULKY}
    return (yield from _read(sql, params, "it"))[::-1]


@transactional
def newest(
    actor: Actor, filters: EventFilters, limit: int, before: int | None
) -> Action[tuple[list[Happening], int | None]]:
    """One page, and the cursor of the next."""
    require_person(actor)
    yield ON_INDEXES
    params: dict[str, Any] = {
        "workspace": actor.workspace_id,
        "start": filters.start,
        "end": filters.end,
        "before": before,
    }
    kinds = [kind for (kind,) in (yield Query(_KINDS, params)) if kind.startswith(_starts(filters))]
    if not actor.roles & {Role.AUDITOR, Role.ADMIN}:
        kinds = [kind for kind in kinds if kind.startswith(_OF_THE_WORK)]
    narrowing = [
        filters.since and "at >= %(start)s",
        filters.until and "at < %(end)s",
        filters.person and f"actor_kind = 'person' AND actor_id = {PERSON}",
        before is not None
        and """(at, id) < ((SELECT at FROM audit_event
            WHERE id = %(before)s AND workspace_id + 0 = %(workspace)s), %(before)s)""",
    ]
    sql = _READ.format(
        _NEWEST.format("".join(f" AND {each}" for each in narrowing if each)), "at DESC, id DESC"
    )
    params |= {"kinds": kinds, "person": filters.person, "limit": limit + 1, "unread": _BULKY}
    found = yield from _read(sql, params, "a call")
    return found[:limit], found[limit - 1].id if len(found) > limit else None


def _starts(filters: EventFilters) -> tuple[str, ...]:
    starts: list[str] = []
    for name in filters.kind:
        if name not in TOPICS and not any(kind.startswith(name) for kind in wording.WORDING):
            raise Invalid("kind", f"Choose from {', '.join(TOPICS)}, or name a kind such as token.created")
        starts += TOPICS[name][1] if name in TOPICS else [name]
    return tuple(starts) or ("",)


def _read(sql: str, params: dict[str, Any], it: str) -> Action[list[Happening]]:
    found = []
    for *row, data_json, body_json in (yield Query(sql, params)):
        found.append(Happening(*[*row, exactjson.loads(data_json), exactjson.loads(body_json or "{}")]))
    users = [id for each in found for name in _PEOPLE_IN_DATA for id in _ids(each.data.get(name))]
    agents = [id for each in found for id in _ids(each.data.get("agent"))]
    rows = (yield Query(_NAMES, {"users": users, "agents": agents})) if users or agents else []
    names = {(table, id): name for table, id, name in rows}
    for each in found:
        named = {
            name: [
                names.get(("agent" if name == "agent" else "user", id), id) for id in _ids(each.data[name])
            ]
            for name in (*_PEOPLE_IN_DATA, "agent")
            if each.data.get(name)
        }
        facts = each.content | each.data | named
        each.what = wording.worded(each.kind, each.channel, facts, it if each.call_id else "a run")
    return found


def _ids(value: Any) -> list[int]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, int)]

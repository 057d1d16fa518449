"""What a verdict needs of the catalogue. Each process keeps it per workspace, until the epoch moves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from common import exactjson
from common.steps import Action, Query
from effects.tools.listed import SCHEMAS
from effects.tools.use import Confirmed
from policy.facts import Listing

_ENTRIES = """SELECT name, hashes_json, secret_fields, confirmed_at IS NOT NULL, changed_at IS NOT NULL,
  risk, sentence, pinned_json FROM policy_tool WHERE workspace_id = %(workspace)s"""
_CONFIRMED = """SELECT name, changed_at IS NOT NULL FROM policy_tool
WHERE workspace_id = %(workspace)s AND confirmed_at IS NOT NULL"""


class Listed(NamedTuple):
    listing: Listing
    hashes: dict[str, str] = {}
    secret_fields: tuple[str, ...] = ()
    # These two only while it is trusted.
    confirmed: Confirmed | None = None
    pinned_json: str | None = None


_KNOWN, _UNSEEN = Listed("known"), Listed("unconfirmed")


@dataclass(slots=True)
class Catalogue:
    """An untrusted tool's definition changes no verdict, so it moves no epoch and may be behind here."""

    epoch: int
    entries: dict[str, Listed]
    is_full: bool = False

    def of(self, tool: str) -> Listed:
        return _KNOWN if is_built_in(tool) else self.entries.get(tool, _UNSEEN)


_catalogues: dict[int, Catalogue] = {}


def is_built_in(tool: str) -> bool:
    return tool in SCHEMAS


def listing_of(is_confirmed: bool, has_changed: bool) -> Listing:
    return "changed" if has_changed else "confirmed" if is_confirmed else "unconfirmed"


def catalogue_at(workspace_id: int, epoch: int) -> Action[Catalogue]:
    if (known := _catalogues.get(workspace_id)) and known.epoch == epoch:
        return known
    entries = {}
    for row in (yield Query(_ENTRIES, {"workspace": workspace_id})):
        name, hashes_json, secret_fields, is_confirmed, has_changed, risk, sentence, pinned_json = row
        entry = Listed(listing_of(is_confirmed, has_changed), exactjson.loads(hashes_json), (*secret_fields,))
        if entry.listing == "confirmed":
            entry = entry._replace(confirmed=Confirmed(risk, sentence), pinned_json=pinned_json)
        entries[name] = entry
    catalogue = _catalogues[workspace_id] = Catalogue(epoch, entries)
    return catalogue


def listings(workspace_id: int) -> Action[Callable[[str], Listing]]:
    """Every tool's present listing, from one statement."""
    rows = yield Query(_CONFIRMED, {"workspace": workspace_id})
    catalogue = Catalogue(0, {name: Listed(listing_of(True, has_changed)) for name, has_changed in rows})
    return lambda tool: catalogue.of(tool).listing

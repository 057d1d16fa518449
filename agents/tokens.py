"""Bearer tokens, remembered between requests to save a round trip."""

import asyncio
import time
from functools import partial

from accounts.access import hashed, holder_of
from audit.actors import Actor
from common.errors import Refusal
from common.executors import AsyncExecutor

# Postgres announces every change of access, which empties the cache at once. This only bounds the harm
# of a listening connection that has died without a word.
TRUSTED_SECONDS = 2


class Tokens:
    def __init__(self, db: AsyncExecutor) -> None:
        self._db = db
        self._known: dict[str, tuple[asyncio.Task[Actor], float]] = {}
        # Tokens that were good the last time don't queue behind a flood of bad ones.
        self._were_good: set[str] = set()
        self._for_strangers = db.for_one_caller()

    def forget_all(self) -> None:
        self._known = {}

    async def holder(self, authorization: str) -> Actor:
        scheme, _, secret = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Refusal(401, "no_token", "Send the header `Authorization: Bearer TOKEN`.")
        token_hash, now = hashed(secret.strip()), time.monotonic()
        # The lookup is remembered from its start, so that a crowd with one token shares it. If access changes
        # meanwhile, it is thrown away with the rest.
        found = self._known.get(token_hash)
        if not (found and now < found[1] and self._db.hub.listening):
            db = self._db if token_hash in self._were_good else self._for_strangers
            lookup = asyncio.create_task(db.run(holder_of(token_hash)))
            lookup.add_done_callback(partial(self._looked_up, token_hash))
            found = self._known[token_hash] = lookup, now + TRUSTED_SECONDS
        return await asyncio.shield(found[0])

    def _looked_up(self, token_hash: str, lookup: asyncio.Task[Actor]) -> None:
        if lookup.cancelled() or lookup.exception():
            self._known.pop(token_hash, None)
            self._were_good.discard(token_hash)
        else:
            self._were_good.add(token_hash)

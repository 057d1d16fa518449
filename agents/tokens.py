"""Bearer tokens, remembered between requests to save a round trip."""

import time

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
        self._known: dict[str, tuple[Actor, float]] = {}

    def forget_all(self) -> None:
        self._known = {}

    async def holder(self, authorization: str) -> Actor:
        scheme, _, secret = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Refusal(401, "no_token", "Send the header `Authorization: Bearer TOKEN`.")
        token_hash, now = hashed(secret.strip()), time.monotonic()
        # If access changes during the query, its answer lands in the cache that was thrown away.
        known = self._known
        if self._db.hub.listening and (found := known.get(token_hash)) and now < found[1]:
            return found[0]
        actor = await self._db.run(holder_of(token_hash))
        known[token_hash] = actor, now + TRUSTED_SECONDS
        return actor

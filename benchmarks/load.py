"""Approval cycles from one event loop, with a client that costs little beside the server."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from typing import Any

import aiohttp

AGENTS = 16
Json = dict[str, Any]


@dataclass
class Load:
    http: aiohttp.ClientSession
    agent_token: str
    reviewer_token: str

    async def _send(self, path: str, token: str, **body: Any) -> Json:
        method, headers = "POST" if body else "GET", {"Authorization": f"Bearer {token}"}
        async with self.http.request(method, f"/api/v1/{path}", json=body or None, headers=headers) as reply:
            answer: Json = await reply.json()
            if not reply.ok:
                raise RuntimeError(f"{path}: {answer}")
            return answer

    async def submit(self, goal: str = "Ship 4.2") -> Json:
        run = secrets.token_hex(8)  # in the command too, so that no cache can answer
        given = {"command": f"rm -rf build/{run} && make deploy"}
        about = {"run": run, "call_id": "1", "goal": goal, "cwd": "/srv/app"}
        return await self._send("calls", self.agent_token, tool="Bash", input=given, **about)

    async def read(self, call: Json) -> Json:
        return await self._send(f"calls/{call['id']}", self.agent_token)

    async def approve(self, call: Json) -> Json:
        path = f"calls/{call['id']}/decision"
        return await self._send(path, self.reviewer_token, action="approve", digest=call["digest"])

    async def claim(self, call: Json) -> Json:
        return await self._send(f"calls/{call['id']}/claim", self.agent_token, digest=call["digest"])

    async def leave_pending(self, count: int) -> list[str]:
        """Returns the calls' ids."""

        async def agent(first: int) -> list[str]:
            return [(await self.submit())["id"] for _ in range(first, count, AGENTS)]

        return [id for ids in await asyncio.gather(*map(agent, range(AGENTS))) for id in ids]

    async def cycle_for(self, seconds: float) -> int:
        """Returns how many calls were submitted, approved and claimed."""
        end = time.monotonic() + seconds

        async def agent() -> int:
            done = 0
            while time.monotonic() < end:
                await self.claim(await self.approve(await self.submit()))
                done += 1
            return done

        return sum(await asyncio.gather(*(agent() for _ in range(AGENTS))))

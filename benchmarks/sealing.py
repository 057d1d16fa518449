"""Sealing a backlog, sealing under peak submits, and exporting, verifying and checking the whole log."""

import asyncio
import itertools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import aiohttp
import click
import django
import psutil
from harness.server import SIGNOFF, Server, wait_until

# Of the size of a real submission's: 150 bytes of data and 600 of content.
FILL = """WITH event AS (
INSERT INTO audit_event (workspace_id, at, kind, actor_kind, actor_id, actor_name, channel, data_json,
  content_hash)
SELECT 1, now(), 'sample.' || n %% 10, 'agent', 1, 'builder', 'api',
  '{"n":' || n || ',"digest":"' || repeat(md5(n::text), 4) || '"}', sha256(%(salt)s || %(body)s::bytea)
FROM generate_series(1, %(events)s) n RETURNING id)
INSERT INTO audit_content (event_id, salt, body_json) SELECT id, %(salt)s, %(body)s FROM event"""
BODY = '{"input":{"command":"' + "make deploy " * 48 + '"}}'


def median_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(21):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def command(server: Server, label: str, events: int, *args: object) -> None:
    """Start-up included."""
    started, memory = time.perf_counter(), 0
    line = [SIGNOFF, "audit", *map(str, args)]
    with psutil.Popen(line, env=server.environment(), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = max(memory, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise click.ClickException(f"{label} failed.")
    print(f"{label:34}{events / (time.perf_counter() - started):10,.0f} events/s, {memory / 2**20:.0f} MiB")


async def submit_flat_out(url: str, token: str, seconds: float, sample: Callable[[], None]) -> float:
    numbers, end = itertools.count(), time.monotonic() + seconds

    async def submitter(session: aiohttp.ClientSession) -> None:
        while time.monotonic() < end:
            call = {"run": f"run-{next(numbers)}", "call_id": "1", "tool": "Bash", "claim": True}
            async with session.post(f"{url}/api/v1/calls", json=call | {"input": {"command": "ls"}}) as reply:
                await reply.read()

    async def sampler() -> None:
        while time.monotonic() < end:
            await asyncio.to_thread(sample)
            await asyncio.sleep(0.2)

    headers = {"Authorization": f"Bearer {token}"}
    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as session:
        await asyncio.gather(sampler(), *(submitter(session) for _ in range(16)))
    return next(numbers) / seconds


@click.command()
@click.option("--events", default=300_000)
def main(events: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        os.environ.update(SIGNOFF_DATA_DIR=str(server.data_dir), DJANGO_SETTINGS_MODULE="signoff.settings")
        django.setup()
        from approvals import integrity
        from audit import sealer, status
        from audit.bundles import bundle_lines
        from audit.models import Event, Log
        from common.executors import query
        from signoff.database import disconnect

        token = server.agent_token("benchmark")
        earlier, whole, filtered = (Path(folder) / name for name in ("checkpoint", "whole", "filtered"))
        query(FILL, events=events, salt=b"s" * 16, body=BODY)
        started = time.perf_counter()
        wait_until(lambda: Log.objects.filter(signed_size__gt=events).exists(), timeout=3600)
        print(f"{'Sealing a backlog':34}{events / (time.perf_counter() - started):10,.0f} events/s")
        earlier.write_text(server.cli("audit", "checkpoint"))
        query("VACUUM ANALYZE")
        print(f"{'An idle round':34}{median_ms(lambda: sealer.Sealer().take_turn()):10.1f} ms")

        ages: list[float] = []

        def sample() -> None:
            age = status.seal_status(1).age
            ages.append(age.total_seconds() if age else 0)

        rate = asyncio.run(submit_flat_out(server.url, token, 10, sample))
        print(f"{'Submits, of two events each':34}{rate:10,.0f} a second")
        print(f"{'Oldest unsealed event meanwhile':34}{max(ages):10.1f} s at most")
        page_ms = median_ms(lambda: (status.seal_status(1), status.inspected(1)))
        print(f"{'Status for the page':34}{page_ms:10.1f} ms")
        print(
            f"{'Checking the newest 1,000':34}{median_ms(partial(integrity.check, 1, newest=1000)):10.1f} ms"
        )

        size = sealer.seal(1).checkpoint.size
        command(server, "Exporting a bundle", size, "export", "--format=bundle", "--output", whole)
        command(server, "Verifying it", size, "verify", whole, "--checkpoint", earlier)
        with filtered.open("wb") as file:
            file.writelines(bundle_lines(1, Event.objects.filter(kind="sample.0")))
        command(server, "Verifying a tenth, filtered", events // 10, "verify", filtered)
        command(server, "Checking the database", size, "check", "--checkpoint", earlier)
        disconnect()


if __name__ == "__main__":
    main()

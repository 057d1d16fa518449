"""The approval cycle over HTTP, in Signoff and in Primary Path, taking turns on one Postgres."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import click
import httpx
import psycopg
from harness.server import Server, free_port, wait_until


@contextmanager
def primary_path(environment: Path, data: Path) -> Iterator[str]:
    sockets = str(data / "socket")
    with psycopg.connect(host=sockets, user="signoff", autocommit=True) as database:
        database.execute("CREATE DATABASE peer")
    port = free_port()
    settings = {
        "DATABASE_URL": f"postgresql://signoff@/peer?host={quote(sockets)}",
        "SIGNING_KEY_PATH": str(data / "peer.key"),
        "HOST": "127.0.0.1",
        "PORT": str(port),
        "LOG_LEVEL": "warning",
        "RATE_LIMIT_PER_MINUTE": "0",
        "AGENT_WRITE_RATE_PER_MINUTE": "0",
    }
    env = os.environ | {f"PRIMARYPATH_{name}": value for name, value in settings.items()}
    url = f"http://127.0.0.1:{port}"

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/api/approvals").is_success
        return False

    with subprocess.Popen(
        [environment / "bin/primarypath-server"],
        env=env,
        cwd=data,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            wait_until(answers, "Primary Path")
            yield url
        finally:
            process.terminate()


@click.command()
@click.argument("load_script", type=click.Path(exists=True, path_type=Path))
@click.argument("peer_environment", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--rounds", default=3)
def main(load_script: Path, peer_environment: Path, rounds: int) -> None:
    """LOAD_SCRIPT is http_cycle.py. PEER_ENVIRONMENT has primarypath-server and aiohttp installed."""
    with (
        tempfile.TemporaryDirectory() as data,
        Server(data) as server,
        primary_path(peer_environment, Path(data)) as peer_url,
    ):
        server.add_user("reviewer@example.com")
        tokens = server.agent_token("benchmark"), server.user_token("reviewer@example.com")
        ours, theirs = [], []
        for _ in range(rounds):
            for results, target in (
                (ours, ["signoff", server.url, *tokens]),
                (theirs, ["primarypath", peer_url]),
            ):
                results.append(
                    json.loads(
                        subprocess.check_output([peer_environment / "bin/python", load_script, *target])
                    )
                )
    print(f"{'':16}{'Signoff':>10}{'Primary Path':>14}{'ratio':>8}")
    for measure in ("submits_per_s", "cycles_per_s", "wake_p50_ms", "wake_p95_ms"):
        us, them = (statistics.median(result[measure] for result in results) for results in (ours, theirs))
        print(f"{measure:16}{us:10.1f}{them:14.1f}{them / us if 'wake' in measure else us / them:7.1f}x")


if __name__ == "__main__":
    main()

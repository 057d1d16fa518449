"""The approval cycle in Signoff and in its peers, taking turns on one Postgres."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import click
import httpx
import psycopg
from harness.server import Server, free_port, wait_until

# So that what one system still has to do in the background is not charged to the next.
SETTLING_SECONDS = 2


def new_database(data: Path, name: str) -> str:
    sockets = str(data / "socket")
    with psycopg.connect(host=sockets, user="signoff", autocommit=True) as database:
        database.execute(f"CREATE DATABASE {name}")
    return f"postgresql://signoff@/{name}?host={quote(sockets)}"


@contextmanager
def primary_path(environment: Path, data: Path) -> Iterator[str]:
    port = free_port()
    settings = {
        "DATABASE_URL": new_database(data, "primarypath"),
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
@click.argument("scripts", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("peer_environment", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--rounds", default=5)
def main(scripts: Path, peer_environment: Path, rounds: int) -> None:
    """SCRIPTS has http_cycle.py and approval_cycle.py. PEER_ENVIRONMENT has what they need installed."""
    with (
        tempfile.TemporaryDirectory() as data,
        Server(data) as server,
        primary_path(peer_environment, Path(data)) as peer_url,
    ):
        server.add_user("reviewer@example.com")
        tokens = server.agent_token("benchmark"), server.user_token("reviewer@example.com")
        over_http, in_process = scripts / "http_cycle.py", scripts / "approval_cycle.py"
        loads = {
            "Signoff": [over_http, "signoff", server.url, *tokens],
            "Primary Path": [over_http, "primarypath", peer_url],
            "DBOS": [in_process, "dbos", new_database(Path(data), "dbos")],
            "LangGraph": [in_process, "langgraph", new_database(Path(data), "langgraph")],
        }
        results: dict[str, list[dict[str, float]]] = {name: [] for name in loads}
        for _ in range(rounds):
            for name, load in loads.items():
                time.sleep(SETTLING_SECONDS)
                output = subprocess.check_output([peer_environment / "bin/python", "-B", *load])
                results[name].append(json.loads(output.splitlines()[-1]))
    print(f"{'':16}{''.join(f'{name:>22}' for name in loads)}")
    for measure in ("submits_per_s", "cycles_per_s", "wake_p50_ms", "wake_p95_ms"):
        print(f"{measure:16}{''.join(f'{cell:>22}' for cell in cells(results.values(), measure))}")


def cells(results: Iterable[list[dict[str, float]]], measure: str) -> list[str]:
    """Our median, then each peer's with how many times better ours is."""
    us, *peers = (measure in each[0] and statistics.median(one[measure] for one in each) for each in results)
    ratios = (them and (them / us if "wake" in measure else us / them) for them in peers)
    return [f"{us:.1f}", *(f"{a:.1f} ({b:.1f}x)" if a else "" for a, b in zip(peers, ratios, strict=True))]


if __name__ == "__main__":
    main()

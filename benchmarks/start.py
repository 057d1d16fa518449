"""How soon `signoff serve` is ready, and what it costs while nothing happens."""

import statistics
import tempfile
import time

import click
from harness.server import Server


def seconds_to_start(server: Server) -> float:
    server.stop()
    started = time.perf_counter()
    server.start()
    return time.perf_counter() - started


def cpu_seconds(server: Server) -> float:
    """With that of children which have ended, such as Postgres's vacuum workers."""
    return sum(sum(process.cpu_times()[:4]) for process in server.processes())


@click.command()
@click.option("--idle", "idle_seconds", default=30)
def main(idle_seconds: int) -> None:
    with tempfile.TemporaryDirectory() as data:
        server = Server(data)
        try:
            print(f"First start: {seconds_to_start(server):.1f} s")
            print(f"Warm start: {statistics.median(seconds_to_start(server) for _ in range(3)):.1f} s")
            started = time.perf_counter()
            server.agent_token("benchmark")
            print(f"signoff token create: {time.perf_counter() - started:.2f} s")
            time.sleep(5)
            before = cpu_seconds(server)
            time.sleep(idle_seconds)
            print(f"Idle, all processes: {(cpu_seconds(server) - before) / idle_seconds:.1%} of a core")
        finally:
            server.stop()


if __name__ == "__main__":
    main()

"""Every benchmark in turn, or those that are named."""

import subprocess
import sys
import time
from pathlib import Path

import click

Folder = click.Path(exists=True, file_okay=False, path_type=Path)
# These need nothing from outside the checkout.
SELF_CONTAINED = "start hook rules pages slack crowd overload sealing records backtest history faults".split()


@click.command()
@click.argument("names", nargs=-1)
@click.option("--corpus", type=Folder, help="Labelled calls: shell.jsonl and others.")
@click.option("--peer-scripts", type=Folder, help="Has http_cycle.py and approval_cycle.py.")
@click.option("--peer-environment", type=Folder, help="A virtual environment with the peers installed.")
def main(
    names: tuple[str, ...], corpus: Path | None, peer_scripts: Path | None, peer_environment: Path | None
) -> None:
    arguments: dict[str, list[Path] | None] = {
        "cycle": peer_scripts and peer_environment and [peer_scripts, peer_environment],
        "effects": sorted(corpus.glob("*.jsonl")) if corpus else [],
        "presets": corpus and [corpus / "shell.jsonl"],
        **{name: [] for name in SELF_CONTAINED},
    }
    if unknown := set(names) - arguments.keys():
        raise click.UsageError(f"There is no benchmark {min(unknown)}. Choose from {', '.join(arguments)}.")
    failed = False
    for name in names or arguments:
        print(f"\n== {name}", flush=True)
        if (given := arguments[name]) is None:
            print("Not run: it needs an option that --help lists.")
            continue
        started = time.monotonic()
        failed |= bool(subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *given]))
        print(f"({time.monotonic() - started:.0f} s)")
    sys.exit(failed)


main()

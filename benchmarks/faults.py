"""A long fault run. docs/faults.md has the method."""

import logging
import shutil
import tempfile
import time
from collections import Counter

import click
from faults.checks import findings
from faults.run import FaultRun

MOST_SHOWN = 10


@click.command()
@click.option("--seed", default=1, show_default=True)
@click.option("--kills", type=click.IntRange(0), default=100, show_default=True)
@click.option("--keep", is_flag=True, help="Keep the journals, logs and data of a clean run too.")
def main(seed: int, kills: int, keep: bool) -> None:
    """Exits with 0 only if every promise held."""
    logging.getLogger("signoff_client").setLevel(logging.ERROR)  # it warns of every outage
    folder, started = tempfile.mkdtemp(prefix="signoff-faults-"), time.monotonic()
    click.echo(f"Seed {seed}. Journals and logs are in {folder}")
    run = FaultRun(folder, seed)
    evidence = run.play(kills)
    tallies = {
        "Kills": run.kills,
        "Network faults": run.relay.mishaps,
        "Stalls": run.stalls,
        "Calls": Counter(call["status"] for call in evidence.calls.values()),
        "Runs": Counter(each["status"] for each in evidence.runs.values()),
        "Acknowledged decisions": Counter(
            f"{each['action']} by {each['channel']}" for each in evidence.journal("decided")
        ),
    }
    for name, tally in tallies.items():
        parts = ", ".join(f"{kind} {count:,}" for kind, count in tally.most_common())
        click.echo(f"{name}: {tally.total():,} ({parts})")
    click.echo(f"Tools run: {len(evidence.journal('ran')):,}. Events: {len(evidence.events):,}.")
    click.echo(f"It took {time.monotonic() - started:.0f} s.")
    found = findings(evidence)
    for check, faults in found.items():
        click.echo("\n  ".join([f"FAILED {check}: {len(faults):,}", *faults[:MOST_SHOWN]]))
    if found:
        raise SystemExit(1)
    click.echo("Every promise held.")
    if not keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()

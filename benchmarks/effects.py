"""How right and how quick the analysis is: on labelled calls, and on commands of growing size."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import click

import effects
from policy.verdicts import by_default

GROWING: dict[str, Callable[[int], str]] = {
    "heredoc": lambda n: "cat <<'END' > out\n" + ("x" * 104 + "\n") * n + "END",
    "joined commands": lambda n: " && ".join(f"rm f{each}" for each in range(n)),
    "nesting": lambda n: "echo " + "$(echo " * n + ")" * n,
}


def timed(row: dict[str, Any]) -> tuple[effects.Analysis, float]:
    started = time.perf_counter()
    analysis = effects.analyse(row["tool"], row["input"], "/srv/app", row.get("schema"))
    return analysis, 1000 * (time.perf_counter() - started)


@click.command()
@click.argument("labelled", type=click.File(encoding="utf-8"), nargs=-1)
@click.option("--misses", is_flag=True, help="List the rows whose class differs from their label.")
def main(labelled: list[TextIO], misses: bool) -> None:
    """LABELLED are JSON Lines files of {tool, input, label}. Nothing in them is run."""
    for file in labelled:
        rows = [json.loads(line) for line in file]
        results = [(row, timed(row)[0]) for row in rows]  # this pass also loads what is loaded lazily
        reads = [analysis for row, analysis in results if row["label"] == "read"]
        print(
            f"{Path(file.name).name}: {len(rows)} rows;",
            f"wrongly read {sum(row['label'] != 'read' == analysis.risk for row, analysis in results)};",
            f"of {len(reads)} reads, read {sum(analysis.risk == 'read' for analysis in reads)}",
            f"and allowed {sum(by_default(analysis).then == 'allow' for analysis in reads)};",
            f"same class {sum(row['label'] == analysis.risk for row, analysis in results)};",
            f"median {statistics.median(timed(row)[1] for row in rows):.2f} ms",
        )
        for row, analysis in results:
            if misses and row["label"] != analysis.risk:
                print(f"  {row['label']} -> {analysis.risk}: {json.dumps(row['input'])[:300]}")
    for name, make in GROWING.items():
        small, large = (timed({"tool": "Bash", "input": {"command": make(n)}})[1] for n in (1000, 10_000))
        print(f"{name}: 1,000 take {small:.0f} ms and 10,000 take {large:.0f} ms ({large / small:.1f}x)")


if __name__ == "__main__":
    main()

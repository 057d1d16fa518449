"""The geometry of a stacked chart with a bar for each day, in percent, for the template to draw as SVG."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any


def _round_up(number: int) -> int:
    """To a number whose half is round too."""
    unit = 10 ** max(len(str(number)) - 1, 0)
    return next(top for step in (1, 2, 4, 6, 8, 10) if (top := step * int(unit)) >= max(number, 2))


def stacked(title: str, daily: Mapping[date, Counter[str]], series: Mapping[str, str]) -> dict[str, Any]:
    """`series` gives each counted name its label, from the bottom of a bar up."""
    top = _round_up(max(sum(counts[name] for name in series) for counts in daily.values()))
    slot = 100 / len(daily)
    pieces = []
    for n, (day, counts) in enumerate(daily.items()):
        below = 0
        for name, label in series.items():
            if count := counts[name]:
                below += count
                box = {
                    "x": (n + 0.12) * slot,
                    "width": 0.76 * slot,
                    "y": 100 - 100 * below / top,
                    "height": 100 * count / top,
                }
                pieces.append(
                    {"series": name, "tip": f"{day:%b} {day.day}: {count:,} {label.lower()}"}
                    | {key: f"{value:.2f}" for key, value in box.items()}
                )
    legend = [(name, label, sum(counts[name] for counts in daily.values())) for name, label in series.items()]
    return {
        "title": title,
        "pieces": pieces,
        "ticks": [top, top // 2, 0],
        "legend": legend,
        "first": min(daily),
        "last": max(daily),
    }

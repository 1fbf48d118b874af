"""The adaptive schedule against the fixed one, at the same number of requests.

A simulation with a moved clock: pages change at random, each at its own rate, and the real
schedule plugins say when each is fetched. Freshness is the share of time that the stored copy is
the present one. The fixed interval is set so that it makes at least as many requests.
"""

import argparse
import math
import random
from bisect import bisect_right
from collections.abc import Callable

from crawlerd.model.records import DAY_S, CrawlDatum
from crawlerd.plugins.loading import Context, Kind, load_one
from crawlerd.settings.schema import Schedule, Settings

# A page's mean days between changes.
MIXES: dict[str, Callable[[random.Random], float]] = {
    "wide": lambda rng: 0.1 * 10 ** rng.uniform(0, 4),
    "middling": lambda rng: 10 ** rng.uniform(0, 2.5),
    "four kinds": lambda rng: rng.choice([1, 7, 30, 365]),
    "mostly still": lambda rng: rng.choices([0.2, 5, 60, 3000], [1, 2, 2, 5])[0],
}


def simulate(schedule: Schedule, changes: list[list[float]], end_s: float) -> tuple[float, int]:
    """Mean freshness, and requests."""
    plugin = load_one(Kind.SCHEDULE, Context(Settings(schedule=schedule)))
    fresh_s, requests = 0.0, 0
    for times in changes:
        datum, now, before = CrawlDatum(depth=3), 0.0, 0.0
        while now < end_s:
            seen = bisect_right(times, now)
            changed = seen != bisect_right(times, before) if now else None
            before, now = now, now + plugin.interval_s("", datum, changed, now - before)
            fresh_s += min(now, end_s, times[seen]) - before
            requests += 1
    return fresh_s / end_s / len(changes), requests


def compare(mix: str, pages: int, days: int, seed: int) -> dict[str, float]:
    rng, end_s, changes = random.Random(seed), days * DAY_S, []
    for _ in range(pages):
        mean_s, times = MIXES[mix](rng) * DAY_S, [0.0]
        while times[-1] < end_s:
            times.append(times[-1] + rng.expovariate(1 / mean_s))
        changes.append(times[1:])
    adaptive, requests = simulate(Schedule(), changes, end_s)
    interval_s = end_s / math.ceil(requests / pages) + 1
    fixed, fixed_requests = simulate(Schedule(mode="fixed", interval_s=interval_s), changes, end_s)
    return {
        "adaptive": adaptive,
        "fixed": fixed,
        "adaptive_requests": requests,
        "fixed_requests": fixed_requests,
        "fixed_interval_days": interval_s / DAY_S,
    }


def main() -> None:
    from benchmarks.harness import report

    argparse.ArgumentParser(prog="python -m benchmarks.freshness", description=__doc__).parse_args()
    pages, days = 600, 730
    results = {mix: compare(mix, pages, days, seed=1) for mix in MIXES}
    for mix, row in results.items():
        print(
            f"{mix:<14}adaptive {row['adaptive']:.3f}  fixed {row['fixed']:.3f} (every {row['fixed_interval_days']:.1f} days)"
        )
    panels = {mix: {name: 100 * row[name] for name in ("adaptive", "fixed")} for mix, row in results.items()}
    report.write_json("freshness", {"pages": pages, "days": days, "mixes": results})
    report.plot_bars("freshness", "Time spent fresh (%), at the same number of requests", panels, "adaptive")


if __name__ == "__main__":
    main()

"""Crawls of one web under each scoring chain, and how much of value each had collected as it went."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.fixtures.arenas import Arena
from benchmarks.harness.coverage import Page
from benchmarks.harness.curves import BEST

STEPS = 50

Trial = dict[str, list[float]]  # For each chain, and BEST: the value collected after 0 to STEPS steps.


@dataclass(frozen=True, slots=True)
class Pace:
    delay_s: float
    concurrency: int | None = None  # None is crawlerd's default.

    def __str__(self) -> str:
        return f"delay {self.delay_s:g} s" + (f", {self.concurrency} at a time" if self.concurrency else "")


def run_trial(
    arena: Arena,
    values: Mapping[Page, float],
    budget_share: float,
    pace: Pace,
    chains: Mapping[str, Sequence[str]],
    settings: Sequence[str] = (),
    own_settings: Mapping[str, Sequence[str]] | None = None,
) -> Trial:
    budget = round(budget_share * len(arena.pages))
    gains = {BEST: sorted(values.values(), reverse=True)}
    if pace.concurrency:
        settings = [*settings, f"fetch.concurrency={pace.concurrency}"]
    for label, chain in chains.items():
        order = arena.fetch_order(
            budget,
            pace.delay_s,
            [*settings, *(own_settings or {}).get(label, ()), f"scoring.chain={json.dumps(chain)}"],
        )
        gains[label] = [values[page] if page else 0.0 for page in order]
    marks = np.rint(np.linspace(0, budget, STEPS + 1)).astype(int)
    return {label: np.cumsum([0.0, *each])[marks].tolist() for label, each in gains.items()}


def median_trial(trials: Sequence[Trial]) -> Trial:
    return {label: np.median([trial[label] for trial in trials], axis=0).tolist() for label in trials[0]}


def final_ratio(trials: Sequence[Trial], label: str, other: str) -> dict[str, float]:
    """At the end of the budget, divided within each trial."""
    ratios = [trial[label][-1] / trial[other][-1] for trial in trials]
    return {"median": float(np.median(ratios)), "least": min(ratios), "most": max(ratios)}

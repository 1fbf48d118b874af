"""The checks of `benchmarks.conformance`. Each takes an empty folder and yields verdicts."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Verdict:
    claim: str
    problems: list[str]  # Empty if the claim holds.

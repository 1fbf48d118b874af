"""Samples as the coordinates of a plot, which a template draws in SVG. No I/O."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from crawlerd.daemon.web.history import Sample

_SIDE = 100  # A plot is a square of this side, which the browser stretches.
_SPANS_MIN = (1, 2, 5, 10, 20, 30, 60)
_TITLES = {
    "pages_per_s": "Pages a second",
    "bytes_per_s": "Bytes a second",
    "fetched": "Pages fetched",
    "untried": "URLs not tried yet",
}


@dataclass(frozen=True)
class Plot:
    title: str
    latest: float
    top: float
    span_min: int
    line: str
    area: str


def plots(samples: Sequence[Sample]) -> list[Plot]:
    """The last sample is the present, at the right edge."""
    now_s = samples[-1].at_s
    span_min = next((span for span in _SPANS_MIN if span * 60 >= now_s - samples[0].at_s), _SPANS_MIN[-1])
    shown = [sample for sample in samples if now_s - sample.at_s <= span_min * 60]
    xs = [_SIDE * (1 - (now_s - sample.at_s) / (span_min * 60)) for sample in shown]
    found = []
    for field, title in _TITLES.items():
        values = [getattr(sample, field) for sample in shown]
        top = _round_up(max(values))
        line = " ".join(
            f"{x:.2f},{_SIDE * (1 - value / top):.1f}" for x, value in zip(xs, values, strict=True)
        )
        found.append(
            Plot(title, values[-1], top, span_min, line, f"{xs[0]:.2f},{_SIDE} {line} {_SIDE},{_SIDE}")
        )
    return found


def _round_up(value: float) -> float:
    """To a number whose half is round too, for the axis."""
    if value <= 2:
        return 2
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value)

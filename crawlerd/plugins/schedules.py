"""Schedules: how long until a page is fetched again."""

import math
from typing import Protocol

from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Plugin


class Schedule(Protocol):
    def interval_s(self, url: str, datum: CrawlDatum, changed: bool | None, elapsed_s: float) -> float:
        """The seconds until the page's next fetch. This runs on the update thread.

        `changed` says whether the page differs from its fetch `elapsed_s` ago. It is None when there is
        nothing to compare, as after the first fetch. A schedule may keep values in `datum.state`.
        """


class FixedSchedule(Plugin):
    """The same interval every time: the seed line's, or else `schedule.interval_s`."""

    def interval_s(self, url: str, datum: CrawlDatum, changed: bool | None, elapsed_s: float) -> float:
        return datum.seed_interval_s or self.context.settings.schedule.interval_s


_HISTORY = "changes"  # Seconds between recent visits, negative where the page had not changed.
_MAX_HISTORY = 16
# Change rates that a page might have, in changes for each base interval, and how likely each is at first.
_RATES = [2.0**power for power in range(-8, 7)]
_PRIOR = [1 / (1 + abs(math.log2(rate) + 1) / 4) for rate in _RATES]
_STEPS = [2 ** (step / 3) for step in range(-18, 19)]  # The intervals to choose from, in base intervals.
_PRICE = 0.08  # One more request per base interval must keep the page fresh for this share of the time more.
# For each interval and each rate, the share of the time that the stored page is up to date.
_FRESHNESS = [[-math.expm1(-rate * step) / (rate * step) for rate in _RATES] for step in _STEPS]


class AdaptiveSchedule(Plugin):
    """Spends requests where they buy freshness, after Cho and Garcia-Molina (2003).

    Changes are taken to come at random (Poisson), at a rate estimated from recent visits. A page with
    rate r, fetched every I, is fresh for (1 - exp(-rI)) / rI of the time. The interval chosen has the
    best expected freshness less the price of its requests. So a page that hardly ever changes gets a
    long interval, and so does one that changes too fast to be kept fresh.
    """

    def interval_s(self, url: str, datum: CrawlDatum, changed: bool | None, elapsed_s: float) -> float:
        settings = self.context.settings.schedule
        base = datum.seed_interval_s or settings.interval_s
        history = list(datum.state.get(_HISTORY, ()))
        if changed is not None and elapsed_s > 0:
            history.append(elapsed_s if changed else -elapsed_s)
            history = history[-_MAX_HISTORY:]
            datum.state[_HISTORY] = history
        if not history:
            return base
        shortest = min(settings.min_interval_s, base)
        longest = max(settings.max_interval_s, base)
        if datum.depth <= 2 and history[-1] > 0:
            # New pages are found through those near a seed, so these are revisited however fast they change.
            longest = base
        belief = _belief([seconds / base for seconds in history])

        def worth(i: int) -> float:
            return sum(map(float.__mul__, belief, _FRESHNESS[i])) - _PRICE / _STEPS[i]

        choices = [i for i, step in enumerate(_STEPS) if shortest / 1.25 < step * base < longest * 1.25]
        return min(max(float(_STEPS[max(choices, key=worth)]) * base, shortest), longest)


def _belief(history: list[float]) -> list[float]:
    """The probability of each rate, given what the visits saw."""
    quiet = -sum(span for span in history if span < 0)
    busy = [span for span in history if span > 0]
    logs = [sum(math.log(-math.expm1(-rate * span)) for span in busy) - rate * quiet for rate in _RATES]
    top = max(logs)
    weights = [prior * math.exp(value - top) for prior, value in zip(_PRIOR, logs, strict=True)]
    total = sum(weights)
    return [weight / total for weight in weights]

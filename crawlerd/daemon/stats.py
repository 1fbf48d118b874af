"""What one run has done, for `status`, the progress display and the summary."""

import time
from collections import Counter, deque
from dataclasses import dataclass, field

from crawlerd.model import Result, Status
from crawlerd.stages.messages import Job, Report

_SUCCESS = (Result.FETCHED, Result.NOTMODIFIED)
_MAX_REASONS = 200
_WINDOW_S = 10.0


@dataclass
class Tally:
    """Counts only what has been committed."""

    results: Counter[Result] = field(default_factory=Counter)
    reasons: dict[str, tuple[int, str]] = field(default_factory=dict)  # How often, and one URL.
    tried: int = 0
    started: float = field(default_factory=time.monotonic)

    @property
    def pages(self) -> int:
        return sum(self.results[result] for result in _SUCCESS)

    def add(self, visits: list[tuple[Job, Report]]) -> None:
        for job, report in visits:
            outcome = report.outcome
            self.results[outcome.result] += 1
            if job.datum.status is Status.BLOCKED and not outcome.http_status:
                continue  # A block that was looked at again, and stands.
            self.tried += 1
            if outcome.result not in _SUCCESS:
                reason = (
                    "redirected" if outcome.reason == f"redirects to {outcome.location}" else outcome.reason
                )
                if reason in self.reasons or len(self.reasons) < _MAX_REASONS:
                    count, example = self.reasons.get(reason, (0, job.url))
                    self.reasons[reason] = count + 1, example


class Rates:
    """How fast some totals have grown over the last few seconds."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, dict[str, float]]] = deque()

    def sample(self, totals: dict[str, float]) -> dict[str, float]:
        now = time.monotonic()
        if not self._samples or now - self._samples[-1][0] >= 0.5:
            self._samples.append((now, totals))
        while len(self._samples) > 1 and now - self._samples[1][0] >= _WINDOW_S:
            self._samples.popleft()
        then, earlier = self._samples[0]
        span_s = max(now - then, 0.25)
        return {name: (total - earlier.get(name, 0.0)) / span_s for name, total in totals.items()}

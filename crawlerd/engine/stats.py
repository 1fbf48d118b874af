"""What one run has done, for `status`, the progress display and the summary."""

import asyncio
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from crawlerd.core.messages import Lease, VisitReport
from crawlerd.model.reasons import Reason
from crawlerd.model.records import SUCCESSES, Outcome, Result, Status
from crawlerd.plugins.urls.parts import host_of

_MAX_REASONS = 200
_ERRORS = (Result.RETRY, Result.DENIED, Result.DEFERRED, Result.UNREADABLE, Result.FORBIDDEN, Result.GONE)
_RECENT_ERRORS = 20
_GAUGE_GAP_S = 0.1
WINDOW_S = 10.0


@dataclass
class Tally:
    """Counts the visits that have been committed, across restarts of the engine. Only the event loop may add to it."""

    results: Counter[Result] = field(default_factory=Counter)
    reasons: dict[str, tuple[int, str]] = field(default_factory=dict)  # A count and one URL for each.
    tried: int = 0
    assets: int = 0  # The assets that were fetched. They are not among `results`.
    # For each recent commit: its time, and its visits and errors by host.
    recent: deque[tuple[float, Counter[str], Counter[str]]] = field(default_factory=deque)
    errors: deque[Outcome] = field(default_factory=lambda: deque(maxlen=_RECENT_ERRORS))
    started: float = field(default_factory=time.monotonic)

    @property
    def pages(self) -> int:
        return sum(self.results[result] for result in SUCCESSES)

    def add(self, visits: list[tuple[Lease, VisitReport]]) -> None:
        failed = [report.outcome for _, report in visits if report.outcome.result in _ERRORS]
        self.errors.extend(failed)
        now = time.monotonic()
        self.recent.append(
            (
                now,
                Counter(host_of(lease.url) for lease, _ in visits),
                Counter(host_of(each.url) for each in failed),
            )
        )
        while self.recent[0][0] < now - WINDOW_S:
            self.recent.popleft()
        for lease, report in visits:
            outcome = report.outcome
            if not lease.datum.is_asset:
                self.results[outcome.result] += 1
            elif outcome.result in SUCCESSES:
                self.assets += 1
            if lease.datum.status is Status.BLOCKED and not outcome.http_status:
                continue  # The URL is still blocked by robots.txt, and no request was made.
            self.tried += 1
            if outcome.result not in SUCCESSES and not lease.datum.is_guess:
                is_plain_redirect = (
                    outcome.location and outcome.cause is not Reason.DEAD_END and not outcome.held
                )
                reason = "redirected" if is_plain_redirect else outcome.reason
                if reason in self.reasons or len(self.reasons) < _MAX_REASONS:
                    count, example = self.reasons.get(reason, (0, lease.url))
                    self.reasons[reason] = count + 1, example


class Rates:
    """How fast some totals have grown over the last few seconds. Any thread may call it."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, dict[str, float]]] = deque()
        self._lock = threading.Lock()

    def sample(self, totals: dict[str, float]) -> dict[str, float]:
        now = time.monotonic()
        with self._lock:
            return self._sample(now, totals)

    def _sample(self, now: float, totals: dict[str, float]) -> dict[str, float]:
        if not self._samples or now - self._samples[-1][0] >= 0.5:
            self._samples.append((now, totals))
        while len(self._samples) > 1 and now - self._samples[1][0] >= WINDOW_S:
            self._samples.popleft()
        then, earlier = self._samples[0]
        span_s = max(now - then, 0.25)
        return {name: (total - earlier.get(name, 0.0)) / span_s for name, total in totals.items()}


class Gauge:
    """What has most often held the crawl back over the last few seconds, and the event loop's CPU time.

    It samples on the event loop, and any thread may read it.
    """

    def __init__(self, bottleneck: Callable[[], str], is_paused: Callable[[], bool]) -> None:
        self.loop_cpu_s = time.thread_time()
        self._bottleneck = bottleneck
        self._is_paused = is_paused
        self._commonest = "idle"

    @property
    def limit(self) -> str:
        return "paused" if self._is_paused() else self._commonest

    async def run(self) -> None:
        seen: deque[str] = deque(maxlen=round(WINDOW_S / 2 / _GAUGE_GAP_S))
        while True:
            await asyncio.sleep(_GAUGE_GAP_S)
            self.loop_cpu_s = time.thread_time()
            if not self._is_paused():
                seen.append(self._bottleneck())
                self._commonest = Counter(seen).most_common(1)[0][0]

"""A daemon's steady state on a generated web, over a fixed window. Pages are counted in the server's log."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from benchmarks.fixtures.live_web import Request, Web
from benchmarks.fixtures.live_web.spec import ROBOTS
from benchmarks.harness.daemon import Daemon

_PROBE_GAP_S = 0.04
_SAMPLE_GAP_S = 0.2


@dataclass(frozen=True, slots=True)
class Window:
    opened_after_s: float
    pages_per_s: float
    committed_pages_per_s: float  # By crawlerd's own count, as a check.
    robots_per_s: float
    errors_per_s: float
    hosts: int  # That gave a page.
    crawler_cores: float
    server_cores: float
    known_urls: int  # At its end.
    status_p99_ms: float
    status_max_ms: float


class Watch:
    """The web's log must hold no request from before the daemon started."""

    def __init__(self, daemon: Daemon, web: Web) -> None:
        self.requests: list[Request] = []
        self.status_ms: list[float] = []
        self._daemon, self._web = daemon, web
        self._pages = 0

    def read_log(self) -> None:
        new = self._web.log.take()
        self.requests += new
        self._pages += sum(request.got_page for request in new)

    def wait_for_pages(self, count: int, limit_s: float) -> None:
        """Until the server has given this many, or the daemon is `limit_s` old."""
        while self._pages < count and time.monotonic() < self._daemon.started + limit_s:
            time.sleep(_SAMPLE_GAP_S)
            self._daemon.sample()
            self.read_log()

    def first_s(self, page: bool) -> float:
        """From the daemon's start to its first request, or its first for a page. Infinite if none came."""
        starts = (request.started for request in self.requests if request.page >= 0 or not page)
        return min(starts, default=math.inf) - self._daemon.started

    def window(self, length_s: float) -> Window:
        daemon, web = self._daemon, self._web
        before = daemon.status()
        opened, crawler_s, server_s = time.monotonic(), daemon.sample(), web.cpu_s
        self._probe(opened, length_s)
        after = daemon.status()
        closed, crawler_s, server_s = time.monotonic(), daemon.sample() - crawler_s, web.cpu_s - server_s
        self.read_log()
        inside, span_s = [each for each in self.requests if opened <= each.ended < closed], closed - opened
        return Window(
            opened_after_s=opened - daemon.started,
            pages_per_s=sum(each.got_page for each in inside) / span_s,
            committed_pages_per_s=(after["pages"] - before["pages"]) / span_s,
            robots_per_s=sum(each.page == ROBOTS for each in inside) / span_s,
            errors_per_s=sum(each.status not in (200, 304) for each in inside) / span_s,
            hosts=len({each.host for each in inside if each.got_page}),
            crawler_cores=crawler_s / span_s,
            server_cores=server_s / span_s,
            known_urls=after["urls"],
            status_p99_ms=percentile(self.status_ms, 0.99),
            status_max_ms=max(self.status_ms),
        )

    def _probe(self, opened: float, length_s: float) -> None:
        """Probes keep to a timetable. If each waited for the last, a long stall would count only once."""

        def time_status(due: float) -> float:
            self._daemon.status()
            return 1000 * (time.monotonic() - due)

        with ThreadPoolExecutor(32) as pool:
            probes = []
            for number in range(1, math.ceil(length_s / _PROBE_GAP_S) + 1):
                time.sleep(max(0.0, opened + number * _PROBE_GAP_S - time.monotonic()))
                probes.append(pool.submit(time_status, time.monotonic()))
                if number % round(_SAMPLE_GAP_S / _PROBE_GAP_S) == 0:
                    pool.submit(self._daemon.sample)
            self.status_ms = [probe.result() for probe in probes]


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(share * len(values)) - 1]

"""How long the URLs that are due will take.

Hosts are fetched side by side, so the crawl takes as long as its slowest host: that host's rest, and then its due
URLs at its own pace. If the whole crawl's measured rate needs longer, because hosts share some limit, that counts.
"""

import asyncio
import math
import time
from collections import deque
from typing import NamedTuple

from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.stages import Stages
from crawlerd.engine.stats import WINDOW_S, Tally
from crawlerd.model.states import SearchState
from crawlerd.store.crawldb import CrawlDb, Host
from crawlerd.store.host_states import totals_of
from crawlerd.util.work_thread import WorkThread

_MIN_GAP_S = 0.5
_REST_FACTOR = 200  # Estimating takes at most this small a share of the time.
_HOSTS_PER_SLICE = 500
_VISITS_FOR_A_RATE = 20


class Work(NamedTuple):
    host: str
    urls: int
    pace_s: float  # From one request to the next.
    rest_s: float = 0.0

    @property
    def seconds(self) -> float:
        return self.rest_s + self.urls * self.pace_s


def slowest(works: list[Work], pages_left: float) -> tuple[float, str]:
    """When the last host ends, or a page budget that they share runs out; and that host."""
    works = sorted(works, key=lambda work: work.seconds)
    rate = sum(1 / work.pace_s for work in works)
    for work in works:
        if pages_left < rate * (work.seconds - work.rest_s):
            return work.rest_s + max(0.0, pages_left) / rate, works[-1].host
        pages_left -= work.urls
        rate -= 1 / work.pace_s
    return works[-1].seconds, works[-1].host


def urls_to_fetch(host: Host, max_per_host: int | None) -> int:
    """New URLs beyond the host's budget are queued, but will not be fetched."""
    totals = totals_of(host)
    if not (max_per_host and totals["due"]):
        return totals["due"]
    over_budget = totals[f"{SearchState.UNTRIED}/waiting"] - max(0, max_per_host - host.requested)
    return totals["due"] - max(0, over_budget)


class TimeLeft:
    """Runs on the event loop. Any thread may read `latest`."""

    def __init__(
        self, pipeline: Pipeline, stages: Stages, update: WorkThread, tally: Tally, max_per_host: int | None
    ) -> None:
        self.latest: tuple[float, str] | None = None  # The seconds, and the slowest host.
        self._pipeline = pipeline
        self._stages = stages
        self._update = update
        self._tally = tally
        self._max_per_host = max_per_host
        self._spent_s = 0.0
        self._visits: deque[tuple[float, int]] = deque()  # Recent times, each with the visits until then.

    async def run(self, crawldb: CrawlDb) -> None:
        while True:
            await asyncio.sleep(max(_MIN_GAP_S, _REST_FACTOR * self._spent_s))
            self._spent_s = 0.0
            self.latest = self._estimate(await self._works(crawldb))

    async def _works(self, crawldb: CrawlDb) -> list[Work]:
        def count(names: list[str]) -> list[int]:
            began = time.thread_time()
            counts = [urls_to_fetch(crawldb.host(name), self._max_per_host) for name in names]
            self._spent_s += time.thread_time() - began
            return counts

        queues = self._pipeline.queues
        awake = list(queues.hosts.values())
        works = []
        for start in range(0, len(awake), _HOSTS_PER_SLICE):
            hosts = awake[start : start + _HOSTS_PER_SLICE]
            counts = await self._update.call(count, [host.name for host in hosts])
            for host, urls in zip(hosts, counts, strict=True):
                if urls:  # A rest that is only the delay is part of the pace.
                    rest_s = max(0.0, host.owed_s() - host.pace_s)
                    works.append(Work(host.name, urls, host.pace_s, rest_s))
        return works

    def _estimate(self, works: list[Work]) -> tuple[float, str] | None:
        if not works or self._pipeline.is_paused():
            self._visits.clear()
            return None
        pages_left = self._pipeline.fetcher.pages_left
        seconds, host = slowest(works, pages_left)
        urls = sum(work.urls for work in works)
        if self._pipeline.queues.sleeping_hosts:
            urls = self._stages.committed_meta().totals.get("due", 0)
        return max(seconds, min(urls, pages_left) / self._measured_rate()), host

    def _measured_rate(self) -> float:
        """Visits a second. It is infinite until there have been enough to tell."""
        now = time.monotonic()
        tried = self._tally.tried
        visits = self._visits
        if not visits or visits[-1][1] != tried:
            visits.append((now, tried))
        while (
            len(visits) > 1 and now - visits[1][0] >= WINDOW_S and tried - visits[1][1] >= _VISITS_FOR_A_RATE
        ):
            visits.popleft()
        then, earlier = visits[0]
        return (tried - earlier) / (now - then) if tried - earlier >= _VISITS_FOR_A_RATE else math.inf

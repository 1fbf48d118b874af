"""Which hosts are failing, and how many URLs that holds up, kept in memory so that `status` can answer at once."""

import asyncio
import time
from dataclasses import dataclass, field
from itertools import islice

from crawlerd.core.fetch.host_queues import HostQueues
from crawlerd.model.lifecycle import awaits_retry
from crawlerd.model.records import Status, rfc3339
from crawlerd.model.results import Row
from crawlerd.plugins.urls.parts import host_of
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.level import rows_from
from crawlerd.store.store import Store
from crawlerd.util.work_thread import WorkThread

SHOWN_HOSTS = 100
_MIN_GAP_S = 0.5
_REST_FACTOR = 200  # Looking takes at most this small a share of the time.
_HOSTS_PER_SLICE = 1000
_MAX_RETRIES_READ = 2000


@dataclass(frozen=True)
class Failing:
    hosts: int = 0
    shown: list[Row] = field(default_factory=list)  # The hosts that hold up the most URLs.
    urls: int = 0
    unfetched: int = 0  # How many of those URLs have never been fetched.
    is_stalled: bool = False  # Some host is failing, and no other has work.

    def status(self, all_unfetched: int) -> Row:
        return {
            "untried_urls": max(0, all_unfetched - self.unfetched),
            "failing_urls": self.urls,
            "failing_hosts": self.hosts,
            "failing": self.shown,
            "stalled": self.is_stalled,
        }


class FailureWatch:
    """Runs on the event loop. Any thread may read `latest`."""

    def __init__(self, queues: HostQueues, store: Store, update: WorkThread) -> None:
        self.latest = Failing()
        self._queues = queues
        self._store = store
        self._update = update
        self._spent_s = 0.0
        self._retried: list[str] = []  # The update thread alone uses this.

    async def run(self) -> None:
        while True:
            await asyncio.sleep(max(_MIN_GAP_S, _REST_FACTOR * self._spent_s))
            self._spent_s = 0.0
            self.latest = await self._look()

    async def _look(self) -> Failing:
        failures: dict[str, tuple[float, str]] = {}
        unfetched: dict[str, int] = {}
        others_have_work = self._queues.sleeping_hosts > 0
        hosts = iter(list(self._queues.hosts.values()))
        while some := list(islice(hosts, _HOSTS_PER_SLICE)):
            began = time.thread_time()
            found = {host.name: failure for host in some if (failure := host.failure())}
            others_have_work = others_have_work or any(
                self._queues.has_work_on(host.name) for host in some if host.name not in found
            )
            self._spent_s += time.thread_time() - began
            failures |= found
            if found:
                unfetched |= await self._update.call(self._unfetched_on, list(found))
            await asyncio.sleep(0)
        retries, unfetched_retries = await self._update.call(self._other_retries, set(failures))
        now = time.time()
        shown = [
            {
                "host": name,
                "unfetched": unfetched[name],
                "next_try_at": rfc3339(now + failures[name][0]),
                "reason": failures[name][1],
            }
            for name in sorted(failures, key=lambda name: -unfetched[name])[:SHOWN_HOSTS]
        ]
        held_up = sum(unfetched.values())
        is_stalled = bool(failures) and not others_have_work
        return Failing(len(failures), shown, held_up + retries, held_up + unfetched_retries, is_stalled)

    def _unfetched_on(self, hosts: list[str]) -> dict[str, int]:
        """Runs on the update thread, as does the next method."""
        began = time.thread_time()
        counts = {name: self._store.crawldb.host(name).by_status.get(Status.UNFETCHED, 0) for name in hosts}
        self._spent_s += time.thread_time() - began
        return counts

    def _other_retries(self, failing_hosts: set[str]) -> tuple[int, int]:
        """The URLs that wait for another try and are not counted with their hosts, and the unfetched ones among them."""
        began = time.thread_time()
        count = 0
        unfetched = 0
        statuses = _awaiting_retry(self._store.crawldb, self._retried)
        self._retried = list(statuses)
        for url, status in statuses.items():
            if status is not Status.UNFETCHED:
                count += 1
            elif host_of(url) not in failing_hosts:
                count += 1
                unfetched += 1
        self._spent_s += time.thread_time() - began
        return count, unfetched


def _awaiting_retry(crawldb: CrawlDb, earlier: list[str]) -> dict[str, Status]:
    """A URL whose retry has come due waits in the frontier, where no key marks it. `earlier` keeps track of those."""
    rows = islice(rows_from(crawldb.level, keys.WAITING, keys.WAITING), _MAX_RETRIES_READ)
    urls = dict.fromkeys([*earlier, *(keys.split_due_key(key)[1] for key, _ in rows)])
    records = ((url, crawldb.get(url)) for url in islice(urls, _MAX_RETRIES_READ))
    return {url: datum.status for url, datum in records if datum and awaits_retry(datum)}

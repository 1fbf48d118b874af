"""Generate: lease the best URLs of each host from the frontier, and bring due pages back into it.

A lease lives only in memory, and its URL keeps its frontier key until its outcome is committed.
So after a crash, whatever was in flight is simply still due.
"""

from collections import Counter
from typing import Any

from crawlerd.messages import Lease, Supply, Want
from crawlerd.model import CrawlDatum, Slot
from crawlerd.store.crawldb import Host
from crawlerd.store.frontier import Queue
from crawlerd.update.lifecycle import hold, make_due, refuse
from crawlerd.update.updater import FIRST, Updater
from crawlerd.urls.parts import host_of, origin_of

_SET_ASIDE_PER_CYCLE = 1000
_PROMOTED_PER_SLICE = 1000


class Generator:
    def __init__(self, updater: Updater) -> None:
        self._updater = updater
        self._tx = updater.tx
        self._budget = updater.settings.generate.max_per_host
        self._first_visits: Counter[str] = Counter()  # Leased, and not yet counted against their host.
        self._set_aside = 0

    def take(self, wants: list[Want]) -> list[Supply]:
        """One cycle. The caller hands on the supplies, and then commits."""
        self._set_aside = 0
        with self._updater.frontier.rows() as rows:
            return [self._supply(want, rows) for want in wants]

    def _supply(self, want: Want, rows: Any) -> Supply:
        updater, name, now = self._updater, want.queue[0], self._updater.now()
        supply = Supply(want.queue, [], None, self._tx.host(name), {})
        for url, sort in updater.frontier.best_first(want.queue, updater.leased, rows):
            if len(supply.jobs) == want.count or self._set_aside >= _SET_ASIDE_PER_CYCLE:
                supply.best_left = sort
                break
            datum = self._tx.get(url)
            if datum is None or datum.slot > Slot.RECRAWL or self._sets_aside(url, datum, supply.host):
                continue
            if self._budget and not datum.requested_at:
                if supply.host.requested + self._first_visits[name] >= self._budget and sort != FIRST:
                    break  # Some of those in flight may be blocked, and give their share back.
                self._first_visits[name] += 1
            updater.leased.add(url)
            supply.jobs.append(Lease(url, sort, datum, now, host_is_new=not supply.host.requested))
            origin = origin_of(url)
            if origin not in want.known_origins and origin not in supply.origins:
                supply.origins[origin] = self._tx.store.crawldb.origin(origin)
        return supply

    def _sets_aside(self, url: str, old: CrawlDatum, host: Host) -> bool:
        """Take a URL out of the frontier, with the reason, if it may not be fetched as things stand."""
        updater = self._updater
        refusal, outside = updater.verdict(url, old)
        if refusal:
            datum = old.copy()
            refuse(datum, refusal)
        elif old.sort != FIRST and (
            reason := outside or updater.chain.refusal(url, old) or self._over_budget(url, old, host)
        ):
            datum = old.copy()
            hold(datum, reason)
        else:
            return False
        updater.save(url, old, datum)
        self._set_aside += 1
        return True

    def _over_budget(self, url: str, datum: CrawlDatum, host: Host) -> str | None:
        if self._budget and host.requested >= self._budget and not datum.requested_at:
            return f"its host has had its {self._budget} pages (generate.max_per_host)"
        return self._updater.traps.refusal(url, datum, host_is_new=not host.requested)

    def returned(self, jobs: list[Lease]) -> dict[Queue, float]:
        """These leases have ended. Returns the queues that were perhaps waiting for that."""
        queues = {}
        for job in jobs if self._budget else ():
            if not job.datum.requested_at:
                name = host_of(job.url)
                self._first_visits[name] -= 1
                if not self._first_visits[name]:
                    del self._first_visits[name]
                queues[name, job.datum.slot] = job.sort
        return queues

    def promote(self, slot: Slot, until: float) -> bool:
        """Move a slice of what is due into the frontier. Returns whether there was any."""
        urls = self._updater.frontier.due(slot, until, _PROMOTED_PER_SLICE)
        self.promote_urls(urls)
        return bool(urls)

    def promote_urls(self, urls: list[str]) -> None:
        for url in urls:
            if old := self._tx.get(url):
                datum = old.copy()
                make_due(datum, self._updater.now())
                self._updater.save(url, old, datum)
        self._updater.commit()

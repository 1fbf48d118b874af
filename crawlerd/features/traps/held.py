"""The URLs that each pattern holds back, and their release: as samples, or because the pattern is useful again.

Invariant: a URL that is held for its pattern is in that pattern's list. The list may also name URLs that have left.
"""

from collections.abc import Callable, Collection
from itertools import islice
from zlib import crc32

from crawlerd.core.update.records import Records
from crawlerd.features.traps.patterns import Patterns
from crawlerd.features.traps.tables import HELD_URLS, SAMPLED_AT
from crawlerd.model import lifecycle
from crawlerd.model.records import Slot
from crawlerd.plugins.urls.parts import host_of
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.frontier import Frontier
from crawlerd.store.transaction import Transaction
from crawlerd.util.slices import run_slice

_RELEASED_AT_ONCE = 4


class HeldUrls:
    """For the update thread. Its memory only says what to look at next, and the pass at each start restores that."""

    def __init__(
        self,
        tx: Transaction,
        crawldb: CrawlDb,
        records: Records,
        frontier: Frontier,
        leased: Collection[str],
        patterns: Patterns,
        interval_s: float,
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._crawldb = crawldb
        self._records = records
        self._frontier = frontier
        self._leased = leased
        self._patterns = patterns
        self._interval_s = interval_s
        self._now = now
        self._reopened: set[str] = set()
        # By host: the patterns that have held URLs, and may have some budget left for samples.
        self._to_sample: dict[str, set[str]] = {}
        self._hosts_to_check: set[str] = set()
        self._pass_after: str | None = ""  # The last pattern that the pass has done. None between passes.
        self._pass_began_at = now()

    def add(self, pattern: str, url: str) -> None:
        HELD_URLS.add(self._tx, f"{pattern}\0{crc32(url.encode()):08x}{url}")
        if not SAMPLED_AT.has(self._tx, pattern):
            SAMPLED_AT.put(self._tx, pattern, self._now())
        self._sample_when_idle(pattern)

    def reopen(self, pattern: str) -> None:
        """The pattern has had a useful page."""
        if SAMPLED_AT.has(self._tx, pattern):
            self._reopened.add(pattern)

    def end_lease(self, url: str) -> None:
        if self._to_sample and (host := host_of(url)) in self._to_sample:
            self._hosts_to_check.add(host)

    def release_some(self) -> bool:
        """A slice of background work, which the caller commits. Returns whether there was any."""
        if self._reopened:
            run_slice(list(self._reopened), self._release_reopened)
            return True
        return self._pass_some() or self._sample_idle_host()

    def _release_reopened(self, pattern: str) -> None:
        """Each useful page releases a few URLs. So a good pattern's list is soon empty, and a lucky one's is not."""
        self._reopened.remove(pattern)
        self._release(pattern)
        self._sample_when_idle(pattern)

    def _sample_when_idle(self, pattern: str) -> None:
        self._to_sample.setdefault(host_of(pattern), set()).add(pattern)
        self._hosts_to_check.add(host_of(pattern))

    def _sample_idle_host(self) -> bool:
        while self._hosts_to_check:
            host = self._hosts_to_check.pop()
            if host in self._to_sample and self._is_idle(host):
                for pattern in sorted(self._to_sample.pop(host)):
                    self._sample_within_budget(pattern)
                return True
        return False

    def _sample_within_budget(self, pattern: str) -> None:
        budget = self._patterns.budget(pattern)
        if budget.spent < self._patterns.full_budget and self._release(pattern, as_samples=True):
            self._sample_when_idle(pattern)

    def _is_idle(self, host: str) -> bool:
        with self._frontier.rows() as rows:
            if next(self._frontier.best_first((host, Slot.NEW), (), rows), None):
                return False
        return not any(host_of(url) == host for url in self._leased)

    def _pass_some(self) -> bool:
        """A slice of the pass that samples each pattern once in an interval, whatever the pattern has spent."""
        now = self._now()
        if self._pass_after is None:
            if abs(now - self._pass_began_at) < self._interval_s:
                return False
            self._pass_after = ""
            self._pass_began_at = now
        patterns = SAMPLED_AT.names(self._crawldb, self._pass_after)
        self._pass_after = run_slice(patterns, self._sample_if_due)
        return True

    def _sample_if_due(self, pattern: str) -> None:
        sampled_at = SAMPLED_AT.get(self._tx, pattern) or 0.0
        if abs(self._now() - sampled_at) >= self._interval_s:
            self._release(pattern, as_samples=True)
        self._sample_when_idle(pattern)

    def _release(self, pattern: str, as_samples: bool = False) -> bool:
        """Release the next URLs of the pattern's list. Returns whether the list had any."""
        entries = list(islice(HELD_URLS.names(self._crawldb, within=f"{pattern}\0"), _RELEASED_AT_ONCE))
        if entries:
            SAMPLED_AT.put(self._tx, pattern, self._now())
        else:
            SAMPLED_AT.delete(self._tx, pattern)
        for entry in entries:
            HELD_URLS.delete(self._tx, f"{pattern}\0{entry}")
            url = entry[8:]
            old = self._records.get(url)
            if old is not None and old.slot is Slot.HELD and not old.requested_at:
                datum = old.copy()
                lifecycle.release(datum)
                datum.sample_of = pattern if as_samples else ""
                self._records.save(url, old, datum)
        return bool(entries)

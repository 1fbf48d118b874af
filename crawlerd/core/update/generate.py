"""Generate: lease the best URLs of each host from the frontier, and bring due pages back into it.

A lease lives only in memory, and its URL keeps its frontier key until its outcome is committed.
So after a crash, whatever was in flight is simply still due.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from crawlerd.core.messages import Lease, Supply, Want
from crawlerd.core.update.hooks import Hooks
from crawlerd.core.update.records import Records
from crawlerd.model import lifecycle
from crawlerd.model.records import CrawlDatum, Slot
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.store import keys
from crawlerd.store.crawldb import Host, Origin
from crawlerd.store.frontier import Frontier, Queue
from crawlerd.store.tables import ORIGINS
from crawlerd.store.transaction import Transaction

_WITHDRAWN_PER_CYCLE = 1000
_PROMOTED_PER_SLICE = 1000


class Generator:
    """Owns the leases: nothing else adds to `leased` or takes from it. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        records: Records,
        frontier: Frontier,
        leased: set[str],
        policy: UrlPolicy,
        chain: ScoringChain,
        hooks: Hooks,
        max_per_host: int | None,
        now: Callable[[], float],
    ) -> None:
        self._tx = tx
        self._records = records
        self._frontier = frontier
        self._leased = leased
        self._policy = policy
        self._chain = chain
        self._gate = hooks.gate
        self._needs = hooks.needs
        self._max_per_host = max_per_host
        self._now = now
        # By host: URLs that are leased, and not yet in its count.
        self._first_visits: Counter[str] = Counter()
        self._withdrawn = 0

    def take(self, wants: list[Want]) -> list[Supply]:
        """One cycle. The caller hands on the supplies, and then commits."""
        self._withdrawn = 0
        with self._frontier.rows() as rows:
            return [self._supply(want, rows) for want in wants]

    def _supply(self, want: Want, rows: Any) -> Supply:
        name = want.queue[0]
        now = self._now()
        host = self._tx.host(name)
        supply = Supply(want.queue, [], None, host, {})
        for url, sort in self._frontier.best_first(want.queue, self._leased, rows):
            if len(supply.leases) == want.count or self._withdrawn >= _WITHDRAWN_PER_CYCLE:
                supply.best_left = sort
                break
            datum = self._records.get(url)
            if datum is None or not datum.slot.in_frontier or self._withdraw(url, datum, host):
                continue
            if self._max_per_host and _is_first_page_visit(datum):
                is_spent = host.requested + self._first_visits[name] >= self._max_per_host
                if is_spent and sort != lifecycle.FIRST:
                    break  # The URL is not held yet: a lease in flight may turn out blocked, and free its share.
                self._first_visits[name] += 1
            self._leased.add(url)
            supply.leases.append(Lease(url, sort, datum, now))
            origin = origin_of(url)
            if origin not in want.known_origins and origin not in supply.origins:
                supply.origins[origin] = ORIGINS.get(self._tx, origin) or Origin()
        return supply

    def _withdraw(self, url: str, old: CrawlDatum, host: Host) -> bool:
        """Take a URL from its place in the frontier, if it may not be fetched now. Returns whether it was taken."""
        verdict = self._policy.verdict(url, old)
        if verdict.refusal:
            datum = old.copy()
            lifecycle.refuse(datum, verdict.refusal)
        elif old.sort == lifecycle.FIRST:
            return False
        elif old.slot is Slot.ASSET:
            is_wanted_as_page = not (old.is_asset or verdict.not_fetched)
            if is_wanted_as_page or not (reason := self._needs.why_not_fetched(old)):
                return False
            datum = old.copy()
            lifecycle.hold(datum, reason)
        elif reason := verdict.not_fetched or self._reason_to_hold(url, old, host):
            datum = old.copy()
            lifecycle.hold(datum, reason)
        else:
            return False
        self._records.save(url, old, datum)
        self._withdrawn += 1
        return True

    def _reason_to_hold(self, url: str, datum: CrawlDatum, host: Host) -> str | None:
        return (
            self._chain.refusal(url, datum) or self._over_budget(datum, host) or self._gate.hold(url, datum)
        )

    def _over_budget(self, datum: CrawlDatum, host: Host) -> str | None:
        if self._max_per_host and host.requested >= self._max_per_host and not datum.requested_at:
            return f"its host has had its {self._max_per_host} pages (generate.max_per_host)"
        return None

    def end_lease(self, lease: Lease) -> dict[Queue, float]:
        """Returns the queue that may have been waiting for this, for its host's budget."""
        self._leased.discard(lease.url)
        name = host_of(lease.url)
        self._gate.end_lease(lease.url)
        if not (self._max_per_host and _is_first_page_visit(lease.datum)):
            return {}
        self._first_visits[name] -= 1
        if not self._first_visits[name]:
            del self._first_visits[name]
        return {(name, lease.datum.slot): lease.sort}

    def take_back(self, lease: Lease) -> bytes | None:
        """End a lease that had no visit. Returns the URL's frontier key, if it still has one. The caller commits."""
        url = lease.url
        self.end_lease(lease)
        old = self._records.get(url)
        if old is None or not old.slot.in_frontier:
            return None
        datum = old.copy()
        if datum.sort != lifecycle.FIRST:
            lifecycle.park(datum)  # A leased URL's key has not followed its score. Saving ranks it again.
            self._records.save(url, old, datum)
        return keys.slot_key(url, datum)

    def promote(self, slot: Slot, until: float, limit: int = _PROMOTED_PER_SLICE) -> bool:
        """Move a slice of what is due by `until` into the frontier. Returns whether there was any."""
        urls = self._frontier.due(slot, until, limit)
        self.promote_urls(urls)
        return bool(urls)

    def promote_urls(self, urls: list[str]) -> None:
        for url in urls:
            old = self._records.get(url)
            if old is not None and old.slot is not Slot.REFUSED:
                self._records.make_due(url, old)


def _is_first_page_visit(datum: CrawlDatum) -> bool:
    """Whether the visit is one that `generate.max_per_host` limits."""
    return not datum.requested_at and datum.slot is not Slot.ASSET

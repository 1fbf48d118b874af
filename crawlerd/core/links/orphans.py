"""The pass that shows the scoring chain each record that no page links to. It runs only if a filter asks for that."""

from collections.abc import Callable

from crawlerd.core.links.linkdb import Inverter
from crawlerd.core.update.records import Records
from crawlerd.model.records import DAY_S
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.store.crawldb import Meta
from crawlerd.store.store import Store
from crawlerd.util.slices import run_slice


class OrphanSweep:
    """Owns `Meta.sweep_after` and `Meta.swept_at`. For the update thread."""

    def __init__(
        self,
        store: Store,
        meta: Meta,
        records: Records,
        chain: ScoringChain,
        inverter: Inverter,
        gone_after_s: float,
        now: Callable[[], float],
    ) -> None:
        self._crawldb = store.crawldb
        self._linkdb = store.linkdb
        self._meta = meta
        self._records = records
        self._chain = chain
        self._inverter = inverter
        self._period_s = min(DAY_S, gone_after_s / 4)
        self._now = now
        self._visits_when_swept = meta.visits

    def step(self, last_chance: bool) -> bool:
        """One slice, which the caller commits. Returns whether a sweep was under way."""
        meta = self._meta
        if not self._chain.uses("orphaned_score") or self._inverter.ceiling is None:
            return False
        if meta.sweep_after is None and not self._is_due(last_chance):
            return False
        meta.sweep_after = run_slice(self._crawldb.urls(meta.sweep_after or ""), self._sweep)
        if meta.sweep_after is None:
            meta.swept_at = self._now()
            self._visits_when_swept = meta.visits
        return True

    def _sweep(self, url: str) -> None:
        if next(self._linkdb.inlinks(url), None) is None and (old := self._records.get(url)):
            datum = old.copy()
            if not old.is_asset:
                self._chain.orphaned_score(url, datum)
            if datum != old:
                self._records.save(url, old, datum)

    def _is_due(self, last_chance: bool) -> bool:
        """A `crawl` that has visited anything also sweeps once at its end."""
        if last_chance and self._inverter.caught_up and self._meta.visits != self._visits_when_swept:
            return True
        return not 0 <= self._now() - self._meta.swept_at < self._period_s

"""After a release that reads pages differently, the stored pages are parsed again in the background.
The same pass finds their assets after `fetch.assets` has been switched on.

While that goes on, old and new texts stand side by side, and a page may change its place among duplicates more than
once. So `export` hears of none of that until the end, and then sends each page once.
"""

import logging
from collections import Counter
from collections.abc import Callable

from crawlerd.core.messages import ParseTask, VisitReport
from crawlerd.core.update.dedup import Duplicates
from crawlerd.core.update.records import Records
from crawlerd.maintenance.reparse import Reparser
from crawlerd.model.records import PARSER_VERSION, Page, Ref
from crawlerd.store.crawldb import Upgrade
from crawlerd.store.transaction import Transaction

log = logging.getLogger(__name__)


class Upgrader:
    """Owns `Meta.upgrade`. For the update thread, but the event loop may read `is_running`."""

    def __init__(
        self,
        tx: Transaction,
        records: Records,
        duplicates: Duplicates,
        reparser: Reparser,
        finds_assets: bool,
        is_stale: Callable[[str, Page], bool],
    ) -> None:
        self._tx = tx
        self._meta = meta = tx.meta
        self._records = records
        self._duplicates = duplicates
        self._reparser = reparser
        self._is_stale = is_stale
        self._planned_through: str | None = None
        is_new_crawl = not meta.feed_head and not meta.visits
        wants_assets = finds_assets and not meta.finds_assets
        if not is_new_crawl and (wants_assets or meta.parser_version < PARSER_VERSION):
            # An unfinished pass starts again, since the pages that it has covered need this one too.
            unfinished = meta.upgrade or Upgrade()
            meta.upgrade = Upgrade(
                owes_export=unfinished.owes_export, finds_assets=wants_assets or unfinished.finds_assets
            )
        meta.parser_version = PARSER_VERSION
        meta.finds_assets = finds_assets

    @property
    def is_running(self) -> bool:
        return self._meta.upgrade is not None

    def plan(self) -> list[tuple[ParseTask, Ref]]:
        """The next stored responses. Hand their parses to `apply`, even if there are none."""
        assert self._meta.upgrade is not None
        after = self._meta.upgrade.after
        outdated_only = not self._meta.upgrade.finds_assets
        work, self._planned_through = self._reparser.plan(after, Counter(), outdated_only)
        return work

    def apply(self, refs: list[Ref], reports: list[VisitReport]) -> None:
        upgrade = self._meta.upgrade
        assert upgrade is not None
        if self._planned_through is not None:
            upgrade.after = self._planned_through
            self._reparser.apply(refs, reports, Counter())
            self._refetch_stale(reports)
            return
        if not self._duplicates.settle_some():
            self._finish(upgrade)
        self._records.commit()

    def _refetch_stale(self, reports: list[VisitReport]) -> None:
        """The new parse may show that a feature would now make more of a page, which takes a fetch."""
        for report in reports:
            url = report.outcome.url
            old = self._records.get(url)
            if old and old.live and old.page and old.slot.in_due_index and self._is_stale(url, old.page):
                self._records.make_due(url, old)
        self._records.commit()

    def _finish(self, upgrade: Upgrade) -> None:
        if upgrade.owes_export:
            log.info("the stored pages have been parsed again")
            self._meta.upgraded_seq = self._tx.next_feed_seq
            self._tx.announce_touch(upgrade.after)  # That makes sure that the feed gets this entry.
        self._meta.upgrade = None

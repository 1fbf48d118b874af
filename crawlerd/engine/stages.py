"""All that shares the update thread: the reducer, the followers, and compaction and purges."""

from collections.abc import Callable, Iterable

from crawlerd.core.links.linkdb import Inverter
from crawlerd.core.links.linkrank import Ranker
from crawlerd.core.links.orphans import OrphanSweep
from crawlerd.core.messages import PendingCommit, Supply, Want
from crawlerd.core.update.background import BackgroundJobs
from crawlerd.core.update.reducer import OnQueued
from crawlerd.features.outages.monitor import OutageMonitor
from crawlerd.features.webhooks.outbox import Outbox
from crawlerd.features.wiring import open_reducer
from crawlerd.maintenance.compact import Compactor
from crawlerd.maintenance.importing import Importer
from crawlerd.maintenance.purge import Purger
from crawlerd.maintenance.reparse import Reparser
from crawlerd.maintenance.upgrade import Upgrader
from crawlerd.plugins.loading import Context, Kind, enabled
from crawlerd.search.indexing.base import IndexWriter
from crawlerd.search.indexing.documents import Documents
from crawlerd.search.indexing.feed import trim_feed
from crawlerd.search.indexing.fields import DocumentMaker
from crawlerd.search.indexing.public import PUBLIC_WRITER
from crawlerd.search.indexing.writer_state import WriterState
from crawlerd.search.semantic.extra import is_semantic
from crawlerd.store.earlier_versions import VersionSearch
from crawlerd.store.store import Store


class Stages:
    """Builds the update thread's parts, and runs their slices. It is made on that thread, and called there."""

    def __init__(
        self,
        store: Store,
        context: Context,
        schemes: Iterable[str],
        on_queued: OnQueued,
        once: bool,
    ) -> None:
        store.check()
        settings = context.settings
        now = context.now
        self.reducer = reducer = open_reducer(store, context, schemes, on_queued)
        self.meta = meta = reducer.meta
        self._store = store
        self._settings = settings
        self._writers = enabled(Kind.INDEX_WRITER, settings)
        if reducer.privacy:
            self._writers.append(PUBLIC_WRITER)
        self._tx = tx = reducer.tx
        self._records = records = reducer.records
        self.peers = peers = reducer.peers
        self._duplicates = reducer.duplicates
        policy = reducer.policy
        self.chain = chain = reducer.chain
        assert isinstance(reducer.hooks.guard, OutageMonitor)
        self.outages = reducer.hooks.guard.outages  # Any thread may call this.
        self.committed_meta = tx.committed_meta  # Any thread may call this.

        self.background = BackgroundJobs(
            meta,
            records,
            reducer.frontier,
            reducer.generator,
            reducer.background_jobs,
            on_queued,
            settings,
            now,
            once,
        )
        self.inverter = inverter = Inverter(store, tx, records, peers)
        self.ranker = Ranker(
            store,
            tx,
            records,
            policy,
            peers,
            inverter,
            settings.scoring.linkrank,
            "linkrank" in chain.filters,
        )
        self._orphans = OrphanSweep(
            store, meta, records, chain, inverter, settings.scoring.orphan.gone_after_s, now
        )
        self.outbox = Outbox(tx, now)
        self.compactor = Compactor(store, tx, policy, settings.segments, now, self.outbox.has_events_for)
        self._version_search = VersionSearch(tx)
        self._purger = Purger(
            store,
            tx,
            policy,
            reducer.duplicates,
            chain,
            peers,
            reducer.hooks.guard,
            self.compactor,
            is_semantic(settings),
        )
        self.importer = Importer(meta, records, reducer.visits, policy, chain, settings, now)
        self.reparser = Reparser(meta, store.crawldb, tx.reader, records, reducer.visits, now)
        self.upgrader = Upgrader(
            tx, records, reducer.duplicates, self.reparser, settings.fetch.assets, reducer.hooks.is_stale
        )

    def commit(self) -> None:
        self._records.commit()

    def supply(self, wants: list[Want], hand_on: Callable[[list[Supply]], None]) -> None:
        """One generate cycle. The leases are handed on before the commit, so that fetch need not wait for its sync."""
        hand_on(self.reducer.generator.take(wants))
        self.commit()

    def commit_pending(self, pending: PendingCommit) -> None:
        self.reducer.commit_pending(pending)

    def open_documents(
        self, maker: DocumentMaker, saved_cursor: str | None, writer: IndexWriter
    ) -> Documents:
        return Documents(
            self._store,
            self._tx,
            self._records,
            self.peers,
            self.inverter,
            maker,
            self._settings,
            saved_cursor,
            writer,
        )

    def writer_state(self, name: str) -> WriterState:
        return WriterState(name, self._tx, self._store.crawldb, self.commit)

    def step_housekeeping(self) -> bool:
        """A slice of each background job that fetches nothing and judges nothing by the settings.

        Returns whether there was any such work.
        """
        return self._run_slices(
            self._duplicates.settle_some,
            self.outbox.step,
            self.peers.send_linkdb_changes,
            lambda: self._purger.step(self.inverter.caught_up),
            self.compactor.step,
        )

    def step_background(self, last_chance: bool = False) -> bool:
        """A slice of every background job. Returns whether there was any work."""
        return self._run_slices(
            lambda: self.background.step(last_chance),
            lambda: self._orphans.step(last_chance),
            self._version_search.step,
            self._trim_feed,
            self.step_housekeeping,
        )

    def _run_slices(self, *jobs: Callable[[], bool]) -> bool:
        """Each slice is committed before the next begins, since jobs scan what is committed."""
        busy = False
        for job in jobs:
            if job():
                busy = True
            self.commit()
        return busy

    def _trim_feed(self) -> bool:
        if not self._store.views:  # `verify` and `backup` need the feed as their view has it.
            needed_after = min(self.inverter.progress.seq, self.outbox.feed_needed_after)
            trim_feed(self._tx, needed_after, self.ranker.feed_needed_after, self._writers)
        return False

    def housekeeping_left(self) -> bool:
        meta = self.meta
        pending = (
            meta.compaction or meta.purge or meta.replaced_segments or meta.purges_compacted != meta.purges
        )
        return bool(pending) and not self.compactor.waiting_for_room

"""Pacing the update thread's background work: the linkdb, LinkRank, rescans, upgrades, compaction and purges."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from crawlerd.core.messages import ParseTask, VisitReport
from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.stages import Stages
from crawlerd.engine.stats import Tally
from crawlerd.util.memory import return_free_memory
from crawlerd.util.work_thread import WorkThread

_UPKEEP_GAP_S = 0.5
_UPKEEP_REST_FACTOR = 3  # Beside a busy crawl, upkeep takes at most a quarter of the update thread.
TIDY_GAP_S = 30.0
_MEMORY_GAP_S = 5.0
_GATHER_S = 0.4
_GATHERED_ENTRIES = 8  # Of the feed. Twice as many would hold up the crawl: see `Indexer.holds_up_crawl`.


class Background:
    """Each loop asks the update thread for one short slice at a time. Only the event loop may call it."""

    def __init__(
        self,
        pipeline: Pipeline,
        stages: Stages,
        update: WorkThread,
        tally: Tally,
        committed: asyncio.Event,
        rank_share: float,
    ) -> None:
        self._pipeline = pipeline
        self._stages = stages
        self._update = update
        self._tally = tally
        self._committed = committed
        self._rank_share = rank_share
        self._upkeep_due = asyncio.Event()

    def wake(self) -> None:
        """Call this after changing the crawldb from outside the pipeline."""
        self._committed.set()
        self._upkeep_due.set()

    async def invert_links(self) -> None:
        inverter = self._stages.inverter
        stepped_at = 0.0
        while True:
            self._committed.clear()
            if inverter.caught_up or self._may_gather_commits(stepped_at):
                await self._committed.wait()
            else:
                await self._update.call(inverter.step)
                stepped_at = time.monotonic()
                self._wake_indexers()

    def _may_gather_commits(self, stepped_at: float) -> bool:
        """A step of the linkdb costs two syncs and wakes every index, so it waits briefly if more pages are coming."""
        ceiling = self._stages.inverter.ceiling
        if ceiling is None or not self._pipeline.pool.count:
            return False
        is_near = self._stages.meta.feed_head - ceiling < _GATHERED_ENTRIES
        return is_near and time.monotonic() - stepped_at < _GATHER_S

    async def rank(self) -> None:
        while True:
            if not await self.rank_slice():
                await asyncio.sleep(0.1)

    async def rank_slice(self) -> bool:
        """Returns whether there was work. While pages come in, LinkRank rests so as to keep to its share."""
        tried_before = self._tally.tried
        busy_before_s = self._update.busy_s
        if not await self._update.call(self._stages.ranker.step):
            return False
        self._committed.set()
        if self._pipeline.pool.count or self._pipeline.client.in_flight or self._tally.tried != tried_before:
            took_s = min(self._update.busy_s - busy_before_s, 1.0)
            await asyncio.sleep(took_s * (1 - self._rank_share) / self._rank_share)
        return True

    async def upgrade(self, may_fetch: asyncio.Event) -> None:
        """Has the stored pages parsed again, one at a time for each worker, so that fetched pages wait little."""
        upgrader = self._stages.upgrader
        pool = self._pipeline.pool
        turns = asyncio.Semaphore(pool.size)

        async def parse(task: ParseTask) -> VisitReport:
            async with turns:
                return await pool.process(task)

        await may_fetch.wait()
        while upgrader.is_running:
            if self._pipeline.is_paused():  # The disk may be nearly full.
                await asyncio.sleep(_UPKEEP_GAP_S)
                continue
            work = await self._update.call(upgrader.plan)
            reports = await asyncio.gather(*(parse(task) for task, _ in work))
            await self._update.call(upgrader.apply, [ref for _, ref in work], reports)
            self.wake()

    async def scrub(self, rewrite_files: Callable[[], None]) -> None:
        """After a purge, has LevelDB rewrite its files. That can take minutes, so it gets a thread."""
        meta = self._stages.meta
        store = self._stages.reducer.store

        def mark_scrubbed(purges: int) -> None:
            store.renew_linkdb_manifest()
            meta.purges_compacted = purges
            self._stages.commit()

        async def until_no_view() -> None:
            while store.views:
                await asyncio.sleep(0.1)

        while True:
            if (purges := meta.purges) != meta.purges_compacted:
                self._wake_indexers()  # A purge that found no page here has put nothing on the feed.
                await until_no_view()  # A snapshot would keep what has been deleted.
                await asyncio.to_thread(rewrite_files)
                await until_no_view()  # Opening the linkdb again would end a backup or a verify.
                await self._update.call(mark_scrubbed, purges)
            await asyncio.sleep(0.1)

    async def keep_up(self, may_fetch: asyncio.Event) -> None:
        tidied_at = time.monotonic()
        await may_fetch.wait()
        while True:
            self._upkeep_due.clear()
            busy_before_s = self._update.busy_s
            has_more = await self._update.call(self._stages.step_background)
            self._committed.set()
            if time.monotonic() - tidied_at > TIDY_GAP_S:
                tidied_at = time.monotonic()
                if leases := self._pipeline.queues.give_up_leases():
                    await self._update.call(self._stages.reducer.take_back, leases)
                self._pipeline.queues.tidy()
                self._pipeline.client.tidy()
            if not has_more:
                rest_s = _UPKEEP_GAP_S
            elif self._pipeline.pool.count:
                rest_s = min(_UPKEEP_GAP_S, (self._update.busy_s - busy_before_s) * _UPKEEP_REST_FACTOR)
            else:
                rest_s = 0
            with suppress(TimeoutError):
                async with asyncio.timeout(rest_s):
                    await self._upkeep_due.wait()

    async def return_memory(self) -> None:
        while True:
            await asyncio.sleep(_MEMORY_GAP_S)
            await asyncio.to_thread(return_free_memory)

    def _wake_indexers(self) -> None:
        for indexer in self._pipeline.indexers:
            indexer.wake()

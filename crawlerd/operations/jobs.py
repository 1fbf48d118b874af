"""The work of the `Job` operations in table.py.

Each call does one bounded piece, so the caller loops and can show progress.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from crawlerd.engine.background import Background
from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.stages import Stages
from crawlerd.maintenance.archives import Capture
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Activity, Housekeeping, RankProgress, Slice
from crawlerd.operations.guard import call_guarded
from crawlerd.plugins.protocols.base import Response
from crawlerd.util.work_thread import WorkThread


@dataclass(frozen=True)
class Jobs:
    """Moves work between a running engine's threads and workers. Only the event loop may call it."""

    stages: Stages
    update: WorkThread
    pipeline: Pipeline
    background: Background
    keep_versions: int | None
    activity: Callable[[], Activity]
    rank_progress: Callable[[], RankProgress]  # For the update thread.

    async def ingest(self, responses: list[tuple[str, float, Response]]) -> dict[str, int]:
        captures = [Capture(url, at, response) for url, at, response in responses]
        counts: Counter[str] = Counter()
        tasks = await call_guarded(self.update, self.stages.importer.plan, captures, counts)
        reports = await asyncio.gather(*map(self.pipeline.pool.process, tasks))
        await call_guarded(self.update, self.stages.importer.apply, tasks, reports, counts)
        return dict(counts)

    async def reparse(self, after: str) -> Slice:
        counts: Counter[str] = Counter()
        work, last = await call_guarded(self.update, self.stages.reparser.plan, after, counts)
        reports = await asyncio.gather(*(self.pipeline.pool.process(task) for task, _ in work))
        refs = [ref for _, ref in work]
        await call_guarded(self.update, self.stages.reparser.apply, refs, reports, counts)
        return Slice(dict(counts), last)

    async def settle_ranks(self) -> RankProgress:
        inverter = self.stages.inverter
        await self.background.rank_slice()
        if not await self.update.call(inverter.step) and not inverter.caught_up:
            await asyncio.sleep(0.01)
        return await self.update.call(self.rank_progress)

    async def compact(self, keep_versions: int | None) -> None:
        def begin() -> None:
            self.stages.compactor.begin(keep_versions or self.keep_versions or 1)
            self.stages.commit()

        await call_guarded(self.update, begin)

    async def keep_house(self) -> Housekeeping:
        stages = self.stages
        if not await self.update.call(stages.step_housekeeping):
            await asyncio.sleep(0.05)
        if stages.compactor.waiting_for_room:
            raise CrawlerdError("there is no room to rewrite a segment; it goes on when there is")
        is_building = stages.inverter.ceiling is None or any(
            each.is_building for each in self.pipeline.indexers
        )
        if plan := stages.meta.compaction:
            doing = f"{len(plan.todo) + 1} segments to go"
        elif stages.meta.purge:
            doing = "erasing"
        else:
            doing = "building the linkdb or index"
        size = await self.update.call(stages.compactor.segment_bytes)
        return Housekeeping(not is_building and not stages.housekeeping_left(), doing, size)

"""The work of the `Job` operations in table.py.

Each call does one bounded piece, so the caller loops and can show progress.
"""

import asyncio
from collections import Counter
from dataclasses import dataclass

from crawlerd.engine.engine import Engine
from crawlerd.engine.extension import Extension
from crawlerd.maintenance.archives import Capture
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Housekeeping, RankProgress, Slice
from crawlerd.operations.guard import call_guarded
from crawlerd.plugins.protocols.base import Response


@dataclass(frozen=True)
class Jobs:
    """Moves work between a running engine's threads and workers. Only the event loop may call it."""

    engine: Engine
    extension: Extension

    async def ingest(self, responses: list[tuple[str, float, Response]]) -> dict[str, int]:
        captures = [Capture(url, at, response) for url, at, response in responses]
        counts: Counter[str] = Counter()
        tasks = await call_guarded(self.engine.update, self.engine.stages.importer.plan, captures, counts)
        reports = await asyncio.gather(*map(self.engine.pipeline.pool.process, tasks))
        await call_guarded(self.engine.update, self.engine.stages.importer.apply, tasks, reports, counts)
        return dict(counts)

    async def reparse(self, after: str) -> Slice:
        counts: Counter[str] = Counter()
        work, last = await call_guarded(self.engine.update, self.engine.stages.reparser.plan, after, counts)
        reports = await asyncio.gather(*(self.engine.pipeline.pool.process(task) for task, _ in work))
        refs = [ref for _, ref in work]
        await call_guarded(self.engine.update, self.engine.stages.reparser.apply, refs, reports, counts)
        return Slice(dict(counts), last)

    async def settle_ranks(self) -> RankProgress:
        inverter = self.engine.stages.inverter
        await self.engine.background.rank_slice()
        if not await self.engine.update.call(inverter.step) and not inverter.caught_up:
            await asyncio.sleep(0.01)
        return await self.engine.update.call(self.extension.rank_progress, self.engine.stages)

    async def compact(self, keep_versions: int | None) -> None:
        def begin() -> None:
            self.engine.stages.compactor.begin(
                keep_versions or self.engine.settings.segments.keep_versions or 1
            )
            self.engine.stages.commit()

        await call_guarded(self.engine.update, begin)

    async def keep_house(self) -> Housekeeping:
        stages = self.engine.stages
        if not await self.engine.update.call(stages.step_housekeeping):
            await asyncio.sleep(0.05)
        if stages.compactor.waiting_for_room:
            raise CrawlerdError("there is no room to rewrite a segment; it goes on when there is")
        is_building = stages.inverter.ceiling is None or any(
            each.is_building for each in self.engine.pipeline.indexers
        )
        if plan := stages.meta.compaction:
            doing = f"{len(plan.todo) + 1} segments to go"
        elif stages.meta.purge:
            doing = "erasing"
        else:
            doing = "building the linkdb or index"
        size = await self.engine.update.call(stages.compactor.segment_bytes)
        return Housekeeping(not is_building and not stages.housekeeping_left(), doing, size)

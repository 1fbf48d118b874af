"""Operations that need the whole engine. Each public method is `POST /NAME` on the control socket.

Each call does one bounded piece, so the caller loops and can show progress.
"""

import asyncio
from collections import Counter
from typing import Annotated, Any

from msgspec import Meta

from crawlerd.admin import importing
from crawlerd.admin.archives import Capture
from crawlerd.engine.activity import activity
from crawlerd.engine.engine import Engine
from crawlerd.errors import CrawlerdError
from crawlerd.model import MAX_VERSIONS


class Jobs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._update, self._stages = engine.update, engine.stages

    async def ingest(self, captures: list[Capture]) -> dict[str, int]:
        counts: Counter[str] = Counter()
        tasks = await self._update.call(importing.plan_import, self._stages.updater, captures, counts)
        reports = await asyncio.gather(*map(self._engine.pool.process, tasks))
        await self._update.call(importing.apply_import, self._stages.updater, tasks, reports, counts)
        return dict(counts)

    async def reparse(self, after: str = "") -> dict[str, Any]:
        counts: Counter[str] = Counter()
        work, last = await self._update.call(importing.plan_reparse, self._stages.updater, after, counts)
        reports = await asyncio.gather(*(self._engine.pool.process(task) for task, _ in work))
        await self._update.call(
            importing.apply_reparse, self._stages.updater, [ref for _, ref in work], reports, counts
        )
        return {"counts": dict(counts), "after": last}

    async def settle_ranks(self) -> dict[str, Any]:
        await self._engine.rank_slice()
        if not await self._update.call(self._stages.inverter.step) and not self._stages.inverter.caught_up:
            await asyncio.sleep(0.01)
        return await self._update.call(self._rank_backlog)

    def _rank_backlog(self) -> dict[str, Any]:
        updater = self._stages.updater
        if updater.post is None or updater.shadows is None:
            return self._stages.ranker.backlog()
        busy, backlog = updater.shadows.mail_noted(), self._stages.ranker.backlog()
        settled = backlog["settled"] and not busy and not updater.post.waiting
        return backlog | {"settled": settled, "received": updater.post.received}

    async def compact(self, keep_versions: Annotated[int, Meta(ge=1, le=MAX_VERSIONS)] | None = None) -> None:
        def begin() -> None:
            self._stages.compactor.begin(
                keep_versions or self._engine.context.settings.segments.keep_versions or 1
            )
            self._stages.updater.commit()

        await self._update.call(begin)

    async def housekeeping(self) -> dict[str, Any]:
        """Does a slice of any compaction or purge, and says whether that, the linkdb and the index are done."""
        engine, tx = self._engine, self._stages.updater.tx
        if not await self._update.call(self._stages.keep_house):
            await asyncio.sleep(0.05)
        if self._stages.compactor.waiting_for_room:
            raise CrawlerdError("there is no room to rewrite a segment; it goes on when there is")
        built = self._stages.inverter.ceiling is not None and not any(
            each.is_building for each in engine.indexers
        )
        plan = tx.meta.compaction
        doing = (
            f"{len(plan.todo) + 1} segments to go"
            if plan
            else "erasing"
            if tx.meta.purge
            else "building the linkdb or index"
        )
        size = sum(sum(info.lengths.values()) for info in list(tx.segments.values()))
        return {"done": built and not self._stages.housekeeping_left(), "doing": doing, "bytes": size}

    async def activity(self) -> dict[str, Any]:
        """The hosts that were visited in the last few seconds or are in trouble, and the latest errors."""
        return activity(self._engine)

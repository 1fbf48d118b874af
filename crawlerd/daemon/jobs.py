"""Operations that need the whole engine. Each public method is `POST /NAME` on the control socket.

Each call does one bounded piece, so the caller loops and can show progress.
"""

import asyncio
from collections import Counter
from typing import Any

from crawlerd.daemon.engine import Engine
from crawlerd.stages import ingest
from crawlerd.stages.archives import Capture


class Jobs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._update, self._stages = engine.update, engine.stages

    async def ingest(self, captures: list[Capture]) -> dict[str, int]:
        counts: Counter[str] = Counter()
        tasks = await self._update.call(ingest.plan_import, self._stages.updater, captures, counts)
        reports = await asyncio.gather(*map(self._engine.pool.process, tasks))
        await self._update.call(ingest.apply_import, self._stages.updater, tasks, reports, counts)
        return dict(counts)

    async def reparse(self, after: str = "") -> dict[str, Any]:
        counts: Counter[str] = Counter()
        work, last = await self._update.call(ingest.plan_reparse, self._stages.updater, after, counts)
        reports = await asyncio.gather(*(self._engine.pool.process(task) for task, _ in work))
        await self._update.call(
            ingest.apply_reparse, self._stages.updater, [ref for _, ref in work], reports, counts
        )
        return {"counts": dict(counts), "after": last}

    async def settle_ranks(self) -> dict[str, Any]:
        ranker = self._stages.ranker
        await self._engine.rank_slice()
        if not await self._update.call(self._stages.inverter.step) and not self._stages.inverter.caught_up:
            await asyncio.sleep(0.01)
        return await self._update.call(ranker.backlog)

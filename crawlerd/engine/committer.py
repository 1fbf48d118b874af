"""Handing the commit buffer to the update thread."""

import asyncio
import time
from collections.abc import Callable

from crawlerd.core.messages import PendingCommit
from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.stats import Tally
from crawlerd.util.work_thread import WorkThread

COMMIT_GAP_S = 0.25


class Committer:
    """Decides when fetched pages are committed, and counts them. Only the event loop may call it."""

    def __init__(
        self, pipeline: Pipeline, commit: Callable[[PendingCommit], None], update: WorkThread, tally: Tally
    ) -> None:
        self.is_committing = False
        self.commits = 0
        self.committed = asyncio.Event()  # Set after any change to the crawldb, to wake its followers.
        self._pipeline = pipeline
        self._commit = commit
        self._update = update
        self._tally = tally

    async def run(self) -> None:
        buffer = self._pipeline.commit_buffer
        loop = asyncio.get_running_loop()
        next_at = 0.0
        while True:
            await self._next_result()
            if not buffer.pending:
                continue
            while (left_s := next_at - time.monotonic()) > 0 and not self._pipeline.wants_commit():
                # A timer may fire a little early.
                timer = loop.call_later(left_s + 0.001, buffer.arrived.set)
                await self._next_result()
                timer.cancel()
            next_at = time.monotonic() + COMMIT_GAP_S
            await self.commit_now()

    async def commit_now(self) -> None:
        pending = self._pipeline.commit_buffer.take()
        self.is_committing = True
        await self._update.call(self._commit, pending)
        self._tally.add(pending.visits)
        self.is_committing = False
        self.commits += 1
        self.committed.set()
        self._pipeline.wake()

    async def _next_result(self) -> None:
        arrived = self._pipeline.commit_buffer.arrived
        await arrived.wait()
        arrived.clear()
        self._pipeline.wake()  # A page has left the parse pool, so the fetcher may have room.

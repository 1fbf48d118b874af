"""When an engine's work is done, and how it winds down."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from crawlerd.fetch.client import PATIENCE_S

if TYPE_CHECKING:
    from crawlerd.engine.engine import Engine

_PARSE_GRACE_S = 1.0
_FOLLOWER_GRACE_S = 1.5


class Ending:
    def __init__(self, engine: "Engine") -> None:
        self.grace_s = 1.0  # For requests in flight.
        self._engine = engine
        self._patience_s = max(PATIENCE_S, engine.context.settings.fetch.delay_s) + 0.5

    async def stop_when_done(self) -> None:
        await self._engine.may_fetch.wait()
        while not (await self.is_idle() and self.followers_caught_up()):
            await asyncio.sleep(0.02)
        self._engine.stop()

    async def is_idle(self, at_last: bool = True) -> bool:
        """Both the loop and the update thread must be out of work, with no commit in between.

        While other shards may yet bring more, it is not `at_last`: what is best done last is then left undone.
        """
        engine, commits = self._engine, self._engine.commits
        done = self._is_quiet() and await engine.update.call(self._store_is_done, at_last)
        if self._is_quiet():
            engine.committed.set()
        done = done and commits == engine.commits and self._is_quiet()
        self._hurry_followers(done and at_last)
        return done

    async def could_fetch_more(self) -> bool:
        """If it were allowed more pages."""
        return self._has_host_soon() or await self._engine.update.call(self._has_retry_soon)

    def _is_quiet(self) -> bool:
        """Whether nothing is on its way, and no host will be ready soon."""
        engine = self._engine
        if engine.fetcher.visits or engine.pool.count or engine.commit_buffer.pending or engine.committing:
            return False
        return engine.fetcher.pages_left <= 0 or not engine.fetches or not self._has_host_soon()

    def _has_host_soon(self) -> bool:
        ends = self._engine.queues.next_rest_ends()
        return self._engine.queues.has_ready() or (
            ends is not None and ends <= time.monotonic() + self._patience_s
        )

    def _has_retry_soon(self) -> bool:
        retry_in_s = self._engine.stages.upkeep.next_retry_in_s()
        return retry_in_s is not None and retry_in_s <= self._patience_s

    def _store_is_done(self, at_last: bool) -> bool:
        engine, stages = self._engine, self._engine.stages
        busy = stages.tend(last_chance=at_last) if engine.fetches else stages.keep_house()
        if busy or stages.housekeeping_left() or not stages.inverter.caught_up:
            return False
        if stages.updater.post and stages.updater.post.waiting:
            return False
        if not engine.fetches:
            return True
        if stages.ranker.in_chain and not stages.ranker.settled:
            return False
        return engine.fetcher.pages_left <= 0 or not self._has_retry_soon()

    def _hurry_followers(self, hurry: bool) -> None:
        for indexer in self._engine.indexers:
            indexer.hurry = hurry
            if hurry:
                indexer.wake.set()

    def followers_caught_up(self) -> bool:
        engine = self._engine
        return engine.stages.inverter.caught_up and all(each.has_done_its_best for each in engine.indexers)

    async def wind_down(self, fetching: asyncio.Task[None]) -> None:
        """Keep what is nearly done. Whatever is dropped is still due, or still in the feed."""
        engine, began = self._engine, time.monotonic()
        engine.fetcher.stopping = True
        await _until(
            lambda: not engine.client.in_flight or time.monotonic() > began + self.grace_s, PATIENCE_S
        )
        fetching.cancel()
        await asyncio.wait([fetching])
        await _until(lambda: not engine.pool.count, _PARSE_GRACE_S)
        engine.client.store_waits()
        await engine.commit_now()
        await engine.update.call(self._mark_clean_stop)
        self._hurry_followers(True)
        await _until(self.followers_caught_up, _FOLLOWER_GRACE_S)

    def _mark_clean_stop(self) -> None:
        engine = self._engine
        if engine.fetches:
            engine.updater.tx.meta.fetching = engine.queues.still_owes_crash_wait()
        engine.updater.commit()


async def _until(condition: Callable[[], bool], timeout_s: float) -> None:
    give_up = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < give_up:
        await asyncio.sleep(0.01)

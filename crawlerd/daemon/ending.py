"""When an engine's work is done, and how it winds down."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from crawlerd.stages.polite import PATIENCE_S

if TYPE_CHECKING:
    from crawlerd.daemon.engine import Engine

_PARSE_GRACE_S = 1.0
_FOLLOWER_GRACE_S = 1.5


class Ending:
    def __init__(self, engine: "Engine") -> None:
        self.grace_s = 1.0  # For requests in flight.
        self._engine = engine
        self._patience_s = max(PATIENCE_S, engine.context.settings.fetch.delay_s) + 0.5

    async def stop_when_done(self) -> None:
        """Both the loop and the update thread must be out of work, with no commit in between."""
        engine = self._engine
        await engine.may_fetch.wait()
        while True:
            await asyncio.sleep(0.02)
            commits = engine.commits
            done = self._is_quiet() and await engine.update.call(self._store_is_done)
            if self._is_quiet():
                engine.committed.set()
            done = done and commits == engine.commits and self._is_quiet()
            self._hurry_followers(done)
            if done and self._followers_caught_up():
                engine.stop()
                return

    def _is_quiet(self) -> bool:
        """Whether nothing is on its way, and no host will be ready soon."""
        engine = self._engine
        if engine.fetcher.visits or engine.pool.count or engine.inbox.mail or engine.committing:
            return False
        if engine.fetcher.pages_left <= 0 or not engine.fetches:
            return True
        ends = engine.queues.next_rest_ends()
        return not engine.queues.has_ready() and (ends is None or ends > time.monotonic() + self._patience_s)

    def _store_is_done(self) -> bool:
        engine, stages = self._engine, self._engine.stages
        busy = stages.tend(last_chance=True) if engine.fetches else stages.keep_house()
        if busy or stages.housekeeping_left() or not stages.inverter.caught_up:
            return False
        if not engine.fetches:
            return True
        if stages.ranker.in_chain and not stages.ranker.settled:
            return False
        retry_in_s = stages.upkeep.next_retry_in_s()
        return engine.fetcher.pages_left <= 0 or retry_in_s is None or retry_in_s > self._patience_s

    def _hurry_followers(self, hurry: bool) -> None:
        for indexer in self._engine.indexers:
            indexer.hurry = hurry
            if hurry:
                indexer.wake.set()

    def _followers_caught_up(self) -> bool:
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
        for host in engine.queues.hosts.values():
            if host.owed_until > time.monotonic():
                engine.client.store_wait(host)
        await engine.commit_now()
        await engine.update.call(self._mark_clean_stop)
        self._hurry_followers(True)
        await _until(self._followers_caught_up, _FOLLOWER_GRACE_S)

    def _mark_clean_stop(self) -> None:
        engine = self._engine
        if engine.fetches:
            engine.updater.tx.meta.fetching = engine.queues.still_owes_crash_wait()
        engine.updater.commit()


async def _until(condition: Callable[[], bool], timeout_s: float) -> None:
    give_up = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < give_up:
        await asyncio.sleep(0.01)

"""When an engine's work is done, and how it winds down."""

import asyncio
import time
from collections.abc import Callable

from crawlerd.core.fetch.client import PATIENCE_S
from crawlerd.engine.committer import Committer
from crawlerd.engine.mode import Mode
from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.stages import Stages
from crawlerd.util.work_thread import WorkThread

_PARSE_GRACE_S = 1.0
_FOLLOWER_GRACE_S = 1.5


class Ending:
    """Brings an engine's work to an end. Only the event loop may call it."""

    def __init__(
        self,
        pipeline: Pipeline,
        stages: Stages,
        update: WorkThread,
        committer: Committer,
        mode: Mode,
        delay_s: float,
    ) -> None:
        self._pipeline = pipeline
        self._stages = stages
        self._update = update
        self._committer = committer
        self._mode = mode
        self._patience_s = max(PATIENCE_S, delay_s) + 0.5  # A host that rests for longer is not waited for.

    async def until_done(self) -> None:
        while not (await self.try_to_finish(is_final=True) and self.followers_are_done()):
            await asyncio.sleep(0.2 if self._waits_for_backlog() else 0.02)

    async def try_to_finish(self, is_final: bool) -> bool:
        """If no page is on its way, does a slice of background work. Returns whether the engine is idle.

        It is idle if both the loop and the update thread are out of work, with no commit in between.
        `is_final` says that no more URLs will come from outside. Only then is the work done that is best done
        last, and only then are the index writers told to commit what they have.
        """
        commits = self._committer.commits
        idle = self._is_quiet() and await self._update.call(self._finish_stored_work, is_final)
        if self._is_quiet():
            self._committer.committed.set()
        idle = idle and commits == self._committer.commits and self._is_quiet()
        self._hurry_followers(idle and is_final)
        return idle

    async def could_fetch_more(self) -> bool:
        """Whether there would be work if the page budget were larger."""
        return self._pipeline.has_host_within(self._patience_s) or await self._update.call(
            self._has_retry_soon
        )

    def followers_caught_up(self) -> bool:
        indexers = self._pipeline.indexers
        return self._stages.inverter.caught_up and all(each.has_done_its_best for each in indexers)

    def followers_are_done(self) -> bool:
        return self.followers_caught_up() and not self._waits_for_backlog()

    def _followers_may_stop(self) -> bool:
        return self.followers_caught_up() and not any(each.is_delivering for each in self._pipeline.webhooks)

    def _waits_for_backlog(self) -> bool:
        """A `crawl` ends with its pages embedded and its events sent. Other commands leave a backlog to the next run."""
        is_embedding = any(each.is_working_off_backlog for each in self._pipeline.indexers)
        has_sent = all(each.has_done_its_best for each in self._pipeline.webhooks)
        return self._mode.fetches and (is_embedding or not has_sent)

    async def wind_down(self, fetching: asyncio.Task[None], grace_s: float) -> None:
        """Keeps the work that is nearly done. A dropped URL is still due, and a dropped change is still in the feed."""
        pipeline = self._pipeline
        pipeline.fetcher.stopping = True
        await _until(lambda: not pipeline.client.in_flight, grace_s)
        fetching.cancel()
        await asyncio.wait([fetching])
        await _until(lambda: not pipeline.pool.count, _PARSE_GRACE_S)
        pipeline.client.store_waits()
        await self._committer.commit_now()
        await self._update.call(self._mark_clean_stop)
        self._hurry_followers(True)
        await _until(self._followers_may_stop, _FOLLOWER_GRACE_S)

    def _may_fetch_more(self) -> bool:
        return self._mode.fetches and self._pipeline.fetcher.pages_left > 0

    def _is_quiet(self) -> bool:
        """Whether no page is on its way, and no host will be ready soon."""
        if self._committer.is_committing or not self._pipeline.is_empty():
            return False
        if self._may_fetch_more():
            return not self._pipeline.has_host_within(self._patience_s)
        # The pages of a budget that is spent still get their assets.
        return not (self._mode.fetches and self._pipeline.queues.has_assets_within(self._patience_s))

    def _has_retry_soon(self) -> bool:
        retry_in_s = self._stages.background.next_retry_in_s()
        return retry_in_s is not None and retry_in_s <= self._patience_s

    def _finish_stored_work(self, is_final: bool) -> bool:
        """Does a slice on the update thread. Returns whether that thread has nothing left to do."""
        stages = self._stages
        worked = (
            stages.step_background(last_chance=is_final) if self._mode.fetches else stages.step_housekeeping()
        )
        if worked or stages.housekeeping_left() or not stages.inverter.caught_up or stages.peers.has_unsent:
            return False
        if self._mode.fetches and stages.upgrader.is_running and not self._pipeline.is_paused():
            return False
        if self._mode.fetches and stages.ranker.in_chain and not stages.ranker.settled:
            return False
        if self._may_fetch_more():
            return not self._has_retry_soon()
        return not (self._mode.fetches and stages.background.retries_asset_within(self._patience_s))

    def _hurry_followers(self, hurry: bool) -> None:
        for indexer in self._pipeline.indexers:
            indexer.set_hurry(hurry)
        for sender in self._pipeline.webhooks:
            sender.set_hurry(hurry)

    def _mark_clean_stop(self) -> None:
        if self._mode.fetches:
            self._stages.meta.is_fetching = self._pipeline.queues.still_owes_crash_wait()
        self._stages.commit()


async def _until(condition: Callable[[], bool], timeout_s: float) -> None:
    give_up = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < give_up:
        await asyncio.sleep(0.01)

"""The work of the `ShardJob` operations in table.py."""

import asyncio
import time
from dataclasses import dataclass

from crawlerd.daemon.shards.extension import outbox_of
from crawlerd.engine.ending import Ending
from crawlerd.engine.pipeline import Pipeline
from crawlerd.engine.stages import Stages
from crawlerd.features.shards.outbox import MessageBatch
from crawlerd.features.shards.peers import as_shard
from crawlerd.features.shards.receiver import Receiver
from crawlerd.features.shards.robots_relay import Relayed, answer_relay
from crawlerd.util.work_thread import WorkThread


@dataclass(frozen=True)
class Progress:
    idle: bool
    done: bool  # The shard is idle, has done its final work, and its linkdb and indexes have caught up.
    received: int  # Messages from other shards so far.
    starved: bool  # The shard has work, but has used up its share of `--max-pages`.
    pages_left: float


@dataclass(frozen=True)
class ShardJobs:
    """Only the shard's event loop may call it."""

    stages: Stages
    update: WorkThread
    pipeline: Pipeline
    ending: Ending
    may_fetch: asyncio.Event

    async def deliver(self, sender: int, batch: MessageBatch) -> int:
        return await self.update.call(Receiver(self.stages.reducer).receive, sender, batch)

    async def hold_messages(self, seconds: float) -> None:
        def hold() -> None:
            as_shard(self.stages.peers).held_until = time.monotonic() + seconds

        await self.update.call(hold)

    async def relay(self, url: str) -> Relayed:
        return await answer_relay(self.pipeline.robots_cache, url)

    async def progress(self, is_final: bool) -> Progress:
        # This count is read first, so that a message that arrives after `done` was judged shows in the next answer.
        received = await self.update.call(lambda: outbox_of(self.stages).received)
        fetcher = self.pipeline.fetcher
        idle = self.may_fetch.is_set() and await self.ending.try_to_finish(is_final)
        done = idle and is_final and self.ending.followers_are_done()
        starved = fetcher.pages_left <= 0 and await self.ending.could_fetch_more()
        return Progress(idle, done, received, starved, fetcher.pages_left)

    def give_pages(self, count: int) -> None:
        self.pipeline.fetcher.pages_left += count
        self.pipeline.wake()

    def take_pages(self) -> int:
        count = int(self.pipeline.fetcher.pages_left)
        self.pipeline.fetcher.pages_left = 0
        return count

    def whole_indexes(self, everywhere: tuple[str, ...]) -> list[str]:
        for indexer in self.pipeline.indexers:
            if indexer.name in everywhere:
                indexer.peers_are_whole()
        return [indexer.name for indexer in self.pipeline.indexers if indexer.is_whole]

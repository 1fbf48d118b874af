"""The operations that only a shard has: for the other shards, and for their coordinator."""

from typing import Any

from crawlerd.cluster.outbox import MessageBatch
from crawlerd.cluster.receiver import receive
from crawlerd.engine.engine import Engine
from crawlerd.fetch.robots_cache import Relayed


class ShardJobs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def deliver(self, sender: int, parcel: MessageBatch) -> int:
        return await self._engine.update.call(receive, self._engine.updater, sender, parcel)

    async def relay(self, url: str) -> Relayed:
        """Another shard's robots.txt has been redirected to this URL of ours."""
        return await self._engine.robots_cache.get_for_other(url)

    async def progress(self, at_last: bool) -> dict[str, Any]:
        """`received` is read first, so any letter that comes after `done` was judged shows in the next answer."""
        engine, post = self._engine, self._engine.updater.post
        received = await engine.update.call(lambda: post.received if post else 0)
        idle = engine.may_fetch.is_set() and await engine.ending.is_idle(at_last)
        done = idle and at_last and engine.ending.followers_caught_up()
        starved = engine.fetcher.pages_left <= 0 and await engine.ending.could_fetch_more()
        return {
            "idle": idle,
            "done": done,
            "received": received,
            "starved": starved,
            "pages_left": engine.fetcher.pages_left,
        }

    async def give_pages(self, count: int) -> None:
        self._engine.fetcher.pages_left += count
        self._engine.queues.changed.set()

    async def take_pages(self) -> int:
        """All that are left of its share of `--max-pages`."""
        fetcher = self._engine.fetcher
        count, fetcher.pages_left = int(fetcher.pages_left), 0
        return count

    async def whole_indexes(self, everywhere: tuple[str, ...] = ()) -> list[str]:
        """The writers that have been sent all of this shard's pages. `everywhere`: those of which all shards said so."""
        for indexer in self._engine.indexers:
            if indexer.name in everywhere:
                indexer.others_are_whole = True
                indexer.wake.set()
        return [indexer.name for indexer in self._engine.indexers if indexer.is_whole]

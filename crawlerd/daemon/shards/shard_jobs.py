"""The operations that pass only between the shards and their coordinator. They have no path on the control socket."""

from dataclasses import dataclass

from crawlerd.daemon.shards.extension import outbox_of
from crawlerd.daemon.shards.table import ShardJob
from crawlerd.engine.engine import Engine
from crawlerd.features.render.loader import Loaded, Wanted
from crawlerd.features.shards.outbox import MessageBatch
from crawlerd.features.shards.receiver import receive
from crawlerd.features.shards.robots_relay import Relayed, answer_relay


@dataclass(frozen=True)
class Progress:
    idle: bool
    done: bool  # The shard is idle, has done its final work, and its linkdb and indexes have caught up.
    received: int  # Messages from other shards so far.
    starved: bool  # The shard has work, but has used up its share of `--max-pages`.
    pages_left: float


class Deliver(ShardJob[int], frozen=True):
    """Answers with how many of the sender's messages have been committed in all."""

    sender: int
    batch: MessageBatch

    async def run(self, engine: Engine) -> int:
        return await engine.update.call(receive, engine.reducer, self.sender, self.batch)


class Relay(ShardJob[Relayed], frozen=True):
    """Requests a URL of this shard, to which another shard's robots.txt has been redirected."""

    url: str

    async def run(self, engine: Engine) -> Relayed:
        return await answer_relay(engine.pipeline.robots_cache, self.url)


class LoadForPage(ShardJob[Loaded], frozen=True):
    """Requests a URL of this shard, which a page in another shard's browser wants."""

    wanted: Wanted

    async def run(self, engine: Engine) -> Loaded:
        return await engine.pipeline.renderer.loader.load(self.wanted)


class GetProgress(ShardJob[Progress], frozen=True):
    is_final: bool  # Every shard was idle when last asked, so the work that is best done last may begin.

    async def run(self, engine: Engine) -> Progress:
        # This count is read first, so that a message that arrives after `done` was judged shows in the next answer.
        received = await engine.update.call(lambda: outbox_of(engine.stages).received)
        fetcher = engine.pipeline.fetcher
        idle = engine.may_fetch.is_set() and await engine.ending.try_to_finish(self.is_final)
        done = idle and self.is_final and engine.ending.followers_are_done()
        starved = fetcher.pages_left <= 0 and await engine.ending.could_fetch_more()
        return Progress(idle, done, received, starved, fetcher.pages_left)


class GivePages(ShardJob[None], frozen=True):
    count: int

    async def run(self, engine: Engine) -> None:
        engine.pipeline.fetcher.pages_left += self.count
        engine.pipeline.wake()


class TakePages(ShardJob[int], frozen=True):
    """Takes away all that is left of a shard's share of `--max-pages`."""

    async def run(self, engine: Engine) -> int:
        count = int(engine.pipeline.fetcher.pages_left)
        engine.pipeline.fetcher.pages_left = 0
        return count


class ListWholeIndexes(ShardJob[list[str]], frozen=True):
    """The index writers that have been sent all of this shard's pages."""

    everywhere: tuple[str, ...] = ()  # The writers that every shard has named.

    async def run(self, engine: Engine) -> list[str]:
        for indexer in engine.pipeline.indexers:
            if indexer.name in self.everywhere:
                indexer.peers_are_whole()
        return [indexer.name for indexer in engine.pipeline.indexers if indexer.is_whole]

"""The stages, wired together, for one set of settings.

The event loop fetches and passes messages. One thread does all that touches the crawldb and the
linkdb, in short slices; each index writer has a thread, and parsing has processes.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from crawlerd import plugins
from crawlerd.cluster.sender import AskShard, Sender
from crawlerd.engine.ending import Ending
from crawlerd.engine.indexer import Indexer
from crawlerd.engine.stages import Stages
from crawlerd.engine.stats import Gauge, Tally
from crawlerd.fetch.client import PATIENCE_S, PoliteClient
from crawlerd.fetch.commit_buffer import CommitBuffer
from crawlerd.fetch.fetcher import Fetcher
from crawlerd.fetch.host_queues import HostQueues
from crawlerd.fetch.robots_cache import RobotsCache
from crawlerd.messages import Want
from crawlerd.parse.pool import ParsePool
from crawlerd.plugin_setup import protocols_by_scheme
from crawlerd.plugins import Context, Kind
from crawlerd.store.disk import shortage
from crawlerd.store.store import Store
from crawlerd.update.visits import commit_pending
from crawlerd.work_thread import WorkThread

log = logging.getLogger(__name__)
COMMIT_GAP_S = 0.25
_YOUTH = 16  # Pages not yet scored may be at most one in this many of all so far.
_DISK_GAP_S = 0.2
_UPKEEP_GAP_S = 0.5
_UPKEEP_REST_FACTOR = 3  # Beside a busy crawl, upkeep takes at most a quarter of the update thread.
_TASKS_PER_WORKER = 48
_MAX_UNCOMMITTED_VISITS = 2000


class Engine:
    """`open`, then `run`, and always `close`."""

    def __init__(
        self,
        store: Store,
        context: Context,
        tally: Tally,
        once: bool,
        fetches: bool = True,
        ask_shard: AskShard | None = None,
    ) -> None:
        """A shard has `ask_shard`, and does not stop by itself: more mail may come."""
        self._ask_shard = ask_shard
        self.context, self.tally, self.once, self.fetches = context, tally, once, fetches
        self.update = WorkThread("update", fragile=True)
        self.may_fetch = asyncio.Event()  # Set once the seeds given at start are in.
        self.ended = asyncio.Event()
        self.indexers: list[Indexer] = []
        self._store = store
        self._loop = asyncio.get_running_loop()
        self._stop = asyncio.Event()
        self.committed = asyncio.Event()
        self._upkeep_due = asyncio.Event()
        self.committing = False
        self.commits = 0
        self.ending = Ending(self)
        self.low_disk = shortage(store.directory.path, context.settings.storage.min_free_bytes)

    async def open(self) -> None:
        context = self.context
        protocols = protocols_by_scheme(context)
        self.commit_buffer = CommitBuffer()
        self.pool = ParsePool(context, protocols, self.commit_buffer.add_visit)
        if self.fetches:
            self.pool.wanted.set()
        after_crash = await self.update.call(self._open_stores, list(protocols))
        self.queues = queues = HostQueues(context.settings, context.now, after_crash)
        self.updater.on_entered = partial(self._soon, queues.entered)
        self.updater.on_steered = partial(self._soon, queues.steered)
        self.client = PoliteClient(
            context, protocols, self.updater.admission.grants, queues, self.commit_buffer
        )
        self.robots_cache = robots_cache = RobotsCache(
            context,
            self.client,
            queues,
            self.commit_buffer,
            lambda name: self.update.call(self.updater.tx.host, name),
            self._ask_owner,
        )
        self.fetcher = Fetcher(
            context, queues, self.client, robots_cache, self.pool, self.commit_buffer, self._ban_on
        )
        self.gauge = Gauge(self._bottleneck, lambda: not self.client.unpaused.is_set())
        for name, writer in plugins.load(Kind.INDEX_WRITER, context).items():
            self.indexers.append(Indexer(name, writer, self.updater, self.stages.inverter, self.update))
            self.indexers[-1].progressed = queues.changed

    def _open_stores(self, schemes: list[str]) -> bool:
        self.stages = stages = Stages(self._store, self.context, schemes, self.once)
        self.updater = stages.updater
        meta = self.updater.tx.meta
        after_crash = meta.fetching
        if self.fetches:
            meta.fetching = True
            self.stages.upkeep.start()
        self.updater.commit()
        return after_crash

    def _ask_owner(self, url: str) -> Awaitable[Any] | None:
        if self._ask_shard is None or self._store.holds(url):
            return None
        return self._ask_shard(self._store.partition.shard_of(url), "relay", {"url": url})

    def _ban_on(self, url: str) -> object:
        return self.updater.bans and self.updater.bans.match(url)

    def _soon(self, function: Callable[..., None], *args: object) -> None:
        """From the update thread to the loop. News of the frontier must arrive in the order it happened."""
        self._loop.call_soon_threadsafe(function, *args)

    def stop(self, patiently: bool = False) -> None:
        """A reload is patient, so that no server gets a request again while it still works on it."""
        self.ending.grace_s = min(self.context.settings.fetch.timeout_s, PATIENCE_S) if patiently else 1.0
        self._stop.set()

    def written(self) -> None:
        """Call after changing the crawldb from outside the pipeline."""
        self.committed.set()
        self._upkeep_due.set()

    async def run(self) -> None:
        """Until `stop`, or with `once` until there is nothing left to do."""
        try:
            async with asyncio.TaskGroup() as group:
                stages = [
                    self.pool.run(),
                    self._generate(),
                    self._commit(),
                    self._invert(),
                    self._scrub(),
                    self._watch_disk(),
                    self.gauge.run(),
                ]
                stages += [self._tend()] if self.fetches else []
                stages += [self._rank()] if self.stages.ranker.in_chain else []
                if self._ask_shard and self.updater.post:
                    courier = Sender(self.updater.post, self.update, self._ask_shard)
                    self.updater.post.on_sent = partial(self._soon, courier.wake)
                    stages.append(courier.run())
                tasks = [
                    group.create_task(stage) for stage in stages + [each.run() for each in self.indexers]
                ]
                fetching = group.create_task(self._fetch())
                if self.once and self._ask_shard is None:
                    tasks.append(group.create_task(self.ending.stop_when_done()))
                await self._stop.wait()
                await self.ending.wind_down(fetching)
                for task in tasks:
                    task.cancel()
        except BaseExceptionGroup as group_error:
            error: BaseException = group_error
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise error from error.__cause__

    async def close(self) -> None:
        if hasattr(self, "client"):
            await self.client.close()
        for indexer in self.indexers:
            await indexer.close()
        await self.update.finish(self.updater.tx.close if hasattr(self, "updater") else lambda: None)
        self.ended.set()

    async def _fetch(self) -> None:
        await self.may_fetch.wait()
        if self.fetches:
            await self.fetcher.run(lambda: self._stage_behind() is None)

    def _stage_behind(self) -> str | None:
        """The stage after fetch that is not keeping up, if there is one."""
        pool, pending, room_bytes = (
            self.pool,
            self.commit_buffer.pending,
            self.context.settings.fetch.buffer_bytes // 2,
        )
        if pool.count >= min(
            _TASKS_PER_WORKER * pool.size, 2 * pool.size + self.updater.tx.meta.visits // _YOUTH
        ):
            return "parse"
        if pool.bytes + pending.size >= room_bytes or len(pending.visits) >= _MAX_UNCOMMITTED_VISITS:
            return "parse" if pool.bytes > pending.size else "update"
        return "index" if any(indexer.holds_up_crawl for indexer in self.indexers) else None

    def _bottleneck(self) -> str:
        """What keeps the next request from starting, at this moment."""
        if stage := self._stage_behind():
            return stage
        visits, in_flight = len(self.fetcher.visits), self.client.in_flight
        if self.queues.awaiting_supply > in_flight:
            return "generate"
        if not self.client.slots.has_room():
            return "concurrency"
        resting = self.queues.next_rest_ends() is not None or visits > in_flight
        return "politeness" if resting else "servers" if in_flight else "parse" if self.pool.count else "idle"

    async def _generate(self) -> None:
        while True:
            await self.queues.hungry.wait()
            await self.update.call(self._take, self.queues.take_wants())

    def _take(self, wants: list[Want]) -> None:
        self._soon(self.queues.supplied, self.stages.generator.take(wants))
        self.updater.commit()

    async def _commit(self) -> None:
        commit_buffer, last = self.commit_buffer, 0.0
        while True:
            await commit_buffer.arrived.wait()
            commit_buffer.arrived.clear()
            self.queues.changed.set()
            if not commit_buffer.pending:
                continue
            while (left_s := last + COMMIT_GAP_S - time.monotonic()) > 0 and not self._should_commit():
                timer = self._loop.call_later(left_s + 0.001, commit_buffer.arrived.set)  # It may fire early.
                await commit_buffer.arrived.wait()
                timer.cancel()
                commit_buffer.arrived.clear()
                self.queues.changed.set()
            last = time.monotonic()
            await self.commit_now()

    def _should_commit(self) -> bool:
        # In a young crawl each page changes what is best to fetch next, so it commits more often.
        if len(self.commit_buffer.pending.visits) > self.updater.tx.meta.visits // (2 * _YOUTH):
            return True
        return not self.pool.count and not self.fetcher.visits and self.queues.next_rest_ends() is None

    async def commit_now(self) -> None:
        pending, self.committing = self.commit_buffer.take(), True
        await self.update.call(commit_pending, pending, self.updater, self.stages.generator)
        self.tally.add(pending.visits)
        self.committing = False
        self.commits += 1
        self.committed.set()
        self.queues.changed.set()

    async def _invert(self) -> None:
        while True:
            self.committed.clear()
            while await self.update.call(self.stages.inverter.step):
                for indexer in self.indexers:
                    indexer.wake.set()
            await self.committed.wait()

    async def _rank(self) -> None:
        while True:
            if not await self.rank_slice():
                await asyncio.sleep(0.1)

    async def rank_slice(self) -> bool:
        """While pages are coming in, LinkRank rests after each slice so as to keep to its share."""
        visits, busy_before = self.tally.tried, self.update.busy_s
        worked = await self.update.call(self.stages.ranker.step)
        if worked:
            self.committed.set()
        if worked and (self.pool.count or self.client.in_flight or self.tally.tried != visits):
            share = self.context.settings.scoring.linkrank.cpu_share
            await asyncio.sleep(min(self.update.busy_s - busy_before, 1.0) * (1 - share) / share)
        return worked

    async def _scrub(self) -> None:
        """After a purge, have LevelDB rewrite its files. That can take minutes, so it gets a thread."""
        meta = self.updater.tx.meta

        def done(purges: int) -> None:
            meta.scrubbed = purges
            self.updater.commit()

        while True:
            if (purges := meta.purges) != meta.scrubbed:
                for indexer in self.indexers:  # A purge that found no page here has put nothing on the feed.
                    indexer.wake.set()
                await asyncio.to_thread(self._store.compact_levels)
                await self.update.call(done, purges)
            await asyncio.sleep(0.1)

    async def _watch_disk(self) -> None:
        path, needed = self._store.directory.path, self.context.settings.storage.min_free_bytes
        while True:
            reason = await asyncio.to_thread(shortage, path, needed, bool(self.low_disk))
            if bool(reason) != bool(self.low_disk):
                log.warning("%s", f"pausing for {reason}" if reason else "there is disk space again")
            self.low_disk = reason
            self.apply_pause()
            await asyncio.sleep(_DISK_GAP_S)

    def apply_pause(self) -> None:
        if self.low_disk or self.updater.tx.meta.paused:
            self.client.unpaused.clear()
        elif not self.client.unpaused.is_set():
            self.client.unpaused.set()
            self.queues.changed.set()

    async def _tend(self) -> None:
        tidied = time.monotonic()
        await self.may_fetch.wait()
        while True:
            self._upkeep_due.clear()
            busy_before = self.update.busy_s
            more = await self.update.call(self.stages.tend)
            self.committed.set()
            if time.monotonic() - tidied > 30:
                tidied = time.monotonic()
                self.queues.tidy()
                self.client.tidy()
            rest_s = _UPKEEP_GAP_S
            if more:
                rest_s = (
                    min(rest_s, (self.update.busy_s - busy_before) * _UPKEEP_REST_FACTOR)
                    if self.pool.count
                    else 0
                )
            with suppress(TimeoutError):
                async with asyncio.timeout(rest_s):
                    await self._upkeep_due.wait()

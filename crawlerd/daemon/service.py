"""The daemon: it owns the crawl directory, and runs one engine after another.

A reload checks the new settings in full, stops the engine and starts another. So every setting can change,
and a bad one changes nothing. Each engine starts with whatever settings were accepted last.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from crawlerd.daemon.base import FirstTask, Service, status_line
from crawlerd.daemon.recovery import Recovery, open_when_there_is_room
from crawlerd.daemon.state import DaemonState
from crawlerd.daemon.systemd import notify, watchdog_period_s
from crawlerd.engine.engine import Engine
from crawlerd.engine.extension import Extension
from crawlerd.engine.mode import Mode
from crawlerd.engine.stats import Tally
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Result
from crawlerd.model.results import Row
from crawlerd.operations.base import Job, Operation, Read, Write
from crawlerd.operations.guard import OperationFailed, call_guarded
from crawlerd.operations.jobs import Jobs
from crawlerd.operations.public import AsPublic, PublicReads
from crawlerd.operations.read import Reads
from crawlerd.operations.table import Mend
from crawlerd.operations.write import HostListener, Writes
from crawlerd.plugins import loading
from crawlerd.plugins.loading import Context, Kind
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.store.store import Store
from crawlerd.util.loops import on_this_loop, unless_set
from crawlerd.util.work_thread import Interrupted

log = logging.getLogger(__name__)
R = TypeVar("R")


class Daemon(Service):
    """Owns the store and the engine. Only its event loop may call it, apart from `quick_status`."""

    def __init__(
        self,
        source: SettingsSource,
        mode: Mode,
        max_pages: float | None = None,
        now: Callable[[], float] = time.time,
        extension: Extension | None = None,
        keep_pause: bool = False,
    ) -> None:
        """A `crawl` ends any pause that an earlier run has left, unless `keep_pause` is set."""
        super().__init__(source, mode, now)
        self.tally = Tally()
        self._max_pages = math.inf if max_pages is None else max_pages
        self._extension = extension or Extension()
        self._ends_pause = mode is Mode.CRAWL and not keep_pause
        self._reads: Reads | None = None
        self._public_reads: dict[bool, Reads] = {}  # By whether they show private pages.
        self._engine: Engine | None = None

    @property
    def engine(self) -> Engine:
        """The running engine, or else the last one. Raises if the daemon has not started."""
        if self._engine is None:
            raise CrawlerdError("the daemon has not started")
        return self._engine

    async def run(self, first: FirstTask | None = None, may_create: bool = True) -> None:
        def will_not_wait() -> bool:
            return self.interrupted or not self.mode.fetches

        with await open_when_there_is_room(self._source.directory, may_create, will_not_wait) as store:
            self._reads = Reads(store, lambda: self.context)
            self._public_reads = {
                shows: PublicReads(store, lambda: self.context, shows) for shows in (False, True)
            }
            async with self._serving(self.quick_status):
                await self._mark_credentials(self.context)
                preparing = asyncio.create_task(self._prepare(first))
                watching = asyncio.create_task(self._feed_watchdog())
                try:
                    await self._run_engines(store)
                finally:
                    notify("STOPPING=1")
                    watching.cancel()
                    preparing.cancel()
                if preparing.done() and not preparing.cancelled():
                    preparing.result()

    async def _run_engines(self, store: Store) -> None:
        recovery = Recovery(store, self.lifecycle)
        while not self.interrupted and not self.lifecycle.has_stopped():
            try:
                async with Engine.open(store, self.context, self.tally, self.mode, self._extension) as engine:
                    await self._run_engine(engine)
            except Exception as failure:
                if self.lifecycle.has_stopped():
                    raise
                self.lifecycle.move(DaemonState.RESTARTING)
                await recovery.recover(
                    failure, self.context.settings.storage.min_free_bytes, lambda: self.interrupted
                )

    async def _run_engine(self, engine: Engine) -> None:
        """Leaves the state RESTARTING if another engine is to follow, and STOPPED if not."""
        if self._engine is not None:
            engine.take_over_from(self._engine)
        else:
            engine.limit_pages(self._max_pages)
            if self._ends_pause:
                await engine.set_paused(False)
        self._engine = engine
        if self.interrupted:
            engine.stop()
        self._announce()
        self.lifecycle.move(DaemonState.RUNNING)
        try:
            await engine.run()
        except Exception:
            self.lifecycle.move(DaemonState.RESTARTING)  # From now on, operations wait for the next engine.
            raise
        if self.lifecycle.state is DaemonState.RUNNING:
            self.lifecycle.move(DaemonState.STOPPED)

    async def _restart(self) -> None:
        """Replaces the engine, so that new settings or a requested rebuild take effect.

        On a full disk it returns early, since the next engine will start with them. It raises if none will start.
        """
        if await self.lifecycle.settled() is DaemonState.RUNNING and not self.interrupted:
            self.lifecycle.move(DaemonState.RESTARTING)
            self.engine.stop(patiently=True)
        if await self.lifecycle.settled() is DaemonState.STOPPED or self.interrupted:
            raise Interrupted

    def stop(self) -> None:
        super().stop()
        notify("STOPPING=1")
        if self._engine is not None:
            self._engine.stop()

    async def _prepare(self, first: FirstTask | None) -> None:
        await self.lifecycle.until(DaemonState.RUNNING)
        try:
            if first is not None:
                await first()
        except Exception:
            self.stop()
            raise
        self.engine.may_fetch.set()

    def _announce(self) -> None:
        is_quiet = self.mode.ends_when_idle or self._extension.is_supervised
        paused = "; paused until `crawlerd resume`" if self.engine.is_paused() else ""
        log.log(
            logging.DEBUG if is_quiet else logging.INFO, "running in %s%s", self._source.directory, paused
        )
        for kind in Kind:
            log.debug("%s: %s", kind, ", ".join(loading.enabled(kind, self.context.settings)))
        notify("READY=1")

    async def _feed_watchdog(self) -> None:
        """Feeds it only while the loop, the update thread and the local index can all make progress."""
        period_s = watchdog_period_s()
        while True:
            if (
                await self.lifecycle.until(DaemonState.RUNNING, DaemonState.WAITING_FOR_ROOM)
                is DaemonState.WAITING_FOR_ROOM
            ):
                # A restart would not make room.
                notify("WATCHDOG=1", f"STATUS=paused: {self.lifecycle.reason}")
            else:
                engine = self.engine
                with suppress(Exception):  # The engine is ending, and reports the cause itself.
                    await engine.update.call(lambda: None)
                    if period_s and not any(each.is_stuck(period_s) for each in engine.indexers):
                        notify("WATCHDOG=1")
                notify(status_line(engine.status()))
            await asyncio.sleep(min(1.0, (period_s or 4) / 4))

    async def _carry_out(self, operation: Operation[R]) -> R:
        answer: R
        if isinstance(operation, Read):
            answer = await asyncio.to_thread(self._read, operation)
        elif isinstance(operation, Job):
            answer = await self.on_engine(lambda engine: operation.run(Jobs(engine, self._extension)))
        elif isinstance(operation, Write):
            answer = await self._write(operation)
        else:
            raise TypeError(f"a daemon cannot run {type(operation).__name__}")
        return answer

    async def _write(self, operation: Write[R]) -> R:
        answer = await self.on_engine(
            lambda engine: call_guarded(engine.update, operation.run, self._writes(engine))
        )
        if isinstance(operation, Mend) and (operation.linkdb or operation.index):
            await self._restart()  # A rebuild begins when an engine opens.
        return answer

    def _read(self, operation: Read[R]) -> R:
        reads = (
            self._public_reads.get(operation.shows_private)
            if isinstance(operation, AsPublic)
            else self._reads
        )
        if reads is None:
            raise CrawlerdError("the daemon has not started")
        with reads.keeping_open():
            return operation.run(reads)

    async def _listen(self, context: Context) -> None:
        if not self._extension.is_supervised:  # The coordinator listens for its shards.
            await super()._listen(context)

    def _writes(self, engine: Engine) -> Writes:
        pipeline = engine.pipeline
        hosts = HostListener(
            on_this_loop(pipeline.queues.steered), on_this_loop(pipeline.robots_cache.forget)
        )
        return Writes(engine.reducer, hosts)

    async def on_engine(self, work: Callable[[Engine], Awaitable[R]]) -> R:
        """Waits for a running engine, and does some work on it. Raises Interrupted if that engine closes first."""
        await self._until_running()
        engine = self.engine
        try:
            answer = await unless_set(engine.closed, work(engine), Interrupted)
        except OperationFailed:
            await self._restart()
            raise
        engine.background.wake()
        return answer

    async def set_paused(self, paused: bool) -> None:
        await self.on_engine(lambda engine: engine.set_paused(paused))

    async def _apply_new_settings(self) -> None:
        await self._restart()
        log.log(logging.DEBUG if self._extension.is_supervised else logging.INFO, "settings reloaded")

    async def status(self) -> Row:
        if not self.has_started:
            await self.lifecycle.settled()
        if self.lifecycle.state is DaemonState.WAITING_FOR_ROOM and self._reads is not None:
            last = self.engine.status() if self.has_started else self._reads.status()
            return last | {"state": "paused", "paused_because": self.lifecycle.reason}
        if not self.has_started:
            raise CrawlerdError("the daemon could not start")
        return self.engine.status()

    def quick_status(self) -> Row | None:
        if not self.has_started or self.lifecycle.state is DaemonState.WAITING_FOR_ROOM:
            return None
        return self.engine.status()

    def summary(self) -> Row:
        return self.engine.reporter.summary()

    def totals(self) -> tuple[Mapping[Result, int], int]:
        return self.tally.results, self.engine.received_bytes if self.has_started else 0

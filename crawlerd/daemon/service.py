"""The daemon: owns the crawl directory, serves the control socket, and runs one engine after another.

A reload checks the new settings in full, stops the engine and starts another, so every setting can
change and a bad one changes nothing.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

from crawlerd import plugins
from crawlerd.cluster.sender import AskShard
from crawlerd.cluster.shard_operations import ShardJobs
from crawlerd.daemon.control_socket import UnknownOperation, control_socket, group_id, set_access
from crawlerd.daemon.recovery import Recovery, open_when_there_is_room
from crawlerd.daemon.systemd import notify, watchdog_period_s
from crawlerd.daemon.web.listener import Listener
from crawlerd.engine.engine import Engine
from crawlerd.engine.stats import Tally
from crawlerd.engine.status import Reporter
from crawlerd.errors import CrawlerdError, Refused
from crawlerd.logs import adjust_logging
from crawlerd.operations.admin import Care
from crawlerd.operations.jobs import Jobs
from crawlerd.operations.read import Reads, Row
from crawlerd.operations.registry import bind
from crawlerd.operations.write import Writes
from crawlerd.plugin_setup import check_plugins, context_for
from crawlerd.plugins import Context, Kind
from crawlerd.settings_file import SettingsSource, flatten
from crawlerd.store.directory import is_condemned

log = logging.getLogger(__name__)


class Daemon:
    def __init__(
        self,
        source: SettingsSource,
        once: bool,
        max_pages: int | None = None,
        now: Callable[[], float] = time.time,
    ) -> None:
        """Raises UsageError if the settings are wrong, before anything is touched."""
        self._source, self.once, self._now = source, once, now
        self.context = self._load_context()
        self.tally = Tally()
        self.interrupted = False
        self.fetches = True  # If not, it only carries out operations, and lets the followers catch up.
        self.ends_pause = once
        self.ask_shard: AskShard | None = None  # If it is a shard: its way to the others.
        self.engine: Engine
        self.reporter: Reporter
        self.web = Listener(self.perform, self.metrics)
        self.pages_left: float = max_pages or float("inf")
        self._ready = asyncio.Event()  # Set while there is an engine to talk to.
        self._seeded = False
        self._next_context: Context | None = None
        self._reloading = asyncio.Lock()

    def _load_context(self) -> Context:
        context = context_for(self._source.load(), self._source.directory, self._now)
        check_plugins(context)
        group_id(context.settings.control.group)
        return context

    async def run(self, seed: Callable[[], Awaitable[None]] | None = None, may_create: bool = True) -> None:
        """Until `stop`, or with `once` until the crawl is done. Fetching waits for `seed` to return."""
        with await open_when_there_is_room(
            self._source.directory, may_create, lambda: self.interrupted or not self.fetches
        ) as store:
            self._store, self._reads = store, Reads(store, lambda: self.context)
            self._care, self._recovery = Care(store, lambda: self.context), Recovery(store)
            group = self.context.settings.control.group
            async with (
                aclosing(self.web),
                control_socket(store.directory, group, self.perform, self.metrics, self.quick_status),
            ):
                await self._listen(self.context)
                seeding = asyncio.create_task(self._seed(seed))
                watching = asyncio.create_task(self._feed_watchdog())
                try:
                    while not self.interrupted and await self._run_engine():
                        pass
                finally:
                    self.interrupted |= not self.once
                    self._ready.set()
                    notify("STOPPING=1")
                    watching.cancel()
                    seeding.cancel()
                if seeding.done() and not seeding.cancelled():
                    seeding.result()

    async def _run_engine(self) -> bool:
        """Returns whether another is to follow."""
        engine = Engine(self._store, self.context, self.tally, self.once, self.fetches, self.ask_shard)
        failure = None
        try:
            await engine.open()
            is_first = not hasattr(self, "engine")
            if not is_first:
                engine.queues.inherit(self.engine.queues)
            self.engine = engine
            engine.fetcher.pages_left = self.pages_left
            await self.set_paused(
                engine.updater.tx.meta.paused and not (is_first and self.ends_pause and self.fetches)
            )
            self.reporter = Reporter(engine)
            if self._seeded:
                engine.may_fetch.set()
            if self.interrupted:
                engine.stop()
            self._announce()
            self._ready.set()
            await engine.run()
        except Exception as error:
            failure = error
        finally:
            self._ready.clear()
            await engine.close()
        if hasattr(engine, "fetcher"):
            self.pages_left = engine.fetcher.pages_left
        if failure is not None:
            await self._recovery.recover(
                failure, self.context.settings.storage.min_free_bytes, lambda: self.interrupted
            )
            return True
        if self._next_context is None:
            return False
        self.context, self._next_context = self._next_context, None
        adjust_logging(self.context.settings.log.level, self.context.settings.log.format)
        return True

    async def _listen(self, context: Context) -> None:
        if self.fetches:  # A command that only borrows the engine has no use for the port.
            await self.web.apply(context.settings.web)

    @property
    def has_started(self) -> bool:
        return hasattr(self, "reporter")

    def summary(self) -> Row:
        return self.reporter.summary() | {"out_of_pages": self.engine.fetcher.pages_left <= 0}

    def _announce(self) -> None:
        settings = self.context.settings
        paused = "" if self.engine.client.unpaused.is_set() else "; paused until `crawlerd resume`"
        log.log(
            logging.DEBUG if self.once or self.ask_shard else logging.INFO,
            "running in %s%s",
            self._source.directory,
            paused,
        )
        for kind in Kind:
            log.debug("%s: %s", kind, ", ".join(plugins.enabled(kind, settings)))
        notify("READY=1")

    async def _seed(self, seed: Callable[[], Awaitable[None]] | None) -> None:
        try:
            await self._ready.wait()
            if seed is not None:
                await seed()
        except Exception:
            self.stop()
            raise
        self._seeded = True
        if hasattr(self, "engine"):
            self.engine.may_fetch.set()

    async def _feed_watchdog(self) -> None:
        """Feeds it only while the loop, the update thread and the local index can all make progress."""
        period_s = watchdog_period_s()
        while True:
            while self._recovery.waiting_for or not self._ready.is_set():
                if self._recovery.waiting_for:  # A restart would not make room.
                    notify("WATCHDOG=1", f"STATUS=paused: {self._recovery.waiting_for}")
                await asyncio.sleep(0.05)
            engine, status = self.engine, self.reporter.status()
            with suppress(Exception):  # The engine is ending, and says why itself.
                await engine.update.call(lambda: None)
                if period_s and not any(each.is_stuck(period_s) for each in engine.indexers):
                    notify("WATCHDOG=1")
            notify(f"STATUS={status['state']}: {status['urls']} URLs, {status['pages_per_s']} pages/s")
            await asyncio.sleep(min(1.0, (period_s or 4) / 4))

    async def perform(self, name: str, arguments: dict[str, Any], may_change: bool = True) -> Any:
        if name != "status" and (
            read := bind(self._reads, name, arguments) or bind(self._care, name, arguments)
        ):
            return await asyncio.to_thread(self._read, read)
        if name == "stop" and may_change:
            return await _Controls(self).stop()
        if reason := self._recovery.waiting_for:
            if name != "status":
                raise CrawlerdError(reason)
            before = self.reporter.status() if hasattr(self, "reporter") else self._reads.status()
            return before | {"state": "paused", "paused_because": reason}
        if name == "status" and (status := self.quick_status()):
            return status
        while not self._ready.is_set():
            await self._ready.wait()
        if not hasattr(self, "reporter"):
            raise CrawlerdError("the daemon could not start")
        if name in ("status", "settings"):
            return self.reporter.status() if name == "status" else dict(flatten(self.context.settings))
        engine = self.engine
        if may_change and (control := bind(_Controls(self), name, arguments)):
            return await control()
        if may_change and (job := bind(Jobs(engine), name, arguments)):
            return await self._outliving(engine, job())
        if may_change and self.ask_shard and (job := bind(ShardJobs(engine), name, arguments)):
            return await self._outliving(engine, job())
        if may_change and (write := bind(Writes(engine.updater), name, arguments)):
            answer = await self._outliving(engine, _on_update_thread(engine, write))
            if isinstance(answer, Refused):
                raise answer
            if name == "mend" and any(
                map(is_condemned, (self._store.directory.linkdb, self._store.directory.indexes))
            ):
                await self._restart(self.context)
            return answer
        raise UnknownOperation(
            f"there is no operation {name[:50]!r}" + ("" if may_change else " that only reads; try POST")
        )

    def quick_status(self) -> Row | None:
        """From memory, even in the middle of a reload. None while the daemon starts, or waits for room."""
        return (
            self.reporter.status() if hasattr(self, "reporter") and not self._recovery.waiting_for else None
        )

    async def metrics(self) -> bytes:
        from crawlerd.daemon.metrics import Snapshot

        status = await self.perform("status", {}, may_change=False)
        received_bytes = self.engine.client.bytes if hasattr(self, "engine") else 0
        return await asyncio.to_thread(Snapshot(status, self.tally.results, received_bytes).exposition)

    def _read(self, read: Callable[[], Any]) -> Any:
        with self._store.reading():
            return read()

    async def _outliving(self, engine: Engine, job: Awaitable[Any]) -> Any:
        """The job's answer, unless the engine that it needs ends first."""
        doing, ending = asyncio.ensure_future(job), asyncio.ensure_future(engine.ended.wait())
        try:
            await asyncio.wait([doing, ending], return_when=asyncio.FIRST_COMPLETED)
            if not doing.done() or isinstance(doing.exception(), RuntimeError):
                raise CrawlerdError("the daemon stopped or reloaded meanwhile; run the command again")
            engine.written()
            return doing.result()
        finally:
            doing.cancel()
            ending.cancel()

    async def set_paused(self, paused: bool) -> None:
        engine = self.engine

        def store() -> None:
            engine.updater.tx.meta.paused = paused
            engine.updater.commit()

        await engine.update.call(store)
        engine.apply_pause()

    async def reload(self) -> None:
        """Raises, and changes nothing, if the new settings are wrong."""
        async with self._reloading:
            await self._ready.wait()
            if self.interrupted:
                raise CrawlerdError("the daemon is stopping")
            try:
                context = await asyncio.to_thread(self._load_context)
                set_access(self._store.directory, context.settings.control.group)
                await self._listen(context)
            except CrawlerdError as error:
                set_access(self._store.directory, self.context.settings.control.group)
                log.error("the settings stay as they were: %s", error)
                raise type(error)(f"{error} (the daemon keeps its old settings)") from None
            notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            await self._restart(context)
            log.log(logging.DEBUG if self.ask_shard else logging.INFO, "settings reloaded")

    async def _restart(self, context: Context) -> None:
        self._next_context = context
        self._ready.clear()
        self.engine.stop(patiently=True)
        await self._ready.wait()

    def stop(self) -> None:
        self.interrupted = True
        notify("STOPPING=1")
        if hasattr(self, "engine"):
            self.engine.stop()


async def _on_update_thread(engine: Engine, write: Callable[[], Any]) -> Any:
    return await engine.update.call(_catching_refusals, write)


def _catching_refusals(write: Callable[[], Any]) -> Any:
    """An operation refuses its arguments before it changes anything, so the update thread can go on."""
    try:
        return write()
    except Refused as error:
        return error


class _Controls:
    """Each public method is `POST /NAME` on the control socket."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    async def pause(self) -> Row:
        await self._daemon.set_paused(True)
        return {"state": "paused"}

    async def resume(self) -> Row:
        await self._daemon.set_paused(False)
        return {"state": "running"}

    async def reload(self) -> Row:
        await self._daemon.reload()
        return {"reloaded": True}

    async def stop(self) -> Row:
        self._daemon.stop()
        return {"state": "stopping"}

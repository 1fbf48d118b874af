"""The daemon of a sharded crawl. It holds the directory and the control socket, and no part of the crawl.

Pages and mail never pass through it. It starts the shards, puts commands to them, and stops them.
"""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from pathlib import Path
from typing import Any

from crawlerd.cluster import merge
from crawlerd.cluster.finish import settle_indexes, wait_until_done
from crawlerd.cluster.members import Members, all_of
from crawlerd.cluster.nodes import Nodes
from crawlerd.cluster.router import route
from crawlerd.cluster.shard_calls import Row, Shards
from crawlerd.daemon.control_socket import UnknownOperation, control_socket, group_id, set_access
from crawlerd.daemon.systemd import notify
from crawlerd.daemon.web.listener import Listener
from crawlerd.errors import CrawlerdError, UsageError
from crawlerd.logs import adjust_logging
from crawlerd.model import Result
from crawlerd.plugin_setup import check_plugins, check_shardable, context_for
from crawlerd.plugins import Context
from crawlerd.settings_file import SettingsSource, flatten
from crawlerd.store.directory import SUFFIX_FILE, CrawlDirectory, write_atomically
from crawlerd.store.layout import Layout, layout_of
from crawlerd.urls.partition import installed_suffixes

log = logging.getLogger(__name__)
_FRESH_STATUS_S = 0.5  # After so long, a shard's last answer must do.


class Coordinator:
    """To its caller it is like a `Daemon`."""

    def __init__(
        self,
        source: SettingsSource,
        count: int,
        nodes: Callable[[], Nodes],
        once: bool,
        max_pages: int | None = None,
    ) -> None:
        """Raises UsageError if the settings are wrong, before anything is touched."""
        self._source, self._count, self._nodes, self.once, self._max_pages = (
            source,
            count,
            nodes,
            once,
            max_pages,
        )
        self.context = self._load_context()
        self.fetches = True
        self.interrupted = self.has_started = False
        self.web = Listener(self.perform, self.metrics)
        self._directory = CrawlDirectory(source.directory.absolute())
        self._began = time.monotonic()
        self._ready, self._stopping, self._reloading = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        self._summaries: list[Row | None] = []
        self._routers = ThreadPoolExecutor(16)  # They wait for shards, which may need the loop's own threads.

    def _load_context(self) -> Context:
        context = context_for(self._source.load(), self._source.directory)
        check_plugins(context)
        check_shardable(context.settings)
        group_id(context.settings.control.group)
        return context

    async def run(self, seed: Callable[[], Awaitable[None]] | None = None, may_create: bool = True) -> None:
        directory, group = self._directory, self.context.settings.control.group
        directory.check(may_create)
        await asyncio.to_thread(directory.lock)
        try:
            async with (
                aclosing(self.web),
                control_socket(directory, group, self.perform, self.metrics, lambda: None),
            ):
                try:
                    await self._listen(self.context)
                    with closing(await asyncio.to_thread(self._nodes)) as nodes:
                        await self._run_on(nodes, seed)
                finally:
                    self._ready.set()
        finally:
            directory.unlock()

    async def _run_on(self, nodes: Nodes, seed: Callable[[], Awaitable[None]] | None) -> None:
        root = self._directory.path
        layout = await asyncio.to_thread(self._own_layout, root)
        self._partition = layout.partition(root)
        self._shards: dict[bool, Shards] = {}
        self._members = members = Members(
            nodes, root, layout, lambda: self.context.settings, self.once, self.fetches
        )
        tasks: list[asyncio.Task[Any]] = []
        try:
            await members.start(self._max_pages)
            self.has_started = True
            self._ready.set()
            log.log(
                logging.DEBUG if self.once else logging.INFO,
                "running in %s, as %d shards",
                root,
                layout.count,
            )
            notify("READY=1")
            works = [*map(members.keep, members.all), self._watch(), self._work(seed), self._stopping.wait()]
            tasks = [asyncio.create_task(work) for work in works]
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
        finally:
            notify("STOPPING=1")
            for task in tasks:
                task.cancel()
            self._summaries = await members.stop()

    def _own_layout(self, root: Path) -> Layout:
        layout = layout_of(root)
        if layout is None and not self._directory.format_file.exists():
            write_atomically(root / SUFFIX_FILE, installed_suffixes())
            (layout := Layout(self._count)).save(root)
        if layout is None or layout.count != self._count:
            raise CrawlerdError(f"{root} has just been resharded; run the command again")
        if not layout.starts:
            self._directory.mark_created()
        layout.check_whole(root)
        return layout

    async def _work(self, seed: Callable[[], Awaitable[None]] | None) -> None:
        if seed is not None:
            await seed()
            await self._let_mail_arrive()
        await self._members.go()
        await (wait_until_done(self._members) if self.once else self._stopping.wait())

    async def _let_mail_arrive(self) -> None:
        """So that the first pages find the whole scope known. If it is not, their links are only followed later."""
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                while (await self._status())["mail"]["waiting"]:
                    await asyncio.sleep(0.05)

    async def _watch(self) -> None:
        while True:
            status = self.quick_status() or {}
            notify(
                "WATCHDOG=1",
                f"STATUS={status['state']}: {status['urls']} URLs, {status['pages_per_s']} pages/s",
            )
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await settle_indexes(self._members)
            await asyncio.sleep(1)

    async def _listen(self, context: Context) -> None:
        if self.fetches:
            await self.web.apply(context.settings.web)

    async def perform(self, name: str, arguments: Row, may_change: bool = True) -> Any:
        if name in ("stop", "reload", "settings") and "shard" in arguments:
            raise UsageError(f"{name} is for the whole crawl, and takes no `shard`")
        if name in ("stop", "reload") and not may_change:
            raise UnknownOperation(f"there is no operation {name!r} that only reads; try POST")
        if name == "stop":
            self.stop()
            return {"state": "stopping"}
        await self._ready.wait()
        if not self.has_started:
            raise CrawlerdError("the daemon could not start")
        if name == "reload":
            await self.reload()
            return {"reloaded": True}
        if name == "settings":
            return dict(flatten(self.context.settings))
        if name == "status" and "shard" not in arguments:
            return await self._status()
        shards = self._shards_for(may_change)
        return await asyncio.get_running_loop().run_in_executor(self._routers, route, shards, name, arguments)

    def _shards_for(self, may_change: bool) -> Shards:
        loop = asyncio.get_running_loop()

        def ask(name: str, arguments: dict[int, Row]) -> dict[int, Any]:
            return asyncio.run_coroutine_threadsafe(
                self._members.ask(name, arguments, may_change), loop
            ).result()

        return self._shards.setdefault(may_change, Shards(self.context, self._partition, ask))

    async def _status(self) -> Row:
        members = self._members
        with suppress(TimeoutError):
            async with asyncio.timeout(_FRESH_STATUS_S):
                feeling = (members.feel(each) for each in members.all if not each.trouble)
                await asyncio.gather(*feeling, return_exceptions=True)
        return self.quick_status() or {}

    def quick_status(self) -> Row | None:
        """From each shard's last answer, which is about a second old at most."""
        if not self.has_started:
            return None
        status = merge.status([member.status() for member in self._members.all])
        status["pages"] += sum(pulse["status"].get("pages", 0) for pulse in self._members.earlier_pulses)
        return status | {"pid": os.getpid(), "uptime_s": round(time.monotonic() - self._began, 1)}

    def _pulses(self) -> list[Row]:
        return [*self._members.earlier_pulses, *(member.pulse for member in self._members.all)]

    async def metrics(self) -> bytes:
        from crawlerd.daemon.metrics import Snapshot

        status = await self.perform("status", {}, may_change=False)
        results = merge.summed(pulse["results"] for pulse in self._pulses())
        received_bytes = sum(pulse["received_bytes"] for pulse in self._pulses())
        snapshot = Snapshot(status, {Result(name): count for name, count in results.items()}, received_bytes)
        return await asyncio.to_thread(snapshot.exposition)

    def summary(self) -> Row:
        """Of a life that ended in a crash, it has the counts from that shard's last answer."""
        members, blank = (
            self._members,
            {"reasons": [], "hosts_left": [], "work_left": False, "out_of_pages": True},
        )

        def from_pulse(pulse: Row) -> Row:
            counts = {
                "pages": pulse["status"].get("pages", 0),
                "tried": pulse["tried"],
                "results": pulse["results"],
            }
            return blank | counts | {"urls": 0, "by_status": {}}

        rows = [
            summary or from_pulse(member.pulse) | {key: member.status()[key] for key in ("urls", "by_status")}
            for member, summary in zip(members.all, self._summaries, strict=True)
        ]
        earlier = [from_pulse(pulse) for pulse in members.earlier_pulses]
        return merge.summary(rows, earlier, time.monotonic() - self._began)

    async def reload(self) -> None:
        """Raises, and changes nothing, unless every shard is up and can use the new settings."""
        async with self._reloading:
            await self._ready.wait()
            if self.interrupted or not self.has_started:
                raise CrawlerdError("the daemon is stopping")
            members, folder = self._members, self._directory.path
            try:
                context = await asyncio.to_thread(self._load_context)
                given = [(each, members.settings_for(each, context.settings)) for each in members.all]
                await all_of(
                    each.within_life(each.placement.handle.call("check", own, folder)) for each, own in given
                )
                set_access(self._directory, context.settings.control.group)
                await self._listen(context)
            except CrawlerdError as error:
                set_access(self._directory, self.context.settings.control.group)
                log.error("the settings stay as they were: %s", error)
                raise type(error)(f"{error} (the daemon keeps its old settings)") from None
            notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            self.context, self._shards = context, {}
            adjust_logging(context.settings.log.level, context.settings.log.format)
            try:
                await all_of(
                    each.within_life(each.placement.handle.call("reload", own)) for each, own in given
                )
            finally:
                notify("READY=1")
            log.info("settings reloaded")

    def stop(self) -> None:
        self.interrupted = True
        self._stopping.set()

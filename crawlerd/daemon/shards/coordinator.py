"""The daemon of a sharded crawl. It holds the directory and the control socket, and no part of the crawl.

Neither pages nor the shards' messages pass through it. It starts the shards, puts commands to them, and stops them.
"""

import asyncio
import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from crawlerd.daemon.base import FirstTask, Service, status_line
from crawlerd.daemon.shards import table
from crawlerd.daemon.shards.finish import settle_indexes, wait_until_done
from crawlerd.daemon.shards.members import Members
from crawlerd.daemon.shards.nodes import Nodes
from crawlerd.daemon.shards.routing import merge
from crawlerd.daemon.shards.routing.router import route
from crawlerd.daemon.shards.routing.shard_calls import Shards
from crawlerd.daemon.shards.shard import Heartbeat
from crawlerd.daemon.state import DaemonState
from crawlerd.daemon.systemd import notify
from crawlerd.engine.mode import Mode
from crawlerd.features.shards.settings import check_shardable
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Result
from crawlerd.model.results import Row
from crawlerd.operations.base import Operation
from crawlerd.operations.public import AsPublic
from crawlerd.operations.table import Pause, Resume
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.partition import Partition, installed_suffixes
from crawlerd.store.directory import SUFFIX_FILE, write_atomically
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.store.layout import Layout, layout_of

if TYPE_CHECKING:
    from prometheus_client import Metric

log = logging.getLogger(__name__)
R = TypeVar("R")
_FRESH_STATUS_S = 0.5  # If a shard takes longer to answer, `status` uses its last heartbeat.


class Coordinator(Service):
    """Owns the shards' lives. Only its event loop may call it."""

    def __init__(
        self,
        source: SettingsSource,
        count: int,
        nodes: Callable[[], Nodes],
        mode: Mode,
        max_pages: int | None = None,
        now: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(source, mode, now)
        self._count = count
        self._connect = nodes
        self._max_pages = max_pages
        self._root = source.directory.absolute()
        self._began = time.monotonic()
        self._members: Members | None = None
        self._shards = Shards(self.context, Partition(count, self._root / SUFFIX_FILE), self._ask)
        self._summaries: list[Row | None] = []
        # Routing blocks while it waits for the shards, which may themselves need the loop's default threads.
        self._routers = ThreadPoolExecutor(16)
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def members(self) -> Members:
        """Raises if the shards have not been placed."""
        if self._members is None:
            raise CrawlerdError("the daemon has not started")
        return self._members

    async def run(self, first: FirstTask | None = None, may_create: bool = True) -> None:
        self._loop = asyncio.get_running_loop()
        self._directory.check(may_create)
        await asyncio.to_thread(self._directory.lock)
        try:
            async with self._serving(quick_status=lambda: None):
                with closing(await asyncio.to_thread(self._connect)) as nodes:
                    await self._run_on(nodes, first)
        finally:
            self._directory.unlock()

    async def _run_on(self, nodes: Nodes, first: FirstTask | None) -> None:
        layout = await asyncio.to_thread(self._read_or_make_layout)
        await self._mark_credentials(self.context)
        members = Members(nodes, self._root, layout, lambda: self.context.settings, self.mode, self._now)
        self._members = members
        tasks: list[asyncio.Task[Any]] = []
        try:
            await members.start(self._max_pages)
            self.lifecycle.move(DaemonState.RUNNING)
            level = logging.DEBUG if self.mode.ends_when_idle else logging.INFO
            log.log(level, "running in %s, as %d shards", self._root, layout.count)
            notify("READY=1")
            work = [
                *map(members.supervise, members.all),
                self._watch(),
                self._crawl(first),
                self._stop_asked.wait(),
            ]
            tasks = [asyncio.create_task(each) for each in work]
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()
        finally:
            notify("STOPPING=1")
            for task in tasks:
                task.cancel()
            self._summaries = await members.stop()

    def _read_or_make_layout(self) -> Layout:
        root = self._root
        layout = layout_of(root)
        if layout is None and not self._directory.format_file.exists():
            write_atomically(root / SUFFIX_FILE, installed_suffixes())
            layout = Layout(self._count)
            layout.save(root)
        if layout is None or layout.count != self._count:
            raise CrawlerdError(f"{root} has just been resharded; run the command again")
        if not layout.starts:
            self._directory.mark_created()
        layout.check_whole(root)
        return layout

    async def _crawl(self, first: FirstTask | None) -> None:
        if first is not None:
            await first()
            await self._let_messages_arrive()
        await self.members.go()
        if self.mode.ends_when_idle:
            await wait_until_done(self.members)
        else:
            await self._stop_asked.wait()

    async def _let_messages_arrive(self) -> None:
        """Lets every shard learn the seeds' scope before the first fetch. Otherwise some links are followed late."""
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                while (await self.status())["mail"]["waiting"]:
                    await asyncio.sleep(0.05)

    async def _watch(self) -> None:
        while True:
            notify("WATCHDOG=1", status_line(self._last_status()))
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await settle_indexes(self.members)
            await asyncio.sleep(1)

    def _parse(self, path: str, arguments: Row, may_change: bool) -> Operation[Any]:
        return table.parse(path, arguments, may_change, self._count)

    async def _carry_out(self, operation: Operation[R]) -> R:
        await self._until_running()
        shards = self._shards
        if isinstance(operation, AsPublic):
            shards = copy(shards)
            shards.ask = partial(self._ask_as_public, operation.shows_private)
            operation = operation.operation
        return await asyncio.get_running_loop().run_in_executor(self._routers, route, shards, operation)

    def _ask_as_public(self, shows_private: bool, operations: Mapping[int, Any], /) -> dict[int, Any]:
        return self._ask(
            {shard: AsPublic(operation, shows_private) for shard, operation in operations.items()}
        )

    def _ask(self, operations: Mapping[int, Operation[R]], /) -> dict[int, R]:
        """A router's thread calls this."""
        assert self._loop is not None
        return asyncio.run_coroutine_threadsafe(self.members.ask(operations), self._loop).result()

    async def set_paused(self, paused: bool) -> None:
        await self._carry_out(Pause() if paused else Resume())

    def _load_context(self) -> tuple[Context, dict[str, str]]:
        context, sources = super()._load_context()
        check_shardable(context.settings)
        return context, sources

    async def _check_new_settings(self, context: Context) -> None:
        await self.members.check(context.settings)

    async def _apply_new_settings(self) -> None:
        self._shards = Shards(self.context, self._shards.partition, self._ask)
        try:
            await self.members.reload()
        finally:
            notify("READY=1")
        log.info("settings reloaded")

    async def status(self) -> Row:
        await self._until_running()
        members = self.members
        with suppress(TimeoutError):
            async with asyncio.timeout(_FRESH_STATUS_S):
                polls = (members.poll(each) for each in members.all if not each.trouble)
                await asyncio.gather(*polls, return_exceptions=True)
        return self._last_status()

    def quick_status(self) -> Row | None:
        return self._last_status() if self.has_started else None

    def _last_status(self) -> Row:
        """From each shard's last heartbeat, which is about a second old at most."""
        status = merge.status([member.status() for member in self.members.all])
        status["pages"] += sum(each.status.get("pages", 0) for each in self.members.earlier_heartbeats)
        return status | {"pid": os.getpid(), "uptime_s": round(time.monotonic() - self._began, 1)}

    def totals(self) -> tuple[Mapping[Result, int], int]:
        heartbeats = [*self.members.earlier_heartbeats, *(member.heartbeat for member in self.members.all)]
        results: Counter[Result] = Counter()
        for each in heartbeats:
            results.update(each.results)
        return results, sum(each.received_bytes for each in heartbeats)

    def _more_metrics(self, status: Row) -> list["Metric"]:
        from crawlerd.daemon.metrics import gauges

        up = {str(row["shard"]): row["state"] != "down" for row in status["shards"]}
        waiting = {str(row["shard"]): row["mail_waiting"] for row in status["shards"]}
        return [
            gauges("shard_up", "1 while the shard answers.", "shard", up),
            gauges("shard_mail_waiting", "Messages in the shard's outbox.", "shard", waiting),
        ]

    def summary(self) -> Row:
        """For a shard that crashed, the counts are those of its last heartbeat."""
        summaries = []
        for member, summary in zip(self.members.all, self._summaries, strict=True):
            stored = {key: member.status()[key] for key in ("urls", "by_status")}
            summaries.append(summary or _summary_from(member.heartbeat) | stored)
        earlier = [_summary_from(each) for each in self.members.earlier_heartbeats]
        return merge.summary(summaries, earlier, time.monotonic() - self._began)


def _summary_from(heartbeat: Heartbeat) -> Row:
    return {
        "pages": heartbeat.status.get("pages", 0),
        "tried": heartbeat.tried,
        "results": {result.value: count for result, count in heartbeat.results.items()},
        "urls": 0,
        "by_status": {},
        "reasons": [],
        "hosts_left": [],
        "work_left": False,
        "out_of_pages": True,
    }

"""The shards, as their coordinator knows them. One that has died or failed is started again."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from crawlerd.daemon.shards.nodes import Nodes, Placement, ShardLost
from crawlerd.daemon.shards.routing import merge
from crawlerd.daemon.shards.shard import Assignment, Handle, Heartbeat, LogLines, Shard
from crawlerd.daemon.shards.table import GetPeerCursors
from crawlerd.engine.mode import Mode
from crawlerd.engine.stored_status import stored_status
from crawlerd.model.errors import CrawlerdError, ShardDown
from crawlerd.model.results import Row
from crawlerd.operations.base import Operation
from crawlerd.settings.schema import Control, Settings
from crawlerd.store.crawldb import Meta
from crawlerd.store.directory import SUFFIX_FILE
from crawlerd.store.layout import TOO_OLD, Layout, ShardIdentity
from crawlerd.store.privacy import read_privacy
from crawlerd.util.loops import unless_set

log = logging.getLogger(__name__)
T = TypeVar("T")
_POLL_GAP_S = 1.0
_POLL_TIMEOUT_S = 10.0
_MAX_RETRY_GAP_S = 30.0
_STOP_TIMEOUT_S = 20.0
_FAILURES_TO_GIVE_UP = 3
_PROVEN_S = 30.0  # After running for so long, a shard's earlier failures are forgotten.
# What `status` keeps of a shard that is down.
_LASTING = ("urls", "assets", "by_status", "by_state", "by_kind", "hosts", "visits", "pages", "mail")


@dataclass
class Member:
    """One shard, as its coordinator knows it. Only the coordinator's event loop may use it."""

    index: int
    placement: Placement
    pages_left: float
    trouble: str = ""  # Why the shard is down, if it is.
    lives: int = 0  # How often the shard has been started.
    heartbeat: Heartbeat = field(default_factory=Heartbeat)
    went_down: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def handle(self) -> Handle:
        return self.placement.handle

    def status(self) -> Row:
        status = self.heartbeat.status
        if self.trouble:
            status = stored_status(Meta(), []) | {name: status[name] for name in _LASTING if name in status}
            status |= {"state": "down", "trouble": self.trouble}
        return status | {"node": self.placement.node}

    def error(self, trouble: str) -> ShardDown:
        return ShardDown(f"shard {self.index} is down ({trouble}); run this again when it is back")

    async def unless_down(self, work: Awaitable[T]) -> T:
        """Returns the work's result. Raises, with this shard's number, as soon as the shard is known to be down."""
        try:
            return await unless_set(self.went_down, work, lambda: ShardDown(self.trouble))
        except ShardDown as error:
            raise self.error(str(error)) from None


async def _all_of(works: Iterable[Awaitable[T]]) -> list[T]:
    """Lets every piece of work end, and only then raises the first error."""
    answers = []
    for answer in await asyncio.gather(*works, return_exceptions=True):
        if isinstance(answer, BaseException):
            raise answer
        answers.append(answer)
    return answers


class Members:
    """Starts, watches, asks and stops the shards. Only the coordinator's event loop may call it."""

    def __init__(
        self,
        nodes: Nodes,
        root: Path,
        layout: Layout,
        settings: Callable[[], Settings],
        mode: Mode,
        now: Callable[[], float],
    ) -> None:
        self.all: list[Member] = []
        self.earlier_heartbeats: list[Heartbeat] = []  # The last one before each restart of a shard.
        self._nodes = nodes
        self._root = root
        self._layout = layout
        self._settings = settings
        self._mode = mode
        self._now = now
        self._starts = layout.starts + 1
        self._may_fetch = False

    async def start(self, max_pages: int | None) -> None:
        count = self._layout.count
        placements = await self._nodes.place(self._root, self._layout, list(range(count)))
        for index, placement in enumerate(placements):
            pages = math.inf if max_pages is None else (max_pages + count - 1 - index) // count
            self.all.append(Member(index, placement, pages))
        await _all_of(self._first_start(member) for member in self.all)
        cursors = await self.ask_all(GetPeerCursors())
        if old := merge.old_shards(cursors, cursors, cursors):
            raise CrawlerdError(f"shard {old[0]}, on {self.all[old[0]].placement.node}, {TOO_OLD}")
        await _all_of(map(self._take_in, self.all))
        self._layout.starts = self._starts
        await asyncio.to_thread(self._layout.save, self._root)

    async def _first_start(self, member: Member) -> None:
        try:
            await self._start(member)
        except CrawlerdError as error:
            member.trouble = str(error)
            raise type(error)(f"shard {member.index}, on {member.placement.node}: {error}") from None

    async def _start(self, member: Member) -> None:
        assignment = Assignment(
            root=self._root,
            layout=self._layout,
            index=member.index,
            settings=_settings_for(member, self._settings()),
            privacy=await asyncio.to_thread(read_privacy, self._root),
            mode=self._mode,
            now=self._now,
            is_restart=member.lives > 0,
            pages=member.pages_left,
            suffixes=b"" if self._layout.starts else (self._root / SUFFIX_FILE).read_bytes(),
        )
        await member.handle.call(Shard.start, assignment)

    async def _take_in(self, member: Member) -> None:
        """From here on, any other copy of the shard's directory counts as old."""
        identity = ShardIdentity(self._layout.crawl, member.index, self._layout.count, self._starts)
        await member.handle.call(Shard.claim, identity)
        await self._introduce(member)
        await self.poll(member)

    async def _introduce(self, member: Member) -> None:
        await member.handle.call(Shard.meet, [each.handle for each in self.all], self._may_fetch)

    async def _introduce_all(self) -> None:
        """A shard that is down is introduced when it is started again."""
        await asyncio.gather(
            *(each.unless_down(self._introduce(each)) for each in self.all), return_exceptions=True
        )

    async def go(self) -> None:
        """Lets the shards fetch."""
        self._may_fetch = True
        await self._introduce_all()

    async def ask(self, operations: Mapping[int, Operation[T]]) -> dict[int, T]:
        """Puts each operation to its shard. If one of those is known to be down, none is asked."""
        members = [self.all[index] for index in operations]
        if down := next((each for each in members if each.trouble), None):
            raise down.error(down.trouble)
        answers = await _all_of(
            each.unless_down(each.handle.call(Shard.perform, operations[each.index])) for each in members
        )
        return dict(zip(operations, answers, strict=True))

    async def ask_all(self, operation: Operation[T]) -> list[T]:
        return list((await self.ask({member.index: operation for member in self.all})).values())

    async def check(self, settings: Settings) -> None:
        """Raises unless every shard is up and can use these settings."""
        await _all_of(
            each.unless_down(each.handle.call(Shard.check, _settings_for(each, settings), self._root))
            for each in self.all
        )

    async def reload(self) -> None:
        privacy = await asyncio.to_thread(read_privacy, self._root)
        await _all_of(
            each.unless_down(each.handle.call(Shard.reload, _settings_for(each, self._settings()), privacy))
            for each in self.all
        )

    async def poll(self, member: Member) -> None:
        self._record(member, await member.handle.call(Shard.heartbeat))

    def _record(self, member: Member, heartbeat: Heartbeat) -> None:
        _pass_on(member, heartbeat.log)
        if heartbeat.life != member.heartbeat.life:
            if member.lives:
                self.earlier_heartbeats.append(member.heartbeat)
            member.lives += 1
        member.heartbeat = heartbeat
        member.pages_left = heartbeat.pages_left

    async def supervise(self, member: Member) -> None:
        """Runs until cancelled. A `crawl` gives up on a shard that keeps failing, but waits for a node that is away."""
        failures = 0
        up_since = time.monotonic()
        while True:
            retry_gap_s = min(_POLL_GAP_S * 2 ** max(0, failures - 2), _MAX_RETRY_GAP_S)
            await asyncio.sleep(retry_gap_s if member.trouble else _POLL_GAP_S)
            try:
                if member.trouble:
                    if last := await member.handle.call(Shard.last_heartbeat):
                        self._record(member, last)
                    await self._start(member)
                    await self._take_in(member)
                    log.info("shard %d is back", member.index)
                    member.trouble = ""
                    member.went_down.clear()
                    up_since = time.monotonic()
                async with asyncio.timeout(_POLL_TIMEOUT_S):
                    await self.poll(member)
                if time.monotonic() - up_since >= _PROVEN_S:
                    failures = 0
            except (CrawlerdError, TimeoutError) as error:
                trouble = str(error) or "it does not answer"
                if trouble != member.trouble:
                    log.warning("shard %d is down, and its mail waits for it: %s", member.index, trouble)
                member.trouble = trouble
                member.went_down.set()
                is_only_silent = isinstance(error, TimeoutError) or type(error) is ShardDown
                if isinstance(error, ShardLost):
                    await self._place_again(member)
                elif not is_only_silent:
                    failures += 1
                if self._mode.ends_when_idle and failures >= _FAILURES_TO_GIVE_UP:
                    raise CrawlerdError(f"shard {member.index} keeps failing: {trouble}") from None

    async def _place_again(self, member: Member) -> None:
        while True:
            try:
                (member.placement,) = await self._nodes.place(self._root, self._layout, [member.index])
                break
            except CrawlerdError as error:
                log.debug("%s", error)
                await asyncio.sleep(3 * _POLL_GAP_S)
        await self._introduce_all()

    async def stop(self) -> list[Row | None]:
        """Returns each shard's summary, or None for one that is down. Unsent messages wait for the next start."""

        async def stop_one(member: Member) -> Row | None:
            try:
                async with asyncio.timeout(_STOP_TIMEOUT_S):
                    summary, lines = await member.handle.call(Shard.stop)
            except (CrawlerdError, TimeoutError):
                return None
            _pass_on(member, lines)
            return summary

        return await asyncio.gather(*map(stop_one, self.all))


def _settings_for(member: Member, settings: Settings) -> Settings:
    """A shard has its share of its node's cores, and neither a web page nor a group on its socket."""
    parse = replace(settings.parse, workers=settings.parse.workers or min(member.placement.cores, 8))
    web = replace(settings.web, listen=None, password=None)
    return replace(settings, parse=parse, web=web, control=Control())


def _pass_on(member: Member, lines: LogLines) -> None:
    for level, text in lines:
        log.log(level, "shard %d: %s", member.index, text)

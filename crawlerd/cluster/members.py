"""The shards, as their coordinator knows them. One that has died or failed is started again."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from crawlerd.cluster import merge
from crawlerd.cluster.nodes import Nodes, Placement, ShardLost
from crawlerd.cluster.shard import Briefing, perform
from crawlerd.cluster.shard_calls import Row
from crawlerd.config import Control, Settings, Web
from crawlerd.errors import CrawlerdError, ShardDown
from crawlerd.operations.read import stored_status
from crawlerd.store.crawldb import Meta
from crawlerd.store.directory import SUFFIX_FILE
from crawlerd.store.layout import TOO_OLD, Layout, ShardIdentity

log = logging.getLogger(__name__)
T = TypeVar("T")
_PULSE_GAP_S = 1.0
_PULSE_TIMEOUT_S = 10.0
_MAX_RETRY_GAP_S = 30.0
_STOP_TIMEOUT_S = 20.0
_FAILURES_TO_GIVE_UP = 3
_PROVEN_S = 30.0  # After running for so long, a shard's earlier failures are forgotten.
_LASTING = ("urls", "by_status", "visits", "pages", "mail")


@dataclass
class Member:
    index: int
    placement: Placement
    pages_left: float
    trouble: str = ""  # Why it is down, if it is.
    lives: int = 0
    pulse: Row = field(default_factory=lambda: {"status": stored_status(Meta())})
    went_down: asyncio.Event = field(default_factory=asyncio.Event)

    def status(self) -> Row:
        status: Row = self.pulse["status"]
        if self.trouble:
            status = stored_status(Meta()) | {name: status[name] for name in _LASTING if name in status}
            status |= {"state": "down", "trouble": self.trouble}
        return status | {"node": self.placement.node}

    def error(self, trouble: str) -> ShardDown:
        return ShardDown(f"shard {self.index} is down ({trouble}); run this again when it is back")

    async def within_life(self, work: Awaitable[T]) -> T:
        """The answer, with any error named as this shard's. It does not wait for one that has gone silent."""
        doing, down = asyncio.ensure_future(work), asyncio.ensure_future(self.went_down.wait())
        try:
            if not self.trouble:
                await asyncio.wait([doing, down], return_when=asyncio.FIRST_COMPLETED)
            if doing.done():
                return doing.result()
            raise ShardDown(self.trouble)
        except ShardDown as error:
            raise self.error(str(error)) from None
        finally:
            doing.cancel()
            down.cancel()


async def all_of(works: Iterable[Awaitable[T]]) -> list[T]:
    """Each is seen to its end before the first error is raised."""
    answers = await asyncio.gather(*works, return_exceptions=True)
    if error := next((answer for answer in answers if isinstance(answer, BaseException)), None):
        raise error
    return answers  # type: ignore[return-value]


class Members:
    def __init__(
        self,
        nodes: Nodes,
        root: Path,
        layout: Layout,
        settings: Callable[[], Settings],
        once: bool,
        fetches: bool,
    ) -> None:
        self.all: list[Member] = []
        self.earlier_pulses: list[Row] = []  # The last of each life that has ended.
        self._nodes, self._root, self._layout, self._settings = nodes, root, layout, settings
        self._once, self._fetches = once, fetches
        self._starts = layout.starts + 1
        self._going = False

    async def start(self, max_pages: int | None) -> None:
        count = self._layout.count
        placements = await self._nodes.place(self._root, self._layout, list(range(count)))
        for index, placement in enumerate(placements):
            pages = math.inf if max_pages is None else (max_pages + count - 1 - index) // count
            self.all.append(Member(index, placement, pages))
        await all_of(self._first_start(member) for member in self.all)
        boxes = list((await self.ask("mailboxes", {index: {} for index in range(count)})).values())
        if old := merge.old_shards(boxes, boxes, boxes):
            raise CrawlerdError(f"shard {old[0]}, on {self.all[old[0]].placement.node}, {TOO_OLD}")
        await all_of(map(self._take_in, self.all))
        self._layout.starts = self._starts
        await asyncio.to_thread(self._layout.save, self._root)

    async def _first_start(self, member: Member) -> None:
        try:
            await self._start(member)
        except CrawlerdError as error:
            member.trouble = str(error)
            raise type(error)(f"shard {member.index}, on {member.placement.node}: {error}") from None

    def settings_for(self, member: Member, settings: Settings) -> Settings:
        parse = replace(settings.parse, workers=settings.parse.workers or min(member.placement.cores, 8))
        return replace(settings, parse=parse, web=Web(), control=Control())

    async def _start(self, member: Member) -> None:
        suffixes = b"" if self._layout.starts else (self._root / SUFFIX_FILE).read_bytes()
        settings = self.settings_for(member, self._settings())
        briefing = Briefing(
            self._root,
            self._layout,
            member.index,
            settings,
            self._once,
            self._fetches,
            bool(member.lives),
            member.pages_left,
            suffixes,
        )
        await member.placement.handle.call("start", briefing)

    async def _take_in(self, member: Member) -> None:
        """From here on, any other copy of it is old."""
        card = ShardIdentity(self._layout.crawl, member.index, self._layout.count, self._starts)
        await member.placement.handle.call("claim", card)
        await self._meet(member)
        await self.feel(member)

    async def _meet(self, member: Member) -> None:
        await member.placement.handle.call("meet", [each.placement.handle for each in self.all], self._going)

    async def go(self) -> None:
        self._going = True
        await self._tell_those_up(self._meet)

    async def _tell_those_up(self, tell: Callable[[Member], Awaitable[None]]) -> None:
        """One that is down is told as it is started again."""
        await asyncio.gather(*(each.within_life(tell(each)) for each in self.all), return_exceptions=True)

    async def ask(self, name: str, arguments: dict[int, Row], may_change: bool = True) -> dict[int, Any]:
        """If one of them is known to be down, none is asked."""
        members = [self.all[index] for index in arguments]
        if down := next((each for each in members if each.trouble), None):
            raise down.error(down.trouble)
        answers = await all_of(
            each.within_life(perform(each.placement.handle, name, arguments[each.index], may_change))
            for each in members
        )
        return dict(zip(arguments, answers, strict=True))

    async def feel(self, member: Member) -> None:
        pulse = await member.placement.handle.call("pulse")
        _pass_on(member, pulse.pop("log"))
        if pulse["life"] != member.pulse.get("life"):
            self.earlier_pulses += [member.pulse] * bool(member.lives)
            member.lives += 1
        member.pulse, member.pages_left = pulse, pulse["pages_left"]

    async def keep(self, member: Member) -> None:
        """Until cancelled. A `crawl` gives up on a shard that keeps failing, but waits for a node that is away."""
        failures, up_since = 0, time.monotonic()
        while True:
            await asyncio.sleep(
                min(_PULSE_GAP_S * 2 ** max(0, failures - 2), _MAX_RETRY_GAP_S)
                if member.trouble
                else _PULSE_GAP_S
            )
            try:
                if member.trouble:
                    await self._start(member)
                    await self._take_in(member)
                    log.info("shard %d is back", member.index)
                    member.trouble, up_since = "", time.monotonic()
                    member.went_down.clear()
                async with asyncio.timeout(_PULSE_TIMEOUT_S):
                    await self.feel(member)
                failures *= time.monotonic() - up_since < _PROVEN_S
            except (CrawlerdError, TimeoutError) as error:
                trouble = str(error) or "it does not answer"
                if trouble != member.trouble:
                    log.warning("shard %d is down, and its mail waits for it: %s", member.index, trouble)
                member.trouble = trouble
                member.went_down.set()
                if isinstance(error, ShardLost):
                    await self._place_again(member)
                elif not isinstance(error, TimeoutError) and type(error) is not ShardDown:
                    failures += 1
                if self._once and failures >= _FAILURES_TO_GIVE_UP:
                    raise CrawlerdError(f"shard {member.index} keeps failing: {trouble}") from None

    async def _place_again(self, member: Member) -> None:
        while True:
            try:
                (member.placement,) = await self._nodes.place(self._root, self._layout, [member.index])
                break
            except CrawlerdError as error:
                log.debug("%s", error)
                await asyncio.sleep(3 * _PULSE_GAP_S)
        await self._tell_those_up(self._meet)

    async def stop(self) -> list[Row | None]:
        """Each one's summary, unless it is down. What is in the outboxes stays there for the next start."""

        async def stop_one(member: Member) -> Row | None:
            try:
                async with asyncio.timeout(_STOP_TIMEOUT_S):
                    answer = await member.placement.handle.call("stop")
            except (CrawlerdError, TimeoutError):
                return None
            _pass_on(member, answer["log"])
            summary: Row = answer["summary"]
            return summary

        return await asyncio.gather(*map(stop_one, self.all))


def _pass_on(member: Member, lines: list[tuple[int, str]]) -> None:
    for level, text in lines:
        log.log(level, "shard %d: %s", member.index, text)

"""Tasks that take several operations. Each works on a daemon's socket and on a daemon in this process alike."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Verification
from crawlerd.operations.base import Call, Operation, slices
from crawlerd.operations.table import (
    ApplyPattern,
    GetRecord,
    KeepHouse,
    Mend,
    Recrawl,
    Reparse,
    SetBan,
    SettleRanks,
    Spell,
    Verify,
)
from crawlerd.plugins.urls.bans import Ban

Show = Callable[[str], None]  # Takes a line of progress.


async def verify_and_mend(call: Call) -> Verification:
    """Nothing is mended if the crawldb is at fault, because the other stores are rebuilt from it."""
    report = await call(Verify())
    faulty = report.counts
    if faulty and "crawldb" not in faulty:
        await call(Mend(tuple(report.damaged_segments), linkdb="linkdb" in faulty, index="index" in faulty))
    return report


async def see_through(call: Call, operation: Operation[Any], show: Show) -> tuple[int, int]:
    """Starts a compaction, purge or rebuild, and waits for its end. Returns the segments' bytes before and after."""
    before = await call(KeepHouse())
    await call(operation)
    while not (state := await call(KeepHouse())).done:
        show(state.doing)
    return before.bytes, state.bytes


async def exclude(call: Call, pattern: str, lifted: bool) -> None:
    """Bans a pattern or lifts its ban, and applies that to every known URL."""
    await call(SetBan(Ban("pattern", pattern), lifted))
    async for _ in slices(call, ApplyPattern(pattern)):
        pass


async def recrawl(
    call: Call, urls: list[str], host: str | None, pattern: str | None, failing: bool = False
) -> Counter[str]:
    """Makes due the named URLs, and those that match both `host` and `pattern`. With none of the three, all."""
    known = []
    for url in urls:
        if (record := await call(GetRecord(url))) is None:
            raise CrawlerdError(f"{url} is not in the crawl; `crawlerd inject` adds it")
        known.append(record.url)
    operations = [Recrawl(urls=tuple(dict.fromkeys(known)), failing=failing)] if known else []
    if host is not None or pattern is not None or not urls:
        name = None if host is None else await call(Spell(host, host=True))
        # A bad pattern is refused before any change.
        operations.insert(0, Recrawl(host=name, pattern=pattern, failing=failing))
    counts = Counter(due=0, left_out=0)
    for operation in operations:
        async for done in slices(call, operation):
            counts.update(done.counts)
    if not counts.total() and not failing and (host is not None or pattern is not None):
        raise CrawlerdError("no known URL matches; `crawlerd readdb` lists them")
    return counts


async def reparse(call: Call, show: Show) -> Counter[str]:
    counts = Counter(changed=0, unchanged=0, failed=0)
    async for done in slices(call, Reparse()):
        counts.update(done.counts)
        show(f"{counts.total():,} pages so far")
    return counts


async def settle_ranks(call: Call, show: Show) -> None:
    while not (state := await call(SettleRanks())).settled:
        show(f"{state.nodes:,} pages in the graph, {state.backlog:,} still moving (--no-wait lists them now)")

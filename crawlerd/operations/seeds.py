"""Tasks on a crawl's seeds: removing some, and letting those of a command go first.

A seed that has moved for good hands its hold on the scope to its new URL. So each task follows a seed's moves.
"""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import MAX_HOPS
from crawlerd.model.results import SeedRecord
from crawlerd.operations.base import Call, slices
from crawlerd.operations.table import AdvanceRescan, GetSeed, ListSeeds, PutFirst, RemoveSeeds, RestoreScope
from crawlerd.plugins.urls.scope import marks, marks_after_move


async def put_named_first(call: Call, sources: Sequence[Path | str], has_budget: bool) -> None:
    """The named URLs are fetched first. With a budget of pages, their sites also get it before any other site."""
    named = [source for source in sources if isinstance(source, str)]
    urls: list[str] = []
    for url in named:
        for record in await _with_moves(call, url):
            urls += filter(None, (record.url, record.moved_to))
    if urls:
        # The sites of a seed list would have to wait too, although the command has named them.
        await call(PutFirst(tuple(urls), with_sites=has_budget and len(named) == len(sources)))


async def remove_seeds(call: Call, urls: Sequence[str]) -> list[str]:
    """Returns the seeds, as the crawl spells them. If one of the URLs is no seed, nothing changes."""
    chains = []
    for url in urls:
        chain = await _with_moves(call, url)
        if not chain or not chain[0].is_seed:
            raise CrawlerdError(f"{url} is not a seed; `crawlerd seeds` lists them")
        chains.append(chain)
    seeds = dict.fromkeys(chain[0].url for chain in chains)
    leaving = {record.url: record for chain in chains for record in chain}
    unneeded = {mark for record in leaving.values() for mark in _marks_of(record)}
    heirs = leaving.keys() - seeds.keys()
    async for record in _scope_holders(call):
        if record.url in leaving:
            continue
        unneeded -= _marks_of(record)
        # Another seed may have moved to the same URL.
        while record.moved_to in heirs:
            heirs.remove(record.moved_to)
            record = leaving[record.moved_to]
            unneeded -= _marks_of(record)
    await call(RemoveSeeds((*seeds, *sorted(heirs)), tuple(sorted(unneeded))))
    if unneeded:
        await _restore_for_new_seeds(call, unneeded)
    async for _ in slices(call, AdvanceRescan()):
        pass
    return list(seeds)


async def _restore_for_new_seeds(call: Call, dropped: set[str]) -> None:
    """A seed may have been injected while the others were being looked through."""
    needed = {mark async for record in _scope_holders(call) for mark in _marks_of(record) & dropped}
    if needed:
        await call(RestoreScope(tuple(sorted(needed))))


async def _with_moves(call: Call, url: str) -> list[SeedRecord]:
    """A seed's record, and those of the URLs that hold the scope for it. The list ends before another seed."""
    chain: list[SeedRecord] = []
    record = await call(GetSeed(url))
    while record is not None and len(chain) <= MAX_HOPS:
        chain.append(record)
        record = await call(GetSeed(record.moved_to)) if record.moved_to else None
        if record is not None and record.is_seed:
            break
    return chain


async def _scope_holders(call: Call) -> AsyncIterator[SeedRecord]:
    async for page in slices(call, ListSeeds()):
        for record in page.rows:
            yield record


def _marks_of(record: SeedRecord) -> set[str]:
    """The marks that the record has put on the scope. Those of a seed's new URL count as the old URL's."""
    own = set(marks(record.url).values()) if record.is_seed else set()
    if record.moved_to:
        own.update(marks_after_move(record.moved_to))
    return own

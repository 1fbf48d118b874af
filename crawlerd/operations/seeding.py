"""Injecting seeds from URLs, files and standard input, a batch at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Injected, InjectMode
from crawlerd.operations.base import Call
from crawlerd.operations.table import Freegen, Inject
from crawlerd.plugins.urls.seeds.files import seed_batches
from crawlerd.plugins.urls.seeds.lines import BadLine, Note

SeedMode = InjectMode | Literal["freegen"]


async def inject_sources(
    sources: list[Path | str], mode: SeedMode, call: Call, report: Callable[[str], None]
) -> dict[str, int]:
    """Returns the counts, and reports each line that was skipped. Raises if no seed at all could be used."""
    tally = Injected()
    bad = 0
    async for batch in seed_batches(sources):
        if batch.seeds:
            if mode == "freegen":
                tally = await call(Freegen(batch.seeds, tally))
            else:
                tally = await call(Inject(batch.seeds, mode, tally))
            batch.problems += [(batch.line_numbers[at], BadLine(why)) for at, why in tally.refused]
        for number, problem in sorted(batch.problems, key=lambda pair: pair[0]):
            if not isinstance(problem, Note):
                bad += 1
            report(f"{batch.source}:{number}: {problem}" if batch.source else str(problem))
    counts = {
        "added": tally.added,
        "updated": tally.updated,
        "known": tally.known,
        "repeated": tally.repeated,
    }
    if not any(counts.values()):
        raise CrawlerdError("no usable seed was given")
    return counts | {"bad": bad}

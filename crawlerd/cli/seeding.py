"""Injecting the seeds named on a command line, with a report of each bad one."""

import asyncio
import gc
from pathlib import Path
from typing import Any

import msgspec

from crawlerd.cli.app import Options
from crawlerd.cli.jobs import Perform
from crawlerd.cli.output import counted, print_json, remark, say
from crawlerd.errors import CrawlerdError
from crawlerd.urls.seed_files import find_sources, seed_batches
from crawlerd.urls.seed_lines import BadLine, TitleLine

_COUNTS = {
    "added": "new",
    "updated": "updated",
    "known": "already known",
    "repeated": "repeated",
    "bad": "bad",
}


async def inject_sources(sources: list[Path | str], mode: str, perform: Perform) -> dict[str, int]:
    """Returns the counts. Raises if no seed at all could be used."""
    tally: dict[str, Any] = {}
    bad = 0
    async for batch in seed_batches(sources):
        if batch.seeds:
            arguments = {"seeds": msgspec.to_builtins(batch.seeds), "tally": tally or None}
            answer = (
                perform("freegen", arguments)
                if mode == "freegen"
                else perform("inject", arguments | {"mode": mode})
            )
            tally = msgspec.to_builtins(await answer)
            batch.problems += [(batch.line_numbers[at], BadLine(why)) for at, why in tally.pop("refused")]
        for number, problem in sorted(batch.problems, key=lambda pair: pair[0]):
            bad += not isinstance(problem, TitleLine)
            remark(f"{batch.source}:{number}: {problem}" if batch.source else str(problem))
    counts = {name: tally.get(name, 0) for name in _COUNTS}
    if not any(counts.values()):
        raise CrawlerdError("no usable seed was given")
    return counts | {"bad": bad}


def counts_text(counts: dict[str, int]) -> str:
    parts = [f"{count:,} {_COUNTS[name]}" for name, count in counts.items() if count]
    return f"{counted(sum(counts.values()), 'seed')}: {', '.join(parts)}"


def inject_now(options: Options, seeds: list[str], mode: str) -> None:
    sources = find_sources(seeds)
    gc.set_threshold(50_000)
    with options.client(may_create=True) as client:

        async def perform(name: str, arguments: dict[str, Any]) -> Any:
            return client.call(name, **arguments)

        counts = asyncio.run(inject_sources(sources, mode, perform))
    if options.json:
        print_json([counts])
    else:
        say(counts_text(counts))

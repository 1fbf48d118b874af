"""Injecting the seeds named on a command line, with a report of each bad one."""

import gc

from crawlerd.cli.app import Options
from crawlerd.cli.jobs import run_task
from crawlerd.cli.output import counted, print_json, remark, say
from crawlerd.operations.seeding import SeedMode, inject_sources
from crawlerd.urls.seed_files import find_sources

_COUNTS = {
    "added": "new",
    "updated": "updated",
    "known": "already known",
    "repeated": "repeated",
    "bad": "bad",
}


def counts_text(counts: dict[str, int]) -> str:
    parts = [f"{count:,} {_COUNTS[name]}" for name, count in counts.items() if count]
    return f"{counted(sum(counts.values()), 'seed')}: {', '.join(parts)}"


def inject_now(options: Options, seeds: list[str], mode: SeedMode) -> None:
    sources = find_sources(seeds)
    gc.set_threshold(50_000)
    counts = run_task(options, lambda call: inject_sources(sources, mode, call, remark), may_create=True)
    if options.json:
        print_json([counts])
    else:
        say(counts_text(counts))

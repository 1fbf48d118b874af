"""Injecting the seeds named on a command line, with a report of each bad one."""

from crawlerd.cli.app import Options
from crawlerd.cli.jobs import run_task
from crawlerd.cli.output import print_json, remark, say, seed_counts_text
from crawlerd.operations.seeding import SeedMode, inject_sources
from crawlerd.plugins.urls.seeds.files import find_sources


def inject_now(options: Options, seeds: list[str], mode: SeedMode) -> None:
    sources = find_sources(seeds)
    counts = run_task(options, lambda call: inject_sources(sources, mode, call, remark), may_create=True)
    if options.json:
        print_json([counts])
    else:
        say(seed_counts_text(counts))

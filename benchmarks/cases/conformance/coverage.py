"""crawlerd fetches what wget reaches, once, and search finds the page that a person would want."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cases.conformance import Verdict
from benchmarks.fixtures.sites import PYTHON, SITES, Host, serve
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.coverage import fetched_pages, reachable_pages, spell
from benchmarks.harness.measure import measure

QUERY, WANTED_PATH = "asyncio event loop", "/library/asyncio-eventloop.html"


def check(folder: Path) -> Iterator[Verdict]:
    for site in SITES:
        directory = folder / site.name
        with serve(sites=[site]) as served:
            expected = reachable_pages(served)
            measure(crawlerd_crawl(served.seeds, directory))
            pages = fetched_pages(served.log.take())
        problems = [f"missed {page}" for page in spell(expected - pages.keys())]
        problems += [f"fetched {page} more than once" for page in spell(p for p in pages if pages[p] > 1)]
        yield Verdict(
            f"{site.name}: each of the {len(expected):,} pages that wget reaches is fetched once", problems
        )
        if site is PYTHON:
            yield _search(directory, served.hosts[0])


def _search(directory: Path, host: Host) -> Verdict:
    command = [
        sys.executable,
        "-m",
        "crawlerd",
        "search",
        QUERY,
        "--dir",
        str(directory),
        "--limit=3",
        "--json",
    ]
    top = [json.loads(line)["url"] for line in measure(command).stdout.splitlines()]
    problems = [] if host.url(WANTED_PATH) in top else [f"the top three are {top}"]
    return Verdict(f'a search for "{QUERY}" has {WANTED_PATH[1:]} in its top three', problems)

"""Whether a search for a name has that name's page first, on the Python and PostgreSQL documentation.

The names, and the right page for each, come from each site's own list: Python's module index and
PostgreSQL's list of SQL commands. Each site is crawled by itself from nginx on loopback, once with the
default settings and once with Nutch's index power. A name is searched for just as it is written.

The exit status is 1 if a site misses the target with the default settings.
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lxml import html

import crawlerd
from benchmarks.fixtures.sites import POSTGRESQL, PYTHON, Host, Site, serve
from benchmarks.harness.commands import run_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.report import write_json

TARGETS = {PYTHON.name: 0.95, POSTGRESQL.name: 0.99}
_POWERS = {"default": (), "0.5": ("scoring.opic.index_power=0.5",)}
_LISTS = {
    PYTHON: ("py-modindex.html", "//a[contains(@href, '#module-')]"),
    POSTGRESQL: ("sql-commands.html", "//span[@class='refentrytitle']/a"),
}


def named_pages(site: Site) -> dict[str, str]:
    """The path of each name's page."""
    file, links = _LISTS[site]
    return {
        " ".join(link.text_content().split()): "/" + link.get("href").partition("#")[0]
        for link in html.parse(site.root / file).xpath(links)
    }


def measure(host: Host, settings: tuple[str, ...], directory: Path) -> dict[str, Any]:
    if not directory.exists():
        run_crawl([host.seed], directory, settings)
    pages = named_pages(host.site)
    misses = {}
    with crawlerd.open_crawl(directory) as crawl:
        for name, path in pages.items():
            first = next((urlsplit(hit.url).path for hit in crawl.search(name, 1)), "")
            if first != path:
                misses[name] = {"wanted": path, "first": first}
    right = len(pages) - len(misses)
    return {"names": len(pages), "right": right, "share": round(right / len(pages), 4), "misses": misses}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.search", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--dir", type=Path, help="keep the crawls here; one that exists is only searched")
    arguments = parser.parse_args()
    results: dict[str, dict[str, Any]] = {}
    print(f"{'site':<12}{'index power':<13}{'names':>6}{'page first':>12}")
    with serve(sites=list(_LISTS)) as served, tempfile.TemporaryDirectory(prefix="bench-search-") as folder:
        for host in served.hosts:
            for power, settings in _POWERS.items():
                directory = (arguments.dir or Path(folder)) / f"{host.site.name}-{power}"
                found = results.setdefault(host.site.name, {})[power] = measure(host, settings, directory)
                print(
                    f"{host.site.name:<12}{power:<13}{found['names']:>6}{found['share']:>12.1%}", flush=True
                )
    print("Wrote", os.path.relpath(write_json("search", {"targets": TARGETS, "sites": results})))
    if short := [name for name, found in results.items() if found["default"]["share"] < TARGETS[name]]:
        raise BenchmarkError(f"below the target: {', '.join(short)}")


if __name__ == "__main__":
    main()

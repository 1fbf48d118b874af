"""Whether everyday queries have the right page in the top three, on a wiki and two manuals.

The 60 queries are model-labelled: 15 each of keywords, inflected words, mistyped words and questions. Each is
searched for just as it is typed, in one crawl of all the sites, so the other sites' pages compete.

The sites are real web software, and must be served already: see ../shared/real-sites. They are crawled with
the default settings, but with no delay, and with a page limit because the wiki and cgit never end.

The exit status is 1 if the share of all queries misses the target.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import crawlerd
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.report import write_json

TARGET = 0.85
TOP = 3
_PAGES_PER_SITE = 300
_QUERIES = Path(__file__).parent / "fixtures" / "everyday_queries.tsv"
# DokuWiki and docsify are left out: they repeat these sites' text, behind a login and behind a script.
_SITES = {
    "mediawiki": "http://127.0.21.1:8080",
    "mkdocs": "http://127.0.21.2:8080",
    "cgit": "http://127.0.21.3:8080",
    "reference": "http://127.0.21.6:8080",
}


@dataclass(frozen=True)
class Query:
    kind: str
    text: str
    right_urls: list[str]


@dataclass(frozen=True)
class Answer:
    query: Query
    top_urls: list[str]

    def has_right_page(self, within: int) -> bool:
        return any(url in self.query.right_urls for url in self.top_urls[:within])


def read_queries() -> list[Query]:
    queries = []
    for line in _QUERIES.read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            kind, text, site, paths = line.split("\t")
            queries.append(Query(kind, text, [_SITES[site] + path for path in paths.split()]))
    return queries


def crawl_sites(directory: Path) -> None:
    seeds = [f"{origin}/" for origin in _SITES.values()]
    command = crawlerd_crawl(seeds, directory, settings=[f"generate.max_per_host={_PAGES_PER_SITE}"])
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"the crawl failed: {done.stderr}")


def ask(directory: Path, queries: Sequence[Query]) -> list[Answer]:
    with crawlerd.open_crawl(directory) as crawl:
        for name, origin in _SITES.items():
            if not any(crawl.search(f"host:{urlsplit(origin).hostname}", 1)):
                raise BenchmarkError(f"the crawl has no page of {name}; is it served at {origin}?")
        for url in sorted({url for query in queries for url in query.right_urls}):
            record = crawl.crawldb.get(url)
            if record is None or record.status != "fetched":
                print(f"No search can find {url}: it is {record.status if record else 'not in the crawl'}.")
        return [Answer(query, [hit.url for hit in crawl.search(query.text, TOP)]) for query in queries]


def summarize(answers: Sequence[Answer]) -> dict[str, Any]:
    in_top = [answer for answer in answers if answer.has_right_page(TOP)]
    first = [answer for answer in answers if answer.has_right_page(1)]
    return {
        "queries": len(answers),
        "top_three": round(len(in_top) / len(answers), 4),
        "first": round(len(first) / len(answers), 4),
    }


def report(answers: Sequence[Answer]) -> None:
    misses = [answer for answer in answers if not answer.has_right_page(TOP)]
    for miss in misses:
        print(f"{miss.query.kind}: {miss.query.text}")
        print("  wanted", *miss.query.right_urls)
        print("  found ", *miss.top_urls or ["nothing"])

    by_kind: dict[str, list[Answer]] = {}
    for answer in answers:
        by_kind.setdefault(answer.query.kind, []).append(answer)
    shares = {kind: summarize(group) for kind, group in by_kind.items()} | {"all": summarize(answers)}
    print(f"\n{'kind':<12}{'queries':>8}{'top three':>11}{'first':>8}")
    for kind, share in shares.items():
        print(f"{kind:<12}{share['queries']:>8}{share['top_three']:>11.1%}{share['first']:>8.1%}")

    found_instead = {miss.query.text: miss.top_urls for miss in misses}
    path = write_json("everyday", {"target": TARGET, "kinds": shares, "misses": found_instead})
    print("Wrote", os.path.relpath(path))
    if shares["all"]["top_three"] < TARGET:
        raise BenchmarkError(f"below the target of {TARGET:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.everyday", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--dir", type=Path, help="keep the crawl in this directory; if it exists, search it without crawling"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-everyday-") as folder:
        directory = arguments.dir or Path(folder) / "crawl"
        if not directory.exists():
            crawl_sites(directory)
        report(ask(directory, read_queries()))


if __name__ == "__main__":
    main()

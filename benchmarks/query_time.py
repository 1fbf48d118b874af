"""How long a search takes in a crawl of 100,000 pages, with ten hits and their snippets.

Each page has 12 sentences that are drawn at random from SciFact's abstracts, and three made-up words, so that the
vocabulary grows as a real crawl's does. All pages are on one subject, so most queries match many of them.
The pages are served on loopback and crawled with the default settings. Then one process searches the crawl.

The exit status is 1 if the 95th percentile of the ordinary queries misses the target.
"""

import argparse
import os
import random
import statistics
import string
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import crawlerd
from benchmarks.fixtures import scifact
from benchmarks.fixtures.sites import serve
from benchmarks.harness.commands import run_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.report import write_json

TARGET_MS = 50
_HOSTS = 20
_SENTENCES = 12
_QUERIES_OF_A_KIND = 100
_BAD_INPUT = "1,000 characters of junk"


def made_up(chance: random.Random, letters: int) -> str:
    return "".join(chance.choices(string.ascii_lowercase, k=letters))


def crawl_pages(data: Path, directory: Path, pages: int) -> None:
    chance = random.Random(1)
    papers = scifact.read_papers(data)
    sentences = [sentence for paper in papers for sentence in paper.text.rstrip(".").split(". ")]

    def mixed() -> Iterator[scifact.Paper]:
        for number in range(pages // _HOSTS):
            text = ". ".join([*chance.sample(sentences, _SENTENCES), *(made_up(chance, 8) for _ in range(3))])
            yield scifact.Paper(made_up(chance, 6) + str(number), chance.choice(papers).title, text)

    with tempfile.TemporaryDirectory(prefix="bench-pages-") as folder:
        Path(folder).chmod(0o755)
        sites = [scifact.write_site(Path(folder) / f"site-{number}", mixed()) for number in range(_HOSTS)]
        with serve(sites=sites) as served:
            run_crawl(served.seeds, directory)


def queries(data: Path) -> dict[str, list[str]]:
    chance = random.Random(2)
    claims = [claim.text for claim in chance.sample(scifact.read_claims(data), _QUERIES_OF_A_KIND)]
    keywords = []
    for claim in claims:
        words = [word for word in claim.rstrip(".").split() if len(word) > 3]
        start = chance.randrange(len(words))
        keywords.append(" ".join(words[start : start + chance.randint(1, 3)]))
    return {
        "one to three words": keywords,
        "the same, mistyped": list(map(scifact.mistyped, keywords)),
        "the same, unfinished": [text[:-2] for text in keywords],
        "whole sentences": claims,
        _BAD_INPUT: [
            " ".join(made_up(chance, letters) for _ in range(500))[:1000] for letters in range(1, 11)
        ],
    }


def figures_of(times_ms: list[float]) -> dict[str, float]:
    p95 = statistics.quantiles(times_ms, n=20, method="inclusive")[-1]
    return {
        "median": round(statistics.median(times_ms), 1),
        "p95": round(p95, 1),
        "max": round(max(times_ms), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.query_time", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=scifact.DATA, help="SciFact's folder")
    parser.add_argument(
        "--dir", type=Path, help="keep the crawl here; if it exists, search it without crawling"
    )
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a machine that is busy")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    times_ms: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory(prefix="bench-query-time-") as folder:
        directory = arguments.dir or Path(folder) / "crawl"
        if not directory.exists():
            crawl_pages(arguments.data, directory, arguments.pages)
        with crawlerd.open_crawl(directory) as crawl:
            pages = crawl.results("type:text/html", 1).total
            for kind, texts in queries(arguments.data).items():
                for text in texts:
                    began = clock()
                    crawl.search(text)
                    times_ms.setdefault(kind, []).append(1000 * (clock() - began))
    ordinary = [each for kind, times in times_ms.items() if kind != _BAD_INPUT for each in times]
    figures = {kind: figures_of(times) for kind, times in (times_ms | {"all but junk": ordinary}).items()}
    print(f"{f'ms, at {pages:,} pages':<26}{'median':>8}{'p95':>8}{'max':>8}")
    for kind, row in figures.items():
        print(f"{kind:<26}{row['median']:>8}{row['p95']:>8}{row['max']:>8}")
    path = write_json(
        "query_time", {"target_ms": TARGET_MS, "pages": pages, "cpu": arguments.cpu, "ms": figures}
    )
    print("Wrote", os.path.relpath(path))
    if figures["all but junk"]["p95"] > TARGET_MS:
        raise BenchmarkError(f"above the target of {TARGET_MS} ms")


if __name__ == "__main__":
    main()

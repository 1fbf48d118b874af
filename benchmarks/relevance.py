"""How well search ranks SciFact's abstracts for its claims: nDCG@10, where Lucene's plain BM25 gets 0.679.

The abstracts are served as a site on loopback, and crawled with the default settings. Each claim is searched for
just as it is written, and again with two letters swapped in each of its two longest words.

The exit status is 1 if a figure misses its target.
"""

import argparse
import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import crawlerd
from benchmarks.fixtures import scifact
from benchmarks.fixtures.sites import serve
from benchmarks.harness.commands import run_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.report import write_json

TARGETS = {"as written": 0.68, "mistyped": 0.66}
SEMANTIC_TARGETS = TARGETS | {"as written": 0.72}
_DEPTH = 10


def ndcg(ranking: Sequence[str], relevant: set[str]) -> float:
    gain = sum(1 / math.log2(place + 2) for place, paper in enumerate(ranking[:_DEPTH]) if paper in relevant)
    return gain / sum(1 / math.log2(place + 2) for place in range(min(len(relevant), _DEPTH)))


def crawl_papers(data: Path, directory: Path, settings: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="bench-scifact-") as folder:
        Path(folder).chmod(0o755)
        site = scifact.write_site(Path(folder) / "scifact", scifact.read_papers(data))
        with serve(sites=[site]) as served:
            run_crawl(served.seeds, directory, settings)


def measure(data: Path, directory: Path) -> dict[str, float]:
    claims = scifact.read_claims(data)
    figures = {}
    with crawlerd.open_crawl(directory) as crawl:
        for name, typed in (("as written", str), ("mistyped", scifact.mistyped)):
            total = 0.0
            for claim in claims:
                hits = crawl.search(typed(claim.text), _DEPTH)
                total += ndcg([Path(hit.url).stem for hit in hits], claim.papers)
            figures[name] = round(total / len(claims), 4)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.relevance", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=scifact.DATA, help="SciFact's folder")
    parser.add_argument(
        "--dir", type=Path, help="keep the crawl here; if it exists, search it without crawling"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the crawl"
    )
    parser.add_argument(
        "--semantic", action="store_true", help="crawl with search.semantic, which takes some CPU-minutes"
    )
    arguments = parser.parse_args()
    targets = SEMANTIC_TARGETS if arguments.semantic else TARGETS
    if arguments.semantic:
        arguments.set.append("search.semantic=true")
    with tempfile.TemporaryDirectory(prefix="bench-relevance-") as folder:
        directory = arguments.dir or Path(folder) / "crawl"
        if not directory.exists():
            crawl_papers(arguments.data, directory, arguments.set)
        figures = measure(arguments.data, directory)
    print(f"{'claims':<12}{'nDCG@10':>8}{'target':>8}")
    for name, figure in figures.items():
        print(f"{name:<12}{figure:>8.3f}{targets[name]:>8.2f}")
    report = "relevance-semantic" if arguments.semantic else "relevance"
    print("Wrote", os.path.relpath(write_json(report, {"targets": targets, "ndcg_at_10": figures})))
    if short := [name for name, figure in figures.items() if figure < targets[name]]:
        raise BenchmarkError(f"below the target: {', '.join(short)}")


if __name__ == "__main__":
    main()

"""Whether a real question finds the page, and the section, that its accepted answer links to.

The questions are titles from Stack Overflow, in ../shared/data/questions. The Python documentation is crawled from
nginx on loopback with the default settings, and each question is searched for once, just as it is written.
A section is right if the hit's link has the label's path and anchor.

The exit status is 1 if a figure misses its target.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import crawlerd
from benchmarks.fixtures.sites import PYTHON, serve
from benchmarks.harness.commands import run_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.report import write_json

TARGETS = {"words": {"page": 0.40, "section": 0.14}, "semantic": {"page": 0.55, "section": 0.23}}
_DATA = Path(__file__).parents[2] / "shared" / "data" / "questions" / "python.tsv"
_HITS = 10


def reciprocal_rank(urls: list[str], labels: set[str]) -> float:
    paths = [url.split("/", 3)[3] for url in urls]
    return next((1 / rank for rank, path in enumerate(paths, 1) if path in labels), 0.0)


def measure(directory: Path, questions: Path) -> dict[str, float]:
    pages = []
    sections = []
    times_ms = []
    with crawlerd.open_crawl(directory) as crawl:
        for line in questions.read_text(encoding="utf-8").splitlines():
            _, question, links = line.split("\t")
            started = time.perf_counter()
            hits = list(crawl.search(question, _HITS))
            times_ms.append(1000 * (time.perf_counter() - started))
            right_pages = {link.partition("#")[0] for link in links.split()}
            pages.append(reciprocal_rank([hit.url for hit in hits], right_pages))
            sections.append(reciprocal_rank([hit.link for hit in hits], set(links.split())))
    return {
        "page": round(statistics.mean(pages), 3),
        "section": round(statistics.mean(sections), 3),
        "median_ms": round(statistics.median(times_ms), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.questions", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=_DATA, help="the file of questions")
    parser.add_argument("--dir", type=Path, help="keep the crawl here; if it exists, it is only searched")
    parser.add_argument("--semantic", action="store_true", help="with semantic search")
    arguments = parser.parse_args()
    mode = "semantic" if arguments.semantic else "words"
    with tempfile.TemporaryDirectory(prefix="bench-questions-") as folder:
        directory = arguments.dir or Path(folder) / "crawl"
        if not directory.exists():
            with serve(sites=[PYTHON]) as served:
                run_crawl(served.seeds, directory, ["search.semantic=true"] if arguments.semantic else [])
        found = measure(directory, arguments.data)
    print(f"MRR@10: page {found['page']}, section {found['section']}. Median time: {found['median_ms']} ms.")
    print("Wrote", os.path.relpath(write_json(f"questions-{mode}", {"targets": TARGETS[mode], **found})))
    if short := [name for name, target in TARGETS[mode].items() if found[name] < target]:
        raise BenchmarkError(f"below the target: {', '.join(short)}")


if __name__ == "__main__":
    main()

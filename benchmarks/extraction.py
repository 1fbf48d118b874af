"""How well and how fast crawlerd finds a page's main content, beside trafilatura. Exit status 1 on failure.

The saved pages go straight to each extractor, so nothing is fetched. `crawlerd` does trafilatura's job: from the bytes
to the main text. `whole parser` adds what a crawl also needs: links, metadata, headings and the rest of the text.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import trafilatura

from benchmarks.cases.extraction import SavedPage, f1, lost_share, match, saved_pages
from benchmarks.harness import report
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.watching import conclude
from crawlerd.model.records import Content
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.html.main_content import divide
from crawlerd.plugins.parsers.html.parser import HtmlParser
from crawlerd.plugins.parsers.html.text import take_text
from crawlerd.plugins.parsers.html.tree import parse_tree

MIN_F1 = {"zyte": 0.93, "wcxb-dev": 0.85}
MAX_LOST_SHARE = 0.05
MAX_CPU_SHARE = 0.1
# The pages were saved in UTF-8, whatever they declare.
_HEADERS = {"content-type": "text/html; charset=utf-8"}
_PARSER = HtmlParser(Context())


def _crawlerd(page: SavedPage) -> str:
    tree = parse_tree(Content(page.url, page.body, "text/html", _HEADERS))
    return take_text(divide(tree, None).main)


def _whole_parser(page: SavedPage) -> str:
    return _PARSER.parse(Content(page.url, page.body, "text/html", _HEADERS)).text


def _trafilatura(page: SavedPage) -> str:
    return trafilatura.extract(page.body.decode(errors="replace"), include_comments=False) or ""


def _rows(name: str, extract: Callable[[SavedPage], str], pages: list[SavedPage]) -> list[dict[str, Any]]:
    extract(pages[0])  # The first call loads modules.
    results = []
    for page in pages:
        started = time.process_time()
        text = extract(page)
        cpu_s = time.process_time() - started
        results.append((page, match(page, text), cpu_s))
    rows = []
    for collection in MIN_F1:
        for half in ("first", "second", "both"):
            chosen = [
                one for one in results if one[0].collection == collection and half in (one[0].half, "both")
            ]
            matches = [found for _, found, _ in chosen]
            row = {
                "extractor": name,
                "collection": collection,
                "half": half,
                "pages": len(chosen),
                "f1": f1(collection, matches),
                "lost": lost_share(matches),
                "cpu_ms": 1000 * fmean(cpu_s for _, _, cpu_s in chosen),
            }
            print(
                "{extractor:12} {collection:9} {half:7} {pages:5} {f1:6.3f} {lost:6.1%} {cpu_ms:7.2f}".format(
                    **row
                )
            )
            rows.append(row)
    return rows


def _failures(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    collection = ours["collection"]
    failures = []
    if ours["f1"] < MIN_F1[collection]:
        failures.append(f"{collection}: F1 is below {MIN_F1[collection]}")
    if ours["lost"] > MAX_LOST_SHARE:
        failures.append(f"{collection}: over {MAX_LOST_SHARE:.0%} of the pages are lost")
    if ours["cpu_ms"] > MAX_CPU_SHARE * theirs["cpu_ms"]:
        failures.append(f"{collection}: it takes over {MAX_CPU_SHARE:.0%} of trafilatura's CPU time")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data/extraction"), help="default: %(default)s"
    )
    folder = parser.parse_args().data
    if not (folder / "gold.jsonl").is_file():
        raise BenchmarkError(f"{folder} has no gold.jsonl; name the folder of saved pages with --data")
    pages = saved_pages(folder)
    print(f"{'':30} pages     F1   lost  CPU ms")
    ours = _rows("crawlerd", _crawlerd, pages)
    whole = _rows("whole parser", _whole_parser, pages)
    theirs = _rows("trafilatura", _trafilatura, pages)
    failures = []
    for our_row, their_row in zip(ours, theirs, strict=True):
        if our_row["half"] == "both":
            failures += _failures(our_row, their_row)
    return conclude(failures, report.write_json("extraction", {"rows": ours + whole + theirs}))


if __name__ == "__main__":
    sys.exit(main())

"""crawlerd against other crawlers, on the same pages, inside a network namespace.

Wall time is that of the whole command, and pages are counted in nginx's log. On the documentation sites:

  crawlerd             `crawlerd crawl`, which stores and indexes
  recrawl              the same crawl once more; no page has changed, and the server sends no validators
  export, python_loop  a crawl and a file of each page's Markdown: by two commands, and by the README's loop
  crawlberg            the same file, with no store or index
  scrapy_plain, scrapy, crawlee, wget    only follow links
  floor                crawlerd's libraries alone, given the URLs

With --real, the site is made of saved real pages, gzipped and over TLS. The peer is then what users would
assemble for the whole job: Scrapy, trafilatura and SQLite, with and without trafilatura's fast mode.
The exit status is 1 if the contestants' pages differ, or if one is missing from an index or a file.
"""

import argparse
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks.fixtures.saved_site import serve_saved
from benchmarks.fixtures.sites import Served, serve
from benchmarks.harness import namespace, report
from benchmarks.harness.commands import WGET_OK, crawlerd_command, crawlerd_crawl, wget_crawl
from benchmarks.harness.coverage import Page, fetched_pages, index_problems, reachable_pages, spell
from benchmarks.harness.measure import measure

CRAWLERD_SETTINGS = ["dedup.mode=off"]  # Or the mirrors would be left out of the index.
MARKDOWN_CONTESTANTS = ("export", "python_loop", "crawlberg")
CONTESTANTS = (
    "crawlerd",
    "recrawl",
    *MARKDOWN_CONTESTANTS,
    "scrapy_plain",
    "scrapy",
    "crawlee",
    "wget",
    "floor",
)
REAL_CONTESTANTS = ("crawlerd", "assembled", "assembled_fast", "floor")
DEFAULT_MIRRORS = 6  # A mirror of the three sites has about 1,900 pages, and one of the real pages 450.
FIGURES = {
    "pages_per_s": "pages/s",
    "pages_per_cpu_s": "pages/CPU-s",
    "interpreter_us": "busiest µs",
    "peak_rss_mib": "RSS MiB",
    "peak_pss_mib": "PSS MiB",
    "peak_anonymous_mib": "anon MiB",
}
# One contestant's figure over another's, and the target for that ratio.
TARGETS = (
    ("export", "crawlberg", "pages_per_s", "at least 1.5"),
    ("python_loop", "export", "pages_per_s", "at least 0.85"),
    ("crawlerd", "assembled", "pages_per_s", "at least 4"),
    ("crawlerd", "crawlee", "pages_per_s", "at least 0.8"),
    ("recrawl", "crawlerd", "cpu_s", "at most 0.35"),
)
_MIB = 1 << 20
_REPOSITORY = Path(__file__).parent.parent
_DATA = _REPOSITORY.resolve().parent / "shared/data/extraction"
_DATABASE = "pages.sqlite"
_MARKDOWN = "pages.jsonl"

Table = dict[str, dict[str, float]]  # Contestant, then figure.


@dataclass(frozen=True, slots=True)
class Run:
    pages: int
    repeated_requests: int
    other_requests: int
    wall_s: float
    cpu_s: float
    pages_per_s: float
    pages_per_cpu_s: float
    interpreter_us: float  # CPU a page in the busiest interpreter.
    peak_rss_mib: float
    peak_pss_mib: float
    peak_anonymous_mib: float
    problems: list[str]


def command(name: str, served: Served, expected: set[Page], folder: Path) -> list[str]:
    python = [sys.executable, "-m"]
    settings = CRAWLERD_SETTINGS
    if served.ca_file:
        python = ["env", f"SSL_CERT_FILE={served.ca_file}", *python]
        settings = [*settings, f"fetch.ca_file={served.ca_file}"]
    directory, markdown = folder / "crawl", str(folder / _MARKDOWN)
    crawl = crawlerd_crawl(served.seeds, directory, settings=settings)
    match name:
        case "crawlerd":
            return crawl
        case "recrawl":
            return [
                "sh",
                "-c",
                f"{shlex.join(crawlerd_command(directory, 'recrawl'))} && {shlex.join(crawl)}",
            ]
        case "export":
            export = crawlerd_command(directory, "export", "--markdown")
            return ["sh", "-c", f"{shlex.join(crawl)} && {shlex.join(export)} > {shlex.quote(markdown)}"]
        case "python_loop":
            return [*python, "benchmarks.contestants.python_loop", markdown, str(directory), *served.seeds]
        case "crawlberg":
            return [*python, "benchmarks.contestants.crawlberg_spider", markdown, *served.seeds]
        case "wget":
            return wget_crawl(served.seeds, folder)
        case "floor":
            hosts, urls = {host.address: host for host in served.hosts}, folder / "urls.txt"
            urls.write_text("\n".join(hosts[address].url(path) for address, path in sorted(expected)))
            return [*python, "benchmarks.contestants.floor", str(urls), str(folder / "floor")]
        case "assembled" | "assembled_fast":
            mode = ["--fast"] if name == "assembled_fast" else []
            return [
                *python,
                "benchmarks.contestants.assembled",
                *mode,
                str(folder / _DATABASE),
                *served.seeds,
            ]
        case _:
            return [*python, f"benchmarks.contestants.{name}_spider", *served.seeds]


def stored_count(file: Path) -> int:
    with closing(sqlite3.connect(file)) as database:
        return int(database.execute("SELECT count(*) FROM search").fetchone()[0])


def without_markdown(file: Path, served: Served, pages: set[Page]) -> list[str]:
    """The URLs of the pages for which the file has no Markdown."""
    with file.open() as lines:
        written = {row["url"] for row in map(json.loads, lines) if row["markdown"].strip()}
    hosts = {host.address: host for host in served.hosts}
    return sorted({hosts[address].url(path) for address, path in pages} - written)


def run_round(names: list[str], served: Served, expected: set[Page]) -> dict[str, Run]:
    runs = {}
    with tempfile.TemporaryDirectory(prefix="bench-peers-") as temporary:
        for name in names:
            folder = Path(temporary, "crawlerd" if name == "recrawl" else name)
            folder.mkdir(exist_ok=True)
            os.sync()  # No contestant waits for what the last one wrote.
            runs[name] = run_once(name, served, expected, folder)
    return runs


def run_once(name: str, served: Served, expected: set[Page], folder: Path) -> Run:
    ok = WGET_OK if name == "wget" else (0,)
    cost = measure(command(name, served, expected, folder), cwd=_REPOSITORY, ok=ok)
    requests = served.log.take()
    pages = fetched_pages(requests)
    problems = [f"missed {page}" for page in spell(expected - pages.keys())]
    problems += [f"fetched {page}, which no link leads to" for page in spell(pages.keys() - expected)]
    if name in ("crawlerd", "recrawl"):
        problems += index_problems(folder / "crawl", served.hosts, pages)
    if name in MARKDOWN_CONTESTANTS:
        problems += [
            f"no Markdown for {url}" for url in without_markdown(folder / _MARKDOWN, served, expected)
        ]
    if name.startswith("assembled") and (stored := stored_count(folder / _DATABASE)) != len(pages):
        problems.append(f"fetched {len(pages)} pages, but stored {stored}")
    run = Run(
        pages=len(pages),
        repeated_requests=pages.total() - len(pages),
        other_requests=len(requests) - pages.total(),
        wall_s=cost.wall_s,
        cpu_s=cost.cpu_s,
        pages_per_s=len(pages) / cost.wall_s,
        pages_per_cpu_s=len(pages) / cost.cpu_s,
        interpreter_us=1e6 * cost.interpreter_cpu_s / max(len(pages), 1),
        peak_rss_mib=cost.peak_rss_bytes / _MIB,
        peak_pss_mib=cost.peak_pss_bytes / _MIB,
        peak_anonymous_mib=cost.peak_anonymous_bytes / _MIB,
        problems=problems,
    )
    print(
        f"  {name:<15}{run.pages:,} pages in {run.wall_s:.1f} s and {run.cpu_s:.1f} CPU-s; "
        f"{run.repeated_requests} repeats, {run.other_requests} other requests",
        file=sys.stderr,
    )
    return run


def medians(rounds: list[dict[str, Run]]) -> Table:
    return {
        name: {figure: median(getattr(runs[name], figure) for runs in rounds) for figure in FIGURES}
        for name in rounds[0]
    }


def ratio(rounds: list[dict[str, Run]], name: str, other: str, figure: str) -> float:
    """One contestant's figure over another's. Dividing within a round cancels the machine's slow drift."""
    pairs = [(getattr(runs[name], figure), getattr(runs[other], figure)) for runs in rounds]
    return float(median(ours / theirs if theirs else 0.0 for ours, theirs in pairs))


def ratios(rounds: list[dict[str, Run]]) -> Table:
    peers = [name for name in rounds[0] if name != "crawlerd" and "crawlerd" in rounds[0]]
    return {name: {figure: ratio(rounds, "crawlerd", name, figure) for figure in FIGURES} for name in peers}


def print_targets(rounds: list[dict[str, Run]]) -> None:
    print()
    for name, other, figure, target in TARGETS:
        if name in rounds[0] and other in rounds[0]:
            label = f"{name} over {other}, in {figure}"
            print(f"{label:<44}{ratio(rounds, name, other, figure):6.2f}   target: {target}")


def print_table(heading: str, table: Table, style: str) -> None:
    if table:
        print(f"\n{heading:<14}" + "".join(f"{label:>13}" for label in FIGURES.values()))
    for name, figures in table.items():
        print(f"{name:<14}" + "".join(f"{value:>13{style}}" for value in figures.values()))


def save(rounds: list[dict[str, Run]], mirrors: int, pages: int, real: bool) -> list[Path]:
    table = medians(rounds)
    results = {
        "mirrors": mirrors,
        "pages": pages,
        "crawlerd_settings": CRAWLERD_SETTINGS,
        "medians": table,
        "crawlerd_over": ratios(rounds),
        "runs": [{name: asdict(run) for name, run in runs.items()} for runs in rounds],
    }
    headings = {
        "pages_per_s": "Pages a second",
        "pages_per_cpu_s": "Pages a CPU-second",
        "peak_pss_mib": "Peak memory (PSS, MiB)",
    }
    panels = {heading: {name: table[name][figure] for name in table} for figure, heading in headings.items()}
    note = "Real pages, gzipped, over TLS." if real else "Documentation sites."
    title = f"{pages:,} pages on {report.hardware()['cores']} cores, median of {len(rounds)}. {note}"
    name = "peers_real" if real else "peers"
    return [report.write_json(name, results), report.plot_bars(name, title, panels)]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.peers", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--mirrors", type=int, default=DEFAULT_MIRRORS, metavar="N", help="copies of each site"
    )
    parser.add_argument("--runs", type=int, default=3, metavar="R", help="runs of each contestant")
    choices = f"of {', '.join(CONTESTANTS)}; with --real, of {', '.join(REAL_CONTESTANTS)}"
    parser.add_argument("--only", metavar="A,B", help=choices)
    parser.add_argument("--real", action="store_true", help="crawl real pages, against an assembled peer")
    parser.add_argument("--data", type=Path, default=_DATA, metavar="DIR", help="the real pages")
    parser.add_argument("--pages", type=int, metavar="N", help="with --real, use only the first N pages")
    options = parser.parse_args()
    contestants = REAL_CONTESTANTS if options.real else CONTESTANTS
    options.only = list(dict.fromkeys(options.only.split(",") if options.only else contestants))
    if min(options.mirrors, options.runs, 1 if options.pages is None else options.pages) < 1:
        parser.error("--mirrors, --runs and --pages must be at least 1")
    if options.real and not (options.data / "gold.jsonl").is_file():
        parser.error(f"{options.data} has no gold.jsonl; name the saved pages with --data")
    if not namespace.is_inside() and namespace.prefix() is None:
        parser.error("it needs a network namespace, and `unshare` cannot make one here")
    for name in options.only:
        if name not in contestants:
            parser.error(f"no contestant {name!r}; choose from {', '.join(contestants)}")
        if name == "recrawl" and "crawlerd" not in options.only[: options.only.index(name)]:
            parser.error("recrawl must come after crawlerd, whose crawl it repeats")
        if name in ("scrapy", "crawlee", "crawlberg") and find_spec(name) is None:
            parser.error(f"{name} is not installed: pip install -e '.[bench]'")
    return options


@contextmanager
def site(options: argparse.Namespace) -> Iterator[tuple[Served, set[Page]]]:
    """What is crawled, and the pages that each contestant must fetch."""
    if options.real:
        with serve_saved(options.data, options.mirrors, options.pages) as (served, expected):
            yield served, expected
    else:
        with serve(options.mirrors, validators=False) as served:
            yield served, reachable_pages(served)


def main() -> int:
    options = arguments()
    if not namespace.is_inside():
        again = [sys.executable, "-m", "benchmarks.peers", *sys.argv[1:]]
        return subprocess.run([*(namespace.prefix() or []), *again]).returncode
    rounds: list[dict[str, Run]] = []
    with site(options) as (served, expected):
        for number in range(1, options.runs + 1):
            print(f"Run {number} of {options.runs}", file=sys.stderr)
            rounds.append(run_round(options.only, served, expected))
    print_table(f"Median of {len(rounds)}", medians(rounds), ",.0f")
    print_table("crawlerd over", ratios(rounds), ".2f")
    print_targets(rounds)
    problems = [
        f"run {number}, {name}: {problem}"
        for number, runs in enumerate(rounds, 1)
        for name, run in runs.items()
        for problem in run.problems
    ]
    indexed = " crawlerd indexed them all." if "crawlerd" in options.only else ""
    print("\n" + ("\n".join(problems) or f"Each run fetched the same {len(expected):,} pages.{indexed}"))
    written = save(rounds, options.mirrors, len(expected), options.real)
    print("Wrote", " and ".join(map(os.path.relpath, written)))
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

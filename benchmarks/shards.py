"""What sharding costs: whole crawls of one generated web, by one daemon and by shards on a local Ray.

CPU time is that of every process, Ray's own and their start-up included. It runs itself in a network
namespace. The exit status is 1 if a crawl missed a page, fetched one twice, or overlapped two requests.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean, median

import crawlerd
from benchmarks.fixtures.live_web import Spec, Web, breaches, serve_web
from benchmarks.harness import namespace, report
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import measure

FIGURES = {
    "cpu_ms_per_page": "CPU ms/page",
    "pages_per_s": "pages/s",
    "mail_bytes_per_page": "mail B/page",
    "disk_bytes_per_page": "disk B/page",
    "peak_pss_mib": "PSS MiB",
}
Figures = dict[str, float]


def run_once(web: Web, shards: int) -> Figures:
    with tempfile.TemporaryDirectory(prefix="bench-shards-") as temporary:
        seeds, directory = Path(temporary, "seeds.txt"), Path(temporary, "crawl")
        seeds.write_text("\n".join(web.seeds))
        os.environ["RAY_TMPDIR"] = temporary
        cost = measure(crawlerd_crawl([str(seeds)], directory, f"--shards={shards}", settings=web.settings))
        with crawlerd.open_crawl(directory) as crawl:
            status, indexed = crawl.status(), len(crawl.search("h1p1"))
        disk = sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
    requests, pages = web.log.take(), web.spec.hosts * web.spec.pages_per_host
    fetched = Counter((request.host, request.page) for request in requests if request.got_page)
    if (len(fetched), fetched.total(), status["by_status"], indexed) != (pages, pages, {"fetched": pages}, 1):
        raise BenchmarkError(
            f"{shards} shards made {fetched.total():,} requests, and have {status['by_status']}"
        )
    if breaches(requests, 0.0):
        raise BenchmarkError(f"{shards} shards had two requests to one host at once")
    print(
        f"  {shards}: {pages:,} pages in {cost.wall_s:.1f} s and {cost.sampled_cpu_s:.1f} CPU-s",
        file=sys.stderr,
    )
    return {
        "cpu_ms_per_page": 1000 * cost.sampled_cpu_s / pages,
        "pages_per_s": pages / cost.wall_s,
        "mail_bytes_per_page": status.get("mail", {}).get("sent_bytes", 0) / pages,
        "disk_bytes_per_page": disk / pages,
        "peak_pss_mib": cost.peak_pss_bytes / 2**20,
    }


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shards", description=__doc__)
    parser.add_argument("--shards", type=int, default=2, metavar="N")
    parser.add_argument("--hosts", type=int, default=200, metavar="N")
    parser.add_argument("--pages", type=int, default=250, metavar="N", help="of each host")
    parser.add_argument("--runs", type=int, default=3, metavar="R")
    options = parser.parse_args()
    if min(options.shards, options.hosts, options.pages) < 2 or options.runs < 1:
        parser.error("--runs must be at least 1, and the others at least 2")
    return options


def main() -> int:
    options = arguments()
    if not namespace.is_inside():
        if (prefix := namespace.prefix()) is None:
            raise BenchmarkError("this benchmark needs a network namespace, and `unshare` cannot make one")
        os.execvp(prefix[0], [*prefix, sys.executable, "-m", "benchmarks.shards", *sys.argv[1:]])
    names = {1: "one daemon", options.shards: f"{options.shards} shards"}
    with serve_web(Spec(options.hosts, options.pages)) as web:
        rounds = [{name: run_once(web, count) for count, name in names.items()} for _ in range(options.runs)]
        page_bytes = mean(len(web.pages.body(host, 1)) for host in range(options.hosts))
    table = {
        name: {figure: median(runs[name][figure] for runs in rounds) for figure in FIGURES}
        for name in names.values()
    }
    ratio = median(
        sharded["cpu_ms_per_page"] / single["cpu_ms_per_page"] for single, sharded in map(dict.values, rounds)
    )
    print(f"\n{'':<12}" + "".join(f"{label:>14}" for label in FIGURES.values()))
    for name, figures in table.items():
        print(f"{name:<12}" + "".join(f"{value:>14,.{2 * (value < 100)}f}" for value in figures.values()))
    print(
        f"\nPages of {page_bytes / 1000:.1f} kB. Shards cost {ratio - 1:+.1%} in CPU for each page. Target: 25% at most."
    )
    pages = options.hosts * options.pages
    results = {"pages": pages, "page_bytes": page_bytes, "medians": table, "cpu_ratio": ratio, "runs": rounds}
    panels = {FIGURES[figure]: {name: table[name][figure] for name in table} for figure in list(FIGURES)[:2]}
    title = f"{pages:,} pages on {report.hardware()['cores']} cores, median of {len(rounds)}"
    files = (
        report.write_json("shards", results),
        report.plot_bars("shards", title, panels, names[options.shards]),
    )
    print("Wrote", " and ".join(map(os.path.relpath, files)))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Whether a crawl's memory and its CPU a page stay level as it goes on.

`memory` injects many URLs, and watches the anonymous memory of a daemon that crawls them. `cpu` compares the CPU
a page of two whole crawls, of a small web and of one with ten times the pages on each host. The web has named hosts
and no latency or errors, and the crawl has no delay.
"""

import argparse
import os
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import linear_regression, median
from typing import Any

from benchmarks.cases.scale import Case, fill
from benchmarks.fixtures.live_web import Spec, serve_web
from benchmarks.harness import report
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.daemon import run_daemon
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import measure
from benchmarks.harness.watching import wait_for

CRAWLERD_SETTINGS = ["fetch.delay_s=0"]
HOSTS = 100  # Of `cpu`.
URLS_PER_HOST = 100  # Of `memory`.
_MAX_FIRST_PAGE_S = 300.0
_SAMPLES = 480
_PRINTED_SAMPLES = 20


@dataclass(frozen=True, slots=True)
class Sample:
    minute: float
    anonymous_mb: float  # Of all the daemon's processes.
    pages: int
    known_urls: int


def watch_crawl(urls: int, minutes: float) -> list[Sample]:
    case = Case.spread(urls, URLS_PER_HOST)
    samples = []
    with serve_web(case.spec) as web, tempfile.TemporaryDirectory(prefix="bench-long-") as folder:
        directory = Path(folder, "crawl")
        injected = fill(case, web, directory, CRAWLERD_SETTINGS, scattered=False)
        print(f"Injected {case.name} in {injected['wall_s']:.0f} s", file=sys.stderr)
        with run_daemon(directory, [*web.settings, *CRAWLERD_SETTINGS]) as daemon:
            wait_for(
                daemon, directory, "the first page", lambda status: status.get("pages"), _MAX_FIRST_PAGE_S
            )
            started = time.monotonic()
            for number in range(1, _SAMPLES + 1):
                time.sleep(max(0.0, started + 60 * minutes * number / _SAMPLES - time.monotonic()))
                daemon.sample()
                status = daemon.status()
                minute = (time.monotonic() - started) / 60
                samples.append(Sample(minute, daemon.anonymous_bytes / 1e6, status["pages"], status["urls"]))
                if number % (_SAMPLES // _PRINTED_SAMPLES) == 0:
                    last = samples[-1]
                    print(
                        f"  {minute:5.1f} min {last.anonymous_mb:6,.0f} MB {last.pages:11,} pages", flush=True
                    )
    return samples


def memory(options: argparse.Namespace) -> dict[str, Any]:
    """The figures are those of the last quarter of the run."""
    samples = watch_crawl(options.urls, options.minutes)
    last = samples[-_SAMPLES // 4 :]
    sizes = [sample.anonymous_mb for sample in last]
    span_minutes = last[-1].minute - last[0].minute
    figures = {
        "median_mb": median(sizes),
        "peak_mb": max(sizes),
        "slope_mb_per_minute": linear_regression([sample.minute for sample in last], sizes).slope,
        "pages_per_s": (last[-1].pages - last[0].pages) / (60 * span_minutes),
    }
    print(
        f"The last {options.minutes / 4:g} minutes: median {figures['median_mb']:,.0f} MB, peak "
        f"{figures['peak_mb']:,.0f} MB, slope {figures['slope_mb_per_minute']:+.1f} MB a minute, at "
        f"{figures['pages_per_s']:,.0f} pages/s. Target: level, and at most 600 MB."
    )
    if last[-1].pages == last[-len(last) // 4].pages:
        raise BenchmarkError("the crawl stood still at the end: it ran out of URLs, or of disk space")
    return {"urls": options.urls, "last_quarter": figures, "samples": [asdict(each) for each in samples]}


def crawl_whole(pages: int) -> dict[str, float]:
    with (
        serve_web(Spec(HOSTS, pages // HOSTS, names=True)) as web,
        tempfile.TemporaryDirectory(prefix="bench-long-") as folder,
    ):
        cost = measure(crawlerd_crawl(web.seeds, Path(folder, "crawl"), settings=web.settings))
        served = sum(request.got_page for request in web.log.take())
    if served != pages:
        raise BenchmarkError(f"crawlerd fetched {served:,} of {pages:,} pages")
    figures = {
        "pages": pages,
        "cpu_ms_per_page": 1000 * cost.cpu_s / pages,
        "interpreter_ms_per_page": 1000 * cost.interpreter_cpu_s / pages,
        "pages_per_s": pages / cost.wall_s,
        "peak_anonymous_mb": cost.peak_anonymous_bytes / 1e6,
    }
    print(
        f"{pages:>9,} pages: {figures['cpu_ms_per_page']:.2f} CPU-ms a page, of which "
        f"{figures['interpreter_ms_per_page']:.2f} in the busiest interpreter; "
        f"{figures['pages_per_s']:,.0f} pages/s, {figures['peak_anonymous_mb']:,.0f} MB",
        flush=True,
    )
    return figures


def cpu(options: argparse.Namespace) -> dict[str, Any]:
    small, large = (crawl_whole(pages) for pages in options.sizes)
    ratio = large["cpu_ms_per_page"] / small["cpu_ms_per_page"]
    print(f"CPU a page, large over small: {ratio:.2f}. Target: at most 1.15.")
    return {"crawls": [small, large], "cpu_ratio": ratio}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.long_run", description=__doc__)
    add = parser.add_argument
    add("measure", choices=("memory", "cpu"))
    add("--urls", type=int, default=10**7, metavar="N", help="for memory: known URLs")
    add("--minutes", type=float, default=40.0, metavar="M", help="for memory: the length of the crawl")
    add("--sizes", type=int, nargs=2, default=[20_000, 200_000], metavar="N", help="for cpu: pages")
    options = parser.parse_args()
    if options.urls < 1 or not 0 < options.minutes <= 1440:
        parser.error("--urls must be at least 1, and --minutes above 0 and up to 1440")
    if any(size < HOSTS or size % HOSTS for size in options.sizes):
        parser.error(f"a size is a multiple of {HOSTS}")
    return options


def main() -> int:
    options = arguments()
    results = memory(options) if options.measure == "memory" else cpu(options)
    print("Wrote", os.path.relpath(report.write_json(f"long_run_{options.measure}", results)))
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""The same crawl with more and more known URLs, and one host with a long queue.

`crawlerd inject` fills a directory for each size, once. Each run then goes through all the directories,
and carries on the crawl in each. The web has named hosts and no latency or errors, and the crawl has no
delay; with one, the first fetch after kill -9 would wait that much longer. The page cache stays warm.
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.cases.scale import Case, Figures, fill, run_once
from benchmarks.fixtures.live_web import serve_web
from benchmarks.harness import report

CRAWLERD_SETTINGS: list[str] = ["fetch.delay_s=0"]  # Each is "key=value", for --set.
ROWS = {  # Each figure's label, format and target.
    "inject_urls_per_s": ("Inject, URLs/s", ",.0f", "30,000"),
    "inject_peak_anonymous_mb": ("Inject, anonymous MB", ",.0f", "flat"),
    "pages_per_s": ("Pages/s", ",.0f", ""),
    "over_smallest": ("Against the smallest", ".0%", "70%"),
    "robots_per_s": ("robots.txt/s", ",.0f", ""),
    "peak_anonymous_mb": ("Crawl, anonymous MB", ",.0f", "600"),
    "first_page_s": ("First page, s", ".1f", "5"),
    "first_page_after_kill_s": ("After kill -9, s", ".1f", "5"),
    "status_p99_ms": ("Status p99, ms", ",.0f", "100"),
}
_PLOTTED = ("inject_urls_per_s", "pages_per_s", "peak_anonymous_mb", "first_page_after_kill_s")

Table = dict[str, Figures]  # Case, then figure.


def measure_all(cases: list[Case], options: argparse.Namespace) -> tuple[Table, list[Table]]:
    """The figures of inject, and those of each round."""
    injects: Table = {}
    rounds: list[Table] = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-scale-")))
        places = {
            case: (stack.enter_context(serve_web(case.spec)), folder / f"{case.urls}-{case.hosts}")
            for case in cases
        }
        for case in cases:
            done = injects[case.name] = fill(case, *places[case], CRAWLERD_SETTINGS, options.scattered)
            print(f"Injected {case.name} in {done['wall_s']:.1f} s", file=sys.stderr)
        for number in range(1, options.runs + 1):
            print(f"Run {number} of {options.runs}", file=sys.stderr)
            runs: Table = {}
            for case in cases:
                run = runs[case.name] = run_once(*places[case], CRAWLERD_SETTINGS, options.window)
                run["over_smallest"] = run["pages_per_s"] / runs[cases[0].name]["pages_per_s"]
                print(f"  {case.name}: {run['pages_per_s']:,.0f} pages/s", file=sys.stderr)
            rounds.append(runs)
    return injects, rounds


def summarise(injects: Table, rounds: list[Table]) -> Table:
    """Rates are medians. Memory and start times are the worst: only the first start has no robots.txt yet."""

    def pooled(name: str, figure: str) -> float:
        values = [runs[name][figure] for runs in rounds]
        return max(values) if figure.startswith(("first_", "peak_")) else median(values)

    return {
        name: {f"inject_{figure}": value for figure, value in figures.items()}
        | {figure: pooled(name, figure) for figure in rounds[0][name]}
        for name, figures in injects.items()
    }


def print_table(table: Table) -> None:
    print(f"\n{'':<22}{'Target':>7}" + "".join(f"   {name}" for name in table))
    for figure, (label, style, target) in ROWS.items():
        cells = (f"{figures[figure]:>{len(name) + 3}{style}}" for name, figures in table.items())
        print(f"{label:<22}{target:>7}" + "".join(cells))


def save(table: Table, rounds: list[Table], options: argparse.Namespace, highlight: str) -> list[Path]:
    results = {
        "window_s": options.window,
        "seed_order": "scattered" if options.scattered else "host by host",
        "crawlerd_settings": CRAWLERD_SETTINGS,
        "cases": table,
        "runs": rounds,
    }
    panels = {ROWS[figure][0]: {name: table[name][figure] for name in table} for figure in _PLOTTED}
    title = (
        f"By known URLs, on {report.hardware()['cores']} cores. "
        f"Pages/s is the median of {len(rounds)}; memory and start time are the worst."
    )
    return [report.write_json("scale", results), report.plot_bars("scale", title, panels, highlight)]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    add = parser.add_argument
    add("--sizes", type=int, nargs="+", default=[10**5, 10**6, 10**7], metavar="N", help="known URLs")
    add("--urls-per-host", type=int, default=100, metavar="N", help="more once there are 100,000 hosts")
    add("--one-host", type=int, default=10**6, metavar="N", help="URLs queued on one host; 0 leaves it out")
    add("--scattered", action="store_true", help="mix the seeds, which is harder than host by host")
    add("--runs", type=int, default=3, metavar="R", help="crawls of each size")
    add("--window", type=float, default=30.0, metavar="S", help="seconds measured in a crawl")
    options = parser.parse_args()
    if min(*options.sizes, options.urls_per_host, options.runs, options.one_host + 1) < 1:
        parser.error("--sizes, --urls-per-host and --runs must be at least 1, and --one-host at least 0")
    if not 0 < options.window <= 3600:
        parser.error("--window must be above 0, and up to 3600")
    return options


def main() -> int:
    options = arguments()
    cases = [Case.spread(urls, options.urls_per_host) for urls in sorted(set(options.sizes))]
    largest = cases[-1]
    if options.one_host and Case(options.one_host, 1) not in cases:
        cases.append(Case(options.one_host, 1))
    injects, rounds = measure_all(cases, options)
    table = summarise(injects, rounds)
    print_table(table)
    print("Wrote", " and ".join(map(os.path.relpath, save(table, rounds, options, largest.name))))
    return 0


if __name__ == "__main__":
    sys.exit(main())

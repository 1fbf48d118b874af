"""A wide, slow web with the default delay, against the same web without latency or delay.

Both have 2% errors and named hosts, and each run starts afresh from every front page. The window opens
after one page for every two hosts. The exit status is 1 if the server saw a breach of politeness.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.fixtures.live_web import MAX_HOSTS, Spec, breaches, serve_web
from benchmarks.harness import report
from benchmarks.harness.daemon import inject, run_daemon
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.window import Watch, Window, percentile

CRAWLERD_SETTINGS: list[str] = ["fetch.concurrency=1024"]  # Each is "key=value", for --set.
SCHEMES = ("http", "https")
LATENCY_S = (0.05, 0.5)
DEFAULT_DELAY_S = 1.0  # crawlerd is not told this, but is held to it.
ERROR_SHARE = 0.02
PAGES_PER_HOST = 10_000
_MAX_WARM_UP_S = 60.0


@dataclass(frozen=True, slots=True)
class Run:
    window: Window
    requests: int  # This and what follows cover the warm-up too.
    overlaps: int
    short_gaps: int
    peak_anonymous_mb: float
    status_ms: list[float]


Round = dict[str, Run]  # By "SCHEME slow" and "SCHEME fast".


def run_once(scheme: str, slow: bool, hosts: int, window_s: float) -> Run:
    latency_s = LATENCY_S if slow else (0.0, 0.0)
    spec = Spec(hosts, PAGES_PER_HOST, latency_s, ERROR_SHARE, names=True, tls=scheme == "https")
    with serve_web(spec) as web, tempfile.TemporaryDirectory(prefix="bench-wide-") as temporary:
        seeds, directory = Path(temporary, "seeds.txt"), Path(temporary, "crawl")
        seeds.write_text("\n".join(web.seeds))
        settings = [*web.settings, *CRAWLERD_SETTINGS, *([] if slow else ["fetch.delay_s=0"])]
        inject(seeds, hosts, directory, settings)
        with run_daemon(directory, settings) as daemon:
            watch = Watch(daemon, web)
            watch.wait_for_pages(hosts // 2, _MAX_WARM_UP_S)
            window = watch.window(window_s)
    if not window.pages_per_s:
        raise BenchmarkError(f"crawlerd fetched no page in the window, over {scheme}")
    found = breaches(watch.requests, DEFAULT_DELAY_S if slow else 0.0)
    overlaps, peak_mb = sum(breach.gap_s < 0 for breach in found), daemon.peak_anonymous_bytes / 1e6
    print(
        f"  {scheme} {'slow' if slow else 'fast'}: {window.pages_per_s:,.0f} pages/s from "
        f"{window.hosts:,} hosts, after {window.opened_after_s:.0f} s; crawlerd took "
        f"{window.crawler_cores:.2f} cores and {peak_mb:,.0f} MB, the server {window.server_cores:.2f} cores",
        file=sys.stderr,
    )
    status_ms = [round(each, 1) for each in watch.status_ms]
    return Run(window, len(watch.requests), overlaps, len(found) - overlaps, peak_mb, status_ms)


def summarise(rounds: list[Round], schemes: list[str]) -> dict[str, Any]:
    """Rates are medians, and ratios are taken within a round. Probes and breaches of all rounds are pooled."""

    def case(runs: list[Run]) -> dict[str, float]:
        return {
            "pages_per_s": median(run.window.pages_per_s for run in runs),
            "status_p99_ms": percentile([each for run in runs for each in run.status_ms], 0.99),
            "peak_anonymous_mb": median(run.peak_anonymous_mb for run in runs),
            "requests": sum(run.requests for run in runs),
            "breaches": sum(run.overlaps + run.short_gaps for run in runs),
        }

    def ratio(runs: Round, scheme: str) -> float:
        return runs[f"{scheme} slow"].window.pages_per_s / runs[f"{scheme} fast"].window.pages_per_s

    return {
        "cases": {name: case([runs[name] for runs in rounds]) for name in rounds[0]},
        "slow_over_fast": {scheme: median(ratio(runs, scheme) for runs in rounds) for scheme in schemes},
    }


def print_summary(summary: dict[str, Any]) -> None:
    headings = ("pages/s", "status p99 ms", "anon MB", "requests", "breaches")
    print(f"\n{'':<12}" + "".join(f"{heading:>15}" for heading in headings))
    for name, figures in summary["cases"].items():
        print(f"{name:<12}" + "".join(f"{value:>15,.0f}" for value in figures.values()))
    ratios = ", ".join(f"{scheme} {ratio:.0%}" for scheme, ratio in summary["slow_over_fast"].items())
    print(f"\nSlow over fast: {ratios}. Targets: 80%, status within 100 ms, and no breach.")


def save(rounds: list[Round], summary: dict[str, Any], options: argparse.Namespace) -> list[Path]:
    results = {
        "hosts": options.hosts,
        "window_s": options.window,
        "latency_s": LATENCY_S,
        "error_share": ERROR_SHARE,
        "crawlerd_settings": CRAWLERD_SETTINGS,
        **summary,
        "runs": [{name: asdict(run) for name, run in runs.items()} for runs in rounds],
    }
    headings = {"pages_per_s": "Pages a second", "status_p99_ms": "Status, 99th percentile (ms)"}
    cases = summary["cases"]
    panels = {heading: {name: cases[name][figure] for name in cases} for figure, heading in headings.items()}
    title = (
        f"{options.hosts:,} hosts on {report.hardware()['cores']} cores, median of {len(rounds)}. Slow is "
        f"{LATENCY_S[0] * 1000:g} to {LATENCY_S[1] * 1000:g} ms of latency and a {DEFAULT_DELAY_S:g} s delay."
    )
    return [report.write_json("wide", results), report.plot_bars("wide", title, panels, "http slow")]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("--hosts", type=int, default=5000, metavar="N")
    parser.add_argument("--runs", type=int, default=2, metavar="R", help="runs of each case")
    parser.add_argument("--window", type=float, default=30.0, metavar="S", help="seconds measured in a run")
    parser.add_argument("--only", choices=SCHEMES, help="one scheme")
    options = parser.parse_args()
    if not 1 <= options.hosts <= MAX_HOSTS or options.runs < 1 or not 0 < options.window <= 3600:
        parser.error(f"--hosts is from 1 to {MAX_HOSTS}, --runs at least 1, and --window up to 3600")
    return options


def main() -> int:
    options = arguments()
    schemes = [options.only] if options.only else list(SCHEMES)
    rounds: list[Round] = []
    for number in range(1, options.runs + 1):
        print(f"Run {number} of {options.runs}", file=sys.stderr)
        rounds.append(
            {
                f"{scheme} {pace}": run_once(scheme, pace == "slow", options.hosts, options.window)
                for scheme in schemes
                for pace in ("slow", "fast")
            }
        )
    summary = summarise(rounds, schemes)
    print_summary(summary)
    print("Wrote", " and ".join(map(os.path.relpath, save(rounds, summary, options))))
    return int(any(case["breaches"] for case in summary["cases"].values()))


if __name__ == "__main__":
    sys.exit(main())

"""What hostile hosts cost in memory, disk and CPU, and whether a healthy host beside them keeps its pace.

Each case is a new crawl by `crawlerd run`, with the default settings but for a delay of 0.05 s. The
healthy host has endless pages of 300 kB. Memory is the peak of the anonymous memory of the daemon
and its workers together, and then that of `crawlerd status`. Disk includes the spool.

The exit status is 1 if a case needs 500 MB, or if the healthy host falls below 80% of its pace alone.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.fixtures import hostile_web
from benchmarks.harness.daemon import inject, run_daemon
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import measure
from benchmarks.harness.report import write_json

MAX_MB = 500
MIN_PACE = 0.8
_SETTINGS = ("fetch.delay_s=0.05",)
_SAMPLE_GAP_S = 0.1


@dataclass(frozen=True)
class Case:
    description: str
    answer: hostile_web.Answer | None
    hosts: int
    seconds: float


CASES = {
    "alone": Case("no hostile host", None, 0, 10),
    "links": Case("a 4,000-character <base> and 50,000 links", hostile_web.long_base, 1, 15),
    "bodies": Case("100 hosts with 15 MiB bodies", hostile_web.large_body, 100, 25),
    "packed": Case("100 hosts with 15 MB bodies, gzipped 100:1", hostile_web.packed_body, 100, 15),
    "headers": Case("100 hosts with 250 header lines of 60 kB", hostile_web.large_headers, 100, 10),
    "drip-12": Case("12 hosts that send 12 MiB at 300 kB/s", hostile_web.dripping_body, 12, 48),
    "drip-30": Case("30 such hosts", hostile_web.dripping_body, 30, 15),
    "continue": Case("endless 100 Continue", hostile_web.endless_continue, 1, 10),
}


def disk_bytes(directory: Path, pid: int) -> int:
    """The files in a crawl directory, and those with no name there that its daemon holds open."""
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(folder, name).stat().st_size
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found = descriptor.stat()
            if not found.st_nlink and descriptor.readlink().is_relative_to(directory):
                total += found.st_size
    return total


def run_case(case: Case, folder: Path) -> dict[str, float]:
    directory = folder.resolve() / "crawl"
    seeds = folder / "seeds.txt"
    with hostile_web.serve(case.answer, case.hosts) as web:
        seeds.write_text("\n".join(web.seeds))
        inject(seeds, len(web.seeds), directory, _SETTINGS)
        with run_daemon(directory, _SETTINGS) as daemon:
            while not web.healthy_requests:
                daemon.sample()
                if time.monotonic() > daemon.started + 60:
                    raise BenchmarkError("the healthy host got no request within a minute")
                time.sleep(_SAMPLE_GAP_S)
            pid = daemon.status()["pid"]
            end = web.healthy_requests[0] + case.seconds
            peak_disk_bytes = 0
            while time.monotonic() < end:
                daemon.sample()
                peak_disk_bytes = max(peak_disk_bytes, disk_bytes(directory, pid))
                time.sleep(_SAMPLE_GAP_S)
            cpu_s = _cpu_s_with_ended_workers(pid, daemon.sample())
            daemon.stop()
    if web.hostile_requests < case.hosts:
        raise BenchmarkError(f"{case.description}: only {web.hostile_requests} hostile requests were made")
    requests = [at for at in web.healthy_requests if at <= end]
    status = measure([sys.executable, "-m", "crawlerd", "status", "--dir", str(directory)])
    return {
        "seconds": case.seconds,
        "daemon_mb": daemon.peak_anonymous_bytes / 1e6,
        "status_mb": status.peak_anonymous_bytes / 1e6,
        "disk_mb": peak_disk_bytes / 1e6,
        "cpu_s": cpu_s,
        "healthy_pages_per_s": len(requests) / case.seconds,
        "longest_gap_s": max(after - before for before, after in pairwise([*requests, end])),
    }


def _cpu_s_with_ended_workers(pid: int, live_cpu_s: float) -> float:
    times = psutil.Process(pid).cpu_times()
    return live_cpu_s + times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.hostile", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", action="append", choices=list(CASES), help="run this case, after `alone`")
    names = dict.fromkeys(["alone", *(parser.parse_args().only or CASES)])
    results: dict[str, dict[str, float]] = {}
    print(f"{'case':<44}   s  daemon MB  status MB  disk MB  CPU s  pages/s  pace  longest gap s")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="bench-hostile-") as folder:
            row = results[name] = run_case(CASES[name], Path(folder))
        row["pace"] = row["healthy_pages_per_s"] / results["alone"]["healthy_pages_per_s"]
        print(
            f"{CASES[name].description:<44}{row['seconds']:>4.0f}{row['daemon_mb']:>11.0f}{row['status_mb']:>11.0f}"
            f"{row['disk_mb']:>9.0f}{row['cpu_s']:>7.1f}{row['healthy_pages_per_s']:>9.1f}{row['pace']:>6.0%}"
            f"{row['longest_gap_s']:>15.2f}",
            flush=True,
        )
    print("Wrote", os.path.relpath(write_json("hostile", {"max_mb": MAX_MB, "cases": results})))
    if missed := [name for name, row in results.items() if _misses_target(row)]:
        raise BenchmarkError(f"over {MAX_MB} MB, or below {MIN_PACE:.0%} of the pace: {', '.join(missed)}")


def _misses_target(row: dict[str, float]) -> bool:
    return max(row["daemon_mb"], row["status_mb"]) >= MAX_MB or row["pace"] < MIN_PACE


if __name__ == "__main__":
    main()

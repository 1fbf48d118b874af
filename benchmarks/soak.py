"""A daemon that recrawls a small, changing, failing web for a long time must not keep growing.

Memory, open files and disk use have levelled off if the mean of the last quarter of the run exceeds that of
the second quarter by no more than a tolerance. A run of a few minutes is still warming up, and may fail.

LevelDB's write-ahead logs are measured apart. Each grows until its write buffer is full and is then deleted, which can take
longer than the run. They must stay within that limit.
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import fmean

import psutil

from benchmarks.fixtures.live_web import Spec, breaches, serve_web
from benchmarks.harness import report
from benchmarks.harness.daemon import inject, run_daemon
from benchmarks.harness.watching import Row, conclude, size_bytes, verify, wait_for
from crawlerd.store.level import WRITE_BUFFER_BYTES

SPEC = Spec(
    hosts=20,
    pages_per_host=15,
    error_share=0.01,
    changing_share=0.4,
    change_period_s=15,
    outage_share=0.25,
    outage_period_s=60,
    outage_s=10,
)
DELAY_S = 0.1
SETTINGS = [
    f"fetch.delay_s={DELAY_S}",
    "schedule.mode=fixed",
    "schedule.interval_s=8",
    "segments.keep_versions=2",
    "segments.max_bytes=1048576",
]
MEASURES = {  # Each one's label and tolerance. Compactions make disk use a sawtooth.
    "anonymous_mb": ("Anonymous memory, MB", 0.10),
    "open_files": ("Open files", 0.15),
    "disk_mb": ("Crawl directory less its write-ahead logs, MB", 0.20),
}
_MAX_LOGS_MB = 2 * WRITE_BUFFER_BYTES / 1e6  # The crawldb and the linkdb have one each.
_GAP_S = 2.0


def _sample(pid: int, directory: Path) -> Row:
    main, anonymous, files = psutil.Process(pid), 0, 0
    for process in [main, *main.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            anonymous += memory.rss - memory.shared
            files += process.num_fds()
    logs_mb = size_bytes(directory, "[0-9]*.log") / 1e6
    disk_mb = size_bytes(directory) / 1e6 - logs_mb
    return {"anonymous_mb": anonymous / 1e6, "open_files": files, "disk_mb": disk_mb, "logs_mb": logs_mb}


def soak(seconds: float, folder: Path) -> tuple[list[Row], list[str]]:
    directory, seeds, samples = folder / "crawl", folder / "seeds.txt", []
    with serve_web(SPEC) as web:
        settings = [*web.settings, *SETTINGS]
        seeds.write_text("\n".join(web.seeds))
        inject(seeds, SPEC.hosts, directory, settings)
        with run_daemon(directory, settings) as daemon:
            pid = wait_for(daemon, directory, "the start", lambda status: True)["pid"]
            started = time.monotonic()
            while (age_s := time.monotonic() - started) < seconds:
                progress = {"age_s": age_s, "cpu_s": daemon.sample(), "visits": daemon.status()["visits"]}
                samples.append(progress | _sample(pid, directory))
                time.sleep(min(_GAP_S, seconds / 40))
            daemon.stop()
        failures = verify(directory, settings)
        if rude := breaches(web.log.take(), DELAY_S):
            failures.append(f"{len(rude)} breaches of politeness, such as {rude[0]}")
    return samples, failures


def judge(samples: list[Row]) -> tuple[Row, list[str]]:
    count = len(samples) // 4
    second, last = samples[count : 2 * count], samples[-count:]
    figures: Row = {}
    failures = []
    for name, (label, tolerance) in MEASURES.items():
        before, after = (fmean(sample[name] for sample in quarter) for quarter in (second, last))
        figures[name] = {"second_quarter": before, "last_quarter": after, "tolerance": tolerance}
        print(f"{label}: {before:.1f}, then {after:.1f} ({after / before - 1:+.1%}; {tolerance:.0%} allowed)")
        if after > before * (1 + tolerance):
            failures.append(f"{name} has not levelled off")
    figures["peak_logs_mb"] = max(sample["logs_mb"] for sample in samples)
    print(f"Write-ahead logs, MB: at most {figures['peak_logs_mb']:.1f} ({_MAX_LOGS_MB:.0f} allowed)")
    if figures["peak_logs_mb"] > _MAX_LOGS_MB:
        failures.append("the write-ahead logs have outgrown their buffers")
    before, after = (_rate(quarter, "visits") for quarter in (second, last))
    figures["visits_per_s"] = {"second_quarter": before, "last_quarter": after}
    figures["cores"] = _rate(samples, "cpu_s")
    print(f"Visits a second: {before:.1f}, then {after:.1f}, on {figures['cores']:.2f} of a core")
    if after <= before / 2:  # A crawl that has stalled is level too.
        failures.append("the crawl slowed to half its rate, or less")
    return figures, failures


def _rate(samples: list[Row], name: str) -> float:
    return float((samples[-1][name] - samples[0][name]) / (samples[-1]["age_s"] - samples[0]["age_s"]))


def plot(samples: list[Row]) -> Path:
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(figsize=(10.8, 3.2), layout="constrained")
    figure.suptitle(f"{samples[-1]['visits']:,} visits. The shaded quarters are compared.", fontsize=11)
    minutes = [sample["age_s"] / 60 for sample in samples]
    for axes, (name, (label, _)) in zip(figure.subplots(1, len(MEASURES)), MEASURES.items(), strict=True):
        axes.plot(minutes, [sample[name] for sample in samples], linewidth=1)
        for start in (0.25, 0.75):
            axes.axvspan(start * minutes[-1], (start + 0.25) * minutes[-1], color="0.93", zorder=0)
        axes.set_title(label, loc="left", fontsize=10)
        axes.set(xlabel="Minutes", ylim=(0, 1.1 * max(sample[name] for sample in samples)))
        axes.spines[["top", "right"]].set_visible(False)
    report.OUT.mkdir(exist_ok=True)
    figure.savefig(path := report.OUT / "soak.png", dpi=150)
    return path


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, metavar="M")
    options = parser.parse_args()
    if not 0.25 <= options.minutes <= 1440:
        parser.error("--minutes is from 0.25 to 1440")
    with tempfile.TemporaryDirectory(prefix="bench-soak-") as folder:
        samples, failures = soak(options.minutes * 60, Path(folder))
    figures, growing = judge(samples)
    failures += growing
    rounded = [{name: round(value, 2) for name, value in sample.items()} for sample in samples]
    results = {"minutes": options.minutes, **figures, "failures": failures, "samples": rounded}
    return conclude(failures, report.write_json("soak", results), plot(samples))


if __name__ == "__main__":
    sys.exit(main())

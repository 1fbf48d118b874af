"""A crawl that is killed again and again ends as an undisturbed one does."""

import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import crawlerd
from benchmarks.cases.conformance import Verdict
from benchmarks.fixtures.sites import Served, serve
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.coverage import searchable_count
from benchmarks.harness.measure import direct_environment, measure

KILLS = 5
_PATIENCE_S = 120

State = dict[str, dict[str, Any]]  # What is compared, then a URL or a host.


def check(folder: Path) -> Iterator[Verdict]:
    calm, killed = folder / "calm", folder / "killed"
    with serve() as served:
        measure(crawlerd_crawl(served.seeds, calm))
        # The shares add up to less than one crawl, so every kill finds work in progress.
        share = len(served.log.take()) // (KILLS + 1)
        command = crawlerd_crawl(served.seeds, killed)
        misses = [miss for _ in range(KILLS) if (miss := _kill_after(command, served, share))]
        with crawlerd.open_crawl(killed) as crawl:
            kept = crawl.status()["by_status"].get("fetched", 0)
        measure(command)
    if not kept:
        misses.append("nothing was committed between the kills, so no recovery was tested")
    yield Verdict(f"{KILLS} kills landed mid-crawl, with {kept:,} pages committed by the last", misses)

    expected, found = _state(calm, served), _state(killed, served)
    for aspect, values in expected.items():
        claim = f"after the kills, the same {aspect} ({len(values):,} compared)"
        yield Verdict(claim, _differences(values, found[aspect]))

    with crawlerd.open_crawl(killed) as crawl:
        payers = Counter(url for segment in crawl.segments for url, _ in segment.crawl_parse)
    problems = [f"{url} is there {count} times" for url, count in payers.items() if count > 1]
    fetched = (url for url, status in found["URLs and statuses"].items() if status == "fetched")
    problems += [f"{url} is not there" for url in fetched if url not in payers]
    yield Verdict(f"each of {len(payers):,} URLs is in crawl_parse once, so no link was paid twice", problems)


def _kill_after(command: list[str], served: Served, requests: int) -> str | None:
    """Kill the crawl's main process alone, as a crash would. Returns what went wrong, if anything."""
    quiet, give_up = subprocess.DEVNULL, time.monotonic() + _PATIENCE_S
    with subprocess.Popen(command, env=direct_environment(), stdout=quiet, stderr=quiet) as process:
        try:
            while served.log.unread() < requests and process.poll() is None and time.monotonic() < give_up:
                time.sleep(0.01)
        finally:
            process.kill()
    made = len(served.log.take())
    if process.returncode != -signal.SIGKILL:
        return f"the crawl exited with {process.returncode} before it could be killed"
    return f"the crawl stalled after {made} requests" if made < requests else None


def _state(directory: Path, served: Served) -> State:
    with crawlerd.open_crawl(directory) as crawl:
        records = dict(crawl.crawldb.items())
        inlinks = {url: {tuple(inlink) for inlink in crawl.linkdb.inlinks(url)} for url in records}
    return {
        "URLs and statuses": {url: record.status.value for url, record in records.items()},
        "depths": {url: record.depth for url, record in records.items()},
        "inlinks and anchors": inlinks,
        "searchable pages on each host": {
            host.address: searchable_count(directory, host) for host in served.hosts
        },
    }


def _differences(expected: dict[str, Any], found: dict[str, Any]) -> list[str]:
    problems = []
    for key in sorted(expected.keys() | found.keys()):
        calm, killed = expected.get(key), found.get(key)
        if calm == killed:
            continue
        if isinstance(calm, set) and isinstance(killed, set):
            problems.append(f"{key}: lost {sorted(calm - killed)}, gained {sorted(killed - calm)}")
        else:
            problems.append(f"{key}: {calm} undisturbed, {killed} after the kills")
    return problems

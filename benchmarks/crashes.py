"""A crawl that is killed again and again, and one whose disk fills, must end like an undisturbed one.

Kills come at seeded random moments: during start-up, while pages flow, and during a compaction. To give
a compaction something to drop, one missing page is first fetched again; each such fetch must count once.
The web grows with the number of kills. The full disk is a tmpfs, and is skipped without the right to mount.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from random import Random

from benchmarks.cases.crash import Case, Ending, spec_for
from benchmarks.cases.full_disk import CannotMount, fill_and_free, small_disk
from benchmarks.fixtures.live_web import Web, serve_web
from benchmarks.harness import report
from benchmarks.harness.daemon import Daemon, run_daemon
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.watching import Row, ask, conclude, size_bytes, verify, wait_for

MOMENTS = ("fetching",) * 7 + ("start-up",) * 2 + ("compacting",)
DELAY_S, DISK_DELAY_S = 0.15, 0.01
PAGES_PER_KILL, MIN_PAGES = 20, 1600
VERIFY_EVERY = 10
DISKS = {"default": (), "no reserve": ("storage.min_free_bytes=0",)}
_MAX_FLOW_S, _MAX_COMPACTING_S = 0.3, 0.05


class Killer:
    def __init__(self, case: Case, seed: int) -> None:
        self.moments: Counter[str] = Counter()
        self.refetches = 0
        self._case, self._random = case, Random(seed)
        self._start_up_s = 0.5  # As last seen.

    def run(self, kills: int) -> list[str]:
        """Stops at the first kill that does harm."""
        case, plan = self._case, [MOMENTS[number % len(MOMENTS)] for number in range(1, kills)]
        self._random.shuffle(plan)
        reported: Row | None = None
        for number, moment in enumerate(["fetching", *plan], 1):
            with run_daemon(case.directory, case.settings) as daemon:
                reported = self._await(moment, daemon) or reported
            failures = case.lost_since(reported) if reported else []
            if number % VERIFY_EVERY == 0:
                failures += verify(case.directory, case.settings)
                visits = reported["visits"] if reported else 0
                print(f"{number} of {kills} kills, {visits:,} visits", file=sys.stderr)
            if failures:
                return [f"after kill {number} ({moment}): {failure}" for failure in failures]
        return []

    def _await(self, moment: str, daemon: Daemon) -> Row | None:
        """Returns when it is time to kill, with the last status."""
        directory, share = self._case.directory, self._random.random()
        if moment == "start-up":
            time.sleep(self._start_up_s * (0.5 + 0.6 * share))  # The first half only loads Python modules.
            daemon.sample()
            self.moments[moment] += 1
            return None
        wait_for(daemon, directory, "the start", lambda status: True)
        self._start_up_s = time.monotonic() - daemon.started
        wait_for(daemon, directory, "a page", lambda status: status["pages"] or not _has_work(status))
        if moment == "compacting":
            self._refetch(daemon)
            ask(directory, "compact", keep_versions=1)
        time.sleep(share * (_MAX_COMPACTING_S if moment == "compacting" else _MAX_FLOW_S))
        status = daemon.status()
        self.moments[
            "compacting" if status["compacting"] else "fetching" if _has_work(status) else "idle"
        ] += 1
        return status

    def _refetch(self, daemon: Daemon) -> None:
        directory, url = self._case.directory, self._case.missing_url

        def visited_at() -> float:
            return float(ask(directory, "part", url=url, part="crawl_fetch")["at"])

        wait_for(daemon, directory, "a 404", lambda _: ask(directory, "record", url=url)["http_status"])
        before = visited_at()
        ask(directory, "freegen", seeds=[{"url": url}])
        wait_for(daemon, directory, "a refetch", lambda _: visited_at() > before)
        self.refetches += 1


def _has_work(status: Row) -> bool:
    return "unfetched" in status["by_status"]


def kill_often(web: Web, directory: Path, expected: Ending, kills: int, seed: int) -> tuple[Row, list[str]]:
    case = Case(web, directory, DELAY_S)
    killer = Killer(case, seed)
    if failures := killer.run(kills):
        return {"kills": dict(killer.moments)}, failures
    failures = case.breaches()
    case.hurry()
    figures, wrong = case.judge(expected, killer.refetches)
    if killer.moments["idle"] > kills / 10:
        wrong.append(f"the web ran out of pages before {killer.moments['idle']} of the kills")
    return {"kills": dict(killer.moments), "refetches": killer.refetches} | figures, failures + wrong


def run(kills: int, seed: int, folder: Path) -> tuple[Row, list[str]]:
    results: Row = {"seed": seed}
    failures: list[str] = []

    def trial(name: str, action: Callable[[], tuple[Row, list[str]]]) -> None:
        started, wrong = time.monotonic(), list[str]()
        try:
            figures, wrong = action()
        except CannotMount as error:
            figures = {"skipped": str(error)}
        except BenchmarkError as error:
            print(error, file=sys.stderr)
            figures, wrong = {}, [str(error).splitlines()[0]]
        results[name] = figures | {"seconds": round(time.monotonic() - started, 1)}
        failures.extend(f"{name}: {failure}" for failure in wrong)
        print(f"{name}: {results[name]}", flush=True)

    with serve_web(spec_for(max(MIN_PAGES, kills * PAGES_PER_KILL))) as web:
        calm = Case(web, folder / "calm", 0)
        expected = calm.finish()
        if not (expected.groups and len(expected.searchable) == web.spec.hosts * web.spec.pages_per_host):
            raise BenchmarkError("the undisturbed crawl lacks pages or duplicates")
        results["undisturbed"] = {
            "urls": len(expected.depths),
            "duplicate_groups": len(expected.groups),
            "searchable": len(expected.searchable),
            "cash": expected.cash,
            "visits": expected.visits,
        }
        print(f"undisturbed: {results['undisturbed']}", flush=True)
        trial("killed", lambda: kill_often(web, folder / "killed", expected, kills, seed))
        for name, settings in DISKS.items():

            def on_full_disk(name: str = name, settings: tuple[str, ...] = settings) -> tuple[Row, list[str]]:
                with small_disk(folder / name, 3 * size_bytes(calm.directory) + (32 << 20)) as disk:
                    case = Case(web, disk / "crawl", DISK_DELAY_S, *settings)
                    return fill_and_free(case, expected, has_reserve=not settings)

            trial(f"full disk, {name}", on_full_disk)
    return results, failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crashes", description=__doc__)
    parser.add_argument("--kills", type=int, default=200, metavar="N")
    parser.add_argument("--seed", type=int, default=1, metavar="S", help="chooses the moments")
    options = parser.parse_args()
    if not 1 <= options.kills <= 5000:
        parser.error("--kills is from 1 to 5000")
    with tempfile.TemporaryDirectory(prefix="bench-crashes-") as folder:
        results, failures = run(options.kills, options.seed, Path(folder))
    return conclude(failures, report.write_json("crashes", results | {"failures": failures}))


if __name__ == "__main__":
    sys.exit(main())

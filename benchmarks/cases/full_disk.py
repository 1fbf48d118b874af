"""A crawl on a small tmpfs, which is filled to its last byte and freed again as the crawl goes on."""

import errno
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.cases.crash import Case, Ending, losses
from benchmarks.harness.daemon import Daemon, run_daemon
from benchmarks.harness.watching import Row, wait_for

FILLS = 3
_HELD_FULL_S = 1.0
_LOW_SHARE = 0.15  # On a small disk, the crawl keeps a fifth free.


class CannotMount(Exception):
    pass


@contextmanager
def small_disk(folder: Path, size_bytes: int) -> Iterator[Path]:
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={size_bytes},mode=700", "tmpfs", str(folder)]
    try:
        subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        raise CannotMount("this user may not mount a tmpfs") from None
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", str(folder)], check=True)


def _fill(ballast: Path, free_share: float = 0) -> None:
    with ballast.open("ab", buffering=0) as file:
        try:
            while (usage := shutil.disk_usage(ballast)).free >= free_share * usage.total:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def _one_fill(daemon: Daemon, case: Case, visits: int, gently: bool) -> tuple[float, list[str]]:
    """Begins once the crawl has made so many visits. Returns how long it took to go on, and what is wrong."""
    directory, ballast = case.directory, case.directory.with_name("ballast")

    def has_paused(status: Row) -> bool:
        _fill(ballast)  # The crawl may have freed something.
        return bool(status["state"] == "paused" and status["paused_because"])

    before = wait_for(daemon, directory, "pages", lambda status: status["visits"] >= visits)
    if gently:
        _fill(ballast, _LOW_SHARE)
        wait_for(daemon, directory, "a pause before any write fails", lambda status: status["paused_because"])
    wait_for(daemon, directory, "a pause on a full disk", has_paused)
    time.sleep(_HELD_FULL_S)
    full = wait_for(daemon, directory, "the pause to hold", has_paused)
    ballast.unlink()
    freed = time.monotonic()
    wait_for(
        daemon,
        directory,
        "the crawl to go on",
        lambda status: status["state"] == "running" and status["visits"] > full["visits"],
    )
    return time.monotonic() - freed, losses(before, full)


def fill_and_free(case: Case, expected: Ending, has_reserve: bool) -> tuple[Row, list[str]]:
    """With a reserve, the first fill halts short of full until the crawl has paused. The others are sudden."""
    failures, waits_s = [], []
    with run_daemon(case.directory, case.settings) as daemon:
        for number in range(1, FILLS + 1):
            visits = expected.visits * number // (3 * FILLS)
            wait_s, lost = _one_fill(daemon, case, visits, gently=has_reserve and number == 1)
            waits_s.append(round(wait_s, 2))
            failures += lost
        daemon.stop()
    figures, wrong = case.judge(expected)
    return {"fills": FILLS, "went_on_after_s": waits_s} | figures, failures + wrong

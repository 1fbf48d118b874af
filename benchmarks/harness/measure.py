"""What a command costs, summed over all its processes. Linux only; one measurement at a time.

CPU time is the kernel's exact account. Memory is sampled, so a very short peak can be missed.
"""

import ctypes
import os
import resource
import select
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.harness.errors import BenchmarkError

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_GAP_S = 0.1
_PSS_GAP_S = 2.0
_STRAGGLER_WAIT_S = 5.0
# The starts of the names that tantivy gives its threads, which never hold the interpreter's lock.
_TANTIVY_THREADS = ("thrd-tantivy", "thread-tantivy", "merge_thread", "segment_updater", "docstore-compr")


@dataclass(frozen=True, slots=True)
class Measurement:
    wall_s: float
    cpu_s: float
    sampled_cpu_s: float  # Also has processes that nobody waits for, such as Ray's, bar their last 0.1 s.
    peak_rss_bytes: int  # Counts a shared page once for each process that maps it.
    peak_pss_bytes: int  # Divides a shared page among those processes.
    peak_anonymous_bytes: int  # The part of RSS that no file backs.
    stdout: str
    # The threads of the busiest process together, without tantivy's, and bar their last 0.1 s.
    # LevelDB's thread has no name of its own, so it is counted too.
    interpreter_cpu_s: float


def measure(
    command: Sequence[str], cwd: Path | None = None, timeout_s: float = 3600, ok: Sequence[int] = (0,)
) -> Measurement:
    """Run `command` to its end. If it overruns, or its status is not in `ok`, raise BenchmarkError."""
    # Orphans become our children, so that their CPU time reaches us too.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    tree = _Tree()
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        cpu_before_s, started = _reaped_cpu_s(), time.monotonic()
        process = subprocess.Popen(
            command, cwd=cwd, env=direct_environment(), stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        exited = os.pidfd_open(process.pid)
        try:
            while not select.select([exited], [], [], _SAMPLE_GAP_S)[0]:
                if time.monotonic() - started > timeout_s:
                    raise BenchmarkError(f"{_name(command)} took more than {timeout_s:g} s")
                tree.sample()
            wall_s = time.monotonic() - started
        finally:
            os.close(exited)
            process.kill()  # Does nothing if it has ended.
            process.wait()
            tree.reap()
        cpu_s = _reaped_cpu_s() - cpu_before_s
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode not in ok:
            raise BenchmarkError(
                f"{_name(command)} exited with {process.returncode}:\n{stderr.read()[-3000:]}"
            )
        return Measurement(
            wall_s,
            cpu_s,
            sum(tree.cpu_s.values()),
            tree.peak_rss,
            tree.peak_pss,
            tree.peak_anonymous,
            stdout.read(),
            max((sum(threads.values()) for threads in tree.thread_cpu_s.values()), default=0.0),
        )


def direct_environment() -> dict[str, str]:
    """Ours, less whatever would send requests to a proxy or change a crawler's settings."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("CRAWLERD_", "CRAWLEE_", "SCRAPY_"))
    }


class _Tree:
    """Our descendants, apart from those of the children that we had already (such as nginx)."""

    def __init__(self) -> None:
        self.peak_rss = self.peak_pss = self.peak_anonymous = 0
        self.cpu_s: dict[int, float] = {}
        self.thread_cpu_s: dict[int, dict[str, float]] = {}  # By process, then thread.
        self._earlier = set(_children(os.getpid()))
        self._pss_due = 0.0
        self._rss_at_pss = 0

    def pids(self) -> list[int]:
        pids = [pid for pid in _children(os.getpid()) if pid not in self._earlier]
        for pid in pids:
            pids += _children(pid)
        return pids

    def sample(self) -> None:
        pids = self.pids()
        for pid in pids:
            with suppress(psutil.NoSuchProcess):
                times = psutil.Process(pid).cpu_times()
                self.cpu_s[pid] = times.user + times.system
            self.thread_cpu_s.setdefault(pid, {}).update(_interpreter_threads(pid))
        rss, anonymous = _summed_bytes(pids, "status", "VmRSS:", "RssAnon:")
        self.peak_rss, self.peak_anonymous = max(self.peak_rss, rss), max(self.peak_anonymous, anonymous)
        # PSS makes the kernel walk the page tables, so it is read only after growth, or now and then.
        if rss > 1.02 * self._rss_at_pss or time.monotonic() > self._pss_due:
            self.peak_pss = max(self.peak_pss, *_summed_bytes(pids, "smaps_rollup", "Pss:"))
            self._rss_at_pss, self._pss_due = max(self._rss_at_pss, rss), time.monotonic() + _PSS_GAP_S

    def reap(self) -> None:
        """Wait for what the command left behind, and kill whatever lingers."""
        give_up = time.monotonic() + _STRAGGLER_WAIT_S
        while pids := self.pids():
            for pid in pids:
                with suppress(ChildProcessError, psutil.NoSuchProcess):
                    if time.monotonic() > give_up:
                        psutil.Process(pid).kill()
                    os.waitpid(pid, os.WNOHANG)
            time.sleep(0.01)


def _children(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):  # A process, or one of its threads, can end at any moment.
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return children


def _interpreter_threads(pid: int) -> dict[str, float]:
    """The CPU time of each live thread that is not tantivy's."""
    cpu_s = {}
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                stat = Path(f"/proc/{pid}/task/{thread}/stat").read_text()
                name, _, rest = stat.partition("(")[2].rpartition(")")
                if not name.startswith(_TANTIVY_THREADS):
                    user_ticks, system_ticks = rest.split()[11:13]
                    cpu_s[thread] = (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")
    return cpu_s


def _summed_bytes(pids: list[int], file: str, *fields: str) -> list[int]:
    totals = dict.fromkeys(fields, 0)
    for pid in pids:
        with suppress(OSError):
            for line in Path(f"/proc/{pid}/{file}").read_text().splitlines():
                if line.startswith(fields):
                    field, kib, _ = line.split()
                    totals[field] += int(kib) * 1024
    return list(totals.values())


def _reaped_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _name(command: Sequence[str]) -> str:
    return " ".join([Path(command[0]).name, *command[1:3]])

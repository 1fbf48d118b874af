"""What a call costs in this process and all below it, such as a command or a daemon."""

import resource
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

_ENOUGH_S = 0.25  # The kernel reports another process's CPU time in steps of 10 ms.


class Cost(NamedTuple):
    wall_ms: float
    cpu_ms: float


def cost_of(call: Callable[[], object], repeat: bool = True) -> Cost:
    """The mean of one call. A quick one is repeated, if that is allowed."""
    calls, cpu_before_s, started = 0, _others_cpu_s() + time.process_time(), time.perf_counter()
    while not calls or (repeat and time.perf_counter() - started < _ENOUGH_S):
        call()
        calls += 1
    wall_s = time.perf_counter() - started
    cpu_s = time.process_time() + _others_cpu_s() - cpu_before_s
    return Cost(1000 * wall_s / calls, 1000 * cpu_s / calls)


def _others_cpu_s() -> float:
    reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = reaped.ru_utime + reaped.ru_stime
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # Its own, and that of the children that it has reaped.
    return total

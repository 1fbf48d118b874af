"""The limits and the interpreter settings of a process that runs an engine."""

import ctypes
import gc
import resource
import sys

from crawlerd.settings.schema import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def allow_many_files() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def tune_process() -> None:
    allow_many_files()
    sys.setswitchinterval(0.001)  # So that a commit in progress does not keep the loop waiting.
    gc.freeze()
    gc.set_threshold(50_000)
    # By default glibc raises these two thresholds as it runs. Each malloc arena then keeps the memory that a
    # finished tantivy thread has freed. Fixed thresholds give that memory back to the system.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, MIB)
        mallopt(_M_TRIM_THRESHOLD, 4 * MIB)
        # tantivy starts new threads at each commit. In arenas of their own, they could not reuse what others have freed.
        mallopt(_M_ARENA_MAX, 2)

"""The limits and the interpreter settings of a process that runs an engine."""

import ctypes
import gc
import resource
import sys

from crawlerd.config import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def allow_many_files() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def tune_process() -> None:
    allow_many_files()
    sys.setswitchinterval(0.001)  # So that a commit in progress does not keep the loop waiting.
    gc.freeze()
    gc.set_threshold(50_000)
    # Left to itself, glibc raises both until each of its arenas keeps the large tables of an ended tantivy thread.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, MIB)
        mallopt(_M_TRIM_THRESHOLD, 4 * MIB)

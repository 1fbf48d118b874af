"""The limits and the interpreter settings of a process that runs an engine."""

import gc
import resource
import sys


def tune_process() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    sys.setswitchinterval(0.001)  # So that a commit in progress does not keep the loop waiting.
    gc.freeze()
    gc.set_threshold(50_000)

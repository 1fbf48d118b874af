"""Measuring and killing a tree of processes. Chromium starts a session of its own, so no process group covers it."""

from contextlib import suppress

import psutil

_MAX_ROUNDS = 50


def memory_bytes(root: psutil.Process) -> int:
    """What the tree holds beyond its programs' files: private pages, shared memory and swap."""
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(OSError), open(f"/proc/{process.pid}/status", "rb") as status:
            sizes = [line for line in status if line.startswith((b"RssAnon:", b"RssShmem:", b"VmSwap:"))]
            total += 1024 * sum(int(line.split()[1]) for line in sizes)
    return total


def kill_below(root: psutil.Process) -> None:
    """It takes several rounds, since a process may start another before it is killed."""
    for _ in range(_MAX_ROUNDS):
        living = [process for process in root.children(recursive=True) if _is_alive(process)]
        if not living:
            return
        for process in living:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False

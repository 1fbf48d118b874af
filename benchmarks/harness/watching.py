"""Asking a crawl questions, for the benchmarks that try to wear it down."""

import fnmatch
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from benchmarks.harness.daemon import Daemon
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import direct_environment

Row = dict[str, Any]
_PATIENCE_S = 60.0


def ask(directory: Path, operation: str, **arguments: object) -> Any:
    """One operation of the daemon's control socket."""
    with closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(_PATIENCE_S)
        connection.sock.connect(str(directory / "control.sock"))
        connection.request("POST", f"/{operation}", json.dumps(arguments).encode())
        response = connection.getresponse()
        answer = json.loads(response.read())
    if response.status != 200:
        raise BenchmarkError(f"/{operation} failed: {answer['error']}")
    return answer


def wait_for(
    daemon: Daemon,
    directory: Path,
    what: str,
    reached: Callable[[Row], object],
    patience_s: float = _PATIENCE_S,
) -> Row:
    """The first status that `reached` accepts. The daemon may still be starting, but must not end."""
    give_up, status = time.monotonic() + patience_s, None
    while time.monotonic() < give_up:
        try:
            status = dict(ask(directory, "status"))
        except (OSError, http.client.HTTPException):
            daemon.sample()
        else:
            if reached(status):
                return status
        time.sleep(0.03)
    raise BenchmarkError(f"waited {patience_s:g} s for {what}; the last status was {status}")


def verify(directory: Path, settings: Sequence[str]) -> list[str]:
    """What `crawlerd verify` finds wrong: at most ten lines, and none if it passes."""
    command = [sys.executable, "-m", "crawlerd", "verify", "--dir", str(directory)]
    command += [f"--set={pair}" for pair in settings]
    done = subprocess.run(command, env=direct_environment(), capture_output=True, text=True, timeout=600)
    lines = (done.stdout + done.stderr).splitlines()[:10] or [f"exit status {done.returncode}"]
    return [f"verify: {line}" for line in lines] if done.returncode else []


def size_bytes(directory: Path, pattern: str = "*") -> int:
    """Of the files whose names match the pattern. Files may come and go meanwhile."""
    total = 0
    for folder, _, names in os.walk(directory):
        for name in fnmatch.filter(names, pattern):
            with suppress(FileNotFoundError):
                total += Path(folder, name).stat().st_size
    return total


def conclude(failures: Sequence[str], *written: Path) -> int:
    """Print the verdict, and return the exit status."""
    for failure in failures:
        print("FAILED:", failure)
    print("Failed." if failures else "Passed.", "Wrote", " and ".join(map(os.path.relpath, written)))
    return int(bool(failures))

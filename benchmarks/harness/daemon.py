"""A `crawlerd run`, watched from outside."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import direct_environment, measure

_PATIENCE_S = 60.0


def _command(name: str, directory: Path, settings: Sequence[str]) -> list[str]:
    options = [f"--set={pair}" for pair in settings]
    return [sys.executable, "-m", "crawlerd", name, "--dir", str(directory), *options]


def inject(seeds: Path, count: int, directory: Path, settings: Sequence[str]) -> dict[str, float]:
    """Run `crawlerd inject` on a file of `count` new URLs. The rate includes its start-up."""
    cost = measure([*_command("inject", directory, settings), "--json", str(seeds)])
    if (added := json.loads(cost.stdout)["added"]) != count:
        raise BenchmarkError(f"crawlerd inject added {added:,} of {count:,} URLs")
    return {
        "urls_per_s": count / cost.wall_s,
        "wall_s": cost.wall_s,
        "cpu_s": cost.cpu_s,
        "peak_anonymous_mb": cost.peak_anonymous_bytes / 1e6,
    }


class Daemon:
    def __init__(self, directory: Path, settings: Sequence[str], output: IO[str]) -> None:
        self.started = time.monotonic()
        self.anonymous_bytes = 0  # At the latest `sample`.
        self.peak_anonymous_bytes = 0  # Of all its processes together, over the calls of `sample`.
        self._directory, self._output = directory, output
        self._process = subprocess.Popen(
            _command("run", directory, settings),
            env=direct_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def sample(self) -> float:
        """Note its memory, and return the CPU time of its live processes. Raises if it has ended."""
        if self._process.poll() is not None:
            raise self._failure(f"exited with {self._process.returncode}")
        main, anonymous, cpu_s = psutil.Process(self._process.pid), 0, 0.0
        for process in [main, *main.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                anonymous += memory.rss - memory.shared  # The kernel's RssAnon.
                cpu_s += sum(process.cpu_times()[:2])
        self.anonymous_bytes = anonymous
        self.peak_anonymous_bytes = max(self.peak_anonymous_bytes, anonymous)
        return cpu_s

    def status(self) -> dict[str, Any]:
        """`GET /status`, on a new connection. Any thread may ask."""
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(_PATIENCE_S)
            try:
                connection.sock.connect(str(self._directory / "control.sock"))
                connection.request("GET", "/status")
                response = connection.getresponse()
                body = response.read()
            except (OSError, http.client.HTTPException) as error:
                raise self._failure(f"gave no status ({error})") from None
        if response.status != 200:
            raise self._failure(f"answered /status with {response.status}")
        return dict(json.loads(body))

    def stop(self) -> None:
        self._process.terminate()
        try:
            if status := self._process.wait(_PATIENCE_S):
                raise self._failure(f"exited with {status}")
        except subprocess.TimeoutExpired:
            raise self._failure(f"did not stop within {_PATIENCE_S:g} s") from None

    def kill(self) -> None:
        """`kill -9`, of its workers too. Does nothing if it has ended."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _failure(self, what: str) -> BenchmarkError:
        self._output.seek(0)
        return BenchmarkError(f"crawlerd run {what}:\n{self._output.read()[-3000:]}")


@contextmanager
def run_daemon(directory: Path, settings: Sequence[str]) -> Iterator[Daemon]:
    """It is killed on the way out, unless it has been stopped."""
    with tempfile.TemporaryFile("a+", errors="replace") as output:
        daemon = Daemon(directory, settings, output)
        try:
            yield daemon
        finally:
            daemon.kill()

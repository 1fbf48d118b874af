"""The command lines of crawlerd and wget, as the benchmarks run them."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.errors import BenchmarkError


def crawlerd_command(directory: Path, *arguments: str) -> list[str]:
    return [sys.executable, "-m", "crawlerd", *arguments, "--dir", str(directory)]


def crawlerd_crawl(
    seeds: Sequence[str], directory: Path, *options: str, delay_s: float = 0, settings: Sequence[str] = ()
) -> list[str]:
    """Each of `settings` is "key=value"."""
    command = crawlerd_command(directory, "crawl", *seeds)
    return [*command, "--delay", f"{delay_s:g}", "--json", *options, *(f"--set={pair}" for pair in settings)]


def run_crawl(seeds: Sequence[str], directory: Path, settings: Sequence[str] = ()) -> None:
    done = subprocess.run(crawlerd_crawl(seeds, directory, settings=settings), capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"the crawl of {seeds[0]} failed: {done.stderr}")


def wget_crawl(seeds: Sequence[str], directory: Path) -> list[str]:
    """It follows <a> links, stays on the seeds' hosts and keeps nothing. Run it with WGET_OK."""
    if shutil.which("wget") is None:
        raise BenchmarkError("this benchmark needs wget: sudo apt-get install wget")
    return [
        "wget", "--no-config", "--no-proxy", "--no-hsts", "--quiet", "--recursive", "--level=inf",
        "--follow-tags=a", "--delete-after", f"--directory-prefix={directory}", *seeds,
    ]  # fmt: skip


WGET_OK = (0, 8)  # 8 is for a 404, and the sites have broken links.

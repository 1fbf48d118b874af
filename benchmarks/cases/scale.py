"""One size of the scale benchmark: filling its crawl directory, and one run on it."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.fixtures.live_web import MAX_HOSTS, Spec, Web
from benchmarks.harness.daemon import inject, run_daemon
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.window import Watch

Figures = dict[str, float]
_WARM_UP_PAGES = 3000
_MAX_WARM_UP_S = 20.0
_MAX_FIRST_PAGE_S = 300.0


@dataclass(frozen=True, slots=True)
class Case:
    urls: int
    hosts: int

    @classmethod
    def spread(cls, urls: int, urls_per_host: int) -> "Case":
        return cls(urls, min(math.ceil(urls / urls_per_host), MAX_HOSTS))

    @property
    def name(self) -> str:
        return f"{self.urls:,} on {self.hosts:,} host{'s' * (self.hosts > 1)}"

    @property
    def spec(self) -> Spec:
        """Half of each host's pages are injected, so a crawl finds new URLs, but cannot outgrow its size."""
        return Spec(self.hosts, 2 * math.ceil(self.urls / self.hosts), names=True)

    def seeds(self, scattered: bool) -> Iterator[tuple[int, int]]:
        """Each one's host and page: host by host, or with neighbours far apart."""
        stride = int(self.urls * 0.618) + 1 if scattered else 1
        while math.gcd(stride, self.urls) > 1:
            stride += 1
        each = self.urls // self.hosts
        for step in range(self.urls):
            number = step * stride % self.urls
            extra = number - each * self.hosts
            yield divmod(number, each) if extra < 0 else (extra, each)


def fill(case: Case, web: Web, directory: Path, settings: Sequence[str], scattered: bool) -> Figures:
    seeds = directory.with_suffix(".txt")
    with seeds.open("w") as file:
        file.writelines(f"{web.pages.url(host, page)}\n" for host, page in case.seeds(scattered))
        file.flush()
        os.fsync(file.fileno())  # Or inject's first sync could pay for it.
    figures = inject(seeds, case.urls, directory, [*web.settings, *settings])
    seeds.unlink()
    return figures | {"disk_mb": sum(path.stat().st_size for path in directory.rglob("*")) / 1e6}


def run_once(web: Web, directory: Path, settings: Sequence[str], window_s: float) -> Figures:
    """Start, measure a window, `kill -9` at full speed, start again, and stop cleanly."""
    settings = [*web.settings, *settings]
    web.log.take()
    with run_daemon(directory, settings) as daemon:
        clean = Watch(daemon, web)
        _wait_for_first_page(clean)
        clean.wait_for_pages(_WARM_UP_PAGES, clean.first_s(page=True) + _MAX_WARM_UP_S)
        window = clean.window(window_s)
        if not (window.pages_per_s and daemon.status()["by_status"].get("unfetched")):
            raise BenchmarkError("a crawl ran dry: make it larger, or the runs fewer or shorter")
    web.log.take()
    with run_daemon(directory, settings) as restarted:
        crashed = Watch(restarted, web)
        _wait_for_first_page(crashed)
        restarted.stop()
    return asdict(window) | {
        "peak_anonymous_mb": max(daemon.peak_anonymous_bytes, restarted.peak_anonymous_bytes) / 1e6,
        "first_request_s": clean.first_s(page=False),
        "first_page_s": clean.first_s(page=True),
        "first_request_after_kill_s": crashed.first_s(page=False),
        "first_page_after_kill_s": crashed.first_s(page=True),
    }


def _wait_for_first_page(watch: Watch) -> None:
    watch.wait_for_pages(1, _MAX_FIRST_PAGE_S)
    if math.isinf(watch.first_s(page=True)):
        raise BenchmarkError(f"crawlerd fetched no page within {_MAX_FIRST_PAGE_S:g} s")

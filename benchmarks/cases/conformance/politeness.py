"""By nginx's log: one request at a time to a host, the delay between them, and nothing banned."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.cases.conformance import Verdict
from benchmarks.fixtures.sites import GIT, POSTGRESQL, PYTHON, Host, serve
from benchmarks.harness.access_log import Request
from benchmarks.harness.commands import crawlerd_crawl
from benchmarks.harness.measure import measure

DELAY_MS, CRAWL_DELAY_MS = 20, 50
LOG_RESOLUTION_MS = 1
MAX_PAGES = 900
# Each front page links into what is banned. Only Python's links into a folder.
BANNED = {PYTHON: "/library/", POSTGRESQL: "/sql", GIT: "/git-r"}
_MIN_REQUESTS = 20  # With fewer, a host's log would prove little.


def check(folder: Path) -> Iterator[Verdict]:
    with serve(mirrors=2, robots=_robots) as served:
        options = ("--max-pages", str(MAX_PAGES))
        measure(crawlerd_crawl(served.seeds, folder / "crawl", *options, delay_s=DELAY_MS / 1000))
        log = sorted(served.log.take(), key=lambda request: request.start_ms)
    for host in served.hosts:
        yield judge(host, [request for request in log if request.address == host.address])


def judge(host: Host, requests: list[Request]) -> Verdict:
    """`requests` are the host's, in the order in which they started."""
    delay_ms = CRAWL_DELAY_MS if _has_crawl_delay(host) else DELAY_MS
    gaps = [(later.start_ms - earlier.end_ms, later.path) for earlier, later in pairwise(requests)]
    problems = [
        f"{path} overlapped the request before it" if gap_ms < 0 else f"{path} came after only {gap_ms} ms"
        for gap_ms, path in gaps
        if gap_ms < delay_ms - LOG_RESOLUTION_MS
    ]
    problems += [
        f"{request.path} is banned" for request in requests if request.path.startswith(BANNED[host.site])
    ]
    if len(requests) < _MIN_REQUESTS:
        problems.append("too few requests to judge by")
    elif requests[0].path != "/robots.txt":
        problems.append(f"{requests[0].path} was requested before robots.txt")
    least_ms = min((gap_ms for gap_ms, _ in gaps), default=0)
    return Verdict(
        f"{host.address}: {len(requests)} requests, one at a time, {delay_ms} ms apart "
        f"(least gap {least_ms} ms), none under {BANNED[host.site]}",
        problems,
    )


def _has_crawl_delay(host: Host) -> bool:
    return host.site is PYTHON and host.mirror == 0


def _robots(host: Host) -> str:
    delay = f"Crawl-delay: {CRAWL_DELAY_MS / 1000}\n" if _has_crawl_delay(host) else ""
    return f"User-agent: *\nDisallow: {BANNED[host.site]}\n{delay}"

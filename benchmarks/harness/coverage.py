"""Which pages a crawl should fetch, which it did, and whether crawlerd indexed them.

A page is an address and a path that gave HTML with status 200. It counts once, however often it
was fetched. Other answers (robots.txt, 404s, downloads) cost a crawler time and earn it nothing.
"""

import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import crawlerd
from benchmarks.fixtures.sites import Host, Served
from benchmarks.harness.access_log import Request
from benchmarks.harness.commands import WGET_OK, wget_crawl
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.measure import measure
from crawlerd.api.client import Client
from crawlerd.operations.table import Search
from crawlerd.store.lasting_settings import SettingsSource

Page = tuple[str, str]


def fetched_pages(requests: Iterable[Request]) -> Counter[Page]:
    return Counter((request.address, request.path) for request in requests if request.is_page)


def reachable_pages(served: Served) -> set[Page]:
    """What wget reaches on the first mirror of each site, for every mirror. It warms the page cache too."""
    firsts = {host.site: host for host in served.hosts if host.mirror == 0}
    served.log.take()
    with tempfile.TemporaryDirectory(prefix="bench-wget-") as folder:
        measure(wget_crawl([host.seed for host in firsts.values()], Path(folder)), ok=WGET_OK)
    found = fetched_pages(served.log.take())
    if empty := [site.name for site, host in firsts.items() if (host.address, site.front_page) not in found]:
        raise BenchmarkError(f"wget got no page from: {', '.join(empty)}")
    return {
        (host.address, path)
        for host in served.hosts
        for address, path in found
        if address == firsts[host.site].address
    }


def spell(pages: Iterable[Page]) -> list[str]:
    return [address + path for address, path in sorted(pages)]


def searchable_count(directory: Path, host: Host) -> int:
    with Client(SettingsSource(directory)) as client:
        return client.call(Search(f"host:{host.address}", limit=1)).total


def index_problems(directory: Path, hosts: Iterable[Host], pages: Iterable[Page]) -> list[str]:
    """Empty if each of `pages` was fetched by its status, and the index has as many hits as such records."""
    with crawlerd.open_crawl(directory) as crawl:
        fetched = {
            url for url, record in crawl.crawldb.items() if record.status in ("fetched", "notmodified")
        }
    by_address = {host.address: host for host in hosts}
    urls = (by_address[address].url(path) for address, path in sorted(pages))
    problems = [f"{url} was served, but its status is not `fetched`" for url in urls if url not in fetched]
    for host in by_address.values():
        expected = sum(url.startswith(host.url("/")) for url in fetched)
        if (found := searchable_count(directory, host)) != expected:
            problems.append(f"{host.address}: {expected} records are fetched, but {found} are searchable")
    return problems

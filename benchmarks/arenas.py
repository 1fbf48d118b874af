"""Webs that nginx serves and whose whole graph is known, and the order in which crawlerd fetches them."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import numpy as np
from lxml import html

from benchmarks.access_log import AccessLog
from benchmarks.commands import crawlerd_crawl
from benchmarks.errors import BenchmarkError
from benchmarks.graphs import Links, link_matrix, reachable, targets_of
from benchmarks.measure import measure
from benchmarks.pages import Page
from benchmarks.sites import Host, Site, serve
from benchmarks.webs import Web


@dataclass(frozen=True, slots=True)
class Arena:
    pages: list[Page]  # All that the seeds lead to.
    links: Links  # Among those.
    seeds: list[str]
    settings: list[str]
    log: AccessLog

    def fetch_order(self, budget: int, delay_s: float, settings: Sequence[str]) -> list[Page | None]:
        """A new crawl's requests, robots.txt aside. None is one that gave no new page, such as a 404."""
        with tempfile.TemporaryDirectory(prefix="bench-order-") as folder:
            directory, limit = Path(folder, "crawl"), f"--max-pages={budget}"
            settings = [*self.settings, *settings]
            measure(crawlerd_crawl(self.seeds, directory, limit, delay_s=delay_s, settings=settings))
        known, unseen = set(self.pages), set(self.pages)
        order: list[Page | None] = []
        for request in self.log.take():
            page = request.address, request.path
            if request.is_page and page not in known:
                raise BenchmarkError(f"crawlerd fetched {''.join(page)}, which is not in the graph")
            if request.path != "/robots.txt":
                order.append(page if request.is_page and page in unseen else None)
                unseen.discard(page)
        if len(order) != budget:
            raise BenchmarkError(f"crawlerd made {len(order)} page requests, not {budget}")
        return order


@contextmanager
def documentation(site: Site) -> Iterator[Arena]:
    """The graph is read from the site's files."""
    with serve(sites=[site]) as served:
        [host] = served.hosts
        paths, numbers, edges = [site.front_page], {site.front_page: 0}, []
        for source, path in enumerate(paths):
            for target in _linked_pages(host, path):
                if target not in numbers:
                    numbers[target] = len(paths)
                    paths.append(target)
                edges.append((source, numbers[target]))
        links = link_matrix(len(paths), *np.array(edges).T)
        yield Arena([(host.address, path) for path in paths], links, served.seeds, [], served.log)


def _linked_pages(host: Host, path: str) -> Iterator[str]:
    hrefs = html.parse(_file(host.site, path)).xpath("//a[not(contains(@rel, 'nofollow'))]/@href")
    for href in dict.fromkeys(href.partition("#")[0].strip() for href in hrefs):
        url = urljoin(host.url(path), href)
        file = _file(host.site, urlsplit(url).path)
        if url.startswith(host.url("/")) and file.suffix == ".html" and file.is_file():
            yield url.removeprefix(host.url(""))


def _file(site: Site, path: str) -> Path:
    return site.root / unquote(urlsplit(path).path + "index.html" * path.endswith("/")).lstrip("/")


@contextmanager
def generated(web: Web, seeds: list[int], texts: Sequence[str]) -> Iterator[tuple[Arena, list[Page]]]:
    """Gives the arena, and the place of each of the web's pages, even those that the seeds do not lead to."""
    # Ties in sort value are broken by URL, so a name must say nothing of a page's place in its host.
    paths = [f"/{number}.html" for number in np.random.default_rng(0).permutation(len(web.hosts))]
    with tempfile.TemporaryDirectory(prefix="bench-web-") as folder:
        root = Path(folder)
        root.chmod(0o755)
        sites = [Site("generated", "", root, paths[front]) for front in web.front_pages]
        for site in sites:  # Pages cannot be written until their hosts have ports.
            _file(site, site.front_page).touch()
        with serve(sites=sites) as served:
            hosts = [served.hosts[number] for number in web.hosts]
            urls = [host.url(path) for host, path in zip(hosts, paths, strict=True)]
            for page, (host, path, text) in enumerate(zip(hosts, paths, texts, strict=True)):
                anchors = "".join(f'<a href="{urls[target]}"></a>' for target in targets_of(web.links, page))
                file = _file(host.site, path)
                file.write_text(f"<!doctype html><title>{page}</title><p>{text}</p>{anchors}")
                file.chmod(0o644)
            settings = [
                "scope.mode=web",
                "agent.contact=benchmark@example.org",
                f"fetch.allow_networks={json.dumps([f'{host.address}/32' for host in served.hosts])}",
            ]
            places = [(host.address, path) for host, path in zip(hosts, paths, strict=True)]
            kept = reachable(web.links, seeds)
            pages, links = [places[page] for page in kept], web.links[kept][:, kept]
            yield Arena(pages, links, [urls[seed] for seed in seeds], settings, served.log), places

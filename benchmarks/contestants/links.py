"""Link extraction and deduplication for the Scrapy and Crawlee spiders, cheaper than their own."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urljoin

from lxml import etree

HREFS = etree.XPath("//a/@href", smart_strings=False)


class LinkFilter:
    """Gives each URL once, and only if it is on the origin of the page that links to it."""

    def __init__(self, seeds: Iterable[str]) -> None:
        self._seen = set(seeds)
        self._resolved: set[tuple[str, str]] = set()

    def new_links(self, page_url: str, root: Any) -> list[str]:
        return self.new_among(page_url, HREFS(root))

    def new_among(self, page_url: str, hrefs: Iterable[str]) -> list[str]:
        origin = page_url[: page_url.index("/", len("https://")) + 1]
        folder = page_url.partition("?")[0].rpartition("/")[0]
        links = []
        for href in dict.fromkeys(href.partition("#")[0] for href in hrefs):
            # urljoin is slow, and a link means the same on every page of a folder, unless it is a bare query.
            key = (page_url if href.startswith("?") else folder, href)
            if not href or key in self._resolved:
                continue
            self._resolved.add(key)
            try:
                url = urljoin(page_url, href.strip())
            except ValueError:
                continue
            if url.startswith(origin) and url not in self._seen:
                self._seen.add(url)
                links.append(url)
        return links

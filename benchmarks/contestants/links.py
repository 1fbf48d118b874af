"""Link extraction and deduplication for the Scrapy and Crawlee spiders, cheaper than their own."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urljoin

from lxml import etree

_HREFS = etree.XPath("//a/@href", smart_strings=False)


class LinkFilter:
    """Gives each URL once, and only if it is on the origin of the page that links to it."""

    def __init__(self, seeds: Iterable[str]) -> None:
        self._seen = set(seeds)
        self._resolved: set[tuple[str, str]] = set()

    def new_links(self, page_url: str, root: Any) -> list[str]:
        origin = page_url[: page_url.index("/", len("http://")) + 1]
        folder = page_url.partition("?")[0].rpartition("/")[0]
        links = []
        for href in dict.fromkeys(href.partition("#")[0] for href in _HREFS(root)):
            # urljoin is slow, and a link means the same on every page of a folder, unless it is a bare query.
            key = (page_url if href.startswith("?") else folder, href)
            if not href or key in self._resolved:
                continue
            self._resolved.add(key)
            url = urljoin(page_url, href.strip())
            if url.startswith(origin) and url not in self._seen:
                self._seen.add(url)
                links.append(url)
        return links

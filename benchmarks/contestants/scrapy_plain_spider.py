"""Scrapy as it is usually tuned: an XPath spider with Scrapy's own URL joining and duplicate filter.

It has the same stripped-down settings as the other Scrapy spider, and stores nothing. Arguments: the seeds.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response

from benchmarks.contestants.scrapy_spider import SETTINGS


class XPathSpider(Spider):
    name = "xpath"

    def __init__(self, seeds: list[str]) -> None:
        super().__init__()
        self._seeds = seeds
        self._origins = tuple(f"http://{urlsplit(seed).netloc}/" for seed in seeds)

    async def start(self) -> AsyncIterator[Request]:
        for seed in self._seeds:
            yield Request(seed)

    def parse(self, response: Response) -> Iterator[Request]:
        if response.status == 200 and isinstance(response, HtmlResponse):
            hrefs = {href.partition("#")[0] for href in response.xpath("//a/@href").getall()}
            urls = (response.urljoin(href) for href in hrefs if href)
            yield from (Request(url) for url in urls if url.startswith(self._origins))


if __name__ == "__main__":
    process = AsyncCrawlerProcess(
        {key: value for key, value in SETTINGS.items() if key != "DUPEFILTER_CLASS"}
    )
    process.crawl(XPathSpider, seeds=sys.argv[1:])
    process.start()

"""Scrapy at its fastest: it follows links, obeys robots.txt and stores nothing. Arguments: the seeds."""

import sys
from collections.abc import AsyncIterator, Iterator

from parsel import Selector
from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response

from benchmarks.contestants.links import LinkFilter

SETTINGS = {
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "CONCURRENT_REQUESTS": 16,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
    "COOKIES_ENABLED": False,
    "DOWNLOADER_MIDDLEWARES_BASE": {"scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": 100},
    "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter",
    "EXTENSIONS_BASE": {},
    "LOG_LEVEL": "ERROR",
    "ROBOTSTXT_OBEY": True,
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 50_000_000,
    "SPIDER_MIDDLEWARES_BASE": {},
    "STATS_CLASS": "scrapy.statscollectors.DummyStatsCollector",
    "TWISTED_REACTOR_ENABLED": False,  # Fetches with aiohttp, which is faster.
}


class LinkSpider(Spider):
    name = "links"

    def __init__(self, seeds: list[str]) -> None:
        super().__init__()
        self._seeds, self._links = seeds, LinkFilter(seeds)

    async def start(self) -> AsyncIterator[Request]:
        for seed in self._seeds:
            yield Request(seed)

    def parse(self, response: Response) -> Iterator[Request]:
        if response.status == 200 and isinstance(response, HtmlResponse):
            # `response.selector` makes a cycle, which keeps each tree in memory until a collection.
            root = Selector(body=response.body, type="html").root
            yield from map(Request, self._links.new_links(response.url, root))


if __name__ == "__main__":
    process = AsyncCrawlerProcess(SETTINGS)
    process.crawl(LinkSpider, seeds=sys.argv[1:])
    process.start()

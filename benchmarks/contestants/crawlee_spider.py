"""Crawlee at its fastest: it follows links, obeys robots.txt and stores nothing. Arguments: the seeds.

Crawlee sends no telemetry unless `crawlee.otel` is set up, which this does not do.
"""

import sys

import uvloop
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.http_clients import ImpitHttpClient

from benchmarks.contestants.crawlee_options import fastest_options
from benchmarks.contestants.links import LinkFilter

CONCURRENCY = 32


async def crawl(seeds: list[str]) -> None:
    links = LinkFilter(seeds)

    async def follow(context: ParselCrawlingContext) -> None:
        is_html = context.http_response.headers.get("content-type", "").startswith("text/html")
        if is_html and (urls := links.new_links(context.request.url, context.selector.root)):
            await context.add_requests(urls)

    crawler = ParselCrawler(
        request_handler=follow,
        http_client=ImpitHttpClient(browser=None, follow_redirects=False, persist_cookies_per_session=False),
        **fastest_options(CONCURRENCY),
    )
    await crawler.run(seeds)


if __name__ == "__main__":
    uvloop.run(crawl(sys.argv[1:]))

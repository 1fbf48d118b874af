"""Crawlee at its fastest: it follows links, obeys robots.txt and stores nothing. Arguments: the seeds.

Crawlee sends no telemetry unless `crawlee.otel` is set up, which this does not do.
"""

import sys
from datetime import timedelta

import uvloop
from crawlee import ConcurrencySettings
from crawlee.configuration import Configuration
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient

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
        # Left alone, the autoscaler holds back when the machine is busy, as it is meant to be here.
        configuration=Configuration(
            max_used_cpu_ratio=1.0, max_used_memory_ratio=1.0, max_event_loop_delay=timedelta(minutes=1)
        ),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=CONCURRENCY, desired_concurrency=CONCURRENCY, max_concurrency=CONCURRENCY
        ),
        configure_logging=False,
        http_client=ImpitHttpClient(browser=None, follow_redirects=False, persist_cookies_per_session=False),
        max_request_retries=0,
        respect_robots_txt_file=True,
        retry_on_blocked=False,
        storage_client=MemoryStorageClient(),
        use_session_pool=False,
    )
    await crawler.run(seeds)


if __name__ == "__main__":
    uvloop.run(crawl(sys.argv[1:]))

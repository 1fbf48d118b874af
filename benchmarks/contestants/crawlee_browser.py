"""Crawlee's PlaywrightCrawler at its fastest. Arguments: the browser and the seeds. It prints the pages' texts as JSON.

It is told which element to wait for, obeys robots.txt and stores nothing. Its pages share one context and its cache,
and its Chromium has the switches with which crawlerd saves work.
Chromium looks up its maker's hosts as it starts, so this runs only in a network namespace.
"""

import json
import os
import sys
from datetime import timedelta

import uvloop
from crawlee import ConcurrencySettings
from crawlee.configuration import Configuration
from crawlee.crawlers import PlaywrightCrawler, PlaywrightCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient

from benchmarks.contestants.links import LinkFilter
from benchmarks.harness import namespace
from crawlerd.features.render.switches import FRUGAL

CONCURRENCY = 4
# One round trip waits for the content and takes it, which is cheaper than `wait_for_selector` and `enqueue_links`.
_CONTENT = """async () => {
  while (!document.querySelector("main p")) await new Promise(requestAnimationFrame);
  return [document.body.innerText, [...document.links].map(link => link.href)];
}"""


async def crawl(browser: str, seeds: list[str]) -> list[str]:
    links = LinkFilter(seeds)
    texts = []

    async def follow(context: PlaywrightCrawlingContext) -> None:
        text, hrefs = await context.page.evaluate(_CONTENT)
        texts.append(text)
        if urls := links.new_among(context.request.url, hrefs):
            await context.add_requests(urls)

    crawler = PlaywrightCrawler(
        request_handler=follow,
        browser_launch_options={
            "executable_path": browser,
            "args": FRUGAL,
            "chromium_sandbox": os.geteuid() != 0,
        },
        # Left alone, the autoscaler holds back when the machine is busy, as it is meant to be here.
        configuration=Configuration(
            max_used_cpu_ratio=1.0, max_used_memory_ratio=1.0, max_event_loop_delay=timedelta(minutes=1)
        ),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=CONCURRENCY, desired_concurrency=CONCURRENCY, max_concurrency=CONCURRENCY
        ),
        configure_logging=False,
        fingerprint_generator=None,
        goto_options={"wait_until": "domcontentloaded"},
        http_client=ImpitHttpClient(browser=None),
        max_request_retries=0,
        respect_robots_txt_file=True,
        retry_on_blocked=False,
        storage_client=MemoryStorageClient(),
        use_session_pool=False,
    )
    await crawler.run(seeds)
    return texts


if __name__ == "__main__":
    if not namespace.is_inside():
        sys.exit("this runs only in a network namespace: run benchmarks.render")
    print(json.dumps(uvloop.run(crawl(sys.argv[1], sys.argv[2:]))))

"""Crawlee's PlaywrightCrawler at its fastest. Arguments: the browser and the seeds. It prints the pages' texts as JSON.

It is told which element to wait for, obeys robots.txt and stores nothing. Its pages share one context and its cache,
and its Chromium has the switches with which crawlerd saves work.
Chromium looks up its maker's hosts as it starts, so this runs only in a network namespace.
"""

import json
import os
import sys

import uvloop
from crawlee.crawlers import PlaywrightCrawler, PlaywrightCrawlingContext
from crawlee.http_clients import ImpitHttpClient

from benchmarks.contestants.crawlee_options import fastest_options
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
        fingerprint_generator=None,
        goto_options={"wait_until": "domcontentloaded"},
        http_client=ImpitHttpClient(browser=None),
        **fastest_options(CONCURRENCY),
    )
    await crawler.run(seeds)
    return texts


if __name__ == "__main__":
    if not namespace.is_inside():
        sys.exit("this runs only in a network namespace: run benchmarks.render")
    print(json.dumps(uvloop.run(crawl(sys.argv[1], sys.argv[2:]))))

"""What users assemble in crawlerd's place: Scrapy, trafilatura on every core, and SQLite with full-text search.

Scrapy has the settings of `scrapy_spider`, and also takes gzip and checks certificates. Each page is
parsed once, in a worker, which finds its links, extracts its main text and compresses it.
"""

import argparse
import asyncio
import multiprocessing
import os
import sqlite3
import zlib
from collections.abc import AsyncIterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import trafilatura
from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response

from benchmarks.contestants import scrapy_spider
from benchmarks.contestants.links import HREFS, LinkFilter

SETTINGS = scrapy_spider.SETTINGS | {
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "DOWNLOADER_MIDDLEWARES": {"scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": 590},
}
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE pages (url TEXT PRIMARY KEY, html BLOB);
CREATE VIRTUAL TABLE search USING fts5 (url UNINDEXED, title, text);
"""
_PAGES_PER_COMMIT = 200


def extract(html: str, fast: bool) -> tuple[list[str], str, str, bytes]:
    """A page's links, title, main text and compressed HTML."""
    compressed = zlib.compress(html.encode(), 1)
    tree = trafilatura.load_html(html)
    if tree is None:
        return [], "", "", compressed
    hrefs = HREFS(tree)
    title = tree.findtext(".//title", "")
    return hrefs, title, trafilatura.extract(tree, fast=fast, include_comments=False) or "", compressed


class StoringSpider(Spider):
    name = "storing"

    def __init__(self, seeds: list[str], workers: Executor, database: sqlite3.Connection, fast: bool) -> None:
        super().__init__()
        self._seeds = seeds
        self._links = LinkFilter(seeds)
        self._workers = workers
        self._database = database
        self._fast = fast
        self._stored = 0

    async def start(self) -> AsyncIterator[Request]:
        for seed in self._seeds:
            yield Request(seed)

    async def parse(self, response: Response) -> list[Request]:
        if response.status != 200 or not isinstance(response, HtmlResponse):
            return []
        extracted = self._workers.submit(extract, response.text, self._fast)
        hrefs, title, text, compressed = await asyncio.wrap_future(extracted)
        self._database.execute("INSERT INTO pages VALUES (?, ?)", (response.url, compressed))
        self._database.execute("INSERT INTO search VALUES (?, ?, ?)", (response.url, title, text))
        self._stored += 1
        if self._stored % _PAGES_PER_COMMIT == 0:
            self._database.commit()
        return [Request(url) for url in self._links.new_among(response.url, hrefs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fast", action="store_true", help="leave out trafilatura's fallback extractors")
    parser.add_argument("database", type=Path)
    parser.add_argument("seeds", nargs="+")
    options = parser.parse_args()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("fork")) as workers:
        workers.submit(int).result()  # The workers are forked now, before any thread or socket exists.
        with closing(sqlite3.connect(options.database)) as database:
            database.executescript(_SCHEMA)
            process = AsyncCrawlerProcess(SETTINGS)
            process.crawl(StoringSpider, options.seeds, workers, database, options.fast)
            process.start()
            database.commit()


if __name__ == "__main__":
    main()

"""`crawl` and `acrawl`: a crawl as a loop over its pages."""

import asyncio
import threading
import weakref
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any, Self

from crawlerd.api.arguments import PathName, Seeds, seed_sources, settings_source
from crawlerd.api.pages import CrawledPage
from crawlerd.api.process import Order
from crawlerd.api.run import Run
from crawlerd.model.errors import UsageError
from crawlerd.operations.table import ExportPages
from crawlerd.store.layout import MAX_SHARDS

# By crawl directory: the thread that is closing a run whose `async for` was left.
_closing: weakref.WeakValueDictionary[Path, threading.Thread] = weakref.WeakValueDictionary()


def crawl(
    seeds: Seeds = (),
    *,
    dir: PathName = "crawl",
    settings: Mapping[str, Any] | None = None,
    max_pages: int | None = None,
    markdown: bool = True,
    sections: bool = False,
    shards: int | None = None,
) -> Generator[CrawledPage, None, None]:
    """Does what `crawlerd crawl` does, and yields each searchable page that is new or changed, once it is committed.

    `seeds` are URLs, and paths of seed lists. `settings` has dotted keys, and lasts as `--set` does. Leaving the loop
    stops the crawl. The next loop over the same `dir` goes on from there, and starts with the pages left unread.
    """
    wanted = ExportPages(markdown=markdown, sections=sections)
    return _pages(_order(seeds, dir, settings or {}, max_pages, shards), wanted)


def acrawl(
    seeds: Seeds = (),
    *,
    dir: PathName = "crawl",
    settings: Mapping[str, Any] | None = None,
    max_pages: int | None = None,
    markdown: bool = True,
    sections: bool = False,
    shards: int | None = None,
) -> "AsyncPages":
    """`crawl`, for `async for`. It does not block the event loop."""
    wanted = ExportPages(markdown=markdown, sections=sections)
    return AsyncPages(_order(seeds, dir, settings or {}, max_pages, shards), wanted)


def _order(
    seeds: Seeds, directory: PathName, settings: Mapping[str, Any], max_pages: int | None, shards: int | None
) -> Order:
    if max_pages is not None and not (type(max_pages) is int and max_pages >= 1):
        raise UsageError(f"max_pages must be a whole number from 1, and not {max_pages!r}")
    if shards is not None and not (type(shards) is int and 1 <= shards <= MAX_SHARDS):
        raise UsageError(f"shards must be a whole number from 1 to {MAX_SHARDS}, and not {shards!r}")
    sources = seed_sources(seeds)
    source = settings_source(directory, settings)
    urls = [each for each in sources if isinstance(each, str)]
    files = [str(each) for each in sources if isinstance(each, Path)]
    return Order(str(source.directory), source.overrides, urls, files, max_pages, shards)


def wait_until_stopped(directory: Path) -> None:
    """Waits for a crawl of this directory whose `async for` was left a moment ago."""
    if closing := _closing.get(directory):
        closing.join()


def _start(order: Order, wanted: ExportPages) -> Run:
    wait_until_stopped(Path(order.directory))
    return Run(order, wanted)


def _pages(order: Order, wanted: ExportPages) -> Generator[CrawledPage, None, None]:
    run = _start(order, wanted)
    try:
        while not run.is_over:
            run.advance()
            while (page := run.take()) is not None:
                yield page
    finally:
        run.close()


class AsyncPages:
    """The pages of `acrawl`. Dropping it stops the crawl, and `aclose` also waits until the crawl has stopped.

    An async generator would not do. After a `break` it is closed only by a task, which the program may never run.
    """

    def __init__(self, order: Order, wanted: ExportPages) -> None:
        self._order = order
        self._wanted = wanted
        self._run: Run | None = None
        self._is_closed = False
        self._close: Callable[[], threading.Thread | None] = lambda: None  # Only its first call counts.

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> CrawledPage:
        try:
            if self._run is None and not self._is_closed:
                self._run = await asyncio.to_thread(_start, self._order, self._wanted)
                self._close = finalizer = weakref.finalize(self, _close_in_background, self._run)
                finalizer.atexit = False  # At exit no thread can start, but the crawl then stops by itself.
            while self._run is not None and not (self._run.is_over or self._is_closed):
                if (page := self._run.take()) is not None:
                    return page
                await asyncio.to_thread(self._run.advance)
        except BaseException:
            await self.aclose()
            raise
        await self.aclose()
        raise StopAsyncIteration

    async def aclose(self) -> None:
        self._is_closed = True
        if closing := self._close():
            await asyncio.to_thread(closing.join)


def _close_in_background(run: Run) -> threading.Thread:
    run.ask_to_stop()
    thread = _closing[run.directory] = threading.Thread(target=run.close, name="crawlerd", daemon=False)
    thread.start()
    return thread

"""The program that runs a crawl for `crawlerd.crawl`. `process.py` starts it, and describes what the two say."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import uvloop

from crawlerd.api import daemons
from crawlerd.api.bookmark import Bookmark, read_bookmark, write_bookmark
from crawlerd.api.process import News, Order
from crawlerd.daemon.base import Service
from crawlerd.daemon.tuning import tune_process
from crawlerd.engine.mode import Mode
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.operations.seeding import inject_sources
from crawlerd.operations.seeds import put_named_first
from crawlerd.operations.table import GetExportCursor
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.util.child import Channel, channel_to_parent
from crawlerd.util.logs import start_logging

log = logging.getLogger("crawlerd.api")


def _tell(channel: Channel, news: News) -> None:
    with suppress(ConnectionError):  # The caller has died.
        channel.send(news)


async def _crawl(order: Order, channel: Channel) -> None:
    directory = Path(order.directory)
    source = SettingsSource(directory, None, order.overrides, lasting=True)
    daemon = daemons.crawling(source, daemons.Spread(order.shards), Mode.CRAWL, order.max_pages)
    start_logging(daemon.context.settings.log.level, daemon.context.settings.log.format)
    sources: list[Path | str] = [*map(Path, order.seed_files), *order.urls]

    async def prepare() -> None:
        was_empty = not (await daemon.status())["urls"]
        if sources:
            await inject_sources(sources, "keep", daemon.call, log.warning)
        if not was_empty:
            await put_named_first(daemon.call, sources, has_budget=order.max_pages is not None)
        write_bookmark(directory, await _bookmark(daemon, directory))
        _tell(channel, News(is_end=False))

    def stop() -> None:
        loop.remove_reader(channel.socket)
        daemon.stop()

    loop = asyncio.get_running_loop()
    loop.add_reader(channel.socket, stop)
    loop.add_signal_handler(signal.SIGTERM, daemon.stop)
    if channel.wait(0):  # The caller has asked to stop already.
        return
    await daemon.run(prepare, may_create=bool(sources))
    if daemon.has_started and not daemon.interrupted:
        daemons.require_some_page(daemon.summary())


async def _bookmark(daemon: Service, directory: Path) -> Bookmark:
    """Where an earlier loop was left, or else the present."""
    bookmark = read_bookmark(directory)
    if bookmark is None:
        return Bookmark(await daemon.call(GetExportCursor()))
    try:
        await daemon.call(GetExportCursor(bookmark.until or bookmark.since))
    except CrawlerdError:  # The crawl has been rebuilt or resharded, so any page may be unread.
        return Bookmark(None)
    return bookmark


def main() -> None:
    channel = channel_to_parent()
    sys.argv[:] = ["crawlerd.crawl"]  # The directory's lock names its holder by this.
    try:
        order = msgspec.msgpack.decode(channel.receive(), type=Order)
    except ConnectionError:
        return
    tune_process()
    end = News(is_end=True)
    try:
        uvloop.new_event_loop().run_until_complete(_crawl(order, channel))
    except (CrawlerdError, OSError) as error:
        end = News(True, str(error), isinstance(error, UsageError))
    _tell(channel, end)
    sys.stdout.flush()
    # All is on disk. Python would now wait for any thread that is blocked on a dead index server.
    os._exit(0)


if __name__ == "__main__":
    main()

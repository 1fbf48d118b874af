"""Running a task of several operations from a command. asyncio is slow to import, so it is loaded late."""

import sys
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from crawlerd.cli.app import Options
from crawlerd.cli.output import remark
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Call, Operation
from crawlerd.operations.socket_client import NoDaemon
from crawlerd.operations.table import GetStatus

R = TypeVar("R")
T = TypeVar("T")


def run_task(options: Options, task: Callable[[Call], Awaitable[T]], may_create: bool = False) -> T:
    """For a task that needs no engine. If no daemon runs, the crawl directory is opened directly."""
    import asyncio

    with options.client(may_create) as client:

        async def call(operation: Operation[R], /) -> R:
            return client.call(operation)

        async def run() -> T:
            return await task(call)

        return asyncio.run(run())


def run_job(
    options: Options, job: Callable[[Call], Awaitable[T]], may_create: bool = False, embeds: bool = False
) -> T:
    """For a task that needs an engine. If no daemon runs, one that fetches nothing runs in this process.

    That daemon ends only when the linkdb and the index have caught up. With `embeds`, it also embeds the pages
    that wait for that.
    """
    import asyncio

    client = options.client()
    results: list[T] = []

    async def run(call: Call) -> None:
        results.append(await job(call))

    async def run_and_embed(call: Call) -> None:
        await run(call)
        await _until_embedded(call)

    async def call_daemon(operation: Operation[R], /) -> R:
        return client.call_daemon(operation)

    try:
        client.call_daemon(GetStatus())
    except NoDaemon:
        from crawlerd.cli import foreground

        foreground.run(foreground.maintain(options.source, run_and_embed if embeds else run, may_create))
    else:
        asyncio.run(run(call_daemon))
    if not results:
        raise CrawlerdError("interrupted; run the command again to finish")
    return results[0]


async def _until_embedded(call: Call) -> None:
    import asyncio

    from crawlerd.plugins.loading import SEMANTIC_WRITER

    progress = Progress()
    while index := (await call(GetStatus()))["index"].get(SEMANTIC_WRITER):
        if index["caught_up"] or index["error"]:
            return
        progress.show(f"{index['backlog']:,} to embed")
        await asyncio.sleep(0.2)


class Progress:
    """An occasional line on stderr."""

    def __init__(self) -> None:
        self._gap_s = 2.0 if sys.stderr.isatty() else 10.0
        self._shown_at = time.monotonic()

    def show(self, text: str) -> None:
        if time.monotonic() - self._shown_at > self._gap_s:
            self._shown_at = time.monotonic()
            remark(text)

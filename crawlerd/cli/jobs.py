"""Work that needs the engine: done by the daemon if one runs, or else by one that fetches nothing."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from crawlerd.cli.app import Options
from crawlerd.cli.output import remark
from crawlerd.errors import CrawlerdError
from crawlerd.operations.client import NoDaemon

T = TypeVar("T")
Perform = Callable[[str, dict[str, Any]], Awaitable[Any]]


def run_job(options: Options, job: Callable[[Perform], Awaitable[T]], may_create: bool = False) -> T:
    """Returns when the job is done. Without a daemon, the linkdb and index have caught up by then too."""
    client = options.client()
    results: list[T] = []

    async def keep(perform: Perform) -> None:
        results.append(await job(perform))

    async def remotely(name: str, arguments: dict[str, Any]) -> Any:
        return client.call_daemon(name, **arguments)

    try:
        client.call_daemon("status")
    except NoDaemon:
        from crawlerd.cli import foreground

        foreground.run(foreground.maintain(options.source, keep, may_create), exit_after=False)
    else:
        asyncio.run(keep(remotely))
    if not results:
        raise CrawlerdError("interrupted; run the command again to finish")
    return results[0]


class Progress:
    """An occasional line on stderr."""

    def __init__(self) -> None:
        self._gap_s = 2.0 if sys.stderr.isatty() else 10.0
        self._shown_at = time.monotonic()

    def show(self, text: str) -> None:
        if time.monotonic() - self._shown_at > self._gap_s:
            self._shown_at = time.monotonic()
            remark(text)

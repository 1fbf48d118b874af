"""A client's hold on a view of each store of a crawl. While it lasts, compaction deletes no segment."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from crawlerd.api.client import Client
from crawlerd.daemon.shards.table import OnShard
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Operation
from crawlerd.operations.table import CloseView, OpenView, TouchView
from crawlerd.store.directory import CrawlDirectory

R = TypeVar("R")
_TOUCH_GAP_S = 10.0


class HeldView:
    """A view of the crawl, or of one of its shards. It lapses unless `keep_alive` is called now and then."""

    def __init__(self, client: Client, shard: int | None, folder: Path) -> None:
        self.directory = CrawlDirectory(folder)
        self._client = client
        self._shard = shard
        self.id = self.call(OpenView())
        self._touched_at = time.monotonic()

    def call(self, operation: Operation[R]) -> R:
        return self._client.call(operation if self._shard is None else OnShard(self._shard, operation))

    def keep_alive(self) -> None:
        if time.monotonic() - self._touched_at > _TOUCH_GAP_S:
            self._touched_at = time.monotonic()
            self.call(TouchView(self.id))

    def close(self) -> None:
        with suppress(CrawlerdError):
            self.call(CloseView(self.id))


def open_views(client: Client) -> Iterator[HeldView]:
    """Each view is opened when it is asked for, and the caller closes it."""
    is_sharded = client.layout() is not None
    for index, folder in enumerate(client.folders()):
        yield HeldView(client, index if is_sharded else None, folder)

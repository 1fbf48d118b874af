"""The operations on a sharded crawl that no daemon holds. It needs no Ray, but every shard on this machine."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from crawlerd.daemon.shards.routing.router import route
from crawlerd.daemon.shards.routing.shard_calls import Shards
from crawlerd.daemon.shards.table import HoldMessages
from crawlerd.daemon.tuning import allow_many_files
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Operation
from crawlerd.operations.offline import OfflineCrawl
from crawlerd.operations.table import Freegen, Inject
from crawlerd.plugins.loading import Context
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.layout import Layout, layout_of

if TYPE_CHECKING:
    from crawlerd.core.update.reducer import Reducer


R = TypeVar("R")


class OfflineShards:
    """Holds the locks of the crawl and of every shard until `close`. One thread may call it."""

    def __init__(self, context: Context) -> None:
        root = CrawlDirectory(context.directory)
        allow_many_files()
        with ExitStack() as opened:
            opened.enter_context(root.locked(wait_s=0.1))
            if (layout := layout_of(root.path)) is None:
                raise CrawlerdError(f"{root.path} has just been resharded; run the command again")
            layout.check_whole(root.path)
            self._crawls: list[OfflineCrawl] = []
            claim = cache(partial(_claim, layout, root.path))
            for folder in layout.folders_here(root.path):
                self._crawls.append(OfflineCrawl(replace(context, directory=folder), before_writing=claim))
                opened.callback(self._crawls[-1].close)
            self._opened = opened.pop_all()
        self._shards = Shards(context, layout.partition(root.path), self._ask)

    def call(self, operation: Operation[R]) -> R:
        if isinstance(operation, HoldMessages):  # No engine runs, so no message is on its way.
            return cast(R, None)
        answer = route(self._shards, operation)
        if isinstance(operation, Inject | Freegen):
            self._exchange_messages()
        return answer

    def close(self) -> None:
        self._opened.close()

    def _ask(self, operations: Mapping[int, Operation[R]], /) -> dict[int, R]:
        return {shard: self._crawls[shard].call(operation) for shard, operation in operations.items()}

    def reducers(self) -> list["Reducer"]:
        return [crawl.reducer() for crawl in self._crawls]

    def _exchange_messages(self) -> None:
        from crawlerd.features.shards.receiver import exchange_all

        exchange_all(self.reducers())


def _claim(layout: Layout, root: Path) -> None:
    layout.originals_here(root)
    layout.claim_folders(root)

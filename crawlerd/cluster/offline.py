"""The operations on a sharded crawl that no daemon holds. It needs no Ray, but every shard on this machine."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from crawlerd.cluster.router import route
from crawlerd.cluster.shard_calls import Row, Shards
from crawlerd.daemon.tuning import allow_many_files
from crawlerd.errors import CrawlerdError
from crawlerd.operations.offline import OfflineCrawl
from crawlerd.plugins import Context
from crawlerd.settings_file import flatten
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.layout import Layout, layout_of

if TYPE_CHECKING:
    from crawlerd.update.updater import Updater


class OfflineShards:
    def __init__(self, context: Context) -> None:
        root, self._settings = CrawlDirectory(context.directory), context.settings
        allow_many_files()
        with ExitStack() as opened:
            root.lock(wait_s=0.1)
            opened.callback(root.unlock)
            if (layout := layout_of(root.path)) is None:
                raise CrawlerdError(f"{root.path} has just been resharded; run the command again")
            layout.check_whole(root.path)
            self._directs: list[OfflineCrawl] = []
            claim = cache(partial(_claim, layout, root.path))
            for folder in layout.folders_here(root.path):
                self._directs.append(OfflineCrawl(replace(context, directory=folder), before_writing=claim))
                opened.callback(self._directs[-1].close)
            self.close = opened.pop_all().close
        self._shards = Shards(context, layout.partition(root.path), self._ask)

    def call(self, name: str, arguments: Row) -> Any:
        if name == "settings":
            return dict(flatten(self._settings))
        answer = route(self._shards, name, msgspec.to_builtins(arguments))
        if name in ("inject", "freegen"):
            self.exchange_mail()
        return msgspec.json.decode(msgspec.json.encode(answer))

    def _ask(self, name: str, arguments: dict[int, Row]) -> dict[int, Any]:
        return {shard: self._directs[shard].call(name, own) for shard, own in arguments.items()}

    def updaters(self) -> list["Updater"]:
        return [direct.updater() for direct in self._directs]

    def exchange_mail(self) -> None:
        from crawlerd.cluster.receiver import exchange

        while exchange(self.updaters()):
            pass


def _claim(layout: Layout, root: Path) -> None:
    layout.originals_here(root)
    layout.claim_folders(root)

"""The kind of daemon that a crawl directory and the options call for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from crawlerd.daemon.base import Service
from crawlerd.daemon.service import Daemon
from crawlerd.engine.mode import Mode
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.results import Row
from crawlerd.store.directory import RESHARDING_FILE, CrawlDirectory
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.store.layout import layout_of

if TYPE_CHECKING:
    from crawlerd.daemon.shards.nodes import Nodes


@dataclass(frozen=True)
class Spread:
    """`--shards` and `--ray`."""

    shards: int | None = None
    ray: str | None = None


def _shard_count(source: SettingsSource, asked: int | None) -> int:
    path = source.directory
    layout = layout_of(path)
    if (path / RESHARDING_FILE).exists():
        from crawlerd.daemon.shards.reshard import clear_leftovers

        clear_leftovers(path)
    if layout:
        count = layout.count
    elif CrawlDirectory(path).check(may_create=True):
        count = 1
    else:  # A new crawl.
        count = asked or 1
    if asked not in (None, count):
        has = f"has {count} shards" if layout else "is not sharded"
        raise UsageError(
            f"{path} {has}; leave out --shards, or first run `crawlerd reshard {asked} --dir {path}`"
        )
    return count


def crawling(source: SettingsSource, spread: Spread, mode: Mode, max_pages: int | None = None) -> Service:
    count = _shard_count(source, spread.shards)
    if count == 1:
        if spread.ray is not None:
            raise UsageError(
                "--ray is for a crawl of two shards or more; give --shards for a new one, or see `crawlerd reshard`"
            )
        return Daemon(source, mode, max_pages)
    from crawlerd.daemon.shards.coordinator import Coordinator
    from crawlerd.daemon.shards.on_ray import start as ray_start

    def on_ray() -> "Nodes":
        from crawlerd.daemon.shards.on_ray.actors import RayNodes

        return RayNodes(spread.ray)

    coordinator = Coordinator(source, count, on_ray, mode, max_pages)
    ray_start.prepare(spread.ray)
    return coordinator


def require_some_page(summary: Row) -> None:
    """A `crawl` that has tried URLs and got no page has failed."""
    if summary["tried"] and not summary["pages"]:
        reasons = "; ".join(f"{row['example']}: {row['reason']}" for row in summary["reasons"][:3])
        raise CrawlerdError(f"no page could be fetched: {reasons}")


def maintaining(source: SettingsSource) -> Service:
    """A daemon that fetches nothing. It runs any shards in this process, without Ray."""
    count = _shard_count(source, None)
    if count == 1:
        return Daemon(source, Mode.MAINTAIN)
    from crawlerd.daemon.shards.coordinator import Coordinator
    from crawlerd.daemon.shards.nodes import ThisProcess

    return Coordinator(source, count, ThisProcess, Mode.MAINTAIN)

"""Another number of shards for a crawl that is not running.

The new directories are built beside the old, and checked. Writing or deleting the SHARDS file is the one
step that changes the crawl; before it a crash leaves the old, and after it the new. While the RESHARDING
file is there, whatever belongs to another count is known to be a leftover.
"""

import logging
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from crawlerd.core.update.reducer import Reducer
from crawlerd.daemon.shards.split import Splitter
from crawlerd.daemon.tuning import allow_many_files
from crawlerd.features.shards.receiver import exchange_all
from crawlerd.features.shards.settings import check_shardable
from crawlerd.features.webhooks.handover import hand_over_to_shards
from crawlerd.features.wiring import open_reducer
from crawlerd.maintenance.verify.run import verify
from crawlerd.model.errors import CrawlerdError
from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.partition import Partition, installed_suffixes
from crawlerd.search.indexing.remote import OWNER_FILE
from crawlerd.search.semantic.extra import is_semantic, require_extra
from crawlerd.store.directory import (
    LAYOUT_FILE,
    RESHARDING_FILE,
    SUFFIX_FILE,
    CrawlDirectory,
    sync_directory,
    write_atomically,
)
from crawlerd.store.layout import Layout, ShardIdentity, layout_of, shards_folder
from crawlerd.store.store import Store

log = logging.getLogger(__name__)
_STORES = ("crawldb", "segments", "linkdb", "indexes", "public-index", "vectors")


def reshard(context: Context, count: int, progress: Callable[[str], None]) -> dict[str, int]:
    root = CrawlDirectory(context.directory)
    layout_of(root.path)
    root.check()
    if count > 1:
        check_shardable(context.settings)
    if is_semantic(context.settings):
        require_extra()
    allow_many_files()
    with root.locked():
        old = layout_of(root.path)
        before = old.count if old else 1
        if old:
            old.check_whole(root.path)
            old.folders_here(root.path)
        _tidy(root.path)  # After a reshard that was cut short.
        if count != before:
            _check_vacant(root.path, count)
            write_atomically(root.path / RESHARDING_FILE, b"")
            try:
                _switch(root.path, _build(context, root, old, count, progress))
            finally:
                _tidy(root.path)
    return {"shards_before": before, "shards": count}


def clear_leftovers(path: Path) -> None:
    """Delete the copies that a crashed reshard has left. No purge would reach them."""
    with CrawlDirectory(path).locked():
        _tidy(path)


def _check_vacant(root: Path, count: int) -> None:
    wanted = [shards_folder(root, count), *(root / name for name in _STORES if count == 1)]
    if taken := next((folder for folder in wanted if folder.exists()), None):
        raise CrawlerdError(f"{taken} is no part of this crawl, and is in the way; move or delete it")


def _open(context: Context, folder: Path, opened: ExitStack, held: CrawlDirectory | None = None) -> Reducer:
    store = opened.enter_context(Store(folder, held=held))
    reducer = open_reducer(store, replace(context, directory=folder))
    return opened.enter_context(closing(reducer))


def _build(
    context: Context, root: CrawlDirectory, old: Layout | None, count: int, progress: Callable[[str], None]
) -> Layout | None:
    new = Layout(count, starts=1) if count > 1 else None
    with ExitStack() as opened:
        if old:
            sources = [_open(context, folder, opened) for folder in old.folders_here(root.path)]
            exchange_all(sources)
        else:
            sources = [_open(context, root.path, opened, root)]
            write_atomically(root.path / SUFFIX_FILE, installed_suffixes())
        _check_ready(sources, root.path)
        targets = [_open(context, _make(root.path, new, index), opened) for index in range(count)]
        partition = Partition(count, root.path / SUFFIX_FILE)
        Splitter(sources, targets, partition, progress).run()
        exchange_all(targets)
        hand_over_to_shards(sources, targets, partition.shard_of)
        progress("checking the new shards")
        _check_result(sources, targets)
        if is_semantic(context.settings):
            progress("dividing the vectors")
            _divide_vectors([each.store for each in sources], [each.store for each in targets])
    return new


def _divide_vectors(sources: list[Store], targets: list[Store]) -> None:
    from crawlerd.search.semantic.copies import divide_vectors

    def target_of(url: str) -> Path | None:
        """None for a page that has left the crawl since it was embedded."""
        owner = next(store for store in targets if store.holds(url))
        datum = owner.crawldb.get(url)
        return owner.directory.vectors if datum and datum.searchable else None

    divide_vectors([store.directory.vectors for store in sources], target_of)


def _check_ready(sources: list[Reducer], root: Path) -> None:
    for source in sources:
        meta = source.meta
        if meta.compaction or meta.purge or meta.damaged:
            raise CrawlerdError(
                "a purge, compaction or repair is under way; run `crawlerd crawl` to finish it first"
            )
    needed = sum(info.size for source in sources for info in source.tx.segments.values())
    if (free := shutil.disk_usage(root).free) < needed:
        raise CrawlerdError(
            f"this needs room for a second copy: over {needed / 1e6:.0f} MB, but {free / 1e6:.0f} MB is free"
        )


def _make(root: Path, layout: Layout | None, index: int) -> Path:
    folder = layout.folder(root, index) if layout else shards_folder(root, 1) / "0"
    with Store(folder, may_create=True):
        if layout:
            write_atomically(folder / SUFFIX_FILE, (root / SUFFIX_FILE).read_bytes())
            ShardIdentity(layout.crawl, index, layout.count, layout.starts).save(folder)
    sync_directory(root)
    return folder


def _check_result(sources: list[Reducer], targets: list[Reducer]) -> None:
    problems = [each for target in targets for each in verify(target.store, target.context).problems]
    totals = [
        (
            sum(sum(each.meta.by_status.values()) for each in side),
            sum(each.meta.visits for each in side),
        )
        for side in (sources, targets)
    ]
    if problems or totals[0] != totals[1]:
        what = ": ".join(filter(None, problems[0].values())) if problems else "URLs or visits are missing"
        raise CrawlerdError(
            f"nothing has changed, because the copy is not whole ({what}); run `crawlerd verify`"
        )


def _switch(root: Path, layout: Layout | None) -> None:
    if layout:
        layout.save(root)
        return
    for name in _STORES:
        if (built := shards_folder(root, 1) / "0" / name).exists():
            built.rename(root / name)
    sync_directory(root)
    (root / LAYOUT_FILE).unlink()
    sync_directory(root)


def _tidy(root: Path) -> None:
    """Delete whatever belongs to another number of shards."""
    if not (root / RESHARDING_FILE).exists():
        return
    count = layout.count if (layout := layout_of(root)) else 1
    kept = shards_folder(root, count) if layout else None
    for folder in root.glob("shards-*"):
        if folder != kept and folder.name.removeprefix("shards-").isdecimal():
            _delete(folder)
    for name in (*_STORES, "set-aside") if layout else ():
        _delete(root / name)
    (root / (OWNER_FILE if layout else SUFFIX_FILE)).unlink(missing_ok=True)
    (root / RESHARDING_FILE).unlink()


def _delete(folder: Path) -> None:
    """Of a link to another disk, only the link goes."""
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)  # A mount point stays, but must not keep the rest.
    if folder.exists():
        log.warning("%s is no part of the crawl now, but could not be deleted; unmount or delete it", folder)

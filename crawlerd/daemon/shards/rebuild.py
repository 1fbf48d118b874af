"""`rebuild crawldb` for a sharded crawl. One shard alone would pay its links again, so all are rebuilt."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from crawlerd.core.update.reducer import Reducer
from crawlerd.daemon.tuning import allow_many_files
from crawlerd.features.shards.receiver import deliver_all, exchange_all
from crawlerd.maintenance.rebuild import Replay, adopt_draft, open_draft, rebuilt_counts
from crawlerd.model.errors import CrawlerdError
from crawlerd.plugins.loading import Context
from crawlerd.store.directory import SUFFIX_FILE, CrawlDirectory
from crawlerd.store.layout import Layout, read_identity
from crawlerd.store.store import make_shard_folder


def rebuild_shards(
    context: Context, layout: Layout, salvage: bool, progress: Callable[[str], None]
) -> dict[str, int]:
    root = CrawlDirectory(context.directory)
    allow_many_files()
    with root.locked():
        folders = _whatever_is_left(root.path, layout) if salvage else layout.folders_here(root.path)
        layout.rebuilding = True
        layout.claim_folders(root.path)
        counts = _replay_together(context, folders, progress)
        layout.rebuilding = False
        layout.save(root.path)
        return counts


def _replay_together(
    context: Context, folders: list[Path], progress: Callable[[str], None]
) -> dict[str, int]:
    """Shards take turns by the times in their logs, so that each message arrives before the visits that it led to."""
    began_at = context.now()
    with ExitStack() as opened:
        shards = [open_draft(replace(context, directory=folder), opened) for folder in folders]

        def steps(shard: Reducer) -> Iterator[float]:
            for at in Replay(shard, progress).steps():
                deliver_all(shard, shards)
                yield at

        for _ in heapq.merge(*map(steps, shards)):
            pass
        exchange_all(shards)
        return rebuilt_counts([adopt_draft(shard, began_at) for shard in shards])


def _whatever_is_left(root: Path, layout: Layout) -> list[Path]:
    """An old copy of a shard will do, since all messages are written again. A missing shard starts empty."""
    folders = [layout.folder(root, index) for index in range(layout.count)]
    for index, folder in enumerate(folders):
        if (identity := read_identity(folder)) and (identity.crawl, identity.index) != (layout.crawl, index):
            raise CrawlerdError(f"{folder} {layout.fault_of(identity, index)}; move it away")
    for folder in folders:
        if read_identity(folder) is None:
            make_shard_folder(folder, (root / SUFFIX_FILE).read_bytes())
    return folders

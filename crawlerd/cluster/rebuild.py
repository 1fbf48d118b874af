"""`rebuild crawldb` for a sharded crawl. One shard alone would pay its links again, so all are rebuilt."""

from collections.abc import Callable
from pathlib import Path

from crawlerd.admin.rebuild import rebuild_crawldb
from crawlerd.daemon.tuning import allow_many_files
from crawlerd.errors import CrawlerdError
from crawlerd.plugins import Context
from crawlerd.store.directory import SUFFIX_FILE, CrawlDirectory
from crawlerd.store.layout import Layout, read_identity
from crawlerd.store.store import make_shard_folder


def rebuild_shards(
    context: Context, layout: Layout, salvage: bool, progress: Callable[[str], None]
) -> dict[str, int]:
    root = CrawlDirectory(context.directory)
    allow_many_files()
    root.lock()
    try:
        folders = _whatever_is_left(root.path, layout) if salvage else layout.folders_here(root.path)
        layout.rebuilding = True
        layout.claim_folders(root.path)
        counts = rebuild_crawldb(context, progress, folders)
        layout.rebuilding = False
        layout.save(root.path)
        return counts
    finally:
        root.unlock()


def _whatever_is_left(root: Path, layout: Layout) -> list[Path]:
    """An old copy will do, since all letters are written again. One that is missing starts empty."""
    folders = [layout.folder(root, index) for index in range(layout.count)]
    for index, folder in enumerate(folders):
        if (card := read_identity(folder)) and (card.crawl, card.index) != (layout.crawl, index):
            raise CrawlerdError(f"{folder} {layout.fault_of(card, index)}; move it away")
    for folder in folders:
        if read_identity(folder) is None:
            make_shard_folder(folder, (root / SUFFIX_FILE).read_bytes())
    return folders

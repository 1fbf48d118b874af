"""`rebuild crawldb` for a sharded crawl. One shard alone would pay its links again, so all are rebuilt."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from crawlerd.daemon.whole.direct import DirectShards
from crawlerd.daemon.whole.merging import summed
from crawlerd.plugins import Context
from crawlerd.stages.delivery import exchange
from crawlerd.stages.replay import rebuild_crawldb
from crawlerd.stages.review import Reviewer
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.layout import Layout


def rebuild_shards(context: Context, layout: Layout, progress: Callable[[str], None]) -> dict[str, int]:
    root = CrawlDirectory(context.directory)
    root.lock()
    try:
        folders, layout.rebuilding = layout.folders_here(root.path), True
        layout.save(root.path)
        counts = summed(rebuild_crawldb(replace(context, directory=folder), progress) for folder in folders)
        layout.rebuilding = False
        layout.save(root.path)
    finally:
        root.unlock()
    # Each has been replayed with its own seeds for a scope. Links to the others' sites are followed now.
    with closing(DirectShards(context)) as shards:
        updaters = shards.updaters()
        reviewers = list(map(Reviewer, updaters))
        while exchange(updaters) or any(each.review_some() or each.expand_some() for each in reviewers):
            progress("following the links between shards")
        return counts | {"urls": sum(sum(each.tx.meta.by_status.values()) for each in updaters)}

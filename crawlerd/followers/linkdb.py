"""Invert links: the linkdb follows the feed.

For each URL named, it makes the linkdb's edges match that URL's present state, so doing an entry
twice is harmless. Pages whose anchors change are announced in the feed before the linkdb's own
batch is written: a crash between the two can repeat an announcement, but not lose one.
"""

import heapq
import logging
from itertools import islice
from typing import Any

from crawlerd.model import CrawlDatum, Outlink
from crawlerd.store import keys
from crawlerd.store.linkdb import Edges, LinkBatch, Progress, decode_edges
from crawlerd.update.updater import MAX_HOPS, Updater

log = logging.getLogger(__name__)
_SLICE_URLS = 500
_WALK_RECORDS = 1000
_REMEMBERED_ANCHORS = 50_000


class Inverter:
    def __init__(self, updater: Updater) -> None:
        self._updater = updater
        self._tx = updater.tx
        self._store = updater.tx.store
        self._known: set[Outlink] = set()  # Anchors that their targets are sure to have.
        self.progress = self._store.linkdb.progress()
        meta = self._tx.meta
        if (
            self.progress.crawl_id != meta.crawl_id
            or not meta.feed_tail <= self.progress.seq <= meta.feed_head
        ):
            self.start_over()

    def start_over(self) -> None:
        meta = self._tx.meta
        if self.progress.crawl_id:
            self._store.empty_linkdb()
        if meta.feed_head:
            log.info("building the linkdb from the crawldb and the segments")
        self._known.clear()
        self.progress = Progress(meta.crawl_id, meta.feed_head, "" if meta.feed_head else None)
        LinkBatch(self._store.linkdb).write(self.progress)

    @property
    def ceiling(self) -> int | None:
        """How far an index may read the feed; None while the linkdb is being built."""
        return self.progress.seq if self.progress.walk_after is None else None

    @property
    def caught_up(self) -> bool:
        return self.ceiling == self._tx.meta.feed_head

    def step(self) -> bool:
        """One slice. Returns whether there was anything to do."""
        if self.caught_up:
            return False
        crawldb, progress = self._store.crawldb, self.progress
        seq, urls = crawldb.feed(progress.seq, self._tx.meta.feed_head, _SLICE_URLS)
        walk_after = progress.walk_after
        if walk_after is not None:
            walked, walk_after = self._walk(walk_after)
            urls = list(dict.fromkeys(urls + walked))
        batch = LinkBatch(self._store.linkdb, self._store.holds)
        with self._store.linkdb.keys() as rows:
            for url in urls:
                self._match(url, batch, rows)
        self._updater.commit()
        self.progress = Progress(progress.crawl_id, seq, walk_after)
        batch.write(self.progress)
        return True

    def _walk(self, after: str) -> tuple[list[str], str | None]:
        """The next pages that have edges, other shards' among them, and where to go on from."""
        crawldb = self._store.crawldb
        records = ((url, bool(datum.live or datum.moved_to)) for url, datum in crawldb.items(after))
        shadows = ((url, True) for url, _ in crawldb.scan(keys.SHADOW, after))
        rows = list(islice(heapq.merge(records, shadows), _WALK_RECORDS))
        return [url for url, has_edges in rows if has_edges], rows[-1][0] if rows else None

    def _match(self, url: str, batch: LinkBatch, rows: Any) -> None:
        old = self._store.linkdb.edges(url)
        if self._store.holds(url):
            new = self._edges(url, self._tx.get(url), old)
        else:
            new = decode_edges(shadow) if (shadow := self._tx.raw(keys.SHADOW + url.encode())) else Edges()
        if new == old:
            return
        added, removed = batch.replace(url, old, new)
        for link in removed:
            self._known.discard(link)
            if link.anchor and (heir := self._heir(link.url)):
                self._touch(heir)
        if len(self._known) > _REMEMBERED_ANCHORS:
            self._known.clear()
        for link in added:
            if link.anchor and link not in self._known:
                self._known.add(link)
                if (heir := self._heir(link.url)) and (
                    removed or not self._store.linkdb.has_anchor(link, rows)
                ):
                    self._touch(heir)
        if (old.merged_into, old.anchors) != (new.merged_into, new.anchors):
            for target in (old.merged_into, new.merged_into):
                if target and (heir := self._heir(target)):
                    self._touch(heir)

    def _touch(self, heir: str) -> None:
        if self._updater.shadows and (datum := self._tx.get(heir)) and datum.merged_into:
            self._updater.shadows.note(heir)
        else:
            self._tx.announce_touch(heir)

    def _edges(self, url: str, datum: CrawlDatum | None, old: Edges) -> Edges:
        if datum is None:
            return Edges()
        version = datum.page.parse_digest if datum.live and datum.page else ""
        if version and version == old.version:
            return Edges(version, old.outlinks, datum.merged_into)
        parse = self._updater.stored_parse(url, datum)
        if parse is None:
            return Edges()
        return Edges(
            version,
            [
                Outlink(link.url, link.anchor) if link.modified_at else link
                for link in parse.outlinks
                if link.url != url
            ],
            datum.merged_into,
        )

    def _heir(self, url: str) -> str | None:
        """The indexed page that a URL's anchors count for, or the redirect that takes them to another shard."""
        for _ in range(MAX_HOPS):
            datum = self._tx.get(url)
            if datum is None or not datum.merged_into:
                return url if datum and datum.searchable else None
            if not self._store.holds(datum.merged_into):
                return url
            url = datum.merged_into
        return None

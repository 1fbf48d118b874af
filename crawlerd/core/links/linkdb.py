"""Invert links: the linkdb follows the feed.

For each URL that the feed names, the linkdb's edges are made to match that URL's present state, so doing an entry
twice is harmless. Pages whose anchors change are announced in the feed before the linkdb's own batch is written.
A crash between the two can repeat an announcement, but cannot lose one.
"""

import heapq
import logging
from itertools import islice
from typing import Any

from crawlerd.core.links.known_anchors import KnownAnchors
from crawlerd.core.update.peers import Peers
from crawlerd.core.update.records import Records
from crawlerd.model.records import MAX_HOPS, CrawlDatum, Outlink
from crawlerd.store.linkdb import Edges, LinkBatch, Progress
from crawlerd.store.store import Store
from crawlerd.store.transaction import Transaction
from crawlerd.util.anchors import describes_target

log = logging.getLogger(__name__)
_SLICE_URLS = 500
_WALK_RECORDS = 1000


class Inverter:
    """The only writer of the linkdb's edges, and owner of its place in the feed.

    For the update thread, but the event loop may read `ceiling` and `caught_up`.
    """

    def __init__(self, store: Store, tx: Transaction, records: Records, peers: Peers) -> None:
        self._store = store
        self._linkdb = store.linkdb
        self._tx = tx
        self._meta = tx.meta
        self._records = records
        self._peers = peers
        self._known = KnownAnchors()
        self.progress = store.linkdb.progress()
        is_ours = self.progress.crawl_id == self._meta.crawl_id
        if not (is_ours and self._meta.feed_covers(self.progress.seq)):
            self._start_over()

    def _start_over(self) -> None:
        meta = self._meta
        if self.progress.crawl_id:
            self._store.empty_linkdb()
        if meta.feed_head:
            log.info("building the linkdb from the crawldb and the segments")
        self.progress = Progress(meta.crawl_id, meta.feed_head, "" if meta.feed_head else None)
        LinkBatch(self._linkdb).write(self.progress)

    @property
    def ceiling(self) -> int | None:
        """How far the other followers may read the feed, since they need the linkdb. None while it is being built."""
        return self.progress.seq if self.progress.walk_after is None else None

    @property
    def caught_up(self) -> bool:
        return self.ceiling == self._meta.feed_head

    def step(self) -> bool:
        """One slice. Returns whether there was anything to do."""
        if self.caught_up:
            return False
        progress = self.progress
        seq, urls = self._store.crawldb.feed(progress.seq, self._meta.feed_head, _SLICE_URLS)
        walk_after = progress.walk_after
        if walk_after is not None:
            walked, walk_after = self._walk(walk_after)
            urls = list(dict.fromkeys(urls + walked))
        batch = LinkBatch(self._linkdb, self._peers.owns)
        with self._linkdb.keys() as rows:
            for url in urls:
                self._match(url, batch, rows)
        self._records.commit()
        self.progress = Progress(progress.crawl_id, seq, walk_after)
        batch.write(self.progress)
        return True

    def _walk(self, after: str) -> tuple[list[str], str | None]:
        """The next pages that have edges, the peers' among them, and where to go on from."""
        own = ((url, bool(datum.live or datum.moved_to)) for url, datum in self._store.crawldb.items(after))
        remote = ((url, True) for url in self._peers.remote_pages(after))
        rows = list(islice(heapq.merge(own, remote), _WALK_RECORDS))
        return [url for url, has_edges in rows if has_edges], rows[-1][0] if rows else None

    def _match(self, url: str, batch: LinkBatch, rows: Any) -> None:
        """Make the URL's edges match its present state, and announce the pages whose anchors may change with that."""
        old = self._linkdb.edges(url) if self._linkdb.has_edges(url, rows) else Edges()
        if self._peers.owns(url):
            new = self._edges(url, self._records.get(url), old)
        else:
            new = self._peers.remote_edges(url)
        if new == old:
            return
        added, removed = batch.replace(url, old, new)
        for link in removed:
            self._known.discard(link)
            if describes_target(link.anchor) and (target := self._anchor_target(link.url)):
                self._announce_anchors(target)
        for link in added:
            if link not in self._known and describes_target(link.anchor):
                self._known.add(link)
                if target := self._anchor_target(link.url):
                    self._announce_anchors(target)
        if old.merged_into != new.merged_into or old.anchors != new.anchors:
            for merged_into in (old.merged_into, new.merged_into):
                if merged_into and (target := self._anchor_target(merged_into)):
                    self._announce_anchors(target)

    def _announce_anchors(self, url: str) -> None:
        datum = self._records.get(url)
        if datum and datum.merged_into:  # The URL hands its anchors on to a peer's page.
            self._peers.note_linkdb_change(url)
        else:
            self._tx.announce_touch(url)

    def _edges(self, url: str, datum: CrawlDatum | None, old: Edges) -> Edges:
        if datum is None:
            return Edges()
        version = datum.page.parse_digest if datum.live and datum.page else ""
        if version and version == old.version:
            return Edges(version, old.outlinks, datum.merged_into)
        parse = self._records.stored_links(url, datum)
        if parse is None:
            return Edges()
        outlinks = [_without_date(link) for link in parse.outlinks if link.url != url]
        return Edges(version, outlinks, datum.merged_into)

    def _anchor_target(self, url: str) -> str | None:
        """The searchable page that a URL's anchors count for, or the redirect that takes them to a peer."""
        for _ in range(MAX_HOPS):
            datum = self._records.get(url)
            if datum is None:
                return None
            if not datum.merged_into:
                return url if datum.searchable else None
            if not self._peers.owns(datum.merged_into):
                return url
            url = datum.merged_into
        return None


def _without_date(link: Outlink) -> Outlink:
    return Outlink(link.url, link.anchor) if link.modified_at else link

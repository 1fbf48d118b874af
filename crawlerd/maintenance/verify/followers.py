"""The linkdb and the embedded index against the crawldb. URLs still waiting in the feed may differ."""

import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import tantivy

from crawlerd.core.update.records import read_links
from crawlerd.maintenance.verify.findings import Findings
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum
from crawlerd.search.indexing.embedded import read_cursor, stamp
from crawlerd.search.indexing.feed import Cursor, parse_cursor
from crawlerd.search.query.schema import SCHEMA
from crawlerd.store import keys
from crawlerd.store.crawldb import Meta
from crawlerd.store.level import count_keys
from crawlerd.store.linkdb import anchor_prefix, decode_edges, inlink_key
from crawlerd.store.segments import SegmentReader
from crawlerd.store.views import View

_ALL = 1 << 60


def waiting_in_feed(view: View, meta: Meta, after: int, touched: bool = False) -> set[str]:
    _, urls = view.crawldb.feed(after, meta.feed_head, _ALL, touched)
    return set(urls)


class LinkCheck:
    """Call `record` for every record, and then `finish`, which checks each stored link from its source."""

    def __init__(
        self, view: View, meta: Meta, reader: SegmentReader, holds: Callable[[str], bool], findings: Findings
    ) -> None:
        self._holds = holds
        self._view = view
        self._linkdb = view.linkdb
        self._reader = reader
        self._findings = findings
        progress = view.linkdb.progress()
        current = progress.crawl_id == meta.crawl_id and meta.feed_covers(progress.seq)
        self.usable = current and progress.walk_after is None
        self._pending = waiting_in_feed(view, meta, progress.seq) if self.usable else set()
        if not current and meta.feed_tail:
            findings.add("linkdb", "it is missing, or belongs to another state of the crawl")
        elif not self.usable and meta.feed_head:
            findings.notes.append("the linkdb is being built, and was not checked")

    def record(self, url: str, datum: CrawlDatum) -> None:
        if not self.usable or url in self._pending:
            return
        edges = self._linkdb.edges(url)
        try:
            links = read_links(self._reader, datum).outlinks
        except DamageError:
            return  # SegmentCheck reports this.
        expected = [(link.url, link.anchor) for link in links if link.url != url]
        stored = [(link.url, link.anchor) for link in edges.outlinks]
        if stored != expected or edges.merged_into != datum.merged_into:
            self._findings.add("linkdb", "its outlinks differ from those of the stored page", url)

    def finish(self) -> None:
        if not self.usable:
            return
        expected = 0
        after = ""
        while sources := self._linkdb.sources(after, 1000):
            expected += sum(map(self._check_source, sources))
            after = sources[-1]
        for url, remote_edges in self._view.crawldb.scan(keys.REMOTE_EDGES):
            if url not in self._pending and self._linkdb.edges(url) != decode_edges(remote_edges):
                self._findings.add("linkdb", "its links differ from those that its shard has sent", url)
        self._findings.checked["links"] = expected
        self._findings.expect("linkdb", "the inlinks", count_keys(self._linkdb.level, b"i"), expected)

    def _check_source(self, url: str) -> int:
        """Returns how many inlink and alias keys this page should have in the linkdb."""
        edges = self._linkdb.edges(url)
        inlinks = [anchor_prefix(link) + url.encode() for link in edges.outlinks if self._holds(link.url)]
        inlinks += [inlink_key(url, inlink) for inlink in edges.anchors]
        if any(self._linkdb.level.get(key) is None for key in inlinks):
            self._findings.add("linkdb", "one of its links is missing from its target's inlinks", url)
        prefix = keys.RECORD if self._holds(url) else keys.REMOTE_EDGES
        if url not in self._pending and self._view.crawldb.raw(prefix + url.encode()) is None:
            self._findings.add("linkdb", "it has outlinks but no record", url)
        has_alias_key = edges.merged_into and self._holds(edges.merged_into)
        return len(inlinks) + 1 if has_alias_key else len(inlinks)


class IndexCheck:
    """Call `record` for every record, and then `finish`, which looks for documents that should not be there."""

    def __init__(
        self,
        view: View,
        meta: Meta,
        searcher: tantivy.Searcher | None,
        is_left_out: Callable[[str, CrawlDatum], bool],
        findings: Findings,
    ) -> None:
        self._view = view
        self._searcher = searcher
        self._is_left_out = is_left_out
        self._findings = findings
        self._expected = 0
        self._pending: set[str] = set()
        self._touched: set[str] = set()
        cursor = parse_cursor(read_cursor(searcher)) if searcher else None
        if cursor is None or not self._follow(cursor, meta):
            self._searcher = None
        if cursor is None and "embedded" in meta.cursors:
            findings.add("index", "it is missing")

    def _follow(self, cursor: Cursor, meta: Meta) -> bool:
        """Note which URLs the index has still to be sent. Returns False if it is not following the feed at all."""
        current = cursor.crawl_id == meta.crawl_id and meta.feed_covers(cursor.touched_seq)
        if not current or cursor.walk_after is not None:
            self._findings.notes.append(
                "the index is being built, or will be at the next start, and was not checked"
            )
            return False
        self._pending = waiting_in_feed(self._view, meta, cursor.changed_seq)
        self._touched = waiting_in_feed(self._view, meta, cursor.touched_seq, touched=True)
        return True

    def _docs(self, url: str) -> list[tantivy.Document]:
        assert self._searcher is not None
        hits = self._searcher.search(
            tantivy.Query.term_query(SCHEMA, "id", url, "basic"), 2, count=False
        ).hits
        return [self._searcher.doc(address) for _, address in hits]

    def record(self, url: str, datum: CrawlDatum, with_anchors: bool) -> None:
        if self._searcher is None or url in self._pending or not (datum.searchable and datum.page):
            return
        docs = self._docs(url)
        self._expected += len(docs)
        if len(docs) != 1:
            if docs or not self._is_left_out(url, datum):
                self._findings.add("index", f"it has {len(docs)} documents", url)
        elif docs[0]["version"] != [stamp(datum.page.parse_digest)]:
            self._findings.add("index", "its document is of another version", url)
        elif with_anchors and docs[0]["anchors"] and url not in self._touched:
            with self._view.linkdb.keys() as rows:
                anchors = [inlink.anchor for inlink in self._view.linkdb.anchors(url, rows)]
            if docs[0]["anchors"] != [stamp(anchors)]:
                self._findings.add("index", "its document's anchors differ from the linkdb's", url)

    def finish(self) -> None:
        if self._searcher is not None:
            self._findings.checked["documents"] = self._expected
            waiting = sum(len(self._docs(url)) for url in self._pending)
            pages = self._searcher.num_docs - 1  # One document holds the cursor.
            self._findings.expect("index", "the documents", pages - waiting, self._expected)


def damaged_index_files(folder: Path) -> list[str]:
    """The names of the index's files that fail their checksums."""
    damaged = []
    live = {
        segment["segment_id"].replace("-", "")
        for segment in json.loads((folder / "meta.json").read_bytes())["segments"]
    }
    for path in [path for path in folder.iterdir() if path.name[:32] in live]:
        with suppress(FileNotFoundError), path.open("rb") as file:  # Unless it has just been merged away.
            if not _passes_checksum(file):
                damaged.append(path.name)
    return damaged


def _passes_checksum(file: BinaryIO) -> bool:
    """A tantivy file ends in a JSON footer with the CRC of all before it, the footer's length, and four magic bytes."""
    try:
        file.seek(-8, os.SEEK_END)
        footer_size = int.from_bytes(file.read(4), "little")
        left = file.seek(-8 - footer_size, os.SEEK_END)
        stated = json.loads(file.read(footer_size))["crc"]
        file.seek(0)
        crc = 0
        while left and (data := file.read(min(left, 1 << 20))):
            crc = zlib.crc32(data, crc)
            left -= len(data)
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return bool(crc == stated)

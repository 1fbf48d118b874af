"""The linkdb and the embedded index against the crawldb. URLs still waiting in the feed may differ."""

import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import tantivy

from crawlerd.errors import DamageError
from crawlerd.followers.feed import Cursor, parse_cursor
from crawlerd.index.embedded import read_cursor, stamp
from crawlerd.index.schema import SCHEMA
from crawlerd.model import CrawlDatum, Outlink, Slot
from crawlerd.store import keys
from crawlerd.store.crawldb import Meta
from crawlerd.store.level import count_keys
from crawlerd.store.linkdb import anchor_prefix, decode_edges, inlink_key
from crawlerd.store.segments import SegmentReader
from crawlerd.store.views import View
from crawlerd.verify.findings import Findings

_ALL = 1 << 60


class LinkCheck:
    def __init__(
        self, view: View, meta: Meta, reader: SegmentReader, holds: Callable[[str], bool], findings: Findings
    ) -> None:
        self._holds = holds
        self._view, self._linkdb, self._reader, self._findings = view, view.linkdb, reader, findings
        progress = view.linkdb.progress()
        current = progress.crawl_id == meta.crawl_id and meta.feed_tail <= progress.seq <= meta.feed_head
        self.usable = current and progress.walk_after is None
        self._pending = (
            set(view.crawldb.feed(progress.seq, meta.feed_head, _ALL)[1]) if self.usable else set()
        )
        if not current and meta.feed_tail:
            findings.add("linkdb", "it is missing, or belongs to another state of the crawl")
        elif not self.usable and meta.feed_head:
            findings.notes.append("the linkdb is being built, and was not checked")

    def record(self, url: str, datum: CrawlDatum) -> None:
        if not self.usable or url in self._pending:
            return
        edges = self._linkdb.edges(url)
        try:
            links = self._reader.parse_data(datum.page).outlinks if datum.live and datum.page else None
        except DamageError:
            return  # That is the segment's fault.
        moved = [Outlink(datum.moved_to)] if datum.moved_to and datum.slot is not Slot.REFUSED else []
        expected = [
            (link.url, link.anchor) for link in (moved if links is None else links) if link.url != url
        ]
        if [
            (link.url, link.anchor) for link in edges.outlinks
        ] != expected or edges.merged_into != datum.merged_into:
            self._findings.add("linkdb", "its outlinks differ from those of the stored page", url)

    def finish(self) -> None:
        expected, after = 0, ""
        while self.usable and (sources := self._linkdb.sources(after, 1000)):
            for after in sources:
                edges, name = self._linkdb.edges(after), after.encode()
                inlinks = [anchor_prefix(link) + name for link in edges.outlinks if self._holds(link.url)]
                inlinks += [inlink_key(after, inlink) for inlink in edges.anchors]
                expected += len(inlinks) + bool(edges.merged_into and self._holds(edges.merged_into))
                if any(self._linkdb.level.get(key) is None for key in inlinks):
                    self._findings.add(
                        "linkdb", "one of its links is missing from its target's inlinks", after
                    )
                key = (keys.RECORD if self._holds(after) else keys.SHADOW) + name
                if after not in self._pending and self._view.crawldb.raw(key) is None:
                    self._findings.add("linkdb", "it has outlinks but no record", after)
        if self.usable:
            for url, shadow in self._view.crawldb.scan(keys.SHADOW):
                if url not in self._pending and self._linkdb.edges(url) != decode_edges(shadow):
                    self._findings.add("linkdb", "its links differ from those that its shard has mailed", url)
            self._findings.checked["links"] = expected
            self._findings.expect("linkdb", "the inlinks", count_keys(self._linkdb.level, b"i"), expected)


class IndexCheck:
    def __init__(
        self,
        view: View,
        meta: Meta,
        searcher: tantivy.Searcher | None,
        is_left_out: Callable[[str, CrawlDatum], bool],
        findings: Findings,
    ) -> None:
        self._view, self._searcher, self._is_left_out, self._findings = view, searcher, is_left_out, findings
        self._expected = 0
        self._pending: set[str] = set()
        self._touched: set[str] = set()
        cursor = parse_cursor(read_cursor(searcher)) if searcher else None
        if cursor is None or not self._follow(cursor, meta):
            self._searcher = None
        if cursor is None and "embedded" in meta.cursors:
            findings.add("index", "it is missing")

    def _follow(self, cursor: Cursor, meta: Meta) -> bool:
        if (
            cursor.crawl_id != meta.crawl_id
            or cursor.walk_after is not None
            or not meta.feed_tail <= cursor.touched_seq <= meta.feed_head
        ):
            self._findings.notes.append(
                "the index is being built, or will be at the next start, and was not checked"
            )
            return False
        self._pending = set(self._view.crawldb.feed(cursor.changed_seq, meta.feed_head, _ALL)[1])
        self._touched = set(
            self._view.crawldb.feed(cursor.touched_seq, meta.feed_head, _ALL, touched=True)[1]
        )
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
            self._findings.expect(
                "index", "the documents", self._searcher.num_docs - 1 - waiting, self._expected
            )


def damaged_index_files(folder: Path) -> list[str]:
    """A tantivy file ends in JSON that has its CRC, that JSON's length, and four bytes of magic."""
    damaged = []
    live = {
        segment["segment_id"].replace("-", "")
        for segment in json.loads((folder / "meta.json").read_bytes())["segments"]
    }
    for path in [path for path in folder.iterdir() if path.name[:32] in live]:
        with suppress(FileNotFoundError), path.open("rb") as file:  # Unless it has just been merged away.
            try:
                file.seek(-8, 2)
                size = int.from_bytes(file.read(4), "little")
                left = file.seek(-8 - size, 2)
                stated, crc = json.loads(file.read(size))["crc"], 0
                file.seek(0)
                while left and (data := file.read(min(left, 1 << 20))):
                    crc, left = zlib.crc32(data, crc), left - len(data)
            except (OSError, ValueError, KeyError, TypeError):
                stated, crc = None, 0
            if stated != crc:
                damaged.append(path.name)
    return damaged

"""Index: what each writer must be sent to match the crawl, read from the feed.

A changed page is sent at once. An index rewrites a whole document to change any of it, so pages
that only gained an anchor or some score are gathered, and sent in passes that back off.
"""

import logging
import time
import uuid
from collections import OrderedDict
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crawlerd.errors import DamageError
from crawlerd.followers.linkdb import Inverter
from crawlerd.index.fields import DocumentMaker
from crawlerd.model import CrawlDatum
from crawlerd.plugin_setup import fingerprint
from crawlerd.scoring.base import Fields
from crawlerd.update.updater import Updater

log = logging.getLogger(__name__)
MAX_FEED_ENTRIES = 20_000
_SLICE_URLS = 250
_SLICE_CHARS = 8_000_000
_WALK_RECORDS = 2000
_PASS_URLS = 20_000
_MIN_PASS_GAP_S = 2.0
_MAX_PASS_GAP_S = 120.0
_PASS_GAP_PER_DOCUMENT_S = 0.01
_REMEMBERED_DOCUMENTS = 50_000
_CLOSE_BOOST_RATIO = 1.05
_RECIPE_SETTINGS = (
    "index.filters",
    "index.metadata",
    "scoring.tld",
    "scoring.linkrank",
    "scoring.chain",
    "scoring.opic.mode",
    "scoring.opic.index_power",
    "scoring.urlmeta",
    "plugin",
)


class Cursor(Struct):
    crawl_id: str
    recipe: str  # A fingerprint of the settings that shape documents.
    epoch: str  # On every document sent since the last walk began.
    changed_seq: int
    touched_seq: int
    walk_after: str | None = None  # While everything is being sent again: how far that is.

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()


def parse_cursor(text: str | None) -> Cursor | None:
    try:
        return msgspec.json.decode(text or "", type=Cursor)
    except msgspec.DecodeError:
        return None


class Shipment(Struct):
    docs: list[Fields] = []
    deletes: list[str] = []
    walk_ended: bool = False


class Documents:
    """One writer's place in the feed. `cursor` covers all that `next_shipment` has returned."""

    def __init__(
        self,
        updater: Updater,
        inverter: Inverter,
        maker: DocumentMaker,
        saved: str | None,
        local: bool = True,
    ) -> None:
        self._updater, self._inverter, self._maker = updater, inverter, maker
        self._tx, self._store = updater.tx, updater.tx.store
        self._settings = fingerprint(updater.settings, *_RECIPE_SETTINGS)
        self._local = local
        self._sent: OrderedDict[str, tuple[int, float]] = OrderedDict()  # Anchors' hash, and boost.
        self._todo: list[str] = []
        self._touches_only = False
        self._next_pass_at = time.monotonic() + _MIN_PASS_GAP_S
        self._passed_at = self._changed_at = time.monotonic()
        self._pass: list[str] = []
        self._pass_seq = 0
        cursor = parse_cursor(saved)
        self.cursor = self._after_todo = cursor if cursor and self.is_usable(cursor) else self._new_walk()

    @property
    def _recipe(self) -> str:
        """After a purge a local index is sent every page again, so that its old files, and all traces, go."""
        return f"{self._settings} {self._tx.meta.purges * self._local}"

    def is_usable(self, cursor: Cursor) -> bool:
        meta = self._tx.meta
        seqs = cursor.changed_seq, cursor.touched_seq
        ours = (cursor.crawl_id, cursor.recipe) == (meta.crawl_id, self._recipe)
        return ours and meta.feed_tail <= min(seqs) and max(seqs) <= meta.feed_head

    def _new_walk(self) -> Cursor:
        meta = self._tx.meta
        if meta.feed_head:
            log.info("sending every page to an index again")
        self._sent.clear()
        self._todo, self._pass = [], []
        return Cursor(meta.crawl_id, self._recipe, uuid.uuid4().hex[:12], meta.feed_head, meta.feed_head, "")

    @property
    def entries_behind(self) -> int:
        return self._tx.meta.feed_head - self.cursor.changed_seq

    @property
    def caught_up(self) -> bool:
        cursor = self.cursor
        return (
            self.is_usable(cursor)
            and cursor.walk_after is None
            and cursor.changed_seq == cursor.touched_seq == self._tx.meta.feed_head
        )

    def next_shipment(self, hurry: bool) -> Shipment | None:
        """None if there is nothing to send for now. With `hurry`, passes do not wait."""
        if not self.is_usable(self.cursor):
            self.cursor = self._new_walk()
        ceiling = self._inverter.ceiling
        if ceiling is None:
            return None
        if not self._todo:
            if (plan := self._plan(ceiling, hurry)) is None:
                return None
            self._todo, self._after_todo, self._touches_only = plan
        shipment, chars = Shipment(), 0
        with self._store.linkdb.keys() as rows:
            while self._todo and chars < _SLICE_CHARS:
                if self._store.holds(url := self._todo.pop()):
                    chars += self._add(url, shipment, rows)
        self._updater.commit()
        # A busy index puts its next pass off, because each page would only be touched again.
        latest = self._passed_at + _MAX_PASS_GAP_S
        self._next_pass_at = min(self._next_pass_at + len(shipment.docs) * _PASS_GAP_PER_DOCUMENT_S, latest)
        if shipment.docs and not self._touches_only:
            self._changed_at = time.monotonic()
        if not self._todo:
            shipment.walk_ended = self.cursor.walk_after is not None and self._after_todo.walk_after is None
            self.cursor = self._after_todo
        return shipment

    def _pass_is_due(self) -> bool:
        now = time.monotonic()
        return now >= self._next_pass_at or now >= max(self._changed_at, self._passed_at) + _MIN_PASS_GAP_S

    def _plan(self, ceiling: int, hurry: bool) -> tuple[list[str], Cursor, bool] | None:
        """The next URLs to send, the cursor after them, and whether they were only touched."""
        cursor, crawldb = self.cursor, self._store.crawldb
        seq, urls = crawldb.feed(cursor.changed_seq, ceiling, _SLICE_URLS)
        cursor = replace(cursor, changed_seq=seq)
        if cursor.walk_after is not None:
            records = list(islice(crawldb.items(cursor.walk_after), _WALK_RECORDS))
            pages = [url for url, datum in records if datum.searchable][:_SLICE_URLS]
            last = (
                pages[-1]
                if len(pages) == _SLICE_URLS
                else records[-1][0]
                if len(records) == _WALK_RECORDS
                else None
            )
            return urls + pages, replace(cursor, walk_after=last), False
        if urls:
            return urls, cursor, False
        overdue = ceiling - cursor.touched_seq > MAX_FEED_ENTRIES // 2
        if not self._pass and cursor.touched_seq < ceiling and (hurry or overdue or self._pass_is_due()):
            self._pass_seq, self._pass = crawldb.feed(cursor.touched_seq, ceiling, _PASS_URLS, touched=True)
            self._passed_at = time.monotonic()
            self._next_pass_at = self._passed_at + _MIN_PASS_GAP_S
        elif not self._pass:
            return None if cursor == self.cursor else ([], cursor, False)
        urls, self._pass = self._pass[-_SLICE_URLS:], self._pass[:-_SLICE_URLS]
        return urls, cursor if self._pass else replace(cursor, touched_seq=self._pass_seq), True

    def _add(self, url: str, shipment: Shipment, rows: Any) -> int:
        """Returns the size of the text that was read."""
        datum = self._tx.get(url)
        doc = self._document(url, datum, rows) if datum and datum.searchable else None
        before = self._sent.pop(url, None)
        if doc is None or datum is None or datum.page is None:
            shipment.deletes.append(url)
            return 0
        anchors, boost = hash(str(doc.get("anchor"))), doc.get("boost")
        boost = boost if isinstance(boost, float) else 1.0
        if self._touches_only and before and before[0] == anchors and _is_close(before[1], boost):
            boost = before[1]
        else:
            shipment.docs.append(doc | {"epoch": self.cursor.epoch, "version": datum.page.parse_digest})
        self._sent[url] = anchors, boost
        if len(self._sent) > _REMEMBERED_DOCUMENTS:
            self._sent.popitem(last=False)
        return len(str(doc.get("content", "")))

    def _document(self, url: str, datum: CrawlDatum, rows: Any) -> Fields | None:
        assert datum.page is not None
        try:
            parse = self._tx.reader.parse_data(datum.page)
            parse.text = self._tx.reader.parse_text(datum.page)
        except DamageError as error:
            self._updater.lose(url, error)
            return None
        return self._maker.make(url, datum.copy(), parse, self._store.linkdb.anchors(url, rows))


def _is_close(before: float, after: float) -> bool:
    return before <= after * _CLOSE_BOOST_RATIO and after <= before * _CLOSE_BOOST_RATIO

"""Index: what each writer must be sent to match the crawl, read from the feed.

A changed page is sent at once. Pages that were only touched wait for a pass: see `pass_schedule.py`.
"""

import logging
import uuid
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from crawlerd.core.links.linkdb import Inverter
from crawlerd.core.update.peers import Peers
from crawlerd.core.update.records import Records
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.scoring.base import Fields
from crawlerd.plugins.setup import fingerprint
from crawlerd.search.indexing.base import IndexWriter
from crawlerd.search.indexing.feed import Cursor, parse_cursor
from crawlerd.search.indexing.fields import LOCAL_FIELDS, DocumentMaker
from crawlerd.search.indexing.pass_schedule import PassSchedule
from crawlerd.search.indexing.sent import Sent, SentPages
from crawlerd.settings.schema import Settings
from crawlerd.store.store import Store
from crawlerd.store.transaction import Transaction

log = logging.getLogger(__name__)
_SLICE_URLS = 250
_SLICE_CHARS = 1_000_000  # So that an index works on one slice of a pass while the next is being made.
_WALK_RECORDS = 2000
_AFTER_EVERY_URL = "~"  # A URL starts with a letter.
_PASS_URLS = 20_000
# The settings that shape documents, as prefixes of their keys.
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


class Shipment(Struct):
    docs: list[Fields] = []
    deletes: list[str] = []
    walk_ended: bool = False
    purge_ended: bool = False  # All that a purge has changed has been sent. The writer is to commit at once.


class _Plan(NamedTuple):
    urls: list[str]  # Those that are still to be sent.
    cursor_after: Cursor
    touched_only: bool = False


class Documents:
    """Owns one writer's place in the feed. `cursor` covers all that `next_shipment` has returned.

    For the update thread, but the event loop may read the properties.
    """

    def __init__(
        self,
        store: Store,
        tx: Transaction,
        records: Records,
        peers: Peers,
        inverter: Inverter,
        maker: DocumentMaker,
        settings: Settings,
        saved: str | None,
        writer: IndexWriter,
    ) -> None:
        self._crawldb = store.crawldb
        self._linkdb = store.linkdb
        self._meta = tx.meta
        self._reader = tx.reader
        self._records = records
        self._peers = peers
        self._inverter = inverter
        self._maker = maker
        self._fingerprint = fingerprint(settings, *_RECIPE_SETTINGS)
        self._local = writer.local or writer.erases_traces or writer.scrubs
        self._scrubs = writer.scrubs
        self._own_fields = writer.own_fields
        self._purge_recipe = ""  # The recipe that the latest purge gave.
        self._purge_seq = 0  # The feed's head when that recipe was first seen here.
        self._sent = SentPages()
        self._plan: _Plan | None = None
        self._pass: list[str] = []
        self._pass_seq = 0
        self._schedule = PassSchedule()
        cursor = parse_cursor(saved)
        self.cursor = cursor if cursor and self.is_usable(cursor) else self._new_walk(cursor)

    @property
    def _recipe(self) -> str:
        """A purge changes a local index's recipe. An index takes on the new one when it erases the purge's traces."""
        purges = self._meta.purges if self._local else 0
        return f"{self._fingerprint} {purges}"

    def is_usable(self, cursor: Cursor) -> bool:
        meta = self._meta
        has_same_settings = cursor.recipe.startswith(f"{self._fingerprint} ")
        is_ours = cursor.crawl_id == meta.crawl_id and has_same_settings
        return is_ours and meta.feed_covers(cursor.changed_seq) and meta.feed_covers(cursor.touched_seq)

    def is_whole(self, cursor: Cursor) -> bool:
        """Whether an index at this cursor has every page, and no trace of a purged one."""
        return cursor.walk_after is None and cursor.recipe == self._recipe and self.is_usable(cursor)

    def _new_walk(self, former: Cursor | None = None) -> Cursor:
        """A walk erases no purge that `former` has not, because the purged pages may still be live in the index."""
        meta = self._meta
        recipe = self._recipe
        if former is not None and self._local:
            recipe = f"{self._fingerprint} {former.recipe.rpartition(' ')[2]}"
        if meta.feed_head:
            log.info("sending every page to an index again")
        self._sent = SentPages()
        self._plan = None
        self._pass = []
        # A crawl that has only been injected may have millions of records, and no page among them.
        walk_after = "" if meta.feed_head else _AFTER_EVERY_URL
        epoch = uuid.uuid4().hex[:12]
        return Cursor(meta.crawl_id, recipe, epoch, meta.feed_head, meta.feed_head, walk_after)

    @property
    def entries_behind(self) -> int:
        return self._meta.feed_head - self.cursor.changed_seq

    @property
    def is_being_built(self) -> bool:
        """Whether every page is being sent again, or the linkdb must be built before any can be."""
        return self.cursor.walk_after is not None or self._inverter.ceiling is None

    @property
    def caught_up(self) -> bool:
        cursor = self.cursor
        has_read_all = cursor.changed_seq == cursor.touched_seq == self._meta.feed_head
        return has_read_all and self.is_whole(cursor)

    def next_shipment(self, hurry: bool) -> Shipment | None:
        """None if there is nothing to send for now. With `hurry`, passes do not wait."""
        if not self.is_usable(self.cursor):
            self.cursor = self._new_walk(self.cursor)
        ceiling = self._inverter.ceiling
        if ceiling is None:
            return None
        if self.cursor.recipe != self._recipe:
            if self._has_sent_purge():
                self.cursor = replace(self.cursor, recipe=self._recipe) if self._scrubs else self._new_walk()
                return Shipment(purge_ended=True)
            hurry = True
        plan = self._plan or self._next_plan(ceiling, hurry)
        if plan is None:
            return None
        shipment = Shipment()
        chars = 0
        with self._linkdb.keys() as rows:
            while plan.urls and chars < _SLICE_CHARS:
                url = plan.urls.pop()
                if self._peers.owns(url):
                    chars += self._add(url, plan.touched_only, shipment, rows)
        self._records.commit()
        self._schedule.note_sent(len(shipment.docs), chars, were_changed=not plan.touched_only)
        if plan.urls:
            self._plan = plan
        else:
            shipment.walk_ended = self.cursor.walk_after is not None and plan.cursor_after.walk_after is None
            self.cursor = plan.cursor_after
            self._plan = None
        return shipment

    def _has_sent_purge(self) -> bool:
        """Whether the writer has been sent the latest purge's deletions, and the pages that lose anchors by it."""
        if self._purge_recipe != self._recipe:
            self._purge_recipe = self._recipe
            self._purge_seq = self._meta.feed_head
        cursor = self.cursor
        has_read = min(cursor.changed_seq, cursor.touched_seq) >= self._purge_seq
        return has_read and cursor.walk_after is None and self._plan is None

    def _next_plan(self, ceiling: int, hurry: bool) -> _Plan | None:
        if self._schedule.takes_turn(self.cursor.touches_behind, is_under_way=bool(self._pass)):
            return self._slice_of_pass(self.cursor)
        seq, changed = self._crawldb.feed(self.cursor.changed_seq, ceiling, _SLICE_URLS)
        cursor = replace(self.cursor, changed_seq=seq)
        if cursor.walk_after is not None:
            pages, walk_after = self._walk(cursor.walk_after)
            return _Plan(changed + pages, replace(cursor, walk_after=walk_after))
        if changed:
            return _Plan(changed, cursor)
        if self._pass or self._schedule.may_begin(cursor.touches_behind, hurry):
            return self._slice_of_pass(cursor)
        return None if cursor == self.cursor else _Plan([], cursor)

    def _slice_of_pass(self, cursor: Cursor) -> _Plan:
        """This begins a pass, unless one is under way."""
        if not self._pass:
            self._pass_seq, self._pass = self._crawldb.feed(
                cursor.touched_seq, cursor.changed_seq, _PASS_URLS, touched=True
            )
            self._schedule.note_begun()
        touched = self._pass[-_SLICE_URLS:]
        del self._pass[-_SLICE_URLS:]
        if not self._pass:
            cursor = replace(cursor, touched_seq=self._pass_seq)
        return _Plan(touched, cursor, touched_only=True)

    def _walk(self, after: str) -> tuple[list[str], str | None]:
        """The next searchable pages, and where to go on from, which is None at the end."""
        records = list(islice(self._crawldb.items(after), _WALK_RECORDS))
        pages = [url for url, datum in records if datum.searchable][:_SLICE_URLS]
        if len(pages) == _SLICE_URLS:
            return pages, pages[-1]
        return pages, records[-1][0] if len(records) == _WALK_RECORDS else None

    def _add(self, url: str, touched_only: bool, shipment: Shipment, rows: Any) -> int:
        """Add the URL's document, or its deletion, to the shipment. Returns the size of the text that was read."""
        before = self._sent.get(url) if touched_only else None
        if before and before.feed_seq >= self._pass_seq:  # The page has been sent since it was touched.
            return 0
        datum = self._records.get(url)
        doc = self._document(url, datum, rows) if datum and datum.searchable else None
        if doc is None or datum is None or datum.page is None:
            self._sent.forget(url)
            shipment.deletes.append(url)
            return 0
        if not self._local:
            doc = {name: value for name, value in doc.items() if name not in LOCAL_FIELDS}
        sent = Sent.of(doc, self._meta.feed_head)
        if before and before.is_nearly(sent):
            sent = before._replace(feed_seq=sent.feed_seq)
        else:
            shipment.docs.append(doc | {"epoch": self.cursor.epoch, "version": datum.page.parse_digest})
        self._sent.put(url, sent)
        return sum(len(str(doc.get(name, ""))) for name in ("content", "comments", "other_text"))

    def _document(self, url: str, datum: CrawlDatum, rows: Any) -> Fields | None:
        assert datum.page is not None
        try:
            parse = self._reader.parse(datum.page)
        except DamageError as error:
            self._records.refetch_damaged(url, error)
            return None
        doc = self._maker.make(url, datum.copy(), parse, self._linkdb.anchors(url, rows))
        if doc is not None:
            doc |= self._own_fields(parse)
        return doc

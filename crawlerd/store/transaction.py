"""The one writer of the crawldb and the segments.

A commit syncs the segment's parts, and then writes one synced batch: records, frontier, counters,
the parts' new lengths and the feed. After a crash, either all of it counts or none.
"""

import logging
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import msgspec

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import Change, CrawlDatum, Page, Parse, Part, Ref
from crawlerd.model.states import url_state_of
from crawlerd.plugins.urls.parts import host_of, origin_of
from crawlerd.settings.schema import Segments
from crawlerd.store import keys
from crawlerd.store.crawldb import Entry, Host, Meta, decode_datum, encode, read_host
from crawlerd.store.directory import delete_atomically, make_private_folder
from crawlerd.store.history import run_key
from crawlerd.store.host_states import listing_keys, totals_of
from crawlerd.store.segments import (
    SegmentInfo,
    SegmentReader,
    SegmentWriter,
    frame,
    is_whole,
    new_name,
    set_aside_uncommitted,
)
from crawlerd.store.store import Store
from crawlerd.store.tables import Table
from crawlerd.util.slices import run_slice

log = logging.getLogger(__name__)
K = TypeVar("K")
_CACHED_RECORDS = 15_000
_CACHED_ROWS = 20_000
_ENTRY_URLS = 250


class Transaction:
    """Owns the changes since the last commit, and the open segment. Only the update thread may call it.

    Reads see the uncommitted changes. `commit` ends one transaction and begins the next.
    After any exception the object must be dropped, because its memory is then ahead of the disk.
    """

    def __init__(self, store: Store, limits: Segments, now: Callable[[], float]) -> None:
        self.store = store
        self.meta = store.meta()
        self.segments = store.crawldb.segments()
        self.reader = SegmentReader(store.directory.segments)
        self._saved_meta = encode(self.meta)
        self.listed_hosts = store.crawldb.listed_hosts()  # As last committed. Any thread may read this.
        if not self.meta.by_status:
            self.meta.counted_after = None
        if self.meta.changes_listed_after is None:
            self.meta.changes_listed_after = self.meta.feed_head
        self._check_mounted()
        self.delete_replaced_segments()
        set_aside_uncommitted(store.directory, self.segments)
        for info in self.segments.values():
            if not is_whole(self.reader.root, info):
                log.warning("a file of segment %s is missing or short", info.name)
                self.note_damage(info.name)
        self._rewriter: SegmentWriter | None = None
        self._limits = limits
        self._now = now
        self._writer: SegmentWriter | None = None
        self._appended = False
        self._has_run_id = False  # See history.py.
        # A cache of committed records, because much-linked pages are read in every commit. When `_recent`
        # is full it becomes `_older`. Unlike an exact LRU cache, this needs no bookkeeping on a hit.
        self._recent: dict[str, CrawlDatum] = {}
        self._older: dict[str, CrawlDatum] = {}
        self.cached_tables: tuple[bytes, ...] = (keys.HOST,)  # Their rows are read again for each page.
        self._rows: dict[bytes, bytes | None] = {}  # A cache of the committed rows of `cached_tables`.
        self._stored: dict[str, CrawlDatum | None] = {}  # For each changed record, what the disk has.
        self._records: dict[str, CrawlDatum | None] = {}
        self._hosts: dict[str, Host] = {}
        self._raw: dict[bytes, bytes | None] = {}
        self._changed: dict[str, int] = {}  # With the feed entry that will list each.
        self._touched: dict[str, None] = {}

    def _check_mounted(self) -> None:
        """Refuse to take segments for lost when their disk may only be unmounted."""
        root = self.reader.root
        if not self.segments or any((root / name).exists() for name in self.segments):
            return
        if len(self.segments) == 1 and root.is_dir():
            return  # The loss of a single segment is ordinary damage.
        raise CrawlerdError(f"none of the segments is in {root}; if that is on a disk of its own, mount it")

    def committed_meta(self) -> Meta:
        """A copy of `meta` as last committed. Unlike the other methods, any thread may call this."""
        return msgspec.msgpack.decode(self._saved_meta, type=Meta)

    def get(self, url: str) -> CrawlDatum | None:
        """The present record. Never edit it: `put` a copy."""
        if url in self._records:
            return self._records[url]
        datum = self._recent.get(url)
        if datum is None:
            datum = self._older.get(url)
            if datum is None:
                value = self.store.crawldb.raw(keys.RECORD + url.encode())
                if value is None:
                    return None
                datum = decode_datum(value)
            self._remember(url, datum)
        return datum

    def _remember(self, url: str, datum: CrawlDatum) -> None:
        if len(self._recent) >= _CACHED_RECORDS:
            self._older, self._recent = self._recent, {}
        self._recent[url] = datum

    def put(self, url: str, old: CrawlDatum | None, datum: CrawlDatum | None) -> None:
        """Replace `old`, which `get` returned, or erase it. Slot keys and counters follow."""
        self._stored.setdefault(url, old)
        self._records[url] = datum
        before = old.status if old else None
        after = datum.status if datum else None
        was_asset = old is not None and old.is_asset
        is_asset = datum is not None and datum.is_asset
        if was_asset != is_asset:
            self.meta.assets += 1 if is_asset else -1
        was_requested = bool(old and old.requested_at) and not was_asset
        is_requested = bool(datum and datum.requested_at) and not is_asset
        if before is after and was_requested == is_requested:
            return
        host = self.edit_host(host_of(url))
        if was_requested != is_requested:
            host.requested += 1 if is_requested else -1
        for counts in (host.by_status, self.meta.by_status):
            _recount(counts, before, after)

    def count_state(self, url: str, old: CrawlDatum | None, datum: CrawlDatum | None) -> None:
        """`commit` calls this for each changed record, and a migration for those of an earlier release."""
        before = url_state_of(old) if old else None
        after = url_state_of(datum) if datum else None
        if before != after:
            states = self.edit_host(host_of(url)).states
            origin = origin_of(url)
            _recount(states.setdefault(origin, {}), before, after)
            if not states[origin]:
                del states[origin]
        if datum and datum.searchable and not (old and old.searchable and old.fetched_at == datum.fetched_at):
            host = self.edit_host(host_of(url))
            host.fetched_at = max(host.fetched_at, datum.fetched_at)

    def _put_hosts(self) -> bool:
        """Correct the crawl's totals and its lists of hosts. Returns whether the lists have changed."""
        totals = Counter(self.meta.totals)
        listed: dict[bytes, bytes | None] = {}
        for name, host in self._hosts.items():
            row = self._raw[keys.HOST + name.encode()] = encode(host)
            before = totals_of(read_host(self._committed_row, name))
            after = totals_of(host)
            totals.subtract(before)
            totals.update(after)
            listed |= dict.fromkeys(listing_keys(name, before))
            listed |= dict.fromkeys(listing_keys(name, after), row)
        self.meta.totals = dict(+totals)
        self._raw |= listed
        return bool(listed)

    def host(self, name: str) -> Host:
        if name in self._hosts:
            return self._hosts[name]
        return read_host(self._committed_row, name)

    def edit_host(self, name: str) -> Host:
        host = self._hosts[name] = self.host(name)
        return host

    def put_host(self, name: str, host: Host) -> None:
        self._hosts[name] = host

    def raw(self, key: bytes) -> bytes | None:
        return self._raw[key] if key in self._raw else self._committed_row(key)

    def _committed_row(self, key: bytes) -> bytes | None:
        if key in self._rows:
            return self._rows[key]
        value = self.store.crawldb.raw(key)
        if key.startswith(self.cached_tables):
            if len(self._rows) >= _CACHED_ROWS:
                self._rows.clear()
            self._rows[key] = value
        return value

    def first_key(self, prefix: bytes) -> str:
        """The rest of the least key with this prefix. There must be one."""
        stored = (
            rest for rest, _ in self.store.crawldb.scan(prefix) if prefix + rest.encode() not in self._raw
        )
        added = [
            key[len(prefix) :].decode()
            for key, value in self._raw.items()
            if value is not None and key.startswith(prefix)
        ]
        return min(added + list(islice(stored, 1)))

    def work_off(self, passes: Table[str], steps: Callable[[str, str], Iterable[str]]) -> bool:
        """Run a slice of the passes in a table, whose rows hold the last place done. Returns whether it had any.

        `steps` gets a row's name and place, and yields each further place once that is done.
        """

        def all_steps() -> Iterator[str]:
            for name in passes.names(self.store.crawldb):
                for place in steps(name, passes.get(self, name) or ""):
                    passes.put(self, name, place)
                    yield name
                passes.delete(self, name)
                yield name

        if not self.store.crawldb.has_key_with(passes.prefix):
            return False
        run_slice(all_steps())
        return True

    def put_raw(self, key: bytes, value: bytes | None) -> None:
        self._raw[key] = value

    @property
    def next_feed_seq(self) -> int:
        """The first feed entry that this transaction will write."""
        return self.meta.feed_head + 1

    def announce_change(self, url: str) -> int:
        """Put the URL on the feed: its content, its links or its presence has changed. Returns its entry."""
        return self._changed.setdefault(url, self.next_feed_seq + len(self._changed) // _ENTRY_URLS)

    def changed_urls(self) -> list[str]:
        return list(self._changed)

    def announce_touch(self, url: str) -> None:
        """Put the URL on the feed's slow lane: only its anchors or its score have changed."""
        self._touched[url] = None

    def segment(self) -> SegmentWriter:
        """The segment that this commit appends to."""
        if self._writer is None and self.segments:
            latest = self.segments[max(self.segments)]
            if not latest.closed and latest.name not in self.meta.damaged:
                self._writer = SegmentWriter(self.reader.root, latest)
        if self._writer is None or (not self._appended and self._is_full(self._writer.info)):
            self.close_segment()
            name = new_name(self._now(), [*self.segments, *self.meta.replaced_segments])
            info = SegmentInfo(name, self._now())
            self.segments[info.name] = info
            self._writer = SegmentWriter(self.reader.root, info)
        self._appended = True
        return self._writer

    def _is_full(self, info: SegmentInfo) -> bool:
        too_old = not 0 <= self._now() - info.opened_at < self._limits.max_age_s
        return too_old or info.size >= self._limits.max_bytes

    def flush_segment(self, parse_data: Ref) -> None:
        """Let `reader` see a page that this transaction may have appended."""
        if self._writer is not None and self._writer.is_pending(parse_data):
            self._writer.flush()

    def parse(self, page: Page) -> Parse:
        """A page's stored parse, with its text. Raises DamageError."""
        self.flush_segment(page.parse_data)
        return self.reader.parse(page)

    def close_segment(self) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None

    def note_damage(self, segment: str) -> None:
        if segment in self.segments and segment not in self.meta.damaged:
            self.meta.damaged.append(segment)

    def seal(self) -> list[str]:
        """Close the open segment, so that all can be rewritten. Nothing may have been appended since the last commit."""
        self.close_segment()
        for info in self.segments.values():
            if not info.closed:
                info.closed = True
                self._raw[keys.SEGMENT + info.name.encode()] = encode(info)
        return sorted(self.segments)

    def rewriting(self, name: str, opened_at: float) -> SegmentWriter:
        """The segment that a compaction or a reshard is writing. Commits sync it beside the open segment."""
        if self._rewriter is None:
            info = self.segments.setdefault(name, SegmentInfo(name, opened_at, closed=True))
            self._rewriter = SegmentWriter(self.reader.root, info)
        return self._rewriter

    def replace_segments(self, names: list[str], successor: SegmentWriter) -> None:
        """Drop segments that have been rewritten, and their successor too if nothing was worth copying.

        The newest is deleted first, because a rebuild reads the successor only once that one is gone.
        """
        self.finish_rewriting()
        for name in sorted(names, reverse=True):
            self._drop_segment(name)
        has_log_lines = successor.info.lengths[Part.CRAWL_GENERATE] > len(frame([]))
        if not successor.info.visits and not has_log_lines:
            self._drop_segment(successor.info.name)

    def _drop_segment(self, name: str) -> None:
        del self.segments[name]
        self._raw[keys.SEGMENT + name.encode()] = None
        self.meta.replaced_segments.append(name)

    def finish_rewriting(self) -> None:
        if self._rewriter is not None:
            self._sync(self._rewriter)
            self._rewriter.close()
            self._rewriter = None

    def _sync(self, writer: SegmentWriter) -> None:
        writer.sync()
        self._raw[keys.SEGMENT + writer.info.name.encode()] = encode(writer.info)

    def delete_replaced_segments(self) -> None:
        """Delete the files of replaced segments, but move damaged ones to `set-aside/`.

        Call this only between commits, so that each replacement has been committed.
        """
        while self.meta.replaced_segments:
            name = self.meta.replaced_segments.pop(0)
            self.reader.forget(name)
            if name in self.meta.segments_to_keep:
                self.meta.segments_to_keep.remove(name)
                if (self.reader.root / name).exists():
                    make_private_folder(self.store.directory.set_aside)
                    shutil.move(self.reader.root / name, self.store.directory.set_aside / f"damaged-{name}")
            delete_atomically(self.reader.root / name)

    def commit(self) -> list[bytes]:
        """Make every change durable. Returns the keys that went into the frontier or the due index."""
        if self._appended and self._writer is not None:
            self._sync(self._writer)
            self._appended = False
        if self._rewriter is not None and self._rewriter.has_pending():
            self._sync(self._rewriter)
        self._write_feed()
        for url, datum in self._records.items():
            if self.meta.has_counted(url):
                self.count_state(url, self._stored[url], datum)
        have_lists_changed = bool(self._hosts) and self._put_hosts()
        meta = encode(self.meta)
        if not (self._records or self._hosts or self._raw or meta != self._saved_meta):
            return []
        batch = self.store.crawldb.level.write_batch(transaction=True, sync=True)
        entered = []
        for url, datum in self._records.items():
            old = self._stored[url]
            if not (old and datum and _same_place(old, datum)):
                if old and (key := keys.slot_key(url, old)):
                    batch.delete(key)
                if datum and (key := keys.slot_key(url, datum)):
                    batch.put(key, b"")
                    entered.append(key)
            if key := keys.expiry_key(url, old):
                batch.delete(key)
            if key := keys.expiry_key(url, datum):
                batch.put(key, b"")
            old_seq = old.changed_seq if old else 0
            new_seq = datum.changed_seq if datum else 0
            if old_seq != new_seq:
                if old_seq:
                    batch.delete(keys.CHANGE + keys.change_name(old_seq, url).encode())
                if new_seq:
                    batch.put(keys.CHANGE + keys.change_name(new_seq, url).encode(), b"")
            if _listing(old) != _listing(datum):
                for key in keys.recent_keys(url, old):
                    batch.delete(key)
                for key in keys.recent_keys(url, datum):
                    batch.put(key, b"")
            self._older.pop(url, None)
            if datum is None:
                batch.delete(keys.RECORD + url.encode())
                self._recent.pop(url, None)
            else:
                batch.put(keys.RECORD + url.encode(), encode(datum))
                self._remember(url, datum)
        for key, value in self._raw.items():
            if key in self._rows:
                self._rows[key] = value
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        batch.put(keys.META, meta)
        self.store.write_commit(batch)
        if have_lists_changed:
            self.listed_hosts = self.store.crawldb.listed_hosts()
        self._saved_meta = meta
        for changes in (self._stored, self._records, self._hosts, self._raw):
            changes.clear()
        return entered

    def _write_feed(self) -> None:
        changed = list(self._changed)
        touched = [url for url in self._touched if url not in self._changed]
        for start in range(0, max(len(changed), len(touched)), _ENTRY_URLS):
            self.meta.feed_head += 1
            if not self._has_run_id:
                self._raw[run_key(self.meta.feed_head)] = uuid.uuid4().hex.encode()
                self._has_run_id = True
            entry = Entry(changed[start : start + _ENTRY_URLS], touched[start : start + _ENTRY_URLS])
            self._raw[keys.feed_key(self.meta.feed_head)] = encode(entry)
        self._changed.clear()
        self._touched.clear()

    def trim_feed(self, through: int) -> None:
        while self.meta.feed_tail < through:
            self.meta.feed_tail += 1
            self._raw[keys.feed_key(self.meta.feed_tail)] = None

    def close(self) -> None:
        self.close_segment()
        if self._rewriter is not None:
            self._rewriter.close()
        self.reader.close()


def _same_place(old: CrawlDatum, new: CrawlDatum) -> bool:
    """Whether both versions of a record have the same key in the frontier or the due index."""
    if old.slot is not new.slot:
        return False
    return old.sort == new.sort if old.slot.in_frontier else old.due_at == new.due_at


def _listing(datum: CrawlDatum | None) -> tuple[Change, bool] | None:
    """All that decides a record's keys among the recent changes."""
    return (datum.last_change, datum.searchable) if datum and datum.last_change else None


def _recount(counts: dict[K, int], before: K | None, after: K | None) -> None:
    if before is not None:
        counts[before] -= 1
        if not counts[before]:
            del counts[before]
    if after is not None:
        counts[after] = counts.get(after, 0) + 1

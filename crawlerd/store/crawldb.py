"""The crawldb as committed. Any thread may read it; only a `Transaction` writes it."""

import uuid
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from crawlerd.model import CrawlDatum, Part, Status
from crawlerd.protocols.robots import Robots
from crawlerd.store import keys
from crawlerd.store.level import Level, rows_from
from crawlerd.store.segments import SegmentInfo
from crawlerd.urls.bans import Ban


class Host(Struct, array_like=True, omit_defaults=True, gc=False):
    by_status: dict[Status, int] = {}
    requested: int = 0  # Distinct URLs, for `generate.max_per_host`.
    not_before: float = 0.0
    crawl_delays: dict[str, float] = {}  # By origin. The longest holds for the whole host.
    unused: Any = None  # A place that format 1 reserves. Older crawls may have some of the host's URLs here.
    paused: bool = False
    delay_s: float | None = None  # Set by the operator, in place of `fetch.delay_s`.


class Origin(Struct, array_like=True, omit_defaults=True, gc=False):
    """One scheme, host and port."""

    robots: Robots | None = None
    robots_at: float = 0.0
    agent: str = ""  # Whose rules those are.
    failing_since: float = 0.0
    reason: str = ""
    failed_rounds: int = 0  # Failures a quarter of the grace period apart, or more.
    round_at: float = 0.0


class Entry(Struct, array_like=True, gc=False):
    """URLs that followers must look at. It says nothing of how they changed."""

    changed: list[str]  # In content, links or presence.
    touched: list[str]  # Only in anchors or score, which can wait.


class Rescan(Struct):
    """A pass over all records, after the settings or the scope changed."""

    full: bool  # Otherwise the scope has only widened, and most records need no thought.
    after: str = ""
    again: bool = False


class Compaction(Struct):
    """A pass that rewrites segments."""

    todo: list[str]  # Oldest first; taken from the end.
    keep_versions: int | None
    began_at: float
    source: str | None = None
    target: str | None = None  # Set once the source is known to need rewriting.
    part: Part = Part.CRAWL_FETCH
    offset: int = 0
    again: bool = False
    salvage_after: str | None = None  # How far the search for what a damaged source still holds is.


class Purge(Struct):
    after: str | None = ""  # How far the erasing of records is. Then the segments are rewritten.
    shadows_after: str | None = ""  # The same, for what a shard holds of other shards' pages.


class PeerCursor(Struct, array_like=True, gc=False):
    """A shard's count of its letters to and from one other."""

    sent: int = 0
    taken: int = 0
    received: int = 0
    sent_bytes: int = 0
    rank_nodes: int = 0  # The size of that shard's part of LinkRank's graph, as last mailed.


class Meta(Struct):
    crawl_id: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    by_status: dict[Status, int] = {}
    visits: int = 0
    injects: int = 0
    feed_head: int = 0  # The latest entry.
    feed_tail: int = 0  # The latest entry that has been trimmed away.
    cursors: dict[str, str] = {}  # Each index writer's, as last acknowledged.
    scoring: dict[str, dict[str, Any]] = {}  # Each scoring filter's state.
    rules: dict[str, str] = {}  # The settings that records were last judged by.
    review: Rescan | None = None
    fetching: bool = False  # Still set at start: the last run ended in a crash.
    paused: bool = False
    reviews: int = 0  # Goes up whenever the set of URLs that belong may have changed.
    swept_at: float = 0.0  # When the last pass for orphans ended.
    sweep_after: str | None = None  # How far the present one is.
    compaction: Compaction | None = None
    compacted_bytes: int = 0  # The segments' size after the last pass.
    visits_dropped: int = 0  # By compaction.
    damaged: list[str] = []  # Segments that are to be rewritten for that reason.
    # Segments that have been rewritten, and whose files are still to be deleted.
    replaced_segments: list[str] = msgspec.field(default_factory=list, name="doomed")
    # The damaged ones among them, which are moved to `set-aside/` instead.
    segments_to_keep: list[str] = msgspec.field(default_factory=list, name="worth_keeping")
    purge: Purge | None = None
    purges: int = 0
    scrubbed: int = 0  # The purges whose traces are gone from LevelDB's files.
    mail: list[PeerCursor] = []  # In a shard: one for each shard, by number.
    former_owners: dict[str, list[str]] = {}  # By index writer: the marks on documents from before a reshard.

    def feed_covers(self, seq: int) -> bool:
        """Whether a follower that has read up to this entry can go on from there."""
        return self.feed_tail <= seq <= self.feed_head

    def request_rescan(self, full: bool) -> None:
        """A full rescan starts from the beginning. A lesser one waits for any that is under way."""
        if self.review is None or full:
            self.review = Rescan(full)
        else:
            self.review.again = bool(self.review.after)


encode = msgspec.msgpack.Encoder().encode
decode_datum = msgspec.msgpack.Decoder(CrawlDatum).decode
decode_host = msgspec.msgpack.Decoder(Host).decode
_decode_origin = msgspec.msgpack.Decoder(Origin).decode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


class CrawlDb:
    def __init__(self, level: Level) -> None:
        self.level = level

    def raw(self, key: bytes) -> bytes | None:
        value: bytes | None = self.level.get(key, verify_checksums=True)
        return value

    def scan(self, prefix: bytes, after: str = "") -> Iterator[tuple[str, bytes]]:
        """The rest of each key that has `prefix`, with its value, in order."""
        start = prefix + after.encode() + b"\0" if after else prefix
        return ((key[len(prefix) :].decode(), value) for key, value in rows_from(self.level, start, prefix))

    def has_key_with(self, prefix: bytes) -> bool:
        return next(rows_from(self.level, prefix, prefix), None) is not None

    def get(self, url: str) -> CrawlDatum | None:
        value = self.raw(keys.RECORD + url.encode())
        return None if value is None else decode_datum(value)

    def items(self, after: str = "") -> Iterator[tuple[str, CrawlDatum]]:
        return ((url, decode_datum(value)) for url, value in self.scan(keys.RECORD, after))

    def urls(self, after: str = "") -> Iterator[str]:
        return (url for url, _ in self.scan(keys.RECORD, after))

    def meta(self) -> Meta | None:
        value = self.raw(keys.META)
        return None if value is None else msgspec.msgpack.decode(value, type=Meta)

    def host(self, name: str) -> Host:
        value = self.raw(keys.HOST + name.encode())
        return Host() if value is None else decode_host(value)

    def origin(self, name: str) -> Origin:
        value = self.raw(keys.ORIGIN + name.encode())
        return Origin() if value is None else _decode_origin(value)

    def is_marked(self, mark: str) -> bool:
        return self.raw(keys.SCOPE + mark.encode()) is not None

    def grants(self) -> set[str]:
        return {grant for grant, _ in self.scan(keys.GRANT)}

    def bans(self) -> list[Ban]:
        return [msgspec.msgpack.decode(value, type=Ban) for _, value in self.scan(keys.BAN)]

    def segments(self) -> dict[str, SegmentInfo]:
        return {
            name: msgspec.msgpack.decode(value, type=SegmentInfo) for name, value in self.scan(keys.SEGMENT)
        }

    def feed(self, after: int, through: int, max_urls: int, touched: bool = False) -> tuple[int, list[str]]:
        """The distinct URLs in one lane of the next entries, and the last entry read."""
        urls: dict[str, None] = {}
        while after < through and len(urls) < max_urls:
            after += 1
            if (value := self.raw(keys.feed_key(after))) is not None:
                entry = _decode_entry(value)
                urls.update(dict.fromkeys(entry.touched if touched else entry.changed))
        return after, list(urls)

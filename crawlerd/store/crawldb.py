"""The crawldb as committed. Any thread may read it; only a `Transaction` writes it."""

import uuid
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Part, Status
from crawlerd.model.states import UrlState
from crawlerd.plugins.protocols.robots import Robots
from crawlerd.plugins.urls.bans import Ban
from crawlerd.store import keys
from crawlerd.store.level import Level, rows_from, seek_value
from crawlerd.store.segments import SegmentInfo

LISTED_HOSTS = 100


class Failure(Struct, array_like=True, frozen=True, gc=False):
    """An origin is down, keeps answering with errors, or gives no session. Any sound answer ends that."""

    reason: str
    since: float
    retry_at: float
    cause: Reason = Reason.OTHER
    is_proof: bool = (
        True  # False for an error that may be one page's own. It only brings a failure up to date.
    )


class Host(Struct, array_like=True, omit_defaults=True, gc=False):
    """One host name, on any scheme and port."""

    by_status: dict[Status, int] = {}
    requested: int = 0  # How many distinct URLs have been requested, for `generate.max_per_host`.
    not_before: float = 0.0  # No request may start before this time.
    crawl_delays: dict[str, float] = {}  # By origin. The longest holds for the whole host.
    unused: Any = None  # A place that format 1 reserves. Older crawls may have some of the host's URLs here.
    paused: bool = False
    delay_s: float | None = None  # Set by the operator, in place of `fetch.delay_s`.
    fetched_at: float = 0.0  # The latest fetch of a searchable page.
    states: dict[str, dict[UrlState, int]] = {}  # By origin. See `host_states.py`.
    failures: dict[str, Failure] = {}  # By origin.


class ListedHosts(NamedTuple):
    """The names and encoded rows of the hosts that hold up the most URLs."""

    failing: tuple[tuple[str, bytes], ...] = ()
    paused: tuple[tuple[str, bytes], ...] = ()


class Origin(Struct, array_like=True, omit_defaults=True, gc=False):
    """One scheme, host and port: its robots.txt, and whether its server is down."""

    robots: Robots | None = None
    robots_at: float = 0.0
    agent: str = ""  # The `agent.name` that the rules were chosen for.
    failing_since: float = 0.0
    reason: str = ""
    # How many failures there have been that lie a quarter of the grace period apart, or more.
    failed_rounds: int = 0
    round_at: float = 0.0  # The time of the last such failure.
    guess_sitemap_at: float = 0.0  # /sitemap.xml is not tried again before then.


class Entry(Struct, array_like=True, gc=False):
    """One entry of the change feed: URLs that followers must look at. It says nothing of how they changed."""

    changed: list[str]  # Their content or links have changed, or they have come or gone.
    touched: list[str]  # Only their anchors or scores have changed, which can wait.


class Rescan(Struct):
    """A pass over all records, after the settings or the scope have changed."""

    full: bool  # False if the scope has only widened, so that most records need not be judged again.
    after: str = ""  # The last URL done.
    again: bool = False  # Whether another pass is to follow, because the scope widened during this one.


class BanPass(Struct):
    """A pass over the records that an exclusion covers, after it was added or lifted."""

    ban: Ban
    after: str = ""  # The last URL done.


class Compaction(Struct):
    """A pass that rewrites segments."""

    todo: list[str]  # The segments that are left, oldest first. They are taken from the end.
    keep_versions: int | None
    began_at: float
    source: str | None = None  # The segment in hand.
    target: str | None = None  # Its successor, once it is known to need rewriting.
    part: Part = Part.CRAWL_FETCH
    offset: int = 0  # How far that part of the source has been read.
    # The other segments that the successor replaces: those before the source, and those after it.
    copied: list[str] = []
    to_copy: list[str] = []
    # While the records are searched for what a damaged source still holds: the last URL done. Otherwise None.
    salvage_after: str | None = None


class Purge(Struct):
    """A purge's two passes. Each field holds the last URL done, and is None once its pass has ended."""

    after: str | None = ""  # The pass over the records, which comes second.
    # The pass over the peers' pages.
    remote_after: str | None = msgspec.field(default="", name="shadows_after")
    bans: list[Ban] = []  # What is to be erased. With none, every record is checked against all bans.


class Upgrade(Struct):
    """A pass that parses again what an earlier version of the parser has parsed."""

    after: str = ""  # The last URL done.
    owes_export: bool = False  # Whether it has changed any page. `export` hears of those at the end.
    finds_assets: bool = False  # `fetch.assets` has been switched on, so every page is parsed again.


class PeerCursor(Struct, array_like=True, gc=False):
    """A shard's counts of the messages between it and one other shard."""

    sent: int = 0
    taken: int = 0  # How many of those sent the other shard has committed.
    received: int = 0
    sent_bytes: int = 0
    rank_nodes: int = 0  # The size of the other shard's part of LinkRank's graph, as last reported.


class Meta(Struct):
    """The crawl's counters, and the progress of its background passes. Every commit stores it, by field name."""

    crawl_id: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    by_status: dict[Status, int] = {}
    assets: int = 0  # How many of those records are only assets.
    totals: dict[str, int] = {}  # See `host_states.totals_of`.
    visits: int = 0
    injects: int = 0
    # By setting: how often a site's selector has found nothing in a page, since the last `reparse` began.
    unmatched: dict[str, int] = {}
    paused: bool = False
    # True while a daemon fetches. If it is already true at start-up, the last run crashed.
    is_fetching: bool = msgspec.field(default=False, name="fetching")
    scoring: dict[str, dict[str, Any]] = {}  # Each scoring filter's state.

    # The change feed and the index writers.
    feed_head: int = 0  # The latest entry.
    feed_tail: int = 0  # The latest entry that has been trimmed away.
    cursors: dict[str, str] = {}  # Each index writer's place in the feed, as it last committed it.
    # The list of changes is whole from this feed entry on. None in a crawl that has no such list yet.
    changes_listed_after: int | None = None
    former_owners: dict[str, list[str]] = {}  # By index writer: the marks on documents from before a reshard.

    # Passes over the records.
    rules: dict[str, str] = {}  # Fingerprints of the settings that records were last judged by.
    rescan: Rescan | None = msgspec.field(default=None, name="review")
    ban_passes: list[BanPass] = []
    is_widening: bool = False  # Whether new parts of the scope wait to be taken in.
    # It goes up whenever the set of URLs that belong to the crawl may have changed.
    scope_version: int = msgspec.field(default=0, name="reviews")
    parser_version: int = 0  # The version for which the last upgrade has begun.
    finds_assets: bool = False  # Whether `fetch.assets` was on when the crawl last ran.
    format: int = 2  # The format that the tables were last migrated to. See `migration.py`.
    # The last URL that the migration has counted by its state and given a `last_change`. None once it has done all.
    counted_after: str | None = ""
    upgrade: Upgrade | None = None
    upgraded_seq: int = 0  # An export from before this feed entry lacks an upgrade's changes.
    swept_at: float = 0.0  # When the last pass for orphans ended.
    sweep_after: str | None = None  # During a pass for orphans: the last URL done. Otherwise None.

    # Compaction, damage and purges.
    compaction: Compaction | None = None
    compacted_bytes: int = 0  # The segments' size after the last compaction.
    visits_dropped: int = 0  # How many visits compaction has taken out of the log.
    damaged: list[str] = []  # Segments that are to be rewritten because they are damaged.
    # Segments that have been rewritten, and whose files are still to be deleted.
    replaced_segments: list[str] = msgspec.field(default_factory=list, name="doomed")
    # The damaged ones among them, which are moved to `set-aside/` instead.
    segments_to_keep: list[str] = msgspec.field(default_factory=list, name="worth_keeping")
    purge: Purge | None = None
    purges: int = 0
    # How many purges have had their traces compacted out of LevelDB's files.
    purges_compacted: int = msgspec.field(default=0, name="scrubbed")

    # In a shard: one for each shard, by number.
    peer_cursors: list[PeerCursor] = msgspec.field(default_factory=list, name="mail")

    @property
    def is_rescanning(self) -> bool:
        """Whether any known URLs have yet to be judged by new settings, seeds or bans."""
        return bool(self.rescan or self.ban_passes or self.is_widening)

    def has_counted(self, url: str) -> bool:
        return self.counted_after is None or url <= self.counted_after

    def feed_covers(self, seq: int) -> bool:
        """Whether a follower that has read up to this entry can go on from there."""
        return self.feed_tail <= seq <= self.feed_head

    def count_unmatched(self, settings: list[str]) -> None:
        for name in settings:
            self.unmatched[name] = self.unmatched.get(name, 0) + 1

    def request_rescan(self, full: bool) -> None:
        """A full rescan starts from the beginning. A lesser one waits for any that is under way."""
        if self.rescan is None or full:
            self.rescan = Rescan(full)
        else:
            self.rescan.again = bool(self.rescan.after)


encode = msgspec.msgpack.Encoder().encode
decode_datum = msgspec.msgpack.Decoder(CrawlDatum).decode
decode_host = msgspec.msgpack.Decoder(Host).decode
_decode_origin = msgspec.msgpack.Decoder(Origin).decode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


def read_host(raw: Callable[[bytes], bytes | None], name: str) -> Host:
    value = raw(keys.HOST + name.encode())
    return Host() if value is None else decode_host(value)


class CrawlDb:
    """Reads what is committed to the crawldb. Any thread may call it."""

    def __init__(self, level: Level) -> None:
        self.level = level
        self.reads_by_seek = False  # The store sets this once the crawldb is large. See `seek_value`.
        self.often_read: tuple[bytes, ...] = keys.OFTEN_READ

    def raw(self, key: bytes) -> bytes | None:
        if self.reads_by_seek and key.startswith(self.often_read):
            return seek_value(self.level, key)
        value: bytes | None = self.level.get(key, verify_checksums=True)
        return value

    def scan(self, prefix: bytes, after: str = "") -> Iterator[tuple[str, bytes]]:
        """The rest of each key that has `prefix`, with its value, in order."""
        start = prefix + after.encode() + b"\0" if after else prefix
        return ((key[len(prefix) :].decode(), value) for key, value in rows_from(self.level, start, prefix))

    def expired(self, now: float) -> Iterator[str]:
        """The pages whose `unavailable_after` has passed, and that the update thread has yet to take out of search."""
        for name, _ in self.scan(keys.EXPIRY):
            time_s, url = keys.split_expiry_name(name)
            if time_s > now:
                return
            yield url

    def has_key_with(self, prefix: bytes) -> bool:
        return next(rows_from(self.level, prefix, prefix), None) is not None

    def get(self, url: str) -> CrawlDatum | None:
        value = self.raw(keys.RECORD + url.encode())
        return None if value is None else decode_datum(value)

    def items(self, after: str = "") -> Iterator[tuple[str, CrawlDatum]]:
        return ((url, decode_datum(value)) for url, value in self.scan(keys.RECORD, after))

    def urls(self, after: str = "") -> Iterator[str]:
        return (url for url, _ in self.scan(keys.RECORD, after))

    def urls_from(self, start: str) -> Iterator[str]:
        rows = rows_from(self.level, keys.RECORD + start.encode(), keys.RECORD)
        return (key[1:].decode() for key, _ in rows)

    def urls_with(self, prefix: str, after: str = "", table: bytes = keys.RECORD) -> Iterator[str]:
        """In order, the URLs that start with `prefix` and have a row in the table."""
        rows = rows_from(self.level, table + max(prefix, f"{after}\0").encode(), table + prefix.encode())
        return (key[1:].decode() for key, _ in rows)

    def meta(self) -> Meta | None:
        value = self.raw(keys.META)
        return None if value is None else msgspec.msgpack.decode(value, type=Meta)

    def host(self, name: str) -> Host:
        return read_host(self.raw, name)

    def listed_hosts(self) -> ListedHosts:
        def first(prefix: bytes) -> tuple[tuple[str, bytes], ...]:
            return tuple((place[12:], row) for place, row in islice(self.scan(prefix), LISTED_HOSTS))

        return ListedHosts(first(keys.FAILING_HOST), first(keys.PAUSED_HOST))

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
        """The last entry read, and the distinct changed (or else touched) URLs in the entries after `after`."""
        urls: dict[str, None] = {}
        while after < through and len(urls) < max_urls:
            after += 1
            if (value := self.raw(keys.feed_key(after))) is not None:
                entry = _decode_entry(value)
                urls.update(dict.fromkeys(entry.touched if touched else entry.changed))
        return after, list(urls)

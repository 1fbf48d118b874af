"""Typed access to the crawldb's small tables. `keys.py` shows their layout."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from msgspec import Struct

from crawlerd.plugins.urls.bans import Ban
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, Origin, encode
from crawlerd.store.linkdb import Edges
from crawlerd.store.ranks import Share
from crawlerd.store.segments import SegmentInfo

V = TypeVar("V")


class Readable(Protocol):
    """A `CrawlDb`, which has what is committed, or a `Transaction`, which also sees its own changes."""

    def raw(self, key: bytes) -> bytes | None: ...


class Writable(Protocol):
    def put_raw(self, key: bytes, value: bytes | None) -> None: ...


@dataclass(frozen=True)
class Table(Generic[V]):
    """The rows whose keys start with `prefix`. A row's name is the rest of its key."""

    prefix: bytes
    encode: Callable[[V], bytes]
    decode: Callable[[bytes], V]

    def key(self, name: str | bytes) -> bytes:
        return self.prefix + (name if isinstance(name, bytes) else name.encode())

    def has(self, source: Readable, name: str | bytes) -> bool:
        return source.raw(self.key(name)) is not None

    def get(self, source: Readable, name: str | bytes) -> V | None:
        value = source.raw(self.key(name))
        return None if value is None else self.decode(value)

    def put(self, tx: Writable, name: str | bytes, value: V) -> None:
        tx.put_raw(self.key(name), self.encode(value))

    def delete(self, tx: Writable, name: str | bytes) -> None:
        tx.put_raw(self.key(name), None)

    def items(self, crawldb: CrawlDb, after: str = "") -> Iterator[tuple[str, V]]:
        return ((name, self.decode(value)) for name, value in crawldb.scan(self.prefix, after))

    def names(self, crawldb: CrawlDb, after: str = "", within: str = "") -> Iterator[str]:
        """In order. With `within`, only those that start with it, and without that part."""
        return (name for name, _ in crawldb.scan(self.key(within), after))


class NameSet(Table[None]):
    """A table whose rows have no value."""

    def __init__(self, prefix: bytes) -> None:
        super().__init__(prefix, lambda _: b"", lambda _: None)

    def add(self, tx: Writable, name: str | bytes) -> None:
        self.put(tx, name, None)


class Group(Struct, array_like=True, omit_defaults=True, gc=False):
    """A group of duplicates."""

    keeper: str  # The keeper's election key.
    others: int = 0
    bands: list[bytes] = []  # The MinHash bands of the first member's text, in mode "near".


def struct_table(prefix: bytes, kind: type[V]) -> Table[V]:
    return Table(prefix, encode, msgspec.msgpack.Decoder(kind).decode)


def _texts(prefix: bytes) -> Table[str]:
    return Table(prefix, str.encode, bytes.decode)


TO_EXPAND = NameSet(keys.EXPAND)
ORIGINS = struct_table(keys.ORIGIN, Origin)
SCOPE_MARKS = NameSet(keys.SCOPE)
GRANTS = NameSet(keys.GRANT)
BANS = struct_table(keys.BAN, Ban)
SEGMENTS = struct_table(keys.SEGMENT, SegmentInfo)
ERASED: Table[int] = Table(keys.ERASED, lambda seq: seq.to_bytes(8), int.from_bytes)

GROUPS = struct_table(keys.GROUP, Group)
GROUP_MEMBERS = NameSet(keys.MEMBER)
CANONICAL_VOTES: Table[int] = Table(keys.VOTES, lambda votes: b"%d" % votes, int)
GROUP_BY_BAND = _texts(keys.BAND)
TO_REPOINT = _texts(keys.REPOINT)
CANONICAL_CLAIMS = NameSet(keys.CLAIM)
CLAIM_COUNTS: Table[int] = Table(keys.CLAIM_COUNT, lambda count: b"%d" % count, int)
TO_COMPARE = _texts(keys.COMPARE)

WRITER_MEMORY = _texts(keys.WRITER)
REJECTED = _texts(keys.REJECTED)

REMOTE_EDGES = struct_table(keys.REMOTE_EDGES, Edges)
REMOTE_SHARES = struct_table(keys.REMOTE_SHARE, Share)
SENT_DIGESTS = struct_table(keys.SENT_DIGESTS, dict[int, bytes])
TO_SEND = NameSet(keys.TO_SEND)


def url_in(election_key: str) -> str:
    """An election key is seven characters that rank a member of a group, and then its URL."""
    return election_key[7:]


def member_name(group: str, election_key: str) -> str:
    return f"{group} {election_key}"


def group_members(crawldb: CrawlDb, name: str) -> Iterator[str]:
    """The URLs in a group of duplicates. The keeper comes first."""
    if group := GROUPS.get(crawldb, name):
        yield url_in(group.keeper)
        yield from map(url_in, GROUP_MEMBERS.names(crawldb, within=member_name(name, "")))


def rejection_summary(crawldb: CrawlDb, writer: str, count: int | None = None) -> dict[str, Any]:
    """For `status`: how many pages the writer's server has rejected, and an example. Without `count`, they are counted."""
    prefix = REJECTED.key(f"{writer}\0")
    if count is None:
        count = sum(1 for _ in crawldb.scan(prefix))
    if not count:
        return {}
    url, reason = next(crawldb.scan(prefix))
    return {"rejected": count, "rejected_example": f"{url}: {reason.decode()}"}

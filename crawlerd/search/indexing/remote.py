"""What the writers for index servers share.

An index may hold other people's documents. So each document of this crawl carries an owner mark, and
no document without that mark is ever deleted. The writer stores no cursor in the index. It notices that
the index has lost documents by counting them.

A crawl that is restored from a copy is behind its index, so it sends every page again. The writer knows a copy
by the change time of the owner mark's file, which no program that copies files can carry over.
"""

import re
import uuid
from collections.abc import Container, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields
from crawlerd.search.indexing.base import IndexLost, IndexWriter
from crawlerd.search.indexing.server import Server
from crawlerd.settings.schema import MIB
from crawlerd.store.directory import IDENTITY_FILE, write_atomically

OWNER, EPOCH = "crawlerd_owner", "crawlerd_epoch"
OWNER_FILE = "index-owner"
DELETE_TIMEOUT_S = 900.0
_BULK_BYTES = 4 * MIB
_IDS_A_REQUEST = 200


class FieldKind(Enum):
    KEYWORD = auto()
    KEYWORDS = auto()
    TEXT = auto()
    TEXTS = auto()
    DATE = auto()
    INTEGER = auto()
    FLOAT = auto()


FIELDS = {
    **dict.fromkeys(("id", "host", "segment", "digest", "lang", OWNER, EPOCH), FieldKind.KEYWORD),
    **dict.fromkeys(("url", "title", "content", "comments"), FieldKind.TEXT),
    **dict.fromkeys(("tstamp", "date", "lastModified", "publishedDate"), FieldKind.DATE),
    "anchor": FieldKind.TEXTS,
    "type": FieldKind.KEYWORDS,
    "contentLength": FieldKind.INTEGER,
    "boost": FieldKind.FLOAT,
}
_HARMLESS: dict[FieldKind, str | int | float | list[str]] = {
    FieldKind.KEYWORD: "probe",
    FieldKind.KEYWORDS: ["one", "two"],
    FieldKind.TEXT: "probe",
    FieldKind.TEXTS: ["one", "two"],
    FieldKind.DATE: "2000-01-01T00:00:00Z",
    FieldKind.INTEGER: 1,
    FieldKind.FLOAT: 0.5,
}


class Census(NamedTuple):
    """How many documents the index has: of this crawl, and in all."""

    ours: int
    total: int

    def plus(self, count: int) -> "Census":
        return Census(self.ours + count, self.total + count)

    def falls_short_of(self, expected: "Census") -> bool:
        """Whether documents have been lost.

        A page that another crawl has overwritten lowers only `ours`. If that counted as a loss, the two
        crawls would resend their pages in turn for ever.
        """
        return self.ours < expected.ours and self.total < expected.total


class _Memory(Struct):
    url: str
    owner: str
    census: Census
    owner_file_ctime_ns: int | None = None  # Format 2 did not note it.


class RemoteWriter(IndexWriter):
    """Owns the connection, the owner mark and the expected count. Only its index thread may call it.

    A subclass supplies the requests, from `prepare` to `census`.
    """

    check_gap_s = 10.0

    def __init__(self, context: Context, server: Server) -> None:
        super().__init__(context)
        self.server = server
        self.owner = ""
        self._is_shard = (context.directory / IDENTITY_FILE).exists()
        self._expected = Census(0, 0)
        self._deleted = 0  # Since `memory` was last set.
        self._lost = False
        self._owner_file = context.directory / OWNER_FILE
        self._has_touched_owner_file = False
        self._written = False  # Since the last `publish`.

    def prepare(self) -> None:
        """Check that the URL names an index, and give it the fields that it lacks."""
        raise NotImplementedError

    def owned(self, urls: list[str]) -> set[str]:
        """The URLs among these that have a document of this crawl, published or not."""
        raise NotImplementedError

    def add(self, docs: list[Fields]) -> dict[str, str] | str:
        """The reason for each rejected `id`; or just one reason, if the request as a whole was rejected."""
        raise NotImplementedError

    def delete(self, urls: list[str]) -> None:
        raise NotImplementedError

    def delete_other_epochs(self, owner: str, epoch: str) -> None:
        raise NotImplementedError

    def publish(self) -> None:
        """Make all that was written durable and visible."""
        raise NotImplementedError

    def census(self) -> Census:
        raise NotImplementedError

    def _count(self) -> Census:
        """A shard ignores the total: the other shards add to it all the time, which would hide a loss."""
        census = self.census()
        return Census(census.ours, census.ours) if self._is_shard else census

    def open(self, saved_cursor: str | None) -> str | None:
        memory = msgspec.json.decode(self.memory, type=_Memory) if self.memory else None
        if memory is not None and self._is_copy(memory):
            self._lost = True
        self.owner = _owner(self._owner_file, memory.owner if memory else None)
        self.prepare()
        self.publish()
        self._written = False
        self._expected = self._count()
        if memory is None or memory.url != self.server.url:
            return None
        self._lost |= self._expected.falls_short_of(memory.census.plus(-self._deleted))
        return None if self._lost else saved_cursor

    def _is_copy(self, memory: _Memory) -> bool:
        if not self._owner_file.exists():
            return True
        return memory.owner_file_ctime_ns not in (None, self._owner_file.stat().st_ctime_ns)

    def write(self, docs: list[Fields], deletes: list[str]) -> dict[str, str]:
        by_url = {str(doc["id"]): self._stamped(doc) for doc in docs}
        present = {url for urls in _slices([*by_url, *deletes]) for url in self.owned(urls)}
        self._written = True
        rejected: dict[str, str] = {}
        for bulk in _bulks(list(by_url.values())):
            rejected |= self._add_what_fits(bulk)
        self._expected = self._expected.plus(len(by_url.keys() - present - rejected.keys()))
        # A rejected page's older version goes too: the index must not say what the page no longer does.
        unwanted = (set(deletes) - by_url.keys()) | rejected.keys()
        for urls in _slices(sorted(present & unwanted)):
            self._deleted += len(urls)
            self.delete(urls)
            self._expected = self._expected.plus(-len(urls))
        return rejected

    def _stamped(self, doc: Fields) -> Fields:
        fields = {name: value for name, value in doc.items() if name not in ("epoch", "version")}
        return fields | {OWNER: self.owner, EPOCH: doc["epoch"]}

    def _add_what_fits(self, docs: list[Fields], probed: bool = False) -> dict[str, str]:
        """Returns the reason for each rejected `id`. A request that is rejected whole is halved, to find the cause."""
        verdict = self.add(docs)
        if verdict and not probed:
            self._probe(docs)
        if isinstance(verdict, dict):
            return verdict
        if len(docs) == 1:
            return {str(docs[0]["id"]): verdict}
        half = len(docs) // 2
        return self._add_what_fits(docs[:half], True) | self._add_what_fits(docs[half:], True)

    def _probe(self, docs: list[Fields]) -> None:
        """Raise if the server rejects even harmless values: the fault is then in the schema, not in a page."""
        url = f"crawlerd:probe:{self.owner}"
        probe = {name: _HARMLESS[kind] for name, kind in FIELDS.items() if any(name in doc for doc in docs)}
        verdict = self.add([probe | {"id": url, OWNER: self.owner}])
        if not verdict:
            self.delete([url])
        # A schema may require a field from a plugin, which the probe lacks. So try some real pages too.
        elif not self._takes_any(docs[:: max(1, len(docs) // 4)]):
            reason = verdict if isinstance(verdict, str) else verdict[url]
            raise self.server.error(f"its schema does not fit: {reason}")

    def _takes_any(self, docs: list[Fields]) -> bool:
        return any(not self.add([doc]) for doc in docs)

    def delete_stale(self, epoch: str) -> None:
        self._settle()
        self.delete_other_epochs(self.owner, epoch)
        self.publish()
        before = self._expected
        self._expected = self._count()
        self._deleted += max(0, before.ours - self._expected.ours)

    def disown(self, owners: list[str]) -> None:
        for owner in owners:
            self.delete_other_epochs(owner, "none")  # No document has this epoch.
        self.publish()
        self._expected = self._count()

    def commit(self, cursor: str) -> None:
        self._settle()
        if not self._has_touched_owner_file:  # A restore with rsync would skip a file that never changes.
            self._owner_file.touch()
            self._has_touched_owner_file = True
        ctime_ns = self._owner_file.stat().st_ctime_ns
        self.memory = msgspec.json.encode(
            _Memory(self.server.url, self.owner, self._expected, ctime_ns)
        ).decode()
        self._deleted = 0
        self._lost = False

    def check(self) -> None:
        self._settle()

    def _settle(self) -> None:
        """Publish what was written, and raise IndexLost if the index then has too few documents."""
        if self._written:
            self.publish()
            self._written = False
        census = self._count()
        if census.falls_short_of(self._expected):
            self._lost = True
            raise IndexLost(f"{self.server.url} has {census.ours:,} of {self._expected.ours:,} documents")
        self._expected = census

    def interrupt(self) -> None:
        self.server.interrupt()

    def close(self) -> None:
        self.server.close()


def with_spare_names(doc: Fields, misfits: Container[str]) -> Fields:
    """Move the fields that a server cannot take under their own names into fields of text that it can."""
    spares: dict[str, list[str]] = {}
    for name, value in doc.items():
        if name in misfits:
            spare = f"field_{re.sub(r'[^A-Za-z0-9]', '_', name)}_text"
            spares.setdefault(spare, []).extend(value if isinstance(value, list) else [str(value)])
    return {name: value for name, value in doc.items() if name not in misfits} | spares


def owner_in(memory: bytes) -> str | None:
    """The owner mark in a writer's saved `memory`; None if that is from some other kind of writer."""
    try:
        return msgspec.json.decode(memory, type=_Memory).owner
    except msgspec.DecodeError:
        return None


def _owner(path: Path, remembered: str | None) -> str:
    """This crawl's owner mark, which is made at first use.

    The mark is kept twice: a backup has only the crawldb's copy, and `rebuild crawldb` leaves only the file.
    """
    found = path.read_text(errors="replace").strip() if path.exists() else ""
    owner = remembered or (found if found.isascii() and found.isalnum() else uuid.uuid4().hex)
    if owner != found:
        write_atomically(path, f"{owner}\n".encode())
    return owner


def _slices(urls: list[str]) -> Iterator[list[str]]:
    return (urls[start : start + _IDS_A_REQUEST] for start in range(0, len(urls), _IDS_A_REQUEST))


def _bulks(docs: list[Fields]) -> Iterator[list[Fields]]:
    bulk: list[Fields] = []
    size = 0
    for doc in docs:
        length = len(msgspec.json.encode(doc))
        if bulk and size + length > _BULK_BYTES:
            yield bulk
            bulk = []
            size = 0
        bulk.append(doc)
        size += length
    if bulk:
        yield bulk

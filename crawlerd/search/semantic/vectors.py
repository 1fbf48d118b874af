"""The vector store: one SQLite file, searched with sqlite-vec. Nothing in it is kept in memory.

    facts     The writer's cursor, the model's fingerprint, and whether a deleted page may have left traces.
    pages     A row for each searchable page, with a digest of its source.
    waiting   The sources of the pages that have still to be embedded, oldest first.
    passages  Each passage's vector, a byte for each dimension, and its place in its section.
    signs     The same vectors, a bit for each dimension. A search scans these, and scores only the nearest exactly.

Every change is one transaction, so a crash leaves the store as it was at some moment, with a cursor no newer than
its pages. A page that is waiting keeps its old passages, so that the unchanged ones need no embedding, but no search
sees them.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import numpy as np
import sqlite_vec
import zstandard
from numpy.typing import NDArray

from crawlerd.store.directory import make_private_folder, sync_directory

FILE_NAME = "vectors.sqlite"
DAMAGE_ERRORS = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, zstandard.ZstdError)
_BUSY_TIMEOUT_MS = 5000
_FORMAT = 1  # SQLite's `user_version`. A store of another format counts as empty, and its writer replaces it.
_SCHEMA = """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
    CREATE TABLE pages (id INTEGER PRIMARY KEY, url TEXT UNIQUE, digest BLOB, version TEXT, epoch TEXT, is_list INT);
    CREATE TABLE waiting (id INTEGER PRIMARY KEY, page INTEGER UNIQUE, text BLOB);
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY, page INTEGER, digest BLOB, section TEXT, start INTEGER, vector BLOB, crc INTEGER
    );
    CREATE INDEX passages_of_page ON passages (page);
    CREATE TABLE signs (id INTEGER PRIMARY KEY, bits BLOB);
"""
_NOT_WAITING = "pages.id NOT IN (SELECT page FROM waiting)"
# sqlite-vec's `vec0` tables scan every row too, but more slowly, for 4,096 results at most, and leave gaps on deletion.
_NEAREST = f"""
    WITH near AS MATERIALIZED (
        SELECT id FROM signs ORDER BY vec_distance_hamming(vec_bit(bits), vec_bit(?)) LIMIT ?
    )
    SELECT url, is_list, section, start, 1 - vec_distance_cosine(vec_int8(vector), vec_int8(?)) AS cosine
    FROM near CROSS JOIN passages ON passages.id = near.id CROSS JOIN pages ON pages.id = page
    WHERE {_NOT_WAITING} ORDER BY cosine DESC, url, passages.id
"""


class Embedding(NamedTuple):
    section: str  # This and `start` are those of the `Passage`.
    start: int
    vector: bytes


Passages = Mapping[bytes, Embedding]  # A page's, by the digest of each passage's text.


class PageUpdate(NamedTuple):
    url: str
    version: str
    source: bytes  # As JSON, a `Parse` with only the fields that the page's passages are made from.
    is_list: bool


class WaitingPage(NamedTuple):
    url: str
    source: bytes
    old_passages: Passages


class NearPassage(NamedTuple):
    url: str
    is_list: bool
    section: str
    start: int
    cosine: float


def digest_of(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=12).digest()


def quantized(vector: NDArray[np.float32]) -> bytes:
    """Only a vector's direction matters, so it is scaled to use the whole range of a byte."""
    return bytes(np.round(vector * (127 / np.abs(vector).max())).astype(np.int8).tobytes())


def _signs(vector: bytes) -> bytes:
    return np.packbits(np.frombuffer(vector, np.int8) > 0).tobytes()


class VectorStore:
    """Owns one connection. One thread at a time may call it, but any may call `interrupt`."""

    def __init__(self, folder: Path) -> None:
        self._db = apsw.Connection(str(folder / FILE_NAME), flags=apsw.SQLITE_OPEN_READWRITE)
        try:
            self._db.set_busy_timeout(_BUSY_TIMEOUT_MS)
            self._db.enable_load_extension(True)
            self._db.load_extension(sqlite_vec.loadable_path())
            self._db.enable_load_extension(False)
            self._db.pragma("synchronous", "normal")
        except BaseException:
            self._db.close()
            raise

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / FILE_NAME).exists()

    @classmethod
    def create(cls, folder: Path, fingerprint: str) -> "VectorStore":
        make_private_folder(folder)
        (folder / FILE_NAME).touch()
        sync_directory(folder.parent)
        store = cls(folder)
        db = store._db
        db.pragma("auto_vacuum", "full")  # The file shrinks as the waiting text is embedded.
        db.pragma("journal_mode", "wal")
        with db:
            db.execute(_SCHEMA)
            db.pragma("user_version", _FORMAT)
            db.execute("INSERT INTO facts VALUES ('model', ?)", (fingerprint,))
        return store

    def close(self) -> None:
        self._db.close()

    def interrupt(self) -> None:
        self._db.interrupt()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All that is read inside this block is from one moment."""
        with self._db:
            self._fact("model")
            yield

    @property
    def fingerprint(self) -> str | None:
        """The model's. None if the store is still being made, or is of another format."""
        return self._fact("model")

    @property
    def cursor(self) -> str | None:
        return self._fact("cursor")

    def _fact(self, name: str) -> str | None:
        if self._db.pragma("user_version") != _FORMAT:
            return None
        rows = self._rows("SELECT value FROM facts WHERE name = ?", name)
        return rows[0][0] if rows else None

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        return self._db.execute(sql, values).fetchall()

    # What the writer does.

    def save_cursor(self, cursor: str) -> None:
        self._db.execute("REPLACE INTO facts VALUES ('cursor', ?)", (cursor,))

    def update(self, pages: Iterable[PageUpdate], deletes: Iterable[str], epoch: str) -> None:
        """A page joins the waiting ones only if its source is new."""
        with self._db:
            for url in deletes:
                for (page_id,) in self._rows("SELECT id FROM pages WHERE url = ?", url):
                    self._delete_page(page_id)
            for page in pages:
                digest = digest_of(page.source)
                is_known = self._page_id(page.url, digest) is not None
                page_id = self._put_page(page.url, digest, page.version, epoch, page.is_list)
                if not is_known:
                    self._put_waiting(page_id, zstandard.compress(page.source, 1))

    def delete_other_epochs(self, epoch: str) -> None:
        with self._db:
            while stale := self._rows("SELECT id FROM pages WHERE epoch != ? LIMIT 10000", epoch):
                for (page_id,) in stale:
                    self._delete_page(page_id)

    def erase_traces(self) -> None:
        """Rewrite the file and empty its log, since SQLite leaves deleted rows in both."""
        if self._fact("has_traces"):
            self._db.execute("VACUUM")
            self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            self._db.execute("DELETE FROM facts WHERE name = 'has_traces'")

    def count_waiting(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM waiting").get)

    def next_waiting(self) -> WaitingPage | None:
        for page_id, url, text in self._rows(
            "SELECT page, url, text FROM waiting JOIN pages ON pages.id = page ORDER BY waiting.id LIMIT 1"
        ):
            return WaitingPage(url, zstandard.decompress(text), self._passages(page_id))
        return None

    def finish(self, waiting: WaitingPage, passages: Passages) -> bool:
        """Store a page's passages. Returns False, and stores nothing, if the page has changed or gone meanwhile."""
        with self._db:
            page_id = self._page_id(waiting.url, digest_of(waiting.source))
            if page_id is None:
                return False
            self._replace_passages(page_id, passages)
            self._db.execute("DELETE FROM waiting WHERE page = ?", (page_id,))
        return True

    def _page_id(self, url: str, digest: bytes) -> int | None:
        rows = self._rows("SELECT id FROM pages WHERE url = ? AND digest = ?", url, digest)
        return rows[0][0] if rows else None

    def _put_page(self, url: str, digest: bytes, version: str, epoch: str, is_list: bool) -> int:
        ((page_id,),) = self._rows(
            "INSERT INTO pages VALUES (NULL, ?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT (url) DO UPDATE SET digest = ?2, version = ?3, epoch = ?4, is_list = ?5 RETURNING id",
            url,
            digest,
            version,
            epoch,
            is_list,
        )
        return int(page_id)

    def _put_waiting(self, page_id: int, text: bytes) -> None:
        self._db.execute("REPLACE INTO waiting VALUES (NULL, ?, ?)", (page_id, text))

    def _passages(self, page_id: int) -> Passages:
        rows = self._rows("SELECT digest, section, start, vector FROM passages WHERE page = ?", page_id)
        return {digest: Embedding(*embedding) for digest, *embedding in rows}

    def _replace_passages(self, page_id: int, passages: Passages) -> None:
        self._db.execute("DELETE FROM signs WHERE id IN (SELECT id FROM passages WHERE page = ?)", (page_id,))
        self._db.execute("DELETE FROM passages WHERE page = ?", (page_id,))
        for digest, (section, start, vector) in passages.items():
            values = (page_id, digest, section, start, vector, zlib.crc32(vector))
            self._db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
            self._db.execute("INSERT INTO signs VALUES (last_insert_rowid(), ?)", (_signs(vector),))

    def _delete_page(self, page_id: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO facts VALUES ('has_traces', 'yes')")
        self._replace_passages(page_id, {})
        self._db.execute("DELETE FROM waiting WHERE page = ?", (page_id,))
        self._db.execute("DELETE FROM pages WHERE id = ?", (page_id,))

    # What a search does.

    def nearest(self, query: NDArray[np.float32], passages: int) -> list[NearPassage]:
        """That many of the passages nearest to the query, best first."""
        vector = quantized(query)
        return [NearPassage(*row) for row in self._rows(_NEAREST, _signs(vector), passages, vector)]

    # What `verify`, `backup` and `reshard` do.

    def versions(self) -> Iterator[tuple[str, str]]:
        """Each page's URL and version."""
        return self._db.execute("SELECT url, version FROM pages")

    def has_page(self, url: str) -> bool:
        return bool(self._rows("SELECT 1 FROM pages WHERE url = ?", url))

    def damage(self) -> str | None:
        """Read the whole store, and describe the first fault."""
        if (verdict := self._db.execute("PRAGMA integrity_check(1)").get) != "ok":
            return str(verdict)
        rows: Iterable[Any] = self._db.execute(
            "SELECT vector, crc, (SELECT bits FROM signs WHERE signs.id = passages.id) FROM passages"
        )
        for vector, checksum, bits in rows:
            if not isinstance(vector, bytes) or zlib.crc32(vector) != checksum or bits != _signs(vector):
                return "a vector fails its checksum"
        rows = self._db.execute("SELECT text, digest FROM waiting LEFT JOIN pages ON pages.id = page")
        for text, digest in rows:
            if digest_of(zstandard.decompress(text)) != digest:
                return "a waiting text fails its checksum"
        return None

    def copy_to(self, folder: Path) -> Iterator[None]:
        """Copy the store as it is now, while its writer goes on. Yields after every few megabytes."""
        make_private_folder(folder)
        copy = apsw.Connection(str(folder / FILE_NAME))
        with closing(copy), self.snapshot(), copy.backup("main", self._db, "main") as backup:
            while not backup.step(2000):
                yield

    def embedded_pages(self) -> Iterator[tuple[str, bytes, Passages]]:
        rows: Iterable[Any] = self._db.execute(f"SELECT id, url, digest FROM pages WHERE {_NOT_WAITING}")
        for page_id, url, digest in rows:
            yield url, digest, self._passages(page_id)

    def adopt(self, url: str, digest: bytes, passages: Passages) -> None:
        """Take over a page from another store. The writer's next walk confirms the page, or deletes it."""
        with self._db:
            self._replace_passages(self._put_page(url, digest, "", "", False), passages)

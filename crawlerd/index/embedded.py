"""The embedded index (tantivy). Its cursor is a document, so it commits atomically with the rest."""

import logging
import zlib

import msgspec
import tantivy
from tantivy import Document, Occur, Query

from crawlerd.index.base import IndexWriter
from crawlerd.plugins import Context
from crawlerd.scoring.base import Fields
from crawlerd.search.schema import SCHEMA, SENTINEL, open_for_writing, weight_of
from crawlerd.store.directory import (
    CrawlDirectory,
    delete_atomically,
    is_marked_for_rebuild,
    make_private_folder,
    sync_directory,
)
from crawlerd.store.disk import is_out_of_space
from crawlerd.urls.parts import host_of, is_address
from crawlerd.words import spaced

log = logging.getLogger(__name__)
_HEAP_BYTES = 48_000_000
_NOT_SEARCHED = frozenset(
    {"id", "url", "host", "segment", "digest", "tstamp", "boost", "epoch", "version", "date", "lastModified"}
)
_MAX_TAG_CHARS = 100


class EmbeddedWriter(IndexWriter):
    """Owns `indexes/`. Only its index thread may call it."""

    local = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._path = CrawlDirectory(context.directory).indexes
        self._opened: tantivy.IndexWriter | None = None

    @property
    def _writer(self) -> tantivy.IndexWriter:
        assert self._opened is not None, "the index is not open"
        return self._opened

    def open(self, saved_cursor: str | None) -> str | None:
        if is_marked_for_rebuild(self._path):
            delete_atomically(self._path)
        try:
            return self._open()
        except ValueError as error:
            if is_out_of_space(error):
                raise
            log.warning("the index in %s cannot be opened, and will be rebuilt: %s", self._path, error)
            delete_atomically(self._path)
            return self._open()

    def _open(self) -> str | None:
        make_private_folder(self._path)
        sync_directory(self._path.parent)
        index = open_for_writing(self._path)
        cursor = read_cursor(index.searcher())
        self._opened = index.writer(_HEAP_BYTES, num_threads=1)
        return cursor

    def write(self, docs: list[Fields], deletes: list[str]) -> None:
        for url in deletes:
            self._writer.delete_documents_by_term("id", url)
        for doc in docs:
            self._writer.delete_documents_by_term("id", doc["id"])
            self._writer.add_document(_document(doc))

    def delete_stale(self, epoch: str) -> None:
        current = Query.term_query(SCHEMA, "epoch", epoch, "basic")
        stale = Query.boolean_query([(Occur.Must, Query.all_query()), (Occur.MustNot, current)])
        self._writer.delete_documents_by_query(stale)

    def commit(self, cursor: str) -> None:
        self._writer.delete_documents_by_term("id", SENTINEL)
        self._writer.add_document(Document(id=SENTINEL, cursor=cursor.encode()))
        self._writer.commit()

    def close(self) -> None:
        # Dropping tantivy's writer abandons any merge. Waiting for one could take minutes.
        self._opened = None


def read_cursor(searcher: tantivy.Searcher) -> str | None:
    hits = searcher.search(Query.term_query(SCHEMA, "id", SENTINEL, "basic"), 1).hits
    return bytes(searcher.doc(hits[0][1])["cursor"][0]).decode() if hits else None


def stamp(value: object) -> int:
    """A checksum that is stored with a document, by which `verify` tells whether the document is up to date."""
    return zlib.crc32(msgspec.json.encode(value))


def _document(doc: Fields) -> Document:
    document = Document()
    url = str(doc["id"])
    boost = doc.get("boost")
    boost = float(boost) if isinstance(boost, int | float) and 0 <= boost < float("inf") else 1.0
    document.add_text("id", url)
    document.add_text("epoch", str(doc["epoch"]))
    document.add_unsigned("version", stamp(doc["version"]))
    if "anchor" in doc:
        document.add_unsigned("anchors", stamp(doc["anchor"]))
    document.add_float("boost", boost)
    document.add_float("weight", weight_of(boost))
    host = host_of(url)
    while host:  # So that host:example.org finds docs.example.org too.
        document.add_text("site", host)
        host = "" if is_address(host) else host.partition(".")[2]
    for name, value in doc.items():
        if name in _NOT_SEARCHED or not isinstance(value, str | list):
            continue
        texts = [value] if isinstance(value, str) else map(str, value)
        for text in texts:
            if name in ("title", "content", "anchor"):
                document.add_text(name, spaced(text))
            elif name == "type":
                document.add_text("type", text.lower())
            else:
                document.add_text("extra", spaced(text))
                if len(text) <= _MAX_TAG_CHARS:
                    document.add_text("tag", f"{name}={text}".lower())
    return document

"""The embedded index (tantivy). Its cursor is a document, so it commits atomically with the rest."""

import logging
import zlib
from contextlib import suppress
from datetime import datetime

import msgspec
import tantivy
from tantivy import Document, Occur, Query

from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields
from crawlerd.plugins.urls.parts import host_of, is_address
from crawlerd.search.indexing.base import IndexWriter
from crawlerd.search.indexing.feed import parse_cursor
from crawlerd.search.query import names
from crawlerd.search.query.schema import SCHEMA, SENTINEL, is_outdated, open_for_writing, weight_of
from crawlerd.search.query.tokens import prepared
from crawlerd.search.query.word_index import WordIndex
from crawlerd.store.directory import (
    CrawlDirectory,
    delete_atomically,
    is_marked_for_rebuild,
    make_private_folder,
    sync_directory,
)
from crawlerd.store.disk import is_out_of_space

log = logging.getLogger(__name__)
WHOLE_FILE = "WHOLE"  # It is made in the index's folder once the index has had every page.
_WRITER_LOCK_FILE = ".tantivy-writer.lock"
_HEAP_BYTES = 48_000_000
_NOT_SEARCHED = frozenset(
    {
        "id",
        "url",
        "host",
        "segment",
        "digest",
        "tstamp",
        "epoch",
        "version",
        "date",
        "lastModified",
        "publishedDate",
    }
)
# The index's field for each of these fields of a document. Any other text goes to `extra`, and is a tag too.
_TEXT_FIELDS = {
    "title": "title",
    "content": "content",
    "comments": "content",
    "anchor": "anchor",
    "headings": "heading",
    "word_parts": "extra",
    "other_text": "other",
    "other_word_parts": "other",
    "other_unlinked_text": "unlinked",
}
_MAX_TAG_CHARS = 100
# A list has the words of the pages that it quotes. It is shorter than they are and has more inlinks, which
# together can triple its score.
_LIST_BOOST = 0.3
_QUERY_STRING_BOOST = 0.9  # So that a page comes before its own revisions and printed form.


class EmbeddedWriter(IndexWriter):
    """Owns `indexes/`. Only its index thread may call it.

    tantivy only marks a deleted document, and its Python binding cannot ask for a merge. So after a purge the writer
    is sent every page again, and tantivy drops each old file once none of its documents is live.
    """

    local = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._path = CrawlDirectory(context.directory).indexes
        self._opened: tantivy.IndexWriter | None = None
        self._has_deleted_stale = False  # Since the last commit.

    @property
    def _writer(self) -> tantivy.IndexWriter:
        assert self._opened is not None, "the index is not open"
        return self._opened

    def open(self, saved_cursor: str | None) -> str | None:
        if is_marked_for_rebuild(self._path) or is_outdated(self._path):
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
        # A child process that was just starting when the last writer closed still holds that writer's lock.
        # The crawl directory's own lock keeps other writers out.
        (self._path / _WRITER_LOCK_FILE).unlink(missing_ok=True)
        self._opened = index.writer(_HEAP_BYTES, num_threads=1)
        self._opened.garbage_collect_files()
        self._mark_if_whole(cursor)
        return cursor

    def _mark_if_whole(self, cursor: str | None) -> None:
        place = parse_cursor(cursor)
        if place and place.walk_after is None:
            (self._path / WHOLE_FILE).touch()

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
        self._has_deleted_stale = True

    def commit(self, cursor: str) -> None:
        self._writer.delete_documents_by_term("id", SENTINEL)
        self._writer.add_document(Document(id=SENTINEL, cursor=cursor.encode()))
        self._writer.commit()
        self._mark_if_whole(cursor)
        if self._has_deleted_stale:
            # A merge that is under way keeps the old files, which may hold purged text.
            self._has_deleted_stale = False
            self._writer.wait_merging_threads()  # This also closes the writer.
            self._open()

    def searcher(self) -> WordIndex:
        return WordIndex(self._path)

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
    boost = _boost(doc)
    document.add_text("id", url)
    document.add_text("epoch", str(doc["epoch"]))
    document.add_unsigned("version", stamp(doc["version"]))
    if "anchor" in doc:
        document.add_unsigned("anchors", stamp(doc["anchor"]))
    document.add_float("boost", boost)
    document.add_float("weight", weight_of(boost))
    host = host_of(url)
    document.add_text("host", host)
    while host:  # So that host:example.org finds docs.example.org too.
        document.add_text("site", host)
        host = "" if is_address(host) else host.partition(".")[2]
    with suppress(ValueError):
        document.add_integer("date", int(datetime.fromisoformat(str(doc.get("date"))).timestamp()))
    title = " ".join(_texts(doc.get("title")))
    document.add_bytes("names", names.stored(title, _texts(doc.get("headings")), _texts(doc.get("anchor"))))
    for name, value in doc.items():
        if name not in _NOT_SEARCHED:
            for text in _texts(value):
                _add_text(document, name, text)
    return document


def _boost(doc: Fields) -> float:
    """The scoring filters' boost, marked down for a page that probably repeats another."""
    boost = doc.get("boost")
    boost = float(boost) if isinstance(boost, int | float) and 0 <= boost < float("inf") else 1.0
    if doc.get("is_list"):
        boost *= _LIST_BOOST
    if "?" in str(doc["id"]):
        boost *= _QUERY_STRING_BOOST
    return boost


def _texts(value: object) -> list[str]:
    if isinstance(value, list):
        return [str(item) for item in value]
    return [value] if isinstance(value, str) else []


def _add_text(document: Document, name: str, text: str) -> None:
    if name in _TEXT_FIELDS:
        document.add_text(_TEXT_FIELDS[name], prepared(text))
    elif name == "defined_names":
        document.add_text("defined", text)
    elif name == "type":
        document.add_text("type", text.lower())
    elif name == "lang":
        for tag in {text.lower(), text.lower().partition("-")[0]}:  # So that lang:pt finds pt-BR too.
            document.add_text("lang", tag)
    else:
        document.add_text("extra", prepared(text))
        if len(text) <= _MAX_TAG_CHARS:
            document.add_text("tag", f"{name}={text}".lower())

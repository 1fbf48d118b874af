"""One pass over a snapshot of the crawl. It changes nothing."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache

import msgspec
import tantivy

from crawlerd.maintenance.verify.findings import Findings
from crawlerd.maintenance.verify.followers import IndexCheck, LinkCheck, damaged_index_files
from crawlerd.maintenance.verify.frames import SegmentCheck
from crawlerd.maintenance.verify.records import RecordCheck
from crawlerd.model.errors import DamageError, describe
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.search.indexing.fields import DocumentMaker
from crawlerd.search.query.schema import is_format_1, open_for_searching
from crawlerd.search.semantic.extra import is_semantic, require_extra
from crawlerd.store.crawldb import Meta
from crawlerd.store.level import read_through
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store
from crawlerd.store.views import View

CompareVectors = Callable[[View, Meta, Callable[[str, CrawlDatum], bool]], None]


def verify(store: Store, context: Context) -> Findings:
    """Any thread may call this, even while the crawl runs."""
    findings = Findings()
    view = store.views.open()
    view.expires = float("inf")
    opened = ExitStack()
    try:
        searcher = _open_index(store, findings)
        compare_vectors = _open_vectors(store, context, opened, findings)
        view.freeze(store.crawldb.level, store.linkdb.level)
        if problem := read_through(view.crawldb.level):
            findings.add("crawldb", problem)
            return findings
        with store.segment_reader() as reader:
            _compare(store, context, view, searcher, compare_vectors, reader, findings)
    except msgspec.DecodeError as error:
        findings.add("crawldb", f"a record cannot be read: {error}")
    finally:
        opened.close()
        store.views.close(view.id)
    return findings


def _open_index(store: Store, findings: Findings) -> tantivy.Searcher | None:
    folder = store.directory.indexes
    if not (folder / "meta.json").exists():
        return None
    try:
        if not (damaged := damaged_index_files(folder)):
            return open_for_searching(folder).searcher()
        findings.add("index", f"{', '.join(damaged[:5])} fails its checksum")
    except (ValueError, KeyError, TypeError) as error:
        findings.add("index", f"it cannot be opened: {describe(error)}")
    return None


def _open_vectors(
    store: Store, context: Context, opened: ExitStack, findings: Findings
) -> CompareVectors | None:
    if not is_semantic(context.settings):
        return None
    require_extra()
    from crawlerd.maintenance.verify.vectors import VectorCheck

    return VectorCheck(store.directory.vectors, opened, findings).compare


def _compare(
    store: Store,
    context: Context,
    view: View,
    searcher: tantivy.Searcher | None,
    compare_vectors: CompareVectors | None,
    reader: SegmentReader,
    findings: Findings,
) -> None:
    meta = view.crawldb.meta()
    assert meta is not None
    if problem := read_through(view.linkdb.level):
        findings.add("linkdb", problem)
    links = None if problem else LinkCheck(view, meta, reader, store.holds, findings)
    if findings.counts["index"]:
        meta.cursors.pop("embedded", None)  # An index that is damaged is not also reported as missing.

    @cache
    def maker() -> DocumentMaker:
        return DocumentMaker(context, ScoringChain.load(context, meta.scoring))

    def is_left_out(url: str, datum: CrawlDatum) -> bool:
        """Whether a page has a reason to lack a document: a filter refuses it, or its segment is damaged."""
        assert datum.page is not None
        try:
            parse = reader.parse(datum.page)
        except DamageError:
            return True
        return maker().make(url, datum, parse, []) is None

    records = RecordCheck(view.crawldb, meta, findings)
    segments = SegmentCheck(view.crawldb, meta, reader, findings)
    index = IndexCheck(view, meta, searcher, is_left_out, findings)
    # An index of format 1 has anchors such as "Next", which the linkdb now leaves out.
    has_present_anchors = not is_format_1(store.directory.indexes)
    for url, datum in view.crawldb.items():
        store.views.get(view.id)  # Raises if the daemon is stopping.
        findings.checked["urls"] += 1
        if not store.holds(url):
            findings.add("crawldb", "it belongs to another shard", url)
        records.record(url, datum)
        segments.record(url, datum)
        if links is not None:
            links.record(url, datum)
        linkdb_is_sound = links is not None and links.usable and not findings.counts["linkdb"]
        index.record(url, datum, with_anchors=linkdb_is_sound and has_present_anchors)
    records.finish()
    segments.finish(lambda: store.views.get(view.id))
    if links is not None:
        links.finish()
    index.finish()
    if compare_vectors is not None:
        compare_vectors(view, meta, is_left_out)

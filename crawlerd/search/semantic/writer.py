"""The follower that keeps the vector store in step with the crawl.

A write only notes which pages have new text, so it is as quick as any index's, and a deletion or a purge never waits
for the model. The `Embedder` does the slow part behind it.
"""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import apsw
import msgspec

from crawlerd.model.errors import CrawlerdError, describe
from crawlerd.model.records import Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.markdown import markdown_of
from crawlerd.plugins.scoring.base import Fields
from crawlerd.search.indexing.base import Backlog, IndexLost, IndexWriter
from crawlerd.search.semantic.embedder import Embedder
from crawlerd.search.semantic.model import load_model
from crawlerd.search.semantic.searcher import SemanticSearcher
from crawlerd.search.semantic.vectors import DAMAGE_ERRORS, PageUpdate, VectorStore
from crawlerd.store.directory import (
    CrawlDirectory,
    delete_atomically,
    is_marked_for_rebuild,
    mark_for_rebuild,
    unmark_for_rebuild,
)

log = logging.getLogger(__name__)


class SemanticWriter(IndexWriter):
    """Owns `vectors/` and the `Embedder`. Only its index thread may call it, apart from `backlog` and `interrupt`."""

    scrubs = True
    check_gap_s = 2.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._folder = CrawlDirectory(context.directory).vectors
        self._model = load_model(context.settings.search.model)
        self._store: VectorStore | None = None
        self._embedder: Embedder | None = None
        self._has_met_damage = False

    def open(self, saved_cursor: str | None) -> str | None:
        model = self._model
        if not self._can_keep_store(model.fingerprint):
            delete_atomically(self._folder)
            VectorStore.create(self._folder, model.fingerprint).close()
        with self._noting_damage():
            self._store = store = VectorStore(self._folder)
            if is_marked_for_rebuild(self._folder):
                store.save_cursor("")
                unmark_for_rebuild(self._folder)
            cursor = store.cursor
            self._embedder = Embedder(store, model)
        return cursor or None

    def _can_keep_store(self, fingerprint: str) -> bool:
        """Embedding is slow, so even a rebuild keeps the vectors if they are all sound."""
        if not VectorStore.exists(self._folder):
            return False
        try:
            with closing(VectorStore(self._folder)) as store:
                if store.fingerprint != fingerprint:
                    log.info(
                        "the model or the format of the vectors has changed, so every page is embedded again"
                    )
                    return False
                damage = store.damage() if is_marked_for_rebuild(self._folder) else None
        except DAMAGE_ERRORS as error:
            damage = describe(error)
        if damage:
            log.warning("the vectors in %s are damaged, and will be made again: %s", self._folder, damage)
        return not damage

    def own_fields(self, parse: Parse) -> Fields:
        """Only what the embedding process needs to make the sections, so that no other change makes a page wait."""
        source = Parse(
            title=parse.title,
            markdown=markdown_of(parse),
            targets=parse.targets,
            url=parse.url,
            content_type=parse.content_type,
        )
        return {"source": msgspec.json.encode(source).decode(), "is_list": parse.is_list}

    def write(self, docs: list[Fields], deletes: list[str]) -> None:
        pages = [_page_update(doc) for doc in docs]
        epoch = str(docs[0]["epoch"]) if docs else ""
        with self._changing() as store:
            store.update(pages, deletes, epoch)

    def delete_stale(self, epoch: str) -> None:
        with self._changing() as store:
            store.delete_other_epochs(epoch)
            store.erase_traces()  # A walk from no cursor at all is not followed by `scrub`.

    def scrub(self) -> None:
        with self._changing() as store:
            store.erase_traces()

    def commit(self, cursor: str) -> None:
        with self._changing() as store:
            store.save_cursor(cursor)

    def check(self) -> None:
        with self._changing():
            if not VectorStore.exists(self._folder):
                raise IndexLost("the vectors are missing")

    def searcher(self) -> SemanticSearcher:
        return SemanticSearcher(self._folder, self._model)

    def backlog(self) -> Backlog:
        embedder = self._embedder
        if embedder is None:
            return Backlog()
        return Backlog(embedder.waiting, embedder.embedded, embedder.error)

    def interrupt(self) -> None:
        if store := self._store:
            with suppress(apsw.ConnectionClosedError):
                store.interrupt()

    def close(self) -> None:
        if self._embedder is not None:
            self._embedder.stop()
        if self._store is not None:
            self._store.close()
        self._store = None

    @contextmanager
    def _changing(self) -> Iterator[VectorStore]:
        assert self._store is not None and self._embedder is not None, "the store is not open"
        with self._embedder.lock, self._noting_damage():
            if self._embedder.damage:
                raise apsw.CorruptError(self._embedder.damage)
            yield self._store
            self._embedder.recount()

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE_ERRORS as error:
            mark_for_rebuild(self._folder)
            # The first damage is mended at once. If more follows, the writer counts as failing.
            failure = CrawlerdError if self._has_met_damage else IndexLost
            self._has_met_damage = True
            raise failure(f"the vectors are damaged: {describe(error)}") from error


def _page_update(doc: Fields) -> PageUpdate:
    return PageUpdate(str(doc["id"]), str(doc["version"]), str(doc["source"]).encode(), bool(doc["is_list"]))

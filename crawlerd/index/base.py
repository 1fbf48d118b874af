"""The interfaces of indexing filters and index writers."""

from collections.abc import Sequence
from typing import Protocol

from crawlerd.model import CrawlDatum, Inlink, Parse
from crawlerd.plugins import Plugin
from crawlerd.scoring.base import Fields


class IndexingFilter(Protocol):
    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields | None:
        """The document with this filter's fields added, or None to keep the page out of the index."""


class IndexWriter(Plugin):
    """Keeps one index in step with the crawl. All calls come from one thread, and may block.

    After any exception the writer is closed and opened again, and the work since its cursor is
    repeated. So writing or deleting a document twice must be harmless.
    """

    local = False  # If so, the crawl slows down rather than leave it behind, and a failure stops the crawl.

    def open(self, saved_cursor: str | None) -> str | None:
        """The cursor of the last `commit` that the index still reflects. None: send everything."""
        return saved_cursor

    def write(self, docs: list[Fields], deletes: list[str]) -> None:
        """Replace the documents with these `id`s, and delete those."""
        raise NotImplementedError

    def delete_stale(self, epoch: str) -> None:
        """Everything has been sent again: delete documents whose `epoch` field differs from this."""
        raise NotImplementedError

    def commit(self, cursor: str) -> None:
        """Return only when all that was written is durable."""

    def close(self) -> None:
        """What was not committed may be dropped."""

"""The interfaces of indexing filters and index writers."""

from collections.abc import Sequence
from typing import Protocol

from crawlerd.errors import CrawlerdError
from crawlerd.model import CrawlDatum, Inlink, Parse
from crawlerd.plugins import Plugin
from crawlerd.scoring.base import Fields


class IndexingFilter(Protocol):
    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields | None:
        """The document with this filter's fields added, or None to keep the page out of the index."""


class IndexLost(CrawlerdError):
    """The index lacks what was committed to it. The writer is opened again at once."""


class IndexWriter(Plugin):
    """Keeps one index in step with the crawl. All calls come from one thread, and may block.

    After any exception the writer is closed and opened again, and the work since its cursor is
    repeated. So writing or deleting a document twice must be harmless.
    """

    local = False  # If so, the crawl slows down rather than leave it behind, and a failure stops the crawl.
    memory = (
        ""  # The writer's own note: saved with the cursor after each `commit`, and put back before `open`.
    )
    check_gap_s: float | None = None  # How often `check` is called while there is nothing to write.

    def open(self, saved_cursor: str | None) -> str | None:
        """The cursor of the last `commit` that the index still reflects. None: send everything."""
        return saved_cursor

    def write(self, docs: list[Fields], deletes: list[str]) -> dict[str, str] | None:
        """Replace the documents with these `id`s, and delete those.

        Returns the reason for each `id` that the index rejected, if any. Those are reported, and sent
        again when they change and at each start.
        """
        raise NotImplementedError

    def delete_stale(self, epoch: str) -> None:
        """Everything has been sent again: delete this crawl's documents whose `epoch` differs from this."""
        raise NotImplementedError

    def disown(self, owners: list[str]) -> None:
        """After a reshard, for Solr and OpenSearch: delete the documents that still bear these marks."""

    def commit(self, cursor: str) -> None:
        """Return only when all that was written is durable."""

    def check(self) -> None:
        """Raise if the index is out of reach, or `IndexLost`."""

    def interrupt(self) -> None:
        """Called from another thread before the last `close`: give up any call that waits for a server."""

    def close(self) -> None:
        """What was not committed may be dropped."""

"""The interfaces of indexing filters and index writers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import CrawlDatum, Inlink, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.scoring.base import Fields
from crawlerd.search.query.base import Searcher

if TYPE_CHECKING:
    from crawlerd.search.query.word_index import WordIndex


class IndexingFilter(Protocol):
    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields | None:
        """The document with this filter's fields added, or None to keep the page out of the index."""


class IndexLost(CrawlerdError):
    """The index lacks what was committed to it. The writer is opened again at once."""


class Backlog(NamedTuple):
    """The slow work that a writer does by itself, on documents that it has already taken."""

    waiting: int = 0
    done: int = 0  # Since the writer was opened.
    error: str = ""  # Why the work stands still.


class IndexWriter(Plugin):
    """Keeps one index in step with the crawl. All calls come from one thread, and may block.

    After any exception the writer is closed and opened again, and the work since its cursor is
    repeated. So writing or deleting a document twice must be harmless.
    """

    # The crawl slows down rather than leave a local writer behind, and stops if a local writer fails.
    local = False
    # After a purge it is sent every page again, as a local writer is, so that it can rewrite its files.
    erases_traces = False
    # After a purge `scrub` is called, in place of sending every page again.
    scrubs = False
    # Any text that the writer wants to keep. It is saved after each `commit`, and restored before `open`.
    memory = ""
    check_gap_s: float | None = None  # How often `check` is called while there is nothing to write.

    def open(self, saved_cursor: str | None) -> str | None:
        """Return the cursor of the last `commit` that the index still reflects, or None to be sent every page.

        A cursor is an opaque position in the crawl's changes. `saved_cursor` is the last that was committed.
        """
        return saved_cursor

    def own_fields(self, parse: Parse) -> Fields:
        """More fields for a page's document, which only this writer gets. Called on the update thread, so be quick."""
        return {}

    def write(self, docs: list[Fields], deletes: list[str]) -> dict[str, str] | None:
        """Replace the documents with these `id`s, and delete those.

        Returns the reason for each `id` that the index rejected, if any. Those are reported, and sent
        again when they change and at each start.
        """
        raise NotImplementedError

    def delete_stale(self, epoch: str) -> None:
        """Delete this crawl's documents whose `epoch` field differs from `epoch`.

        This is called after every page has been sent again with a new epoch.
        """
        raise NotImplementedError

    def scrub(self) -> None:
        """Take all that was deleted or replaced out of the index's files. Only a writer that sets `scrubs` needs this."""
        raise NotImplementedError

    def disown(self, owners: list[str]) -> None:
        """After a reshard, delete the documents of the former shards, which `owners` names.

        Only the Solr and OpenSearch writers mark documents with an owner. Other writers need not override this.
        """

    def commit(self, cursor: str) -> None:
        """Return only when all that was written is durable."""

    def check(self) -> None:
        """Raise `IndexLost` if the index has lost documents, or any other error if it is out of reach."""

    def searcher(self) -> "Searcher | WordIndex | None":
        """What `crawlerd search` asks of this index, if anything. This is called on a writer that is never opened."""
        return None

    def backlog(self) -> Backlog | None:
        """Called from any thread, and must not block. `status` shows the backlog, and `crawl` waits for it at its end."""
        return None

    def interrupt(self) -> None:
        """Called from another thread before the last `close`: give up any call that waits for a server."""

    def close(self) -> None:
        """Release the index. What was not committed may be dropped."""

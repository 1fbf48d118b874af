"""The pages that the Python API hands out. They have the fields of `crawlerd export`."""

from collections.abc import Iterator
from typing import Any

from msgspec import field

from crawlerd.api.client import Client
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Answer, Row, Section
from crawlerd.operations.cursors import cursor_after_export
from crawlerd.operations.table import ExportPages, ExportPurged, GetExportCursor

_SHOWN_CHARS = 60


class NoPage(CrawlerdError, LookupError):
    """The crawl has no page for the URL. The message says why."""


class CrawledPage(Answer, frozen=True):
    """A page's main content and metadata. Times are RFC 3339 strings."""

    url: str
    deleted: bool  # The URL is not searchable. In `changes` such a page has no content.
    status: str  # A `Status`, or "purged" for a URL that has no record any more.
    http_status: int | None = None
    reason: str | None = None
    fetched_at: str | None = None
    modified_at: str | None = None
    content_type: str | None = None
    signature: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    title: str = ""
    text: str = ""
    language: str | None = None
    description: str | None = None
    author: str | None = None
    published_at: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    markdown: str | None = None  # None if it was not asked for.
    comments: str = ""
    is_list: bool = False
    sections: list[Section] | None = None  # None if they were not asked for.
    diff: str | None = None  # Against the Markdown that the cursor saw, if `earlier_version` is "stored".
    earlier_version: str | None = None  # With `diff`: "stored", "none" for a new page, "gone" or "unknown".

    def __repr__(self) -> str:
        """The content is left out, since a notebook shows whole lists of pages."""
        return f"CrawledPage(url={self.url!r}, title={self.title[:_SHOWN_CHARS]!r}, deleted={self.deleted})"


def page_from(row: Row) -> CrawledPage:
    if "sections" in row:
        row = row | {"sections": [Section(**section) for section in row["sections"]]}
    return CrawledPage(**{name: row[name] for name in CrawledPage.__struct_fields__ if name in row})


class Changes:
    """The pages that are new, changed or deleted since a cursor. It reads them a batch at a time.

    After the last one, keep `cursor` for the next call.
    """

    def __init__(self, client: Client, wanted: ExportPages) -> None:
        self.cursor = client.call(GetExportCursor(wanted.since))
        self._client = client
        self._wanted = wanted

    def __iter__(self) -> Iterator[CrawledPage]:
        if self._wanted.since is not None:
            yield from map(page_from, self._client.pages(ExportPurged(self._wanted.since)))
        yield from map(page_from, self._client.pages(self._wanted))
        # This is refused if the crawldb was replaced meanwhile.
        at_end = self._client.call(GetExportCursor(self.cursor))
        self.cursor = cursor_after_export(self.cursor, at_end)

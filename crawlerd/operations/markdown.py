"""A stored page's Markdown. It is made from the stored response when it is asked for, so crawling does not pay."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from crawlerd.crawl.messages import ParseTask
from crawlerd.model.records import CrawlDatum, Page
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.markdown import from_text
from crawlerd.plugins.protocols.responses import with_present_headers
from crawlerd.store.segments import SegmentReader

if TYPE_CHECKING:
    from crawlerd.crawl.workers.markdown_worker import MarkdownWorker


class StoredMarkdown:
    """Owns the worker that makes Markdown. Any thread may call it."""

    def __init__(self, context: Callable[[], Context]) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._worker: MarkdownWorker | None = None

    def of(self, url: str, datum: CrawlDatum, page: Page, reader: SegmentReader) -> str:
        """A page that fails in the worker gives its plain text."""
        from crawlerd.crawl.workers.markdown_worker import (
            MarkdownWorker,  # It loads every parser, which is slow.
        )

        with self._lock:
            worker = self._worker = self._worker or MarkdownWorker()
        response = with_present_headers(reader.response(page.content), page)
        task = ParseTask(url, datum, page.fetched_at, 0.0, response, stored=True)
        markdown = worker.markdown(self._context(), task)
        return from_text(reader.parse_text(page)) if markdown is None else markdown

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()

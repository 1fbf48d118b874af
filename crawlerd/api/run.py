"""One run of `crawlerd.crawl`: its process, and the reading of the pages that the process commits.

Pages wait on disk and are read a bounded batch at a time. So the crawl never waits for its reader, and a slow
reader neither loses a page nor makes memory grow.
"""

import threading
import time
from collections import deque
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from crawlerd.api.bookmark import Bookmark, delete_bookmark, read_bookmark, write_bookmark
from crawlerd.api.client import Client
from crawlerd.api.pages import CrawledPage, page_from
from crawlerd.api.process import CrawlProcess, Order
from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Operation
from crawlerd.operations.table import ExportPages, GetExportCursor
from crawlerd.store.lasting_settings import SettingsSource

R = TypeVar("R")
_POLL_GAP_S = 0.1
_ENDING_WAIT_S = 10.0


class Run:
    """Call `advance` until `take` gives a page or `is_over` is true, and at last `close`.

    One thread at a time may call it, except that `close` may come from another thread during `advance`.
    """

    def __init__(self, order: Order, wanted: ExportPages) -> None:
        self.directory = Path(order.directory)
        self.is_over = False
        self._wanted = wanted
        self._client = Client(SettingsSource(self.directory))
        self._bookmark: Bookmark | None = None  # None until the crawl has started, and once all is read.
        self._batch: deque[CrawledPage] = deque()
        self._next_after: str | None = ""  # Where the batch after this one starts. None at the end of a pass.
        self._urls_in_batch: set[str] = set()
        self._rest_until = 0.0
        self._lock = threading.Lock()
        self._process = CrawlProcess(order)

    def take(self) -> CrawledPage | None:
        """The next page of the batch in hand. It never blocks."""
        if not self._batch or self._bookmark is None:
            return None
        page = self._batch.popleft()
        self._bookmark.given.add(page.url)
        return page

    def advance(self) -> None:
        """Reads the next batch, or waits a moment for one. If the crawl has failed, this raises after its last page."""
        with self._lock:
            if self.is_over or self._batch:
                return
            try:
                self._advance()
            finally:
                self._client.close()  # The caller may want to open the crawl between two pages.

    def _advance(self) -> None:
        process = self._process
        if self._bookmark is None:
            process.listen(_POLL_GAP_S)
            if process.has_started:
                self._bookmark = read_bookmark(self.directory) or Bookmark(None)
                self._next_after = self._bookmark.after
            elif process.has_ended:
                self._finish()
            return
        if self._next_after is None:
            self._bookmark = Bookmark(since=self._bookmark.until)
            self._next_after = ""
        if self._bookmark.until is None:
            self._begin_pass(self._bookmark)
        else:
            self._read_batch(self._bookmark, self._next_after)

    def _begin_pass(self, bookmark: Bookmark) -> None:
        self._process.listen(max(0.0, self._rest_until - time.monotonic()))
        had_ended = self._process.has_ended
        cursor = self._call(GetExportCursor(bookmark.since))
        self._rest_until = time.monotonic() + _POLL_GAP_S
        if cursor != bookmark.since:
            bookmark.until = cursor
        elif had_ended:
            delete_bookmark(self.directory)
            self._bookmark = None
            self._finish()

    def _read_batch(self, bookmark: Bookmark, after: str) -> None:
        if after != bookmark.after:
            # A batch that an earlier loop began may end sooner this time, so some of its URLs are still to come.
            bookmark.given -= self._urls_in_batch
            bookmark.after = after
        write_bookmark(self.directory, bookmark)
        batch = self._call(replace(self._wanted, since=bookmark.since, after=after, until=bookmark.until))
        self._urls_in_batch = {row["url"] for row in batch.rows}
        unread = (row for row in batch.rows if not row["deleted"] and row["url"] not in bookmark.given)
        self._batch.extend(map(page_from, unread))
        self._next_after = batch.after

    def _call(self, operation: Operation[R]) -> R:
        """A daemon that is ending refuses or drops a call. Once it has ended, the directory itself can be read."""
        try:
            return self._client.call(operation)
        except CrawlerdError:
            if self._process.has_ended:
                raise
        self._process.listen(_ENDING_WAIT_S)
        return self._client.call(operation)

    def _finish(self) -> None:
        self.is_over = True
        if self._process.error is not None:
            raise self._process.error

    def ask_to_stop(self) -> None:
        """Any thread may call this, and it never blocks."""
        self._process.ask_to_stop()

    def close(self) -> None:
        """Stops the crawl, waits for its end, and notes which pages are unread."""
        self._process.ask_to_stop()
        with self._lock:
            self.is_over = True
            self._batch.clear()
            try:
                if self._bookmark is not None and self.directory.exists():
                    write_bookmark(self.directory, self._bookmark)
                    self._bookmark = None
            finally:
                self._process.close()

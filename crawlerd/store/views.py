"""Consistent snapshots of a crawl that may be running, for `verify` and `backup`."""

import threading
import time
import uuid

from crawlerd.model.errors import CrawlerdError
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.level import Level
from crawlerd.store.linkdb import LinkDb

_LEASE_S = 120.0


class View:
    """A snapshot of both databases. While any view is open, no segment is deleted and the feed is not trimmed."""

    def __init__(self) -> None:
        self.id = uuid.uuid4().hex
        self.expires = time.monotonic() + _LEASE_S
        self.is_frozen = False
        self.linkdb: LinkDb
        self.crawldb: CrawlDb

    def freeze(self, crawldb: Level, linkdb: Level) -> None:
        """Take the snapshots. The index and the linkdb must not be ahead of the crawldb, so read the index first."""
        self.linkdb = LinkDb(linkdb.snapshot())
        self.crawldb = CrawlDb(crawldb.snapshot())
        self.is_frozen = True


class Views:
    """Owns the open views, and is true while there is one. Any thread may call it.

    A view that is not used for two minutes is closed, because its client may have died.
    """

    def __init__(self) -> None:
        self._open: dict[str, View] = {}
        self._lock = threading.Lock()

    def open(self) -> View:
        view = View()
        with self._lock:
            self._open[view.id] = view
        return view

    def get(self, view_id: str) -> View:
        with self._lock:
            if view_id not in self._open:
                raise CrawlerdError("the daemon was restarted meanwhile; run the command again")
            view = self._open[view_id]
            view.expires = max(view.expires, time.monotonic() + _LEASE_S)
            return view

    def close(self, view_id: str | None = None) -> None:
        """Close one view, or all of them if no id is given."""
        with self._lock:
            for name in [name for name in self._open if view_id in (None, name)]:
                del self._open[name]  # Its snapshots go with the last thread that reads them.

    def __bool__(self) -> bool:
        for view in list(self._open.values()):
            if view.expires < time.monotonic():
                self.close(view.id)
        return bool(self._open)

"""The reading operations behind `verify`, `backup`, `purge` and `status --hosts`. Each public method is `GET /NAME`."""

from collections.abc import Callable
from itertools import islice
from typing import Any, Literal

from crawlerd.errors import UsageError
from crawlerd.plugins import Context
from crawlerd.store import keys
from crawlerd.store.crawldb import decode_datum, decode_host
from crawlerd.store.level import rows_from
from crawlerd.store.store import Store

Row = dict[str, Any]
_PAGE_BYTES = 4 << 20
_PAGE_RECORDS = 50_000
_PAGE_HOSTS = 2000
_EXAMPLES = 10


class Care:
    def __init__(self, store: Store, context: Callable[[], Context]) -> None:
        self._store, self._context = store, context

    def verify(self) -> Row:
        from crawlerd.verify.run import verify

        return verify(self._store, self._context()).row()

    def open_view(self) -> str:
        """Until `close_view`, or two minutes without a call, no segment is deleted."""
        return self._store.views.open().id

    def freeze_view(self, view: str) -> list[Row]:
        """Fixes both databases as they are now. Returns the segments that go with them."""
        found = self._store.views.get(view)
        if not hasattr(found, "crawldb"):
            found.freeze(self._store.crawldb.level, self._store.linkdb.level)
        return [{"name": info.name, "parts": info.lengths} for info in found.crawldb.segments().values()]

    def touch_view(self, view: str) -> None:
        self._store.views.get(view)

    def view_rows(
        self, view: str, database: Literal["crawldb", "linkdb"], after: bytes = b""
    ) -> list[tuple[bytes, bytes]]:
        found = getattr(self._store.views.get(view), database, None)
        if found is None:
            raise UsageError("the view has not been frozen")
        rows, size = [], 0
        for key, value in rows_from(found.level, after + b"\0", fill_cache=False):
            rows.append((key, value))
            size += len(key) + len(value) + 50
            if size > _PAGE_BYTES:
                break
        return rows

    def close_view(self, view: str) -> None:
        self._store.views.close(view)

    def hosts(self, after: str = "") -> Row:
        page = [
            (name, decode_host(value))
            for name, value in islice(self._store.crawldb.scan(keys.HOST, after), _PAGE_HOSTS)
        ]
        rows = [
            {
                "host": name,
                "urls": sum(host.by_status.values()),
                "by_status": host.by_status,
                "paused": host.paused,
            }
            | {"delay_s": host.delay_s, "crawl_delay_s": max(host.crawl_delays.values(), default=None)}
            for name, host in page
        ]
        return {"rows": rows, "after": page[-1][0] if len(page) == _PAGE_HOSTS else None}

    def bans(self) -> Any:
        return self._store.crawldb.bans()

    def covered(self, kind: Literal["url", "host", "pattern"], value: str, after: str = "") -> Row:
        """How much of a page of records a ban would cover."""
        from crawlerd.urls.bans import Ban, Bans

        bans, urls, pages, last = Bans([Ban(kind, value, erases=True)]), [], 0, None
        for number, (url, record) in enumerate(self._store.crawldb.scan(keys.RECORD, after), 1):
            if bans.erases(url):
                urls.append(url)
                pages += decode_datum(record).response is not None
            if number == _PAGE_RECORDS:
                last = url
                break
        return {"urls": len(urls), "stored": pages, "examples": urls[:_EXAMPLES], "after": last}

"""Reading the databases as they were at one moment, while the crawl goes on. `backup` copies them this way."""

from crawlerd.model.errors import UsageError
from crawlerd.model.records import rfc3339
from crawlerd.model.results import Database, SegmentSummary
from crawlerd.store.level import rows_from
from crawlerd.store.segments import SegmentInfo
from crawlerd.store.store import Store

_PAGE_BYTES = 4 << 20
_ROW_OVERHEAD_BYTES = 50


def summary_of(info: SegmentInfo) -> SegmentSummary:
    return SegmentSummary(info.name, rfc3339(info.opened_at), info.visits, info.size, info.lengths)


class Snapshots:
    """Any thread may call it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def open(self) -> str:
        return self._store.views.open().id

    def freeze(self, view_id: str) -> list[SegmentSummary]:
        view = self._store.views.get(view_id)
        if not view.is_frozen:
            view.freeze(self._store.crawldb.level, self._store.linkdb.level)
        return [summary_of(info) for info in view.crawldb.segments().values()]

    def touch(self, view_id: str) -> None:
        self._store.views.get(view_id)

    def rows(self, view_id: str, database: Database, after: bytes) -> list[tuple[bytes, bytes]]:
        view = self._store.views.get(view_id)
        if not view.is_frozen:
            raise UsageError("the view has not been frozen")
        level = view.crawldb.level if database == "crawldb" else view.linkdb.level
        rows = []
        size = 0
        for key, value in rows_from(level, after + b"\0", fill_cache=False):
            rows.append((key, value))
            size += len(key) + len(value) + _ROW_OVERHEAD_BYTES
            if size > _PAGE_BYTES:
                break
        return rows

    def close(self, view_id: str) -> None:
        self._store.views.close(view_id)

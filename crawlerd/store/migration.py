"""Bringing the crawldb of an earlier format up to date, in the background. For the update thread."""

from collections.abc import Iterator

from msgspec.structs import replace

from crawlerd.model import lifecycle
from crawlerd.model.changes import known_change
from crawlerd.model.records import Slot
from crawlerd.store import keys
from crawlerd.store.directory import FORMAT
from crawlerd.store.level import rows_from
from crawlerd.store.transaction import Transaction
from crawlerd.util.slices import run_slice


class Migration:
    """Lists the pages' changes, counts the states, deletes the retired tables, and has every record judged again."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._place = b"", ""  # The key in hand, and the last URL done for it. A restart begins again.
        if not tx.meta.by_status:
            tx.meta.format = FORMAT

    def step(self) -> bool:
        """One slice, which the caller commits. Returns whether there was any work."""
        meta = self._tx.meta
        if meta.counted_after is not None:
            meta.counted_after = run_slice(self._counted(meta.counted_after))
            return True
        if meta.format == FORMAT:
            return False
        if place := run_slice(self._steps(*self._place)):
            self._place = place
        else:
            meta.format = FORMAT
            meta.request_rescan(full=True)
        return True

    def _counted(self, after: str) -> Iterator[str]:
        for url, datum in self._tx.store.crawldb.items(after):
            self._tx.count_state(url, None, datum)
            self._list_change(url)
            yield url

    def _list_change(self, url: str) -> None:
        old = self._tx.get(url)
        if old and not old.last_change and (change := known_change(old)):
            self._tx.put(url, old, replace(old, last_change=change))

    def _steps(self, start: bytes, after: str) -> Iterator[tuple[bytes, str]]:
        for prefix in sorted(keys.RETIRED + keys.DOUBTED_ORIGINS):
            for key, _ in rows_from(self._tx.store.crawldb.level, max(start, prefix), prefix):
                if prefix in keys.DOUBTED_ORIGINS:
                    for url in self._tx.store.crawldb.urls_with(f"{key[1:].decode()}/", after):
                        self._bring_forward(url)
                        yield key, url
                after = ""
                self._tx.put_raw(key, None)
                yield key, ""

    def _bring_forward(self, url: str) -> None:
        old = self._tx.get(url)
        if old and old.slot is Slot.DUE:
            datum = old.copy()
            lifecycle.schedule(datum, 0.0)
            self._tx.put(url, old, datum)

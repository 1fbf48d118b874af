"""Bringing the crawldb of an earlier format up to date, in the background. For the update thread."""

from itertools import islice

from crawlerd.store import keys
from crawlerd.store.directory import FORMAT
from crawlerd.store.level import rows_from
from crawlerd.store.transaction import Transaction

_ROWS_PER_SLICE = 20_000


class Migration:
    """Deletes the retired tables, and then has every record judged again, since the rules have changed too."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._next_keys = list(keys.RETIRED)  # For each table that is left: where its rows begin.
        if not tx.meta.by_status:
            tx.meta.format = FORMAT

    def delete_some(self) -> bool:
        """One slice, which the caller commits. Returns whether there was any work."""
        meta = self._tx.meta
        if meta.format == FORMAT:
            return False
        if not self._next_keys:
            meta.format = FORMAT
            meta.request_rescan(full=True)
            return True
        start = self._next_keys.pop()
        rows = list(islice(rows_from(self._tx.store.crawldb.level, start, start[:1]), _ROWS_PER_SLICE))
        for key, _ in rows:
            self._tx.put_raw(key, None)
        if rows:
            self._next_keys.append(rows[-1][0])
        return True

"""What the crawldb keeps for an index writer: its cursor, its own memory, and the pages that its server rejected."""

from collections.abc import Callable, Iterable
from typing import Any

from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.tables import REJECTED, WRITER_MEMORY, rejection_summary
from crawlerd.store.transaction import Transaction


class WriterState:
    """For the update thread, but any thread may read `cursor`, `former_owners` and `rejections`."""

    def __init__(self, name: str, tx: Transaction, crawldb: CrawlDb, commit: Callable[[], None]) -> None:
        self.rejections: dict[str, Any] = {}  # How many pages are rejected, and an example. Empty if none is.
        self._name = name
        self._tx = tx
        self._meta = tx.meta
        self._crawldb = crawldb
        self._commit = commit
        self._row_prefix = f"{name}\0"
        self._rejected_count = 0

    @property
    def cursor(self) -> str | None:
        return self._meta.cursors.get(self._name)

    @property
    def former_owners(self) -> list[str] | None:
        """The marks that this crawl's documents bore on the server before the crawl was divided anew."""
        return self._meta.former_owners.get(self._name)

    def load(self) -> str:
        """Returns the writer's memory. Rejected pages go on the feed again, since the server's schema may be mended."""
        for url in REJECTED.names(self._crawldb, within=self._row_prefix):
            self._tx.announce_change(url)
            self._rejected_count += 1
        self._commit()
        self.rejections = rejection_summary(self._crawldb, self._name, self._rejected_count)
        return WRITER_MEMORY.get(self._tx, self._name) or ""

    def save(self, cursor: str, memory: str) -> None:
        self._meta.cursors[self._name] = cursor
        if memory:
            WRITER_MEMORY.put(self._tx, self._name, memory)
        self._commit()

    def forget_former_owners(self) -> None:
        del self._meta.former_owners[self._name]
        self._commit()

    def record_rejections(self, sent: Iterable[str], rejected: dict[str, str]) -> None:
        """A page stays listed until the server takes it, or it leaves the crawl."""
        for url in sent:
            row = self._row_prefix + url
            if REJECTED.has(self._tx, row):
                REJECTED.delete(self._tx, row)
                self._rejected_count -= 1
            if url in rejected:
                REJECTED.put(self._tx, row, rejected[url])
                self._rejected_count += 1
        self._commit()
        self.rejections = rejection_summary(self._crawldb, self._name, self._rejected_count)

"""The pages that an index server would not take. Each stays listed until it is taken, or goes."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb

if TYPE_CHECKING:
    from crawlerd.store.transaction import Transaction


class Rejections:
    """One writer's. Changed on the update thread; any thread may ask for `summary`."""

    def __init__(self, writer: str) -> None:
        self._prefix = keys.REJECTED + writer.encode() + b"\0"
        self.summary: dict[str, Any] = {}
        self._count = 0

    def load(self, crawldb: CrawlDb) -> "Rejections":
        self._count = sum(1 for _ in crawldb.scan(self._prefix))
        self._summarise(crawldb)
        return self

    def retry(self, tx: "Transaction") -> None:
        """Put them on the feed again, since the server's schema may have been mended."""
        for url, _ in tx.store.crawldb.scan(self._prefix):
            tx.announce_change(url)

    def record(
        self, tx: "Transaction", sent: Iterable[str], rejected: dict[str, str], commit: Callable[[], object]
    ) -> None:
        for url in sent:
            key = self._prefix + url.encode()
            was_rejected = tx.raw(key) is not None
            if was_rejected or url in rejected:
                tx.put_raw(key, rejected[url].encode() if url in rejected else None)
                self._count += (url in rejected) - was_rejected
        commit()
        self._summarise(tx.store.crawldb)

    def _summarise(self, crawldb: CrawlDb) -> None:
        examples = (f"{url}: {reason.decode()}" for url, reason in crawldb.scan(self._prefix))
        self.summary = {"rejected": self._count, "rejected_example": next(examples)} if self._count else {}

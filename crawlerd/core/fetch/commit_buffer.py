"""What is waiting for the next commit."""

import asyncio
import math

from crawlerd.core.messages import Lease, PendingCommit, VisitReport
from crawlerd.store.crawldb import Failure, Origin


class CommitBuffer:
    """Gathers the results of fetching, until the engine takes them to the update thread. For the event loop only."""

    def __init__(self) -> None:
        self.pending = PendingCommit()
        self.arrived = asyncio.Event()
        self._full_bytes = math.inf
        self._filled = asyncio.Event()
        self._taken = asyncio.Event()

    def add_visit(self, lease: Lease, report: VisitReport) -> None:
        self.pending.visits.append((lease, report))
        self.pending.size += report.size
        self.arrived.set()
        if self.pending.size >= self._full_bytes:
            self._filled.set()

    def add_origin(self, name: str, origin: Origin) -> None:
        self.pending.origins[name] = origin
        self.arrived.set()

    def add_failure(self, origin: str, failure: Failure | None) -> None:
        """None says that the origin has given a sound answer. The end of the visit has this committed."""
        self.pending.failures[origin] = failure

    def add_sitemaps(self, source: str, sitemaps: tuple[str, ...]) -> None:
        """`source` is the URL for which the robots.txt that names them was fetched."""
        self.pending.sitemaps[source] = sitemaps

    def add_wait(self, host: str, not_before: float, crawl_delays: dict[str, float]) -> None:
        self.pending.waits[host] = not_before, crawl_delays
        self.arrived.set()

    def take(self) -> PendingCommit:
        pending, self.pending = self.pending, PendingCommit()
        self._taken.set()
        return pending

    async def wait_until_holding(self, size_bytes: int) -> None:
        """For one waiter at a time."""
        self._full_bytes = size_bytes
        while self.pending.size < size_bytes:
            self._filled.clear()
            await self._filled.wait()

    async def wait_until_taken(self) -> None:
        self._taken.clear()
        await self._taken.wait()

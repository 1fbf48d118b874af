"""What is waiting for the next commit."""

import asyncio

from crawlerd.messages import Lease, PendingCommit, VisitReport
from crawlerd.store.crawldb import Origin


class CommitBuffer:
    def __init__(self) -> None:
        self.pending = PendingCommit()
        self.arrived = asyncio.Event()

    def add_visit(self, job: Lease, report: VisitReport) -> None:
        self.pending.visits.append((job, report))
        self.pending.size += report.size
        self.arrived.set()

    def add_origin(self, name: str, origin: Origin) -> None:
        self.pending.origins[name] = origin
        self.arrived.set()

    def add_wait(self, host: str, not_before: float, crawl_delays: dict[str, float]) -> None:
        self.pending.waits[host] = not_before, crawl_delays
        self.arrived.set()

    def take(self) -> PendingCommit:
        pending, self.pending = self.pending, PendingCommit()
        return pending

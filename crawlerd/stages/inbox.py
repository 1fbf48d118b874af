"""What is waiting for the next commit."""

import asyncio
from dataclasses import dataclass, field

from crawlerd.stages.generate import Generator
from crawlerd.stages.messages import Job, Report
from crawlerd.stages.update import Updater
from crawlerd.stages.visits import Visits
from crawlerd.store import keys
from crawlerd.store.crawldb import Origin, encode


@dataclass
class Mail:
    visits: list[tuple[Job, Report]] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    # Each host's "not before" time, and its Crawl-delays.
    waits: dict[str, tuple[float, dict[str, float]]] = field(default_factory=dict)
    sitemaps: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By the URL that led to them.
    size: int = 0

    def __bool__(self) -> bool:
        return bool(self.visits or self.origins or self.waits)

    def commit(self, updater: Updater, generator: Generator) -> None:
        for name, origin in self.origins.items():
            updater.tx.put_raw(keys.ORIGIN + name.encode(), encode(origin))
        for name, (not_before, crawl_delays) in self.waits.items():
            host = updater.tx.edit_host(name)
            host.not_before, host.crawl_delays = not_before, crawl_delays
        for url, sitemaps in self.sitemaps.items():
            updater.add_sitemaps(url, sitemaps)
        visits = Visits(updater)
        for job, report in self.visits:
            updater.leased.discard(job.url)
            visits.add(job, report)
        visits.commit()
        if queues := generator.returned([job for job, _ in self.visits]):
            updater.on_entered(queues)


class Inbox:
    def __init__(self) -> None:
        self.mail = Mail()
        self.arrived = asyncio.Event()

    def add_visit(self, job: Job, report: Report) -> None:
        self.mail.visits.append((job, report))
        self.mail.size += report.size
        self.arrived.set()

    def add_origin(self, name: str, origin: Origin) -> None:
        self.mail.origins[name] = origin
        self.arrived.set()

    def add_wait(self, host: str, not_before: float, crawl_delays: dict[str, float]) -> None:
        self.mail.waits[host] = not_before, crawl_delays
        self.arrived.set()

    def take(self) -> Mail:
        mail, self.mail = self.mail, Mail()
        return mail

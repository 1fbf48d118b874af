"""Changing records, and committing the changes.

A change takes two steps, which `save` does together. `score` folds in the links that are on their way to the URL
and runs the scoring chain. `put` elects duplicates and writes the record. All links to one URL within a commit
are merged into one change.

Code that only changes where a record's frames lie, erases a record or copies it to another shard goes straight to the
transaction.
"""

import logging
from collections.abc import Callable, Iterable

from crawlerd.core.update.asset_roles import make_page
from crawlerd.core.update.dedup import Duplicates
from crawlerd.core.update.inheritance import Inheritance
from crawlerd.core.update.peers import Peers
from crawlerd.core.update.writer import RecordWriter
from crawlerd.model import lifecycle
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Link, Outlink, Parse, Slot
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.store.privacy import Privacy
from crawlerd.store.segments import SegmentReader
from crawlerd.store.transaction import Transaction

log = logging.getLogger(__name__)


class Records:
    """Owns the links that wait to be paid in the present commit. For the update thread."""

    def __init__(
        self,
        tx: Transaction,
        chain: ScoringChain,
        inheritance: Inheritance,
        duplicates: Duplicates,
        writer: RecordWriter,
        peers: Peers,
        on_committed: Callable[[list[bytes]], None],
        now: Callable[[], float],
        privacy: Privacy | None = None,
    ) -> None:
        """`on_committed` gets the keys that each commit has put into the frontier or the due index."""
        self._privacy = privacy
        self.get = tx.get
        self._tx = tx
        self._chain = chain
        self._inheritance = inheritance
        self._duplicates = duplicates
        self._writer = writer
        self._peers = peers
        self._on_committed = on_committed
        self._now = now
        self._inbound: dict[str, list[Link]] = {}

    def save(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        """`datum` is a changed copy of the record `old`."""
        self.score(url, old, datum)
        self.put(url, old, datum)

    def make_due(self, url: str, old: CrawlDatum) -> None:
        datum = old.copy()
        lifecycle.make_due(datum, self._now())
        self.save(url, old, datum)

    def score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        links = self._inbound.pop(url, [])
        if datum.is_asset:
            if not links:
                return
            self._take_first_link(datum, links[0])
            old = None  # The scoring chain has never seen the URL.
        if links:
            self._inheritance.apply(datum, links, is_new=old is None)
        self._chain.update_db_score(url, old, datum, links)

    def _take_first_link(self, datum: CrawlDatum, link: Link) -> None:
        """The asset becomes a page too, as if the link had made its record."""
        make_page(datum, self._now())
        datum.depth = link.depth
        datum.parent = link.source
        datum.max_depth = link.max_depth
        datum.hops = link.hops
        self._chain.initial_score(link.url, datum)

    def put(self, url: str, old: CrawlDatum | None, datum: CrawlDatum) -> None:
        if (datum.page is not None or datum.group) and self._may_change_group(old, datum):
            self._duplicates.place(url, old, datum)
        if (
            self._privacy
            and old
            and old.live
            and self._privacy.shows(url, old) != self._privacy.shows(url, datum)
        ):
            self._tx.announce_touch(url)  # The public index must hear of it, even if the page is unchanged.
        self._writer.write(url, old, datum)

    def _may_change_group(self, old: CrawlDatum | None, datum: CrawlDatum) -> bool:
        if old is None or self._tx.meta.rescan is not None:  # A rescan may be applying another `dedup.mode`.
            return True
        return old.page is not datum.page or old.live != datum.live or old.status is not datum.status

    def send(self, links: Iterable[Link]) -> None:
        """Each link reaches its target when that is next saved, and at the latest in the commit."""
        inbound = self._inbound
        for link in self._peers.forward(links):
            if link.url in inbound:
                inbound[link.url].append(link)
            else:
                inbound[link.url] = [link]

    def new_record(self, link: Link) -> CrawlDatum:
        """The record of a URL that this link is the first to lead to."""
        datum = CrawlDatum(
            due_at=self._now(), depth=link.depth, parent=link.source, max_depth=link.max_depth, hops=link.hops
        )
        self._chain.initial_score(link.url, datum)
        return datum

    def stored_links(self, url: str, datum: CrawlDatum) -> Parse | None:
        """As `read_links`. If the stored page is damaged, the answer is None, and the URL will be fetched again.

        It is None for an asset too.
        """
        if datum.is_asset:
            return None
        try:
            return read_links(self._tx.reader, datum)
        except DamageError as error:
            self.refetch_damaged(url, error)
            return None

    def refetch_damaged(self, url: str, error: DamageError) -> None:
        if old := self.get(url):
            log.warning("%s will be fetched again: %s", url, error)
            self._tx.note_damage(error.segment)
            datum = old.copy()
            lifecycle.forget_page(datum, str(error), self._now())
            self.save(url, old, datum)

    def deliver(self, url: str) -> None:
        """Let the links that were sent to the URL reach it now."""
        if links := self._inbound.get(url):
            old = self.get(url)
            self.save(url, old, self.new_record(links[0]) if old is None else old.copy())

    def commit(self) -> None:
        while self._inbound:
            for url in list(self._inbound):
                self.deliver(url)
        self._chain.before_commit()
        self._peers.before_commit()
        self._on_committed(self._tx.commit())
        self._peers.after_commit()


def read_links(reader: SegmentReader, datum: CrawlDatum) -> Parse:
    """The links that a record stands for today: those of its live page, or else its redirect."""
    if datum.is_asset:
        return Parse()
    if datum.live and datum.page:
        return reader.parse_data(datum.page)
    if datum.moved_to and datum.slot is not Slot.REFUSED:
        return Parse(outlinks=[Outlink(datum.moved_to)])
    return Parse()

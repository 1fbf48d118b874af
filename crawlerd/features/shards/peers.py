"""The other shards, as one shard's update thread sees them: the `Peers` of `core/update/peers.py`."""

import time
from collections.abc import Callable, Iterable, Iterator

from crawlerd.core.update.peers import Peers
from crawlerd.features.shards.outbox import Outbox
from crawlerd.features.shards.remote_links import RemoteLinks
from crawlerd.model.records import Link, Need
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.store.linkdb import Edges
from crawlerd.store.ranks import Share
from crawlerd.store.store import Store
from crawlerd.store.tables import REMOTE_EDGES, REMOTE_SHARES
from crawlerd.store.transaction import Transaction


class ShardPeers(Peers):
    """Owns the outbox. `Peers` has the contract of each method. For the update thread."""

    is_alone = False

    def __init__(self, store: Store, tx: Transaction, chain: ScoringChain, index: int) -> None:
        self.outbox = Outbox(tx, store.crawldb, index, store.partition.count)
        self.held_until = 0.0  # No message is taken in before this time of the monotonic clock.
        # After each commit that holds messages, this is called with the shards that they are for.
        self.on_committed: Callable[[list[int]], None] = lambda shards: None
        self._index = index
        self._shard_of = store.partition.shard_of
        self._crawldb = store.crawldb
        self._tx = tx
        self._chain = chain
        self._remote_links = RemoteLinks(store, tx, self.outbox, self._shard_of)
        self._addressees: list[int] = []

    def hold(self, seconds: float) -> None:
        self.held_until = time.monotonic() + seconds

    @property
    def has_unsent(self) -> bool:
        return self.outbox.waiting > 0

    def owns(self, url: str) -> bool:
        return self._shard_of(url) == self._index

    def forward(self, links: Iterable[Link]) -> Iterable[Link]:
        ours = []
        theirs = []
        for link in links:
            shard = self._shard_of(link.url)
            if shard == self._index:
                ours.append(link)
            else:
                theirs.append(link)
                self.outbox.draft_for(shard).links.append(link)
        self._chain.links_crossed(theirs, inward=False)
        return ours

    def forward_unpaid(self, link: Link) -> None:
        self._chain.links_crossed([link], inward=False)
        self.outbox.draft_for(self._shard_of(link.url)).unpaid_links.append(link)

    def forward_need(self, need: Need) -> None:
        self.outbox.draft_for(self._shard_of(need.url)).needs.append(need)

    def forward_moved_seed(self, link: Link) -> None:
        self.outbox.draft_for(self._shard_of(link.url)).moved_seeds.append(link)

    def share_admissions(self, scope_marks: list[str], grants: list[str]) -> None:
        for message in self.outbox.drafts_for_all():
            message.scope_marks += scope_marks
            message.grants += grants

    def note_linkdb_change(self, url: str) -> None:
        self._remote_links.note(url)

    def send_linkdb_changes(self) -> bool:
        return self._remote_links.send_noted()

    def remote_pages(self, after: str) -> Iterator[str]:
        return REMOTE_EDGES.names(self._crawldb, after)

    def remote_edges(self, url: str) -> Edges:
        return REMOTE_EDGES.get(self._tx, url) or Edges()

    def remote_share(self, url: str) -> Share:
        return REMOTE_SHARES.get(self._tx, url) or Share(0.0, [])

    def forget_remote_page(self, url: str) -> None:
        REMOTE_EDGES.delete(self._tx, url)
        REMOTE_SHARES.delete(self._tx, url)
        self._tx.announce_change(url)

    def before_commit(self) -> None:
        for url in filter(self.owns, self._tx.changed_urls()):
            self._remote_links.send_links(url)
        self._addressees = self.outbox.seal()

    def after_commit(self) -> None:
        if self._addressees:
            self.on_committed(self._addressees)


def open_peers(tx: Transaction, chain: ScoringChain) -> Peers:
    """The peers of whichever directory `tx` writes to: the other shards if it is a shard, and otherwise none."""
    store = tx.store
    return Peers() if store.identity is None else ShardPeers(store, tx, chain, store.identity.index)


def as_shard(peers: Peers) -> ShardPeers:
    assert isinstance(peers, ShardPeers), "the directory is not a shard"
    return peers

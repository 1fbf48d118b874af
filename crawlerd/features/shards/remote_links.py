"""What other shards know of this shard's pages.

Each shard holds a copy of the links that lead into it from another shard's page, and of the rank that the page gives
along them. It keeps those in its crawldb, so its linkdb and its ranks can be built again without asking anyone.

Links are sent by the commit that changes the page. Ranks, and the anchors that a redirect hands on, come from the
linkdb. For those, the URL is noted before the linkdb changes, and the values are read and sent afterwards.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice

from crawlerd.core.update.records import read_links
from crawlerd.features.shards.outbox import Outbox
from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum, Outlink
from crawlerd.store.linkdb import Edges
from crawlerd.store.ranks import Share, saved_node, saved_state, saved_targets
from crawlerd.store.store import Store
from crawlerd.store.tables import REMOTE_EDGES, REMOTE_SHARES, TO_SEND
from crawlerd.store.transaction import Transaction

_SLICE_URLS = 2000


class RemoteLinks:
    """Keeps the other shards' copies of this shard's links up to date. For the update thread."""

    def __init__(self, store: Store, tx: Transaction, outbox: Outbox, shard_of: Callable[[str], int]) -> None:
        self._crawldb = store.crawldb
        self._linkdb = store.linkdb
        self._tx = tx
        self._outbox = outbox
        self._shard_of = shard_of

    def send_links(self, url: str) -> None:
        datum = self._tx.get(url)
        by_shard = self._edges_by_shard(url, datum) if datum else {}
        values = {shard: REMOTE_EDGES.encode(edges) for shard, edges in by_shard.items()}
        self._outbox.replicate(REMOTE_EDGES.prefix, url, values)
        if datum is None:
            self._outbox.replicate(REMOTE_SHARES.prefix, url, {})

    def _edges_by_shard(self, url: str, datum: CrawlDatum) -> dict[int, Edges]:
        own = self._outbox.index
        by_shard: defaultdict[int, Edges] = defaultdict(Edges)
        for link in self._outlinks(datum):
            if (shard := self._shard_of(link.url)) != own:
                by_shard[shard].outlinks.append(Outlink(link.url, link.anchor))
        if datum.merged_into and (shard := self._shard_of(datum.merged_into)) != own:
            by_shard[shard].merged_into = datum.merged_into
            with self._linkdb.keys() as rows:
                by_shard[shard].anchors = self._linkdb.anchors(url, rows)
        return by_shard

    def _outlinks(self, datum: CrawlDatum) -> list[Outlink]:
        if datum.page:
            self._tx.flush_segment(datum.page.parse_data)
        try:
            return read_links(self._tx.reader, datum).outlinks
        except DamageError as error:
            self._tx.note_damage(error.segment)  # Mending the segment has the page fetched, and sent, again.
            return []

    def note(self, url: str) -> None:
        TO_SEND.add(self._tx, url)

    def send_noted(self) -> bool:
        """One slice, which the caller commits. Returns whether there was anything to send."""
        urls = list(islice(TO_SEND.names(self._crawldb), _SLICE_URLS))
        for url in urls:
            TO_SEND.delete(self._tx, url)
            self._send_rank(url)
            if (datum := self._tx.get(url)) and datum.merged_into:
                self.send_links(url)
        return self._send_graph_size() or bool(urls)

    def _send_graph_size(self) -> bool:
        own = self._outbox.cursors[self._outbox.index]
        nodes = saved_state(self._linkdb).nodes
        if own.rank_nodes == nodes:
            return False
        own.rank_nodes = nodes
        for message in self._outbox.drafts_for_all():
            message.rank_nodes = nodes
        return True

    def _send_rank(self, url: str) -> None:
        node = saved_node(self._linkdb, url)
        targets = saved_targets(self._linkdb, url)
        shares: dict[int, Share] = {}
        for target in targets:
            if node and (shard := self._shard_of(target)) != self._outbox.index:
                shares.setdefault(shard, Share(node.sent / len(targets), [])).targets.append(target)
        values = {shard: REMOTE_SHARES.encode(share) for shard, share in shares.items()}
        self._outbox.replicate(REMOTE_SHARES.prefix, url, values)

"""LinkRank as a follower of the feed: it mirrors the linkdb's edges, and pushes residuals in slices."""

import math
import time
from collections.abc import Iterator

from crawlerd.core.links.linkdb import Inverter
from crawlerd.core.update.peers import Peers
from crawlerd.core.update.records import Records
from crawlerd.core.update.writer import REAL_BOOST_MOVE
from crawlerd.model.records import Slot
from crawlerd.plugins.scoring.linkrank import KEY, relative_rank, stamp_of
from crawlerd.plugins.urls.parts import domain_of, host_of
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.settings.schema import LinkRank
from crawlerd.store.ranks import Node, RankGraph, RankState
from crawlerd.store.store import Store
from crawlerd.store.transaction import Transaction
from crawlerd.util.slices import run_slice

_FLUSH_GAP_S = 5.0
MAX_WEIGHT = 60_000  # The most nodes and edges that are held in memory between flushes.
_STORE_RATIO = 1.1  # A smaller change of a rank is not written into its record.
_ASKED_LATELY_S = 30.0


class Ranker:
    """Owns the rank graph in the linkdb. For the update thread, but any thread may ask for `backlog`.

    It runs by itself if `linkrank` is in the scoring chain, and otherwise only when `crawlerd linkrank` asks.
    """

    def __init__(
        self,
        store: Store,
        tx: Transaction,
        records: Records,
        policy: UrlPolicy,
        peers: Peers,
        inverter: Inverter,
        settings: LinkRank,
        in_chain: bool,
    ) -> None:
        self.in_chain = in_chain
        self._crawldb = store.crawldb
        self._linkdb = store.linkdb
        self._tx = tx
        self._meta = tx.meta
        self._records = records
        self._policy = policy
        self._peers = peers
        self._inverter = inverter
        self._settings = settings
        self._recipe = f"{stamp_of(settings)} {settings.tolerance} {in_chain}"
        self.graph = self._saved_graph()
        self._saved_seq = self.graph.state.seq
        self._flushed_at = time.monotonic()
        self._stepped_at = -math.inf
        self._dirty = False

    def _saved_graph(self) -> RankGraph:
        return RankGraph(
            self._linkdb, self._settings.tolerance, None if self._peers.is_alone else self._peers.owns
        )

    @property
    def feed_needed_after(self) -> int | None:
        """The last feed entry that the saved graph reflects. None if nobody is waiting for ranks."""
        is_wanted = self.in_chain or time.monotonic() - self._stepped_at < _ASKED_LATELY_S
        return self._saved_seq if is_wanted else None

    @property
    def _is_usable(self) -> bool:
        state = self.graph.state
        return state.recipe == self._recipe and self._meta.feed_covers(state.seq)

    @property
    def _has_work(self) -> bool:
        state = self.graph.state
        must_walk = state.walk_after is not None or state.scope_version != self._meta.scope_version
        return bool(state.queued) or must_walk or not self._is_usable

    @property
    def settled(self) -> bool:
        return not (self._has_work or self._dirty) and self.graph.state.seq == self._meta.feed_head

    def backlog(self) -> dict[str, int | bool]:
        state = self.graph.state
        return {
            "settled": self.settled,
            "nodes": state.nodes,
            "backlog": state.queued,
            "pushes": state.pushes,
        }

    def step(self) -> bool:
        """One slice. Returns whether there was anything to do."""
        self._stepped_at = time.monotonic()
        ceiling = self._inverter.ceiling
        graph = self.graph
        state = graph.state
        if ceiling is None or not (self._has_work or self._dirty or state.seq < ceiling):
            return False
        if not self._is_usable:
            self._start_over(ceiling)
            return True
        # Which targets count may have changed, so every page is walked.
        if state.scope_version != self._meta.scope_version:
            state.scope_version = self._meta.scope_version
            state.walk_after = ""
        run_slice(self._steps(ceiling))
        self._dirty = True
        is_done = not self._has_work and state.seq == ceiling
        if is_done or graph.weight >= MAX_WEIGHT or time.monotonic() - self._flushed_at > _FLUSH_GAP_S:
            self._flush()
        return True

    def _steps(self, ceiling: int) -> Iterator[RankState]:
        graph = self.graph
        state = graph.state
        while graph.weight < MAX_WEIGHT:
            # New edges come first, because pushing along edges that are about to change is wasted.
            if state.seq < ceiling:
                state.seq, urls = self._crawldb.feed(state.seq, ceiling, 100)
                self._mirror(urls)
            elif state.walk_after is not None:
                urls = self._linkdb.sources(state.walk_after, 100)
                state.walk_after = urls[-1] if urls else None
                self._mirror(urls)
            elif state.queued:
                graph.push_some(100)
            else:
                return
            yield state

    def _mirror(self, urls: list[str]) -> None:
        for url in urls:
            if self._peers.owns(url):
                self.graph.set_targets(url, self._targets(url))
            else:
                self.graph.set_share(url, self._peers.remote_share(url))

    def _flush(self) -> None:
        """The peers' notes are committed before the linkdb changes, so that a crash cannot lose one."""
        for url in self.graph.givers:
            self._peers.note_linkdb_change(url)
        self._records.commit()
        self.graph.flush(self._store_ranks)
        if self._peers.send_linkdb_changes():
            self._records.commit()
        self._saved_seq = self.graph.state.seq
        self._flushed_at = time.monotonic()
        self._dirty = False

    def _start_over(self, ceiling: int) -> None:
        self.graph = self._saved_graph()
        self.graph.state = RankState()
        if not self.graph.wipe_some():
            self.graph.state = RankState(
                self._recipe, self._settings.damping, ceiling, self._meta.scope_version, ""
            )
            self._saved_seq = ceiling

    def _targets(self, url: str) -> list[str]:
        """The outlinks of a page that count for its rank."""
        options = self._settings
        host = host_of(url)
        chosen: dict[str, str] = {}
        for target in dict.fromkeys(link.url for link in self._linkdb.edges(url).outlinks):
            if options.ignore_same_host and host_of(target) == host:
                continue
            if options.ignore_same_domain and domain_of(host_of(target)) == domain_of(host):
                continue
            if self._is_refused(target):
                continue
            key = target
            if options.one_link_per_domain:
                key = domain_of(host_of(target))
            elif options.one_link_per_page:
                key = target.partition("?")[0].lower()
            chosen.setdefault(key, target)
        return list(chosen.values())

    def _is_refused(self, url: str) -> bool:
        if datum := self._records.get(url):
            return datum.slot is Slot.REFUSED
        return bool(self._policy.refusal(url))

    def _store_ranks(self, nodes: dict[str, Node]) -> None:
        """Write the ranks that have moved into their records. Doing so twice, after a crash, is harmless."""
        if not self.in_chain:
            return
        stamp = stamp_of(self._settings)
        steps_per_e = self._settings.index_power / math.log(REAL_BOOST_MOVE)
        for url, node in nodes.items():
            rank = max(node.x, 1.0)
            has_moved = rank > node.told * _STORE_RATIO or node.told > rank * _STORE_RATIO
            was_never_stored = node.told == 1.0
            if not (has_moved or was_never_stored) or (old := self._records.get(url)) is None:
                continue
            node.told = rank + 1e-9  # The small excess keeps a stored rank of 1 apart from one never stored.
            before = relative_rank(old, stamp)
            if before == rank:
                continue
            datum = old.copy()
            datum.state[KEY] = stamp, rank
            if datum.live and int(math.log(rank) * steps_per_e) != int(math.log(before) * steps_per_e):
                self._tx.announce_touch(url)
            self._records.save(url, old, datum)
        self._records.commit()

"""LinkRank as a follower of the feed: it mirrors the linkdb's edges, and pushes residuals in slices."""

import math
import time

from crawlerd.followers.linkdb import Inverter
from crawlerd.model import Slot
from crawlerd.scoring.linkrank import KEY, relative_rank, stamp_of
from crawlerd.store import keys
from crawlerd.store.ranks import Node, RankGraph, RankState, Share, decode_share
from crawlerd.update.updater import REAL_BOOST_MOVE, Updater
from crawlerd.urls.parts import domain_of, host_of

SLICE_S = 0.05
_FLUSH_GAP_S = 5.0
_MAX_WEIGHT = 60_000
_TELL_RATIO = 1.1


class Ranker:
    """It runs by itself if `linkrank` is in the chain, and otherwise only when it is asked to."""

    def __init__(self, updater: Updater, inverter: Inverter) -> None:
        self._updater, self._inverter = updater, inverter
        self._tx, self._linkdb = updater.tx, updater.tx.store.linkdb
        self._settings = settings = updater.settings.scoring.linkrank
        self.in_chain = "linkrank" in updater.chain.filters
        self._recipe = f"{stamp_of(settings)} {settings.tolerance} {self.in_chain}"
        self.graph = self._saved_graph()
        self.saved_seq = self.graph.state.seq
        self._flushed_at = time.monotonic()
        self._dirty = False
        self.stepped_at = -math.inf

    def _saved_graph(self) -> RankGraph:
        store = self._tx.store
        return RankGraph(self._linkdb, self._settings.tolerance, store.holds if store.identity else None)

    @property
    def _usable(self) -> bool:
        state, meta = self.graph.state, self._tx.meta
        return state.recipe == self._recipe and meta.feed_tail <= state.seq <= meta.feed_head

    @property
    def _has_work(self) -> bool:
        state, meta = self.graph.state, self._tx.meta
        return bool(
            state.queued or state.walk_after is not None or state.reviews != meta.reviews or not self._usable
        )

    @property
    def settled(self) -> bool:
        return not (self._has_work or self._dirty) and self.graph.state.seq == self._tx.meta.feed_head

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
        ceiling, meta, self.stepped_at = self._inverter.ceiling, self._tx.meta, time.monotonic()
        if ceiling is None or not (self._has_work or self._dirty or self.graph.state.seq < ceiling):
            return False
        if not self._usable:
            self._start_over(ceiling)
            return True
        graph, state = self.graph, self.graph.state
        if state.reviews != meta.reviews:  # Which targets count may have changed.
            state.reviews, state.walk_after = meta.reviews, ""
        deadline = time.monotonic() + SLICE_S
        while time.monotonic() < deadline and graph.weight < _MAX_WEIGHT:
            # New edges first: pushing along edges that are about to change is wasted.
            if state.seq < ceiling:
                state.seq, urls = self._tx.store.crawldb.feed(state.seq, ceiling, 100)
            elif state.walk_after is not None:
                urls = self._linkdb.sources(state.walk_after, 100)
                state.walk_after = urls[-1] if urls else None
            elif state.queued:
                graph.push_some(100)
                continue
            else:
                break
            for url in urls:
                if self._tx.store.holds(url):
                    graph.set_targets(url, self._targets(url))
                else:
                    share = self._tx.raw(keys.SHARE + url.encode())
                    graph.set_share(url, decode_share(share) if share else Share(0.0, []))
        self._dirty = True
        done = not self._has_work and state.seq == ceiling
        if done or graph.weight >= _MAX_WEIGHT or time.monotonic() - self._flushed_at > _FLUSH_GAP_S:
            self._flush()
            self.saved_seq, self._flushed_at, self._dirty = state.seq, time.monotonic(), False
        return True

    def _flush(self) -> None:
        if shadows := self._updater.shadows:
            for url in self.graph.givers:
                shadows.note(url)
            self._updater.commit()
        self.graph.flush(self._tell)
        if shadows:
            shadows.mail_noted()

    def _start_over(self, ceiling: int) -> None:
        self.graph = self._saved_graph()
        self.graph.state = RankState()
        if not self.graph.wipe_some():
            self.graph.state = RankState(
                self._recipe, self._settings.damping, ceiling, self._tx.meta.reviews, ""
            )
            self.saved_seq = ceiling

    def _targets(self, url: str) -> list[str]:
        options, host = self._settings, host_of(url)
        chosen: dict[str, str] = {}
        for target in dict.fromkeys(link.url for link in self._linkdb.edges(url).outlinks):
            if options.ignore_same_host and host_of(target) == host:
                continue
            if options.ignore_same_domain and domain_of(host_of(target)) == domain_of(host):
                continue
            datum = self._tx.get(target)
            if datum.slot is Slot.REFUSED if datum else self._updater.refusal(target):
                continue
            key = target.partition("?")[0].lower() if options.one_link_per_page else target
            chosen.setdefault(domain_of(host_of(target)) if options.one_link_per_domain else key, target)
        return list(chosen.values())

    def _tell(self, nodes: dict[str, Node]) -> None:
        """Give records the ranks that have moved. Telling one twice, after a crash, is harmless."""
        if not self.in_chain:
            return
        stamp = stamp_of(self._settings)
        steps_per_e = self._settings.index_power / math.log(REAL_BOOST_MOVE)
        for url, node in nodes.items():
            x = max(node.x, 1.0)
            if (x > node.told * _TELL_RATIO or node.told > x * _TELL_RATIO or node.told == 1.0) and (
                old := self._tx.get(url)
            ):
                node.told, before = x + 1e-9, relative_rank(old, stamp)
                if before == x:
                    continue
                datum = old.copy()
                datum.state[KEY] = stamp, x
                if datum.live and int(math.log(x) * steps_per_e) != int(math.log(before) * steps_per_e):
                    self._tx.announce_touch(url)
                self._updater.save(url, old, datum)
        self._updater.commit()

"""LinkRank's graph, kept in the linkdb.

Nutch's formula is linear: rank = b·x, with b = 1 - d + d/N and x(p) = 1 + d·Σ x(q)/out(q).
Each node holds `sent`, the value of x that it last passed on to its targets. A push passes on the
difference between the two. Invariant, in every batch:

    x(p) = 1 + d·Σ sent(q)/out(q), and q is queued if |x(q) - sent(q)| > tolerance.

With nothing queued, every x is within `tolerance` of the solution, as a share of it.

rn URL    Node
rt URL    its targets
rq URL    it is queued for a push
rm        RankState

With shards, a push to a page of another shard is sent as a message with the source's new Share. On the
receiving shard the source has a node that is never pushed or counted, and only records what it has given.

Pushes go in sweeps, in URL order, because most links stay within a host. A sweep takes a block of queued
URLs at a time, and pushes again, for a few rounds, whatever that queues within the block's own span.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import msgspec
from msgspec import Struct

from crawlerd.store.level import successor
from crawlerd.store.linkdb import LinkDb

BLOCK = 2000
_ROUNDS = 4  # How often a span is pushed again before the sweep moves on.


class Node(Struct, array_like=True, gc=False):
    x: float = 1.0
    sent: float = 0.0
    inlinks: int = 0
    outlinks: int = 0
    queued: bool = False
    told: float = 1.0  # The value of x that was last copied into the page's crawldb record.


class Share(Struct, array_like=True, gc=False):
    """What a page gives to each of its targets on one other shard."""

    each: float  # sent(q)/out(q)
    targets: list[str]


class RankState(Struct):
    recipe: str = ""  # The settings that the graph was built with.
    damping: float = 0.0
    seq: int = 0  # The feed is applied up to here.
    # `Meta.scope_version` when the last walk began.
    scope_version: int = msgspec.field(default=0, name="reviews")
    walk_after: str | None = None
    nodes: int = 0
    queued: int = 0
    pushes: int = 0

    def rank(self, node: Node) -> float:
        return (1 - self.damping + self.damping / max(self.nodes, 1)) * node.x


_encode = msgspec.msgpack.Encoder().encode
_decode_node = msgspec.msgpack.Decoder(Node).decode
_decode_targets = msgspec.msgpack.Decoder(list[str]).decode


def saved_state(linkdb: LinkDb) -> RankState:
    value = linkdb.level.get(b"rm", verify_checksums=True)
    return RankState() if value is None else msgspec.msgpack.decode(value, type=RankState)


def saved_node(linkdb: LinkDb, url: str) -> Node | None:
    value = linkdb.level.get(b"rn" + url.encode(), verify_checksums=True)
    return None if value is None else _decode_node(value)


def saved_targets(linkdb: LinkDb, url: str) -> list[str]:
    value = linkdb.level.get(b"rt" + url.encode(), verify_checksums=True)
    return [] if value is None else _decode_targets(value)


def saved_nodes(linkdb: LinkDb, after: str) -> Iterator[tuple[str, Node]]:
    with linkdb.level.iterator(start=b"rn%s\0" % after.encode(), stop=b"ro", verify_checksums=True) as rows:
        for key, value in rows:
            yield key[2:].decode(), _decode_node(value)


class _Nodes(dict[str, Node]):
    """The nodes read since the last flush. `was_queued` names those that are queued on disk."""

    def __init__(self, linkdb: LinkDb) -> None:
        self.was_queued: set[str] = set()
        self._linkdb = linkdb

    def __missing__(self, url: str) -> Node:
        value = self._linkdb.level.get(b"rn" + url.encode(), verify_checksums=True)
        node = self[url] = Node() if value is None else _decode_node(value)
        if node.queued:
            self.was_queued.add(url)
        return node


class RankGraph:
    """Owns the linkdb's `r` keys. Only the update thread may call it.

    Changes gather in memory, where pushes to one node coalesce, and `flush` writes them as one batch.
    """

    def __init__(self, linkdb: LinkDb, tolerance: float, holds: Callable[[str], bool] | None = None) -> None:
        self.state = saved_state(linkdb)
        self.givers: set[str] = set()  # URLs whose targets or `sent` may have changed since the last flush.
        self._holds = holds
        self._linkdb = linkdb
        self._tolerance = tolerance
        self._nodes = _Nodes(linkdb)
        self._targets: dict[str, list[str]] = {}
        self._new_targets: set[str] = set()
        self._held_targets = 0
        self._fresh: list[str] = []  # Queued since the last flush.
        self._block: list[str] = []
        self._span = "", ""  # The first and last URL of the block that the sweep has reached.
        self._again: list[str] = []  # Queued within that span since its last round began.
        self._rounds_left = 0
        self._ahead: list[str] = []  # The rest of a sweep in memory.
        self._swept_to: bytes | None = b"rq"  # Where the sweep on disk goes on; None once it has ended.

    @property
    def weight(self) -> int:
        """How much is held in memory, in nodes."""
        return max(len(self._nodes), len(self.givers)) + self._held_targets // 4

    def wipe_some(self) -> bool:
        """Delete a part of the graph. Returns whether there was anything left to delete."""
        with self._linkdb.keys(start=b"r", stop=successor(b"r")) as rows:
            found = list(islice(rows, 20_000))
        with self._linkdb.level.write_batch(transaction=True) as batch:
            for key in [b"rm", *found]:
                batch.delete(key)
        return bool(found)

    def _targets_of(self, url: str) -> list[str]:
        if url not in self._targets:
            self._targets[url] = saved_targets(self._linkdb, url)
            self._held_targets += len(self._targets[url])
        return self._targets[url]

    def set_targets(self, url: str, targets: list[str]) -> None:
        """`targets` are distinct, and `url` is not among them."""
        self.givers.add(url)
        old = self._targets_of(url)
        if old == targets:
            return
        node = self._nodes[url]
        self._spread(old, -node.sent)
        self._relink(url, old, targets)
        self._count(node, 0, len(targets) - len(old))
        node.sent = node.x
        if targets and not self.state.pushes:
            # A new graph starts at the mean x of a graph without dead ends. Rising to it from 1 takes most pushes.
            node.sent = 1 / (1 - self.state.damping)
            if not node.queued:
                node.queued = True
                self.state.queued += 1
                self._fresh.append(url)
        self._spread(targets, node.sent)

    def set_share(self, url: str, share: Share) -> None:
        """Set what a page of another shard gives to its targets on this one."""
        old = self._targets_of(url)
        node = self._nodes[url]
        sent = share.each * len(share.targets)
        if old != share.targets:
            self._spread(old, -node.sent)
            self._relink(url, old, share.targets)
            node.sent = 0.0
            node.outlinks = len(share.targets)
        self._spread(share.targets, sent - node.sent)
        node.sent = sent

    def _relink(self, url: str, old: list[str], targets: list[str]) -> None:
        for names, step in ((old, -1), (targets, 1)):
            for name in filter(self._holds, names):
                self._count(self._nodes[name], step, 0)
        self._targets[url] = targets
        self._new_targets.add(url)
        self._held_targets += len(targets)

    def _count(self, node: Node, inlinks: int, outlinks: int) -> None:
        """Change a node's counts of links. Only a node that has a link counts as part of the graph."""
        if node.inlinks or node.outlinks:
            self.state.nodes -= 1
        node.inlinks += inlinks
        node.outlinks += outlinks
        if node.inlinks or node.outlinks:
            self.state.nodes += 1

    def _spread(self, targets: list[str], amount: float) -> None:
        if not targets:
            return
        share = self.state.damping * amount / len(targets)
        nodes = self._nodes
        tolerance = self._tolerance
        for url in filter(self._holds, targets):
            node = nodes[url]
            node.x += share
            if not node.queued and node.outlinks and abs(node.x - node.sent) > tolerance:
                node.queued = True
                self.state.queued += 1
                self._fresh.append(url)
                if self._rounds_left and self._span[0] <= url <= self._span[1]:
                    self._again.append(url)

    def push_some(self, count: int) -> None:
        for _ in range(count):
            if not self._block and not self._next_block():
                return
            url = self._block.pop()
            node = self._nodes[url]
            if node.queued:
                residual = node.x - node.sent
                node.sent = node.x
                node.queued = False
                self.state.queued -= 1
                self.state.pushes += 1
                self.givers.add(url)
                self._spread(self._targets_of(url), residual)

    def _next_block(self) -> bool:
        """Fill `_block` from the queue on disk, or else from what was queued since the last flush."""
        if self._again:  # Most pushes stay within the span, whose nodes are in memory now.
            self._block = sorted(self._again, reverse=True)
            self._again = []
            self._rounds_left -= 1
            return True
        if self._swept_to is not None and not self._ahead:
            with self._linkdb.keys(start=self._swept_to, stop=b"rr") as rows:
                found = list(islice(rows, BLOCK))
            self._swept_to = found[-1] + b"\0" if found else None
            self._block = [key[2:].decode() for key in reversed(found)]
        if not self._block:
            if not self._ahead:
                self._ahead = sorted(self._fresh, reverse=True)
                self._fresh = []
            self._block = self._ahead[-BLOCK:]
            del self._ahead[-BLOCK:]
        if self._block:
            self._span = self._block[-1], self._block[0]
            self._rounds_left = _ROUNDS
        if not self._block and self.state.queued:
            self._swept_to = b"rq"
        return bool(self._block)

    def flush(self, store_ranks: Callable[[dict[str, Node]], None]) -> None:
        """Write all changes. First, `store_ranks` commits new ranks to the crawldb, and notes each in `Node.told`."""
        nodes = self._nodes
        store_ranks(nodes)
        with self._linkdb.level.write_batch(transaction=True, sync=True) as batch:
            for url, node in nodes.items():
                name = url.encode()
                if node.inlinks or node.outlinks or node.queued:
                    batch.put(b"rn" + name, _encode(node))
                else:
                    batch.delete(b"rn" + name)
                if node.queued and url not in nodes.was_queued:
                    batch.put(b"rq" + name, b"")
                elif url in nodes.was_queued and not node.queued:
                    batch.delete(b"rq" + name)
            for url in self._new_targets:
                if self._targets[url]:
                    batch.put(b"rt" + url.encode(), _encode(self._targets[url]))
                else:
                    batch.delete(b"rt" + url.encode())
            batch.put(b"rm", _encode(self.state))
        self._nodes = _Nodes(self._linkdb)
        self._targets = {}
        self._new_targets = set()
        self._held_targets = 0
        self._fresh = []
        self.givers = set()
        self._swept_to = self._swept_to or b"rq"

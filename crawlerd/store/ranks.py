"""LinkRank's graph, kept in the linkdb.

Nutch's formula is linear: rank = b·x, with b = 1 - d + d/N and x(p) = 1 + d·Σ x(q)/out(q).
Each node holds `sent`, the x that its targets have been told of. Invariant, in every batch:

    x(p) = 1 + d·Σ sent(q)/out(q), and q is queued if |x(q) - sent(q)| > tolerance.

With nothing queued, every x is within `tolerance` of the solution, as a share of it.

rn URL    Node
rt URL    its targets
rq URL    it is queued for a push
rm        RankState

In a shard, a push to another shard's page is mailed as the source's new Share. There the source has a
node that is never pushed or counted, and only remembers what it has given.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import msgspec
from msgspec import Struct

from crawlerd.store.level import successor
from crawlerd.store.linkdb import LinkDb

_BLOCK = 2000
_ROUNDS = 4  # How often a span is pushed again before the sweep moves on.


class Node(Struct, array_like=True, gc=False):
    x: float = 1.0
    sent: float = 0.0
    inlinks: int = 0
    outlinks: int = 0
    queued: bool = False
    told: float = 1.0  # The x that its crawldb record has.


class Share(Struct, array_like=True, gc=False):
    """What a page gives to each of its targets on one other shard."""

    each: float  # sent(q)/out(q)
    targets: list[str]


class RankState(Struct):
    recipe: str = ""
    damping: float = 0.0
    seq: int = 0  # The feed is applied up to here.
    reviews: int = 0
    walk_after: str | None = None
    nodes: int = 0
    queued: int = 0
    pushes: int = 0

    def rank(self, node: Node) -> float:
        return (1 - self.damping + self.damping / max(self.nodes, 1)) * node.x


_encode = msgspec.msgpack.Encoder().encode
_decode_node = msgspec.msgpack.Decoder(Node).decode
decode_share = msgspec.msgpack.Decoder(Share).decode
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
    """Those read since the last flush, and what the disk says of each."""

    def __init__(self, linkdb: LinkDb) -> None:
        self.was_queued: set[str] = set()
        self._get = linkdb.level.get

    def __missing__(self, url: str) -> Node:
        value = self._get(b"rn" + url.encode(), verify_checksums=True)
        node = self[url] = Node() if value is None else _decode_node(value)
        if node.queued:
            self.was_queued.add(url)
        return node


class RankGraph:
    """Changes gather in memory, where pushes to one node coalesce, and `flush` writes them as one batch."""

    def __init__(self, linkdb: LinkDb, tolerance: float, holds: Callable[[str], bool] | None = None) -> None:
        self.state = saved_state(linkdb)
        self.givers: set[str] = set()  # Those whose targets or `sent` may have changed since the last flush.
        self._holds = holds
        self._linkdb, self._tolerance = linkdb, tolerance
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
        self._swept_to: bytes | None = b"rq"  # Pushes go in URL order, because most links stay within a host.

    @property
    def weight(self) -> int:
        """How much is held in memory, in nodes."""
        return max(len(self._nodes), len(self.givers)) + self._held_targets // 4

    def wipe_some(self) -> bool:
        """Returns whether there was anything left to delete."""
        with self._linkdb.keys(start=b"r", stop=successor(b"r")) as rows:
            doomed = list(islice(rows, 20_000))
        with self._linkdb.level.write_batch(transaction=True) as batch:
            for key in [b"rm", *doomed]:
                batch.delete(key)
        return bool(doomed)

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
            # From scratch, start at a closed graph's mean x: filling the graph up to it is the slowest part.
            node.sent = 1 / (1 - self.state.damping)
            if not node.queued:
                node.queued = True
                self.state.queued += 1
                self._fresh.append(url)
        self._spread(targets, node.sent)

    def set_share(self, url: str, share: Share) -> None:
        """For a page of another shard."""
        old, node, sent = self._targets_of(url), self._nodes[url], share.each * len(share.targets)
        if old != share.targets:
            self._spread(old, -node.sent)
            self._relink(url, old, share.targets)
            node.sent, node.outlinks = 0.0, len(share.targets)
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
        self.state.nodes -= bool(node.inlinks or node.outlinks)
        node.inlinks += inlinks
        node.outlinks += outlinks
        self.state.nodes += bool(node.inlinks or node.outlinks)

    def _spread(self, targets: list[str], amount: float) -> None:
        if not targets:
            return
        share, nodes, tolerance = self.state.damping * amount / len(targets), self._nodes, self._tolerance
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
                residual, node.sent, node.queued = node.x - node.sent, node.x, False
                self.state.queued -= 1
                self.state.pushes += 1
                self.givers.add(url)
                self._spread(self._targets_of(url), residual)

    def _next_block(self) -> bool:
        """The rest of the sweep on disk; then, as long as nothing is flushed, sweeps in memory."""
        if self._again:  # Most of a span's change comes back to it, and costs no read while it is held.
            self._block, self._again = sorted(self._again, reverse=True), []
            self._rounds_left -= 1
            return True
        if self._swept_to is not None and not self._ahead:
            with self._linkdb.keys(start=self._swept_to, stop=b"rr") as rows:
                found = list(islice(rows, _BLOCK))
            self._swept_to = found[-1] + b"\0" if found else None
            self._block = [key[2:].decode() for key in reversed(found)]
        if not self._block:
            if not self._ahead:
                self._ahead, self._fresh = sorted(self._fresh, reverse=True), []
            self._block = self._ahead[-_BLOCK:]
            del self._ahead[-_BLOCK:]
        if self._block:
            self._span, self._rounds_left = (self._block[-1], self._block[0]), _ROUNDS
        if not self._block and self.state.queued:
            self._swept_to = b"rq"
        return bool(self._block)

    def flush(self, tell: Callable[[dict[str, Node]], None]) -> None:
        """`tell` may edit `told` in the nodes that it is shown, and must have made that durable."""
        nodes = self._nodes
        tell(nodes)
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
        self._nodes, self._targets, self._new_targets = _Nodes(self._linkdb), {}, set()
        self._fresh, self._held_targets, self.givers = [], 0, set()
        self._swept_to = self._swept_to or b"rq"

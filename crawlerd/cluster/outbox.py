"""A shard's outbox.

All that one commit has to tell another shard is one letter, written in that commit's batch under the
next number for that shard. It stays until the other shard has answered that it has committed it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec
import zstandard
from msgspec import Struct

from crawlerd.errors import DamageError
from crawlerd.model import Link
from crawlerd.store import keys
from crawlerd.store.crawldb import PeerCursor, encode
from crawlerd.store.layout import TOO_OLD
from crawlerd.store.transaction import Transaction
from crawlerd.urls.partition import Partition

_PARCEL_BYTES = 1 << 20
_PARCEL_LETTERS = 64

MessageBatch = list[tuple[int, bytes]]  # Letters in a row, with their numbers.


class ShardMessage(Struct, array_like=True, gc=False):
    marks: list[str] = []  # Of the scope.
    grants: list[str] = []
    heirs: list[Link] = []  # Where seeds have moved to, so that the scope follows if they move again.
    links: list[Link] = []
    reminders: list[Link] = []  # Stored links that were looked at again. They pay nothing.
    copies: list[tuple[bytes, str, bytes | None]] = []  # A kind of key, a source, and its value from now on.
    rank_nodes: int | None = None


_decode_letter = msgspec.msgpack.Decoder(ShardMessage).decode
_decode_digests = msgspec.msgpack.Decoder(dict[int, bytes]).decode


def opened(letter: bytes) -> ShardMessage:
    return _decode_letter(zstandard.decompress(letter))


class Outbox:
    """For the update thread, apart from `waiting`."""

    def __init__(self, tx: Transaction, partition: Partition, index: int) -> None:
        self.index, self.shard_of = index, partition.shard_of
        self.others = [other for other in range(partition.count) if other != index]
        self.boxes = tx.meta.mail = tx.meta.mail or [PeerCursor() for _ in range(partition.count)]
        self.held_until = 0.0  # No letter is taken before this, by the monotonic clock.
        self.on_sent: Callable[[list[int]], None] = lambda shards: None
        self._tx = tx
        self._drafts: defaultdict[int, ShardMessage] = defaultdict(ShardMessage)
        self._compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress

    @property
    def waiting(self) -> int:
        return sum(box.sent - box.taken for box in self.boxes)

    @property
    def received(self) -> int:
        return sum(box.received for box in self.boxes)

    def letter_for(self, url: str) -> ShardMessage:
        return self._drafts[self.shard_of(url)]

    def letters_to_all(self) -> list[ShardMessage]:
        return [self._drafts[other] for other in self.others]

    def forward(self, links: Iterable[Link]) -> tuple[list[Link], list[Link]]:
        """Mail the links that are for other shards. Returns the rest, and those."""
        ours, theirs = [], []
        for link in links:
            if (shard := self.shard_of(link.url)) == self.index:
                ours.append(link)
            else:
                theirs.append(link)
                self._drafts[shard].links.append(link)
        return ours, theirs

    def copy(self, kind: bytes, source: str, values: dict[int, bytes]) -> None:
        """Have each of these shards, and no other, hold its value for `source`. Only a change is mailed."""
        key = keys.COPIED + kind + source.encode()
        before = _decode_digests(stored) if (stored := self._tx.raw(key)) else {}
        after = {shard: hashlib.sha256(value).digest()[:8] for shard, value in values.items()}
        if before != after:
            for shard in before | after:
                if before.get(shard) != after.get(shard):
                    self._drafts[shard].copies.append((kind, source, values.get(shard)))
            self._tx.put_raw(key, encode(after) if after else None)

    def seal(self) -> list[int]:
        """Put the drafts into the transaction. Returns the shards that they are for."""
        drafts, self._drafts = self._drafts, defaultdict(ShardMessage)
        for shard, letter in drafts.items():
            box, data = self.boxes[shard], self._compress(encode(letter))
            box.sent += 1
            box.sent_bytes += len(data)
            self._tx.put_raw(keys.letter_key(shard, box.sent), data)
        return list(drafts)

    def next_parcel(self, shard: int) -> MessageBatch:
        """Only between commits, so that no letter leaves before it is on disk."""
        box, parcel, size = self.boxes[shard], MessageBatch(), 0
        for number in range(box.taken + 1, min(box.sent, box.taken + _PARCEL_LETTERS) + 1):
            if (letter := self._tx.store.crawldb.raw(keys.letter_key(shard, number))) is None:
                raise DamageError(
                    f"letter {number} for shard {shard} is lost; run `crawlerd rebuild crawldb`"
                )
            parcel.append((number, letter))
            if (size := size + len(letter)) > _PARCEL_BYTES:
                break
        return parcel

    def taken(self, shard: int, through: int) -> None:
        """That shard has committed this many of our letters. The next commit drops them."""
        box = self.boxes[shard]
        if not box.taken <= through <= box.sent:
            raise DamageError(f"shard {shard if through < box.taken else self.index} {TOO_OLD}")
        while box.taken < through:
            box.taken += 1
            self._tx.put_raw(keys.letter_key(shard, box.taken), None)

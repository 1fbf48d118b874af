"""A shard's outbox.

All that one commit has to tell another shard is one message. It is written in that commit's batch, under the
next number for that shard, and stays there until the other shard answers that it has committed the message.
"""

import hashlib
from collections import defaultdict

import msgspec
import zstandard
from msgspec import Struct

from crawlerd.model.errors import DamageError
from crawlerd.model.records import Link, Need
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb, PeerCursor, encode
from crawlerd.store.layout import TOO_OLD
from crawlerd.store.tables import SENT_DIGESTS
from crawlerd.store.transaction import Transaction

_BATCH_BYTES = 1 << 20
_BATCH_MESSAGES = 64

MessageBatch = list[tuple[int, bytes]]  # Compressed messages in a row, each with its number.


class ShardMessage(Struct, array_like=True, gc=False):
    scope_marks: list[str] = []
    grants: list[str] = []
    moved_seeds: list[Link] = []  # Where seeds have moved to, so that the scope follows if they move again.
    links: list[Link] = []
    unpaid_links: list[Link] = []  # Stored links that were looked at again.
    # Rows for the receiver to hold: a table's prefix, the page that the row is about, and its value from now on.
    rows: list[tuple[bytes, str, bytes | None]] = []
    rank_nodes: int | None = None  # The size of the sender's part of LinkRank's graph, if that has changed.
    needs: list[Need] = []  # The receiver's URLs that the sender's pages need as assets.


_decode_message = msgspec.msgpack.Decoder(ShardMessage).decode


def decode_message(data: bytes) -> ShardMessage:
    return _decode_message(zstandard.decompress(data))


class Outbox:
    """Owns the messages to the other shards, and the counts of those sent and received.

    For the update thread, but any thread may read the counts.
    """

    def __init__(self, tx: Transaction, crawldb: CrawlDb, index: int, shard_count: int) -> None:
        if not tx.meta.peer_cursors:
            tx.meta.peer_cursors = [PeerCursor() for _ in range(shard_count)]
        self.index = index
        self.others = [other for other in range(shard_count) if other != index]
        self.cursors = tx.meta.peer_cursors  # By shard.
        self._tx = tx
        self._crawldb = crawldb
        self._drafts: defaultdict[int, ShardMessage] = defaultdict(ShardMessage)
        self._compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress

    @property
    def waiting(self) -> int:
        return sum(cursor.sent - cursor.taken for cursor in self.cursors)

    @property
    def received(self) -> int:
        return sum(cursor.received for cursor in self.cursors)

    def draft_for(self, shard: int) -> ShardMessage:
        """The present commit's message to that shard."""
        return self._drafts[shard]

    def drafts_for_all(self) -> list[ShardMessage]:
        return [self._drafts[other] for other in self.others]

    def replicate(self, table_prefix: bytes, source: str, values: dict[int, bytes]) -> None:
        """Have each of these shards, and no other, hold its value for the page `source`. Only a change is sent."""
        name = table_prefix + source.encode()
        before = SENT_DIGESTS.get(self._tx, name) or {}
        after = {shard: hashlib.sha256(value).digest()[:8] for shard, value in values.items()}
        if before == after:
            return
        for shard in before | after:
            if before.get(shard) != after.get(shard):
                self._drafts[shard].rows.append((table_prefix, source, values.get(shard)))
        if after:
            SENT_DIGESTS.put(self._tx, name, after)
        else:
            SENT_DIGESTS.delete(self._tx, name)

    def seal(self) -> list[int]:
        """Put the drafts into the transaction. Returns the shards that they are for."""
        drafts = self._drafts
        self._drafts = defaultdict(ShardMessage)
        for shard, message in drafts.items():
            data = self._compress(encode(message))
            cursor = self.cursors[shard]
            cursor.sent += 1
            cursor.sent_bytes += len(data)
            self._tx.put_raw(keys.message_key(shard, cursor.sent), data)
        return list(drafts)

    def next_batch(self, shard: int) -> MessageBatch:
        """Call it only between commits, so that no message leaves before it is on disk."""
        cursor = self.cursors[shard]
        batch = MessageBatch()
        size = 0
        for number in range(cursor.taken + 1, min(cursor.sent, cursor.taken + _BATCH_MESSAGES) + 1):
            data = self._crawldb.raw(keys.message_key(shard, number))
            if data is None:
                raise DamageError(
                    f"message {number} for shard {shard} is lost; run `crawlerd rebuild crawldb`"
                )
            batch.append((number, data))
            size += len(data)
            if size > _BATCH_BYTES:
                break
        return batch

    def acknowledge(self, shard: int, through: int) -> None:
        """That shard has committed this many of our messages. The next commit drops them."""
        cursor = self.cursors[shard]
        if through < cursor.taken:
            raise DamageError(f"shard {shard} {TOO_OLD}")
        if through > cursor.sent:
            raise DamageError(f"shard {self.index} {TOO_OLD}")
        while cursor.taken < through:
            cursor.taken += 1
            self._tx.put_raw(keys.message_key(shard, cursor.taken), None)

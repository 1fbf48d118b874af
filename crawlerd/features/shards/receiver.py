"""Taking in another shard's messages. Each is committed together with its number, so it counts exactly once."""

import time
from collections.abc import Sequence

from crawlerd.core.update.reducer import Reducer
from crawlerd.features.shards.outbox import MessageBatch, ShardMessage, decode_message
from crawlerd.features.shards.peers import as_shard


class Receiver:
    """Takes from a shard's reducer the parts that messages change. It keeps no state. For the update thread."""

    def __init__(self, reducer: Reducer) -> None:
        self._tx = reducer.tx
        self._peers = as_shard(reducer.peers)
        self._admission = reducer.admission
        self._policy = reducer.policy
        self._links = reducer.links
        self._assets = reducer.hooks.needs
        self._redirects = reducer.redirects
        self._commit = reducer.commit
        self._now = reducer.context.now

    def receive(self, sender: int, batch: MessageBatch) -> int:
        """Returns how many of the sender's messages have been taken in all."""
        cursor = self._peers.outbox.cursors[sender]
        if time.monotonic() < self._peers.held_until:
            return cursor.received
        for number, data in batch:
            if number == cursor.received + 1:
                message = decode_message(data)
                self._apply(message)
                cursor.received = number
                if message.rank_nodes is not None:
                    cursor.rank_nodes = message.rank_nodes
        self._commit()
        return cursor.received

    def _apply(self, message: ShardMessage) -> None:
        self._admission.admit(message.scope_marks, message.grants)
        for link in message.moved_seeds:
            self._links.extend_scope_to(link)
        self._links.receive(message.links, message.unpaid_links)
        self._assets.receive(message.needs)
        for link in message.links:
            if link.hops:
                self._redirects.arrived_from_peer(link.url, self._now())
        for table_prefix, source, value in message.rows:
            self._tx.put_raw(table_prefix + source.encode(), None if self._policy.erases(source) else value)
            self._tx.announce_change(source)


def deliver_all(sender: Reducer, shards: Sequence[Reducer]) -> None:
    """Empty one shard's outbox, where all are open in this thread."""
    outbox = as_shard(sender.peers).outbox
    for other in outbox.others:
        while batch := outbox.next_batch(other):
            outbox.acknowledge(other, Receiver(shards[other]).receive(outbox.index, batch))
    sender.commit()


def exchange_all(shards: Sequence[Reducer]) -> None:
    """Deliver messages, and those that they lead to, until every outbox is empty."""
    while any(shard.peers.has_unsent for shard in shards):
        for shard in shards:
            deliver_all(shard, shards)

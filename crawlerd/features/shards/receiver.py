"""Taking in another shard's messages. Each is committed together with its number, so it counts exactly once."""

import time
from collections.abc import Sequence

from crawlerd.core.update.reducer import Reducer
from crawlerd.features.shards.outbox import MessageBatch, ShardMessage, decode_message
from crawlerd.features.shards.peers import as_shard


def receive(reducer: Reducer, sender: int, batch: MessageBatch) -> int:
    """Returns how many of the sender's messages have been taken in all. For the update thread."""
    peers = as_shard(reducer.peers)
    cursor = peers.outbox.cursors[sender]
    if time.monotonic() < peers.held_until:
        return cursor.received
    for number, data in batch:
        if number == cursor.received + 1:
            message = decode_message(data)
            _apply(reducer, message)
            cursor.received = number
            if message.rank_nodes is not None:
                cursor.rank_nodes = message.rank_nodes
    reducer.commit()
    return cursor.received


def _apply(reducer: Reducer, message: ShardMessage) -> None:
    reducer.admission.admit(message.scope_marks, message.grants)
    for link in message.moved_seeds:
        reducer.links.extend_scope_to(link)
    reducer.links.receive(message.links, message.unpaid_links)
    reducer.hooks.needs.receive(message.needs)
    for link in message.links:
        if link.hops:
            reducer.redirects.arrived_from_peer(link.url, reducer.context.now())
    for table_prefix, source, value in message.rows:
        reducer.tx.put_raw(table_prefix + source.encode(), None if reducer.policy.erases(source) else value)
        reducer.tx.announce_change(source)


def deliver_all(sender: Reducer, shards: Sequence[Reducer]) -> None:
    """Empty one shard's outbox, where all are open in this thread."""
    outbox = as_shard(sender.peers).outbox
    for other in outbox.others:
        while batch := outbox.next_batch(other):
            outbox.acknowledge(other, receive(shards[other], outbox.index, batch))
    sender.commit()


def exchange_all(shards: Sequence[Reducer]) -> None:
    """Deliver messages, and those that they lead to, until every outbox is empty."""
    while any(shard.peers.has_unsent for shard in shards):
        for shard in shards:
            deliver_all(shard, shards)

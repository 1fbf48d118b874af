"""Sends a shard's messages to the others. Each has a task of its own, so a shard that is down holds up no other."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from crawlerd.features.shards.outbox import MessageBatch, Outbox
from crawlerd.model.errors import CrawlerdError
from crawlerd.util.work_thread import WorkThread

log = logging.getLogger(__name__)
_GAP_PER_SHARD_S = 0.05  # A shard then takes in at most about 20 batches a second, each with a sync.
_BACKLOG_MESSAGES = 16  # With so many waiting, there is no gap.
_RETRY_GAP_S = 0.5

# Takes a shard's number and a batch. Returns how many of this shard's messages that one has committed.
Deliver = Callable[[int, MessageBatch], Awaitable[int]]


class Sender:
    """Empties the outbox, which it touches only through the update thread. It runs on the event loop."""

    def __init__(self, outbox: Outbox, update: WorkThread, send: Deliver) -> None:
        self._outbox = outbox
        self._update = update
        self._send = send
        self._has_messages = {shard: asyncio.Event() for shard in outbox.others}

    def wake(self, shards: list[int]) -> None:
        for shard in shards:
            self._has_messages[shard].set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for shard in self._outbox.others:
                group.create_task(self._serve(shard))

    async def _serve(self, shard: int) -> None:
        """The first batch is empty, and only finds out how many messages that shard has taken."""
        outbox = self._outbox
        cursor = outbox.cursors[shard]
        batch = MessageBatch()
        while True:
            through = await self._deliver(shard, batch)
            has_backlog = through > cursor.taken and cursor.sent - through >= _BACKLOG_MESSAGES
            await self._update.call(outbox.acknowledge, shard, through)
            if not has_backlog:
                await asyncio.sleep(_GAP_PER_SHARD_S * len(outbox.others))
            while cursor.taken == cursor.sent:
                await self._has_messages[shard].wait()
                self._has_messages[shard].clear()
            batch = await self._update.call(outbox.next_batch, shard)

    async def _deliver(self, shard: int, batch: MessageBatch) -> int:
        while True:
            try:
                return await self._send(shard, batch)
            except CrawlerdError as error:
                log.debug("messages for shard %d wait: %s", shard, error)
                await asyncio.sleep(_RETRY_GAP_S)

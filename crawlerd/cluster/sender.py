"""Carries a shard's letters to the others. Each has a task of its own, so one that is down holds up no other."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from crawlerd.cluster.outbox import MessageBatch, Outbox
from crawlerd.errors import CrawlerdError
from crawlerd.work_thread import WorkThread

log = logging.getLogger(__name__)
_GAP_PER_SHARD_S = 0.05  # So a shard takes in about 20 parcels a second at most, each with a sync.
_BACKLOG_LETTERS = 16  # With so many waiting, there is no gap.
_RETRY_GAP_S = 0.5

# Takes a shard's number and a batch. Returns how many of this shard's messages that one has committed.
Deliver = Callable[[int, MessageBatch], Awaitable[int]]


class Sender:
    def __init__(self, post: Outbox, update: WorkThread, send: Deliver) -> None:
        self._post, self._update, self._send = post, update, send
        self._has_mail = {shard: asyncio.Event() for shard in post.others}

    def wake(self, shards: list[int]) -> None:
        for shard in shards:
            self._has_mail[shard].set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for shard in self._post.others:
                group.create_task(self._serve(shard))

    async def _serve(self, shard: int) -> None:
        """The first parcel is empty, and only finds out how far that shard is."""
        post, parcel = self._post, MessageBatch()
        while True:
            through, box = await self._deliver(shard, parcel), post.boxes[shard]
            hurry = through > box.taken and box.sent - through >= _BACKLOG_LETTERS
            await self._update.call(post.taken, shard, through)
            if not hurry:
                await asyncio.sleep(_GAP_PER_SHARD_S * len(post.others))
            while box.taken == box.sent:
                await self._has_mail[shard].wait()
                self._has_mail[shard].clear()
            parcel = await self._update.call(post.next_parcel, shard)

    async def _deliver(self, shard: int, parcel: MessageBatch) -> int:
        while True:
            try:
                return await self._send(shard, parcel)
            except CrawlerdError as error:
                log.debug("mail for shard %d waits: %s", shard, error)
                await asyncio.sleep(_RETRY_GAP_S)

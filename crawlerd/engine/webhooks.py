"""Wires the webhooks' senders to the outbox on the update thread."""

import asyncio
import logging
from contextlib import AsyncExitStack
from functools import partial

from crawlerd.engine.mode import Mode
from crawlerd.engine.stages import Stages
from crawlerd.features.webhooks.receivers import Receiver, receivers_of
from crawlerd.features.webhooks.sender import Answers, Sender
from crawlerd.features.webhooks.tables import Subscription
from crawlerd.model.errors import UsageError
from crawlerd.settings.schema import Settings
from crawlerd.util.work_thread import WorkThread

log = logging.getLogger(__name__)


async def open_senders(
    settings: Settings, stages: Stages, update: WorkThread, mode: Mode, opened: AsyncExitStack
) -> list[Sender]:
    """A command such as `purge` may lack the daemon's secrets. Its events then wait for the next run."""

    def subscribe(receivers: list[Receiver]) -> list[Subscription]:
        subscriptions = stages.outbox.subscribe(receivers)
        stages.commit()
        return subscriptions

    def record(subscription: Subscription, answers: Answers) -> "asyncio.Future[None]":
        def commit() -> None:
            stages.outbox.record(subscription, answers)
            stages.commit()

        return update.call(commit)

    try:
        receivers = await asyncio.to_thread(receivers_of, settings)
    except UsageError as error:
        if mode.fetches:
            raise
        log.info("webhooks are left to the next run: %s", error)
        return []
    senders = []
    for receiver, subscription in zip(receivers, await update.call(subscribe, receivers), strict=True):
        senders.append(Sender(receiver, subscription, stages.reducer.store, partial(record, subscription)))
        opened.push_async_callback(senders[-1].close)
    return senders

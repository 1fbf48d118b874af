"""What an engine gains by being a shard: a sender of messages, relays for requests, and `mail` in its status."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from crawlerd.daemon.shards.routing.merge import mail_status
from crawlerd.engine.extension import Extension
from crawlerd.engine.stages import Stages
from crawlerd.features.render.loader import Loaded, RemoteLoader, Wanted
from crawlerd.features.shards.outbox import MessageBatch, Outbox
from crawlerd.features.shards.peers import as_shard
from crawlerd.features.shards.robots_relay import Relayed, RobotsRelay
from crawlerd.features.shards.sender import Sender
from crawlerd.model.results import RankProgress, Row
from crawlerd.settings.schema import Settings
from crawlerd.store.store import Store
from crawlerd.util.loops import on_this_loop
from crawlerd.util.work_thread import WorkThread


def outbox_of(stages: Stages) -> Outbox:
    return as_shard(stages.peers).outbox


class ShardExtension(Extension):
    """Makes an engine one shard of a crawl. Its methods run where those of `Extension` do."""

    is_supervised = True

    def __init__(
        self,
        deliver: Callable[[int, MessageBatch], Awaitable[int]],
        relay: Callable[[int, str], Awaitable[Relayed]],
        load: Callable[[int, Wanted], Awaitable[Loaded]],
    ) -> None:
        """Each function takes the number of the shard that it is to call."""
        self._deliver = deliver
        self._relay = relay
        self._load = load

    def remote_hosts(self, store: Store, settings: Settings) -> RobotsRelay:
        return RobotsRelay(settings, store.holds, lambda url: self._relay(store.partition.shard_of(url), url))

    def remote_loader(self, store: Store) -> RemoteLoader:
        return RemoteLoader(
            store.holds, lambda wanted: self._load(store.partition.shard_of(wanted.url), wanted)
        )

    def tasks(self, stages: Stages, update: WorkThread) -> list[Coroutine[Any, Any, None]]:
        outbox = outbox_of(stages)
        sender = Sender(outbox, update, self._deliver)
        as_shard(stages.peers).on_committed = on_this_loop(sender.wake)
        return [sender.run()]

    def status(self, stages: Stages) -> Row:
        # These are the counts in memory, because an acknowledgement is stored only with some later commit.
        return mail_status(outbox_of(stages).cursors)

    def rank_progress(self, stages: Stages) -> RankProgress:
        outbox = outbox_of(stages)
        has_sent_more = stages.peers.send_linkdb_changes()
        stages.commit()
        own = super().rank_progress(stages)
        return replace(
            own, settled=own.settled and not has_sent_more and not outbox.waiting, received=outbox.received
        )

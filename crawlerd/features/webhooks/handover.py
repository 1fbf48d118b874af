"""Giving the webhooks' places and waiting events to crawldbs whose feed starts afresh: after a rebuild or a reshard."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import msgspec
from msgspec.structs import replace

from crawlerd.core.update.reducer import Reducer
from crawlerd.features.webhooks.outbox import PLACES_FILE, Outbox, feed_events
from crawlerd.features.webhooks.tables import Event, Subscription, stored_subscriptions, waiting_events
from crawlerd.model.errors import DamageError
from crawlerd.store import commits
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.directory import COMMIT_FILE
from crawlerd.store.level import LevelDamage, open_level

log = logging.getLogger(__name__)
_COMMIT_EVENTS = 5000
# Each event comes with its webhook's name and its URL.
_Events = Iterator[tuple[str, str, Event]]


def hand_over_to_shards(
    sources: list[Reducer], targets: list[Reducer], shard_of: Callable[[str], int]
) -> None:
    subscriptions = {each.name: each for source in sources for each in stored_subscriptions(source.crawldb)}
    events = (event for source in sources for event in _undelivered(source.crawldb, source))
    _hand_over(list(subscriptions.values()), events, targets, shard_of)


def hand_over_to_draft(draft: Reducer, began_at: float) -> None:
    """If the old crawldb is lost, the changes since each receiver last had everything are sent, perhaps again."""
    directory = draft.store.directory
    with (
        suppress(DamageError, LevelDamage, msgspec.DecodeError),
        closing(open_level(directory.crawldb, False)) as level,
    ):
        old = CrawlDb(level)
        commit_count = int.from_bytes(old.raw(commits.KEY) or b"")
        if commit_count >= (commits.CommitFile(directory.path / COMMIT_FILE).read() or 0):
            for _ in _undelivered(old, draft):  # Any damage must show before an event is handed over.
                pass
            _hand_over(stored_subscriptions(old), _undelivered(old, draft), [draft], lambda url: 0)
            return
    with suppress(FileNotFoundError, msgspec.DecodeError):
        subscriptions = msgspec.json.decode(
            (directory.path / PLACES_FILE).read_bytes(), type=list[Subscription]
        )
        log.warning("the webhooks' waiting events were lost, so their latest changes may be sent again")
        _hand_over(subscriptions, _replayed(draft, subscriptions, began_at), [draft], lambda url: 0)


def _undelivered(crawldb: CrawlDb, reducer: Reducer) -> _Events:
    head = meta.feed_head if (meta := crawldb.meta()) else 0
    for subscription in stored_subscriptions(crawldb):
        if not subscription.name:
            continue
        for row in waiting_events(crawldb, subscription):
            yield subscription.name, row.url, row.event
        for _, events in feed_events(reducer.tx, crawldb, subscription, head, reducer.context.now()):
            yield from ((subscription.name, url, event) for url, event in events)


def _replayed(draft: Reducer, subscriptions: list[Subscription], began_at: float) -> _Events:
    """What the rebuild itself has done, such as applying old exclusions, is no news."""
    for subscription in subscriptions:
        from_start = replace(subscription, seq=0)
        for _, events in feed_events(draft.tx, draft.crawldb, from_start, draft.meta.feed_head, began_at):
            for url, event in events:
                if subscription.delivered_until < event.at < began_at:
                    yield subscription.name, url, event


def _hand_over(
    subscriptions: list[Subscription], events: _Events, targets: list[Reducer], shard_of: Callable[[str], int]
) -> None:
    outboxes = [Outbox(target.tx, target.context.now) for target in targets]
    for outbox, target in zip(outboxes, targets, strict=True):
        outbox.subscriptions = [
            replace(each, seq=target.meta.feed_head, waiting=0, refused=0)
            for each in subscriptions
            if each.name
        ]
    for number, (name, url, event) in enumerate(events, 1):
        outbox = outboxes[shard_of(url)]
        outbox.add(next(each for each in outbox.subscriptions if each.name == name), url, event)
        if not number % _COMMIT_EVENTS:
            for target in targets:
                target.tx.commit()
    for outbox, target in zip(outboxes, targets, strict=True):
        outbox.save()
        target.tx.commit()

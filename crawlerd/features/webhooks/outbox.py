"""The follower that turns the change feed into each webhook's waiting events.

An event is stored in the same commit that moves its subscription past the feed entry. So a crash loses none.
"""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

import msgspec
from msgspec.structs import replace

from crawlerd.features.webhooks.receivers import Receiver
from crawlerd.features.webhooks.tables import (
    EVENTS,
    SUBSCRIPTIONS,
    Event,
    Subscription,
    Waiting,
    event_name,
    stored_subscriptions,
    waiting_events,
)
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.directory import write_atomically
from crawlerd.store.tables import ERASED
from crawlerd.store.transaction import Transaction
from crawlerd.store.versions import Forgotten, Step, Versions
from crawlerd.util.slices import run_slice

# In the crawl directory: a copy of the subscriptions, for a rebuild after the crawldb has been lost.
PLACES_FILE = "WEBHOOKS"
_DELETED_AT_ONCE = 5000


class Outbox:
    """For the update thread, whose caller commits. Any thread may read `subscriptions`."""

    def __init__(self, tx: Transaction, now: Callable[[], float]) -> None:
        self.subscriptions = stored_subscriptions(tx.store.crawldb)
        self._tx = tx
        self._crawldb = tx.store.crawldb
        self._now = now

    @property
    def feed_needed_after(self) -> int:
        return min((each.seq for each in self.subscriptions if each.name), default=self._tx.meta.feed_head)

    def has_events_for(self, url: str) -> bool:
        return any(
            each.waiting and self._crawldb.has_key_with(EVENTS.key(f"{each.id}{url}\0"))
            for each in self.subscriptions
        )

    def subscribe(self, receivers: list[Receiver]) -> list[Subscription]:
        """Returns each receiver's subscription: the one with its URL, or else with its secret, or else a new one."""
        unclaimed = sorted((each for each in self.subscriptions if each.name), key=lambda each: each.name)
        digests = [receiver.digests() for receiver in receivers]
        claimed: dict[int, Subscription] = {}
        for needs_url, needs_secret in ((True, True), (True, False), (False, True)):
            for number, (url, secret) in enumerate(digests):
                for each in list(unclaimed):
                    differs = (needs_url and each.url_digest != url) or (
                        needs_secret and each.secret_digest != secret
                    )
                    if number not in claimed and not differs:
                        claimed[number] = each
                        unclaimed.remove(each)
        for each in unclaimed:
            each.name = ""
        for number, receiver in enumerate(receivers):
            if number not in claimed:
                now = self._now()
                head = self._tx.meta.feed_head
                claimed[number] = Subscription(
                    uuid.uuid4().hex[:8], now, head, latest_at=now, delivered_until=now
                )
                self.subscriptions.append(claimed[number])
            subscription = claimed[number]
            subscription.name = receiver.name
            subscription.pattern = receiver.pattern
            subscription.url_digest, subscription.secret_digest = digests[number]
        self.save()
        return [claimed[number] for number in range(len(receivers))]

    def step(self) -> bool:
        """One slice. Returns whether there was anything to do."""
        head = self._tx.meta.feed_head
        behind = [each for each in self.subscriptions if each.name and each.seq < head]
        for subscription in behind:
            run_slice(self._follow(subscription, head))
            SUBSCRIPTIONS.put(self._tx, subscription.id, subscription)
        removed = [each for each in self.subscriptions if not each.name]
        for subscription in removed:
            self._delete_some(subscription)
        return bool(behind or removed)

    def _follow(self, subscription: Subscription, head: int) -> Iterator[int]:
        for seq, events in feed_events(self._tx, self._crawldb, subscription, head, self._now()):
            for url, event in events:
                self.add(subscription, url, event)
            subscription.seq = seq
            yield seq

    def _delete_some(self, subscription: Subscription) -> None:
        rows = list(islice(waiting_events(self._crawldb, subscription), _DELETED_AT_ONCE))
        for row in rows:
            EVENTS.delete(self._tx, row.name)
        if not rows:
            SUBSCRIPTIONS.delete(self._tx, subscription.id)
            self.subscriptions = [each for each in self.subscriptions if each is not subscription]

    def add(self, subscription: Subscription, url: str, event: Event) -> None:
        EVENTS.put(self._tx, event_name(subscription, url), replace(event, refusal=""))
        subscription.stored += 1
        subscription.waiting += 1
        subscription.latest_at = max(subscription.latest_at, event.at)

    def record(self, subscription: Subscription, answers: Iterable[tuple[Waiting, str]]) -> None:
        """Each event comes with the receiver's refusal, which is empty if the event is done with."""
        for row, refusal in answers:
            if refusal and not row.event.refusal:
                subscription.refused += 1
            elif row.event.refusal and not refusal:
                subscription.refused -= 1
            if refusal:
                EVENTS.put(self._tx, row.name, replace(row.event, refusal=refusal))
                subscription.last_refusal = f"{row.url}: {refusal}"
            else:
                EVENTS.delete(self._tx, row.name)
                subscription.waiting -= 1
        if not subscription.refused:
            subscription.last_refusal = ""
        SUBSCRIPTIONS.put(self._tx, subscription.id, subscription)
        if not subscription.waiting:
            subscription.delivered_until = subscription.latest_at
            self.save()

    def save(self) -> None:
        for each in self.subscriptions:
            SUBSCRIPTIONS.put(self._tx, each.id, each)
        path = self._tx.store.directory.path / PLACES_FILE
        with suppress(OSError):  # An older copy only makes a rebuild send more events again.
            if named := [each for each in self.subscriptions if each.name]:
                write_atomically(path, msgspec.json.encode(named), 0o600)
            else:
                path.unlink(missing_ok=True)


def feed_events(
    tx: Transaction, crawldb: CrawlDb, subscription: Subscription, head: int, now: float
) -> Iterator[tuple[int, list[tuple[str, Event]]]]:
    """Each feed entry after the subscription's place, with its events."""
    versions = Versions(crawldb, tx.reader)
    pattern = re.compile(subscription.pattern)
    for seq in range(subscription.seq + 1, head + 1):
        _, urls = crawldb.feed(seq - 1, seq, max_urls=1)
        events = []
        for url in filter(pattern.search, urls):
            if ERASED.get(crawldb, url) == seq:
                events.append((url, Event("removed", now)))
            for step in versions.changes(url, seq - 1, seq):
                if not (step.kind == "added" and _was_outvoted_at_once(versions, url, step)):
                    events.append((url, Event(step.kind, step.after.at, step.after.moved_to)))
        yield seq, events


def _was_outvoted_at_once(versions: Versions, url: str, step: Step) -> bool:
    """Whether a new page became a duplicate in the very commit that added it."""
    with suppress(Forgotten):
        state = versions.at(url, step.after.seq)
        return state is not None and not state.searchable
    return False

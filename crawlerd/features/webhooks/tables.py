"""The crawldb's tables for webhooks. No row holds a secret or any of a page's text.

X0 ID                       Subscription
X1 ID URL 00 NUMBER(16)     an Event that the subscription's receiver has not accepted yet
"""

from collections.abc import Iterator

from msgspec import Struct

from crawlerd.model.records import ChangeKind
from crawlerd.model.results import Row
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.tables import struct_table


class Subscription(Struct):
    """One webhook's place. It outlasts a change of either the URL or the secret."""

    id: str
    since: float  # When the webhook was added.
    seq: int  # The last feed entry whose events have been stored.
    name: str = ""  # Such as "webhooks[0]". It is empty if the webhook was removed, and its events are to go.
    url_digest: str = ""
    secret_digest: str = ""
    pattern: str = ""
    stored: int = 0  # How many events there have been, which numbers them.
    waiting: int = 0
    refused: int = 0  # How many of the waiting events have a `refusal`.
    last_refusal: str = ""
    latest_at: float = 0.0  # The time of the latest change that has had an event.
    delivered_until: float = 0.0  # What `latest_at` was when no event was last waiting.

    def status(self) -> Row:
        row = {"name": self.name, "waiting": self.waiting, "refused": self.refused}
        return row | {"refused_example": self.last_refusal if self.refused else None}


class Event(Struct, array_like=True, frozen=True, gc=False):
    kind: ChangeKind
    at: float
    moved_to: str = ""
    refusal: str = ""  # The receiver's answer, once it has refused this event.


SUBSCRIPTIONS = struct_table(b"X0", Subscription)
EVENTS = struct_table(b"X1", Event)


class Waiting(Struct, frozen=True):
    """A row of `EVENTS`."""

    name: str
    url: str
    event: Event


def event_name(subscription: Subscription, url: str) -> str:
    """The name of the subscription's next event."""
    return f"{subscription.id}{url}\0{subscription.stored:016x}"


def waiting_events(crawldb: CrawlDb, subscription: Subscription, after_url: str = "") -> Iterator[Waiting]:
    """By URL, and for each URL the oldest first."""
    after = after_url and f"{after_url}\1"
    for rest, value in crawldb.scan(EVENTS.key(subscription.id), after):
        yield Waiting(subscription.id + rest, rest.rpartition("\0")[0], EVENTS.decode(value))


def stored_subscriptions(crawldb: CrawlDb) -> list[Subscription]:
    return [subscription for _, subscription in SUBSCRIPTIONS.items(crawldb)]

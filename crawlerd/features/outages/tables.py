"""The tables of `features/outages/`. Every row's name starts with its origin, which decides its shard."""

from enum import IntEnum

from msgspec import Struct

from crawlerd.model.records import rfc3339
from crawlerd.plugins.urls.parts import host_of
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.tables import Writable, struct_table


class State(IntEnum):
    IN_DOUBT = 0  # Losses are held until the next sample has answered.
    OUTAGE = 1  # Most of the last sample was lost.
    WELL = 2  # The held URLs are made due, and their next answers take effect.
    RECOVERED = 3  # All lost URLs are made due. One that is still lost needs a new sample.


class Watch(Struct, omit_defaults=True, gc=False):
    """An origin that has lost pages."""

    next_look_at: float
    state: State = State.IN_DOUBT
    next_sample: int = 1
    since: float = 0.0  # When the outage was noticed.
    looks: int = 0  # How many samples have shown it.
    reason: str = ""
    moved_to: str = ""  # The site's new origin, which is crawled before the old pages go.
    is_whole_site: bool = False  # Whether all its URLs are to be made due, and not just the lost ones.
    resume_at: str = ""  # The next URL to be made due.

    def enter(self, state: State, next_look_at: float = 0.0) -> None:
        self.state = state
        self.next_look_at = next_look_at


class Outage(Struct, frozen=True):
    """An outage, as `status` shows it."""

    host: str
    origin: str
    since: str | None
    next_look_at: str | None
    reason: str


WATCHES = struct_table(keys.WATCH, Watch)
# By URL: the number of the sample that decides on its loss. It is 0 for a URL that failed, but had no page to lose.
LOST = struct_table(keys.LOST, int)
SAMPLE_INDEX = struct_table(keys.SAMPLE_INDEX, str)


def load_watches(tx: Writable, crawldb: CrawlDb) -> dict[str, Watch]:
    """Format 2 did not list the lost URLs, so each site that it was watching is fetched again as a whole."""
    watches = dict(WATCHES.items(crawldb))
    for prefix in keys.WATCHES_OF_FORMAT_2:
        for origin, _ in crawldb.scan(prefix):
            tx.put_raw(prefix + origin.encode(), None)
            watches[origin] = Watch(0.0, State.RECOVERED, is_whole_site=True)
            WATCHES.put(tx, origin, watches[origin])
    return watches


def outages_among(watches: dict[str, Watch]) -> list[Outage]:
    return [
        Outage(host_of(f"{origin}/"), origin, rfc3339(watch.since), rfc3339(watch.next_look_at), watch.reason)
        for origin, watch in watches.items()
        if watch.state is State.OUTAGE
    ]


def stored_outages(crawldb: CrawlDb) -> list[Outage]:
    return outages_among(dict(WATCHES.items(crawldb)))

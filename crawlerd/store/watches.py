"""What the crawldb keeps about a site that may be in an outage. `update/outage/` acts on it."""

from msgspec import Struct

from crawlerd.model import rfc3339
from crawlerd.store import keys
from crawlerd.store.crawldb import CrawlDb
from crawlerd.store.tables import struct_table
from crawlerd.urls.parts import host_of


class Replacement(Struct, array_like=True, gc=False):
    """What one page was, and what took its place: a redirect's target, or another text. Words are kept as hashes."""

    old_words: frozenset[int] = frozenset()
    new_words: frozenset[int] = frozenset()
    target: str = ""
    has_twin: bool = False  # Whether another page was replaced by the same thing.
    old_title: int = 0
    new_title: int = 0


class Watch(Struct, omit_defaults=True, gc=False):
    """The evidence about one origin since its pages began to answer badly."""

    since: float
    reason: str = ""
    suspects: int = 0  # Pages that were good, and have answered badly.
    failures: int = 0  # Of those, the ones that gave no page, were banned, or said noindex.
    missing: int = 0  # Of the failures, the ones that answered 404 or 410.
    twins: int = 0  # Of the suspects, the ones that were replaced by the same thing as another.
    good_answers: int = 0
    replacements: list[Replacement] = []  # The first few, for later ones to be compared with.
    examples: list[str] = []  # The first few suspects, for later looks.
    held: list[str] = []  # The URLs whose answers are logged, and wait for the verdict.
    asked: list[str] = []  # The good pages that were fetched early, as witnesses.
    next_look_at: float = 0.0  # Set once the watch has been found to be an outage.
    looks: int = 0
    # During an outage: the latest URLs in a row that gave a new text of their own.
    rewritten: list[str] = []

    @property
    def is_outage(self) -> bool:
        return bool(self.next_look_at)


class Recovery(Struct, array_like=True, gc=False):
    """A pass over an origin's records after its outage, which makes due those that the outage touched."""

    began_at: float
    ended_at: float
    ended_by: str  # The URL whose answer ended the outage.
    after: str = ""


class SecondLook(Struct, array_like=True, gc=False):
    """A page whose loss has been believed, but may have come from a fault of its site."""

    url: str
    lost_at: float
    next_at: float


class Outage(Struct, frozen=True):
    """An outage, as `status` shows it."""

    host: str
    origin: str
    since: str | None
    next_look_at: str | None
    reason: str


WATCHES = struct_table(keys.WATCH, Watch)
SECOND_LOOKS = struct_table(keys.SECOND_LOOK, SecondLook)
RECOVERIES = struct_table(keys.RECOVERY, Recovery)


def outage_of(origin: str, watch: Watch) -> Outage:
    return Outage(
        host_of(f"{origin}/"), origin, rfc3339(watch.since), rfc3339(watch.next_look_at), watch.reason
    )


def stored_outages(crawldb: CrawlDb) -> list[Outage]:
    return [outage_of(origin, watch) for origin, watch in WATCHES.items(crawldb) if watch.is_outage]

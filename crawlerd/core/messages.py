"""What the stages hand each other."""

import re
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Protocol, overload

from msgspec import Struct

from crawlerd.model.records import CrawlDatum, Outcome, Parse
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.store.crawldb import Failure, Host, Origin
from crawlerd.store.frontier import Queue

# Keys of `CrawlDatum.state`, which update writes and fetch reads.
NAMED_AT = "named_at"  # When `freegen` last asked for the URL.
REVISITED_AT = "revisited_at"  # When the URL was last found in a redirect loop that sets a cookie.
_SITEMAP_NAME = re.compile(r"site-?map|\.(?:xml|txt|gz)(?:\?|$)", re.I)


class Lease(Struct, gc=False):
    """Generate to fetch: a leased URL. The lease ends when its outcome is committed, or it is given back."""

    url: str
    sort: float
    datum: CrawlDatum  # A copy from generate time. Nothing in it is ever written back.
    generated_at: float
    is_guess: bool = False  # Fetch made this lease itself, for a sitemap that has no record yet.
    cookies: CookieJar | None = None  # Those that the visit has got, for what the page's scripts load.

    @property
    def is_named(self) -> bool:
        """Whether the operator asked for this very URL. An urgent lease may be the crawler's own idea."""
        named_at: float = self.datum.state.get(NAMED_AT, 0.0)
        return self.datum.seed or named_at > self.datum.requested_at


def max_bytes_for(url: str, datum: CrawlDatum, max_bytes: int) -> int:
    """The sitemap protocol allows 50 MB, which is more than a page needs."""
    may_be_seeded_sitemap = datum.depth == 1 and _SITEMAP_NAME.search(url)
    return 4 * max_bytes if datum.sitemap_of or may_be_seeded_sitemap else max_bytes


class ParseTask(Struct, tag=True, gc=False):
    """Fetch to a parse worker."""

    url: str
    datum: CrawlDatum
    at: float
    elapsed_s: float
    response: Response
    retry_at: float = 0.0
    failure: str = ""  # If set, the task has broken a worker, and is only archived, with this reason.
    stored: bool = False  # The response is in a segment already, and is only parsed.
    spooled_bytes: int = 0  # If above 0, the body is in a file of this size, and `response.body` is empty.
    small_only: bool = False  # If the body is large once decoded, the worker hands the task back unparsed.


class Inspection(ParseTask, kw_only=True):
    """A feature to a parse worker: run a function on a response. So strangers' pages are never read in the daemon."""

    function: str  # As "module:name". It takes the `Content` and `argument`, and returns bytes.
    argument: bytes = b""


class Inspected(Struct, tag=True, gc=False):
    """The answer to an `Inspection`."""

    result: bytes | None  # None if the response could not be read.
    busy_s: float = 0.0


class HandedBack(Struct, tag=True, gc=False):
    """The answer to a `small_only` task whose body is large once decoded. Nothing was done."""

    body_bytes: int
    busy_s: float = 0.0


class Unfinished(Struct, gc=False):
    """From a `PageHook` to its feature's stage, through which each report passes before it is committed."""

    fetched: ParseTask  # With its body, even if that was spooled.
    document: bytes  # The body without its content coding.


class VisitReport(Struct, tag=True, gc=False):
    """A visit, with the frames to append for it already compressed."""

    outcome: Outcome
    record: bytes = b""
    parse_data: bytes = b""
    parse_text: bytes = b""
    parse: Parse | None = None  # Without its text.
    refused: list[str] | None = None  # The outlinks that URL filters refused; None if they were not asked.
    errors: dict[str, int] = {}  # Of scoring filters.
    busy_s: float = 0.0
    same_body: bool = False  # The body is that of the stored page, so `record` is a revisit.
    link_bytes: int = 0  # About the memory that its links take, until they are committed.
    unfinished: Unfinished | None = (
        None  # If set, the rest of the report stands only if that stage can do no better.
    )

    @property
    def size(self) -> int:
        return len(self.record) + len(self.parse_data) + len(self.parse_text) + self.link_bytes


Task = ParseTask | Inspection
Reply = VisitReport | Inspected | HandedBack


class Process(Protocol):
    """Has a parse worker answer a task."""

    @overload
    def __call__(self, task: Inspection) -> Awaitable[Inspected]: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, task: ParseTask) -> Awaitable[VisitReport]: ...


class Want(Struct, gc=False):
    queue: Queue
    count: int
    known_origins: frozenset[str]


class Supply(Struct, gc=False):
    queue: Queue
    leases: list[Lease]
    best_left: float | None  # The next sort value on disk; None if the queue has no more for now.
    host: Host
    origins: dict[str, Origin]


@dataclass
class PendingCommit:
    visits: list[tuple[Lease, VisitReport]] = field(default_factory=list)
    origins: dict[str, Origin] = field(default_factory=dict)
    # Each host's "not before" time, and its Crawl-delays.
    waits: dict[str, tuple[float, dict[str, float]]] = field(default_factory=dict)
    failures: dict[str, Failure | None] = field(default_factory=dict)  # By origin. None ends a failure.
    sitemaps: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By the URL that led to them.
    size: int = 0

    def __bool__(self) -> bool:
        return bool(self.visits or self.origins or self.waits or any(self.failures.values()))

"""What the stages hand each other."""

from msgspec import Struct

from crawlerd.model import CrawlDatum, Outcome, Parse
from crawlerd.protocols.base import Response


class Job(Struct, gc=False):
    """Generate to fetch: a leased URL. The lease ends when its outcome is committed."""

    url: str
    sort: float
    datum: CrawlDatum  # A copy from generate time. Nothing in it is ever written back.
    generated_at: float
    hung_up: bool = False  # It has had its one free repeat.
    host_is_new: bool = False  # No page of its host had been requested.


def max_bytes_for(datum: CrawlDatum, max_bytes: int) -> int:
    """The sitemap protocol allows 50 MB, which is more than a page needs."""
    return 4 * max_bytes if datum.sitemap_of else max_bytes


class Task(Struct, gc=False):
    """Fetch to a parse worker."""

    url: str
    datum: CrawlDatum
    at: float
    elapsed_s: float
    response: Response
    retry_at: float = 0.0
    failure: str = ""  # It has broken a worker: only archive it, with this reason.
    stored: bool = False  # It is in a segment already: only parse it.
    host_is_new: bool = False


class Report(Struct, gc=False):
    """A visit, with the frames to append for it already compressed."""

    outcome: Outcome
    record: bytes = b""
    parse_data: bytes = b""
    parse_text: bytes = b""
    parse: Parse | None = None  # Without its text.
    refused: list[str] | None = None  # The outlinks that URL filters refused; None if they were not asked.
    errors: dict[str, int] = {}  # Of scoring filters.
    busy_s: float = 0.0
    same_body: bool = False  # As the stored one, so `record` is a revisit.

    @property
    def size(self) -> int:
        links = len(self.parse.outlinks) if self.parse else 0
        return len(self.record) + len(self.parse_data) + len(self.parse_text) + 250 * links

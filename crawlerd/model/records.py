"""The records that the stages pass on and the stores keep. No I/O.

Structs marked `array_like` are stored by position: a new field goes last and has a default.
Times are seconds since the Unix epoch, and 0 means never.
"""

import time
from collections.abc import Iterator
from enum import IntEnum, StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from crawlerd.model.reasons import Reason, reason_in_old_sentence

DAY_S = 86_400.0
CENTURY_S = 36_500 * DAY_S
MAX_SCORE = 1e30
MAX_VERSIONS = 10
# It goes up when a release reads pages so differently that the stored ones must be parsed again. See maintenance/upgrade.py.
PARSER_VERSION = 2
MAX_HOPS = 10  # Redirects in a row that are followed.
MAX_ASSETS = 5000  # That one document may name.


class Status(StrEnum):
    UNFETCHED = "unfetched"
    FETCHED = "fetched"
    NOTMODIFIED = "notmodified"
    REDIR_TEMP = "redir_temp"
    REDIR_PERM = "redir_perm"
    GONE = "gone"
    BLOCKED = "blocked"
    DUPLICATE = "duplicate"
    ORPHAN = "orphan"
    PARSE_FAILED = "parse_failed"


class Result(StrEnum):
    """How one visit ended."""

    FETCHED = "fetched"
    NOTMODIFIED = "notmodified"
    REDIR_TEMP = "redir_temp"
    REDIR_PERM = "redir_perm"
    GONE = "gone"
    DENIED = "denied"  # 401, 403 and the like: final for a new page, doubted for a known one.
    RETRY = "retry"
    UNREADABLE = "unreadable"  # An answer that gave no text: too large, no parser, parser failed.
    BLOCKED = "blocked"  # Not requested: robots.txt bans it.
    FORBIDDEN = "forbidden"  # Not requested: the address policy refuses its host.
    DEFERRED = "deferred"  # Not requested: the server is down.


SUCCESSES = (Result.FETCHED, Result.NOTMODIFIED)


class Slot(IntEnum):
    """Where a record waits for its next visit. It is in exactly one."""

    NEW = 0  # Frontier: not fetched yet.
    RECRAWL = 1  # Frontier: due again.
    DUE = 2  # Due index: until its next scheduled visit.
    WAITING = 3  # Due index: for a short retry, or for its server to come back.
    LOW = 4  # Nowhere: it is due, and enters the frontier when it is saved with a sort value over generate.min_score.
    HELD = 5  # Nowhere, until the settings change: it is over a budget.
    REFUSED = 6  # Nowhere, until the settings change: it is out of scope, filtered or banned.
    ASSET = 7  # Frontier: a page needs it. No page budget holds here.

    @property
    def in_frontier(self) -> bool:
        return self in _FRONTIER_SLOTS

    @property
    def in_due_index(self) -> bool:
        return self in _DUE_INDEX_SLOTS


_FRONTIER_SLOTS = frozenset({Slot.NEW, Slot.RECRAWL, Slot.ASSET})
_DUE_INDEX_SLOTS = frozenset({Slot.DUE, Slot.WAITING})
_WITHHELD_SLOTS = frozenset({Slot.HELD, Slot.REFUSED})


Role = Literal["page", "asset", "both"]  # See features/assets/.


class Part(StrEnum):
    CONTENT = "content"
    CRAWL_GENERATE = "crawl_generate"
    CRAWL_FETCH = "crawl_fetch"
    CRAWL_PARSE = "crawl_parse"
    PARSE_DATA = "parse_data"
    PARSE_TEXT = "parse_text"


class Ref(Struct, array_like=True, frozen=True, gc=False):
    """One gzip member or zstd frame in a part of a segment."""

    segment: str
    offset: int
    length: int


NOWHERE = Ref("", 0, 0)


class Page(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """A whole, parsed version of a page. Its refs are filled in at commit."""

    fetched_at: float
    payload_digest: str  # The digest of the body, as it was sent.
    parse_digest: str  # The digest of all that the linkdb and the index take from the page.
    signature: str
    content: Ref = NOWHERE
    parse_data: Ref = NOWHERE
    parse_text: Ref = NOWHERE
    etag: str = ""
    last_modified: str = ""
    noindex: bool = False
    # Pages with the same digest are duplicates. It is empty if there is no text. See core/workers/digests.py.
    text_digest: str = ""
    canonical: str = ""
    unused: str = ""  # A place that format 1 reserves.
    # The present values of the headers that shape its parse, which a revisit can change. None: as in `content`.
    headers: tuple[tuple[str, str], ...] | None = None
    export_digest: str = ""  # The digest of the main content, its links and the metadata, without the menus.
    parser_version: int = 0
    nofollow: bool = False
    is_shell: bool = False  # It has scripts, and next to no text until they have run.
    unavailable_at: float = 0.0  # From then on the page is to count as `noindex`.
    dom_digest: str = ""  # If the page was rendered: the digest of the DOM, which `content` covers too.
    is_asset: bool = False  # It was read as an asset, so it has no text and no links.
    main_digest: str = ""  # For a shell or a rendered page: the digest of the title, main content and fields.
    inputs_digest: str = ""  # Of all that its parse depends on, or empty. See core/workers/parse_inputs.py.

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier release parsed the page. Its digests then prove nothing."""
        return self.parser_version < PARSER_VERSION

    @property
    def expires_at(self) -> float:
        """When the page is to leave search. 0 if it has no such date, or is not in search."""
        return 0.0 if self.noindex else self.unavailable_at


class Visit(Struct, array_like=True, frozen=True, gc=False):
    """The frames that log a URL's latest visit."""

    crawl_generate: Ref
    crawl_fetch: Ref
    crawl_parse: Ref


ChangeKind = Literal["added", "changed", "removed"]


class Change(Struct, array_like=True, frozen=True, gc=False):
    """What last happened to a page. See `changes.py`."""

    kind: ChangeKind
    at: float


class History(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    """Where a record stands among the states of its page. See `store/versions.py`."""

    seq: int = 0  # The feed entry at which the present state began.
    present: int = 0  # The number of the present state.
    revision: int = 0  # How many changes have followed the first state.
    exported_until: int = 0  # The feed entry that ended the latest state that `export` may have sent.
    first: int = 0  # The number of the oldest stored state.
    is_trimmed: bool = False  # Compaction has deleted older states.
    found: int = 0  # How many versions the migration has put before the first state.


class CrawlDatum(Struct, array_like=True, omit_defaults=True, gc=False):
    """A record: all that the crawl knows about one URL.

    The fields stand in the order in which they are stored. By subject, they are:

    - its state, which only `lifecycle.py` sets: `status`, `slot`, `live`, with `before_refusal`;
    - its place in the queue: `sort`, `due_at`, `interval_s`, `seed_interval_s`, `fixed_interval`, `listed_at`;
    - its score: `score`, `state`, `metadata`, `donor_score`, `indexed_score`;
    - its way from a seed: `depth`, `parent`, `max_depth`, `hops`;
    - its exemptions from the scope: `seed`, `sets_scope`, `kept`, `sitemap_of` (see `plugins/urls/policy.py`);
    - its latest visits: `reason`, `cause`, `http_status`, `retries`, `moved_to`, and the times;
    - what is stored: `page`, `response`, `visit`, `versions`, `changed_seq`, `last_change`, `history`;
    - its duplicates: `group`, `election_key`, `duplicate_of`, `is_soft_404`;
    - the pages that need it: `is_asset`, `is_guess`, `needed_by`, `needed_at` (see `features/assets/`);
    - its pattern of URLs: `charged_to`, `sample_of` (see `features/traps/`).
    """

    status: Status = Status.UNFETCHED
    slot: Slot = Slot.LOW
    sort: float = 0.0  # The sort value in the record's frontier key.
    due_at: float = 0.0
    score: float = 0.0
    depth: int = 1
    # Values of scoring filters, schedules, imports and redirects, each under its own key. Replace one; never edit it.
    state: dict[str, Any] = {}
    parent: str = ""  # The page that links here on the shortest known path from a seed.
    donor_score: float = 0.0  # The score of the link that `metadata` came from.
    metadata: dict[str, str] = {}
    seed: bool = False
    inject_id: int = 0  # The inject that last set the seed's values. A repeat within that inject is merged.
    sets_scope: bool = False  # If the URL's first fetch redirects permanently, the scope takes in the target.
    max_depth: int = 0  # Handed down from a seed line; 0 leaves it to the settings.
    hops: int = 0  # How many redirects in a row lead here.
    seed_interval_s: float = 0.0  # From a seed line; 0 leaves it to the settings.
    fixed_interval: bool = False
    interval_s: float = 0.0  # The schedule's latest answer.
    reason: str = ""
    http_status: int = 0
    retries: int = 0  # How many visits in a row have failed.
    requested_at: float = 0.0  # The latest request, whatever came of it.
    fetched_at: float = 0.0  # The latest answer that was believed.
    modified_at: float = 0.0  # The latest visit that found the page new or changed.
    failing_since: float = 0.0
    visit: Visit | None = None
    response: Ref | None = None  # The latest stored response, whatever its status.
    page: Page | None = None  # The latest whole version. It stays even when the page is gone.
    live: bool = False  # Whether `page` stands for the URL today, in the linkdb and the index.
    moved_to: str = ""  # The target of the URL's redirect.
    indexed_score: float = 0.0  # The score that the index was last told of.
    changed_seq: int = 0  # The feed entry of the latest change that `export` must pass on.
    before_refusal: tuple[Status, bool, str] | None = None  # The status, `live` and reason to go back to.
    kept: bool = False  # The URL was imported or asked for by name, so it stays even if it is out of scope.
    sitemap_of: str = ""  # For a sitemap: a URL of the site that named it, whose scope it shares.
    listed_at: float = 0.0  # The latest `lastmod` that a sitemap or feed gave for the URL.
    group: str = ""  # The page's group of duplicates, which may have no other member.
    election_key: str = ""  # The member of a group with the least key is its keeper.
    duplicate_of: str = ""  # The group's keeper, if that is another URL.
    versions: tuple[float, ...] = ()  # When the latest few bodies were fetched.
    # Places that format 2 reserves.
    unused_1: Any = None
    unused_2: Any = None
    unused_3: Any = None
    unused_4: Any = None
    is_asset: bool = False  # The URL is only an asset, and no page of the crawl.
    is_guess: bool = False  # The asset was only guessed from a script, so it may well not exist.
    needed_by: str = ""  # One of the pages that need the URL as an asset.
    needed_at: float = 0.0  # When a page last needed it, to within a day.
    is_soft_404: bool = False  # Format 2 has kept the page out of search. Parsing it again clears this.
    charged_to: str = ""  # If the URL has brought nothing new: the pattern that paid for it.
    sample_of: str = ""  # Until its first answer: the pattern that has released it as a sample.
    # Why the latest visit ended as it did, which `reason` puts into words. Read it as `cause`.
    stored_cause: Reason = Reason.OTHER
    last_change: Change | None = None
    history: History | None = None

    @property
    def cause(self) -> Reason:
        return self.stored_cause or reason_in_old_sentence(self.reason)

    def copy(self) -> "CrawlDatum":
        twin = replace(self)
        twin.state = self.state.copy()
        twin.metadata = self.metadata.copy()
        return twin

    @property
    def role(self) -> Role:
        if self.is_asset:
            return "asset"
        return "both" if self.needed_by else "page"

    @property
    def searchable(self) -> bool:
        if self.is_asset:
            return False
        if self.duplicate_of or self.is_soft_404:
            return False
        return self.live and self.page is not None and not self.page.noindex

    @property
    def has_been_searchable(self) -> bool:
        return self.searchable or bool(self.history and self.history.exported_until)

    @property
    def dormant(self) -> bool:
        """Whether a link to this URL leads nowhere, because the URL is gone, blocked or over a budget."""
        return self.slot in _WITHHELD_SLOTS or self.status in _DORMANT

    @property
    def merged_into(self) -> str:
        """The URL that inherits this one's anchors, if any."""
        if self.is_asset:
            return ""
        return self.moved_to if self.status is Status.REDIR_PERM else self.duplicate_of


_DORMANT = frozenset({Status.GONE, Status.BLOCKED, Status.ORPHAN})


class Outlink(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    url: str
    anchor: str = ""
    modified_at: float = 0.0  # As a sitemap or feed says.


class Inlink(Struct, frozen=True, gc=False, rename={"source": "from"}):
    source: str
    anchor: str

    def __iter__(self) -> Iterator[str]:
        return iter((self.source, self.anchor))


class Link(Struct, array_like=True, omit_defaults=True, gc=False):
    """What a page hands to one of its targets."""

    url: str
    source: str
    depth: int
    score: float = 0.0
    max_depth: int = 0
    hops: int = 0  # Above 0 for a redirect.
    metadata: dict[str, str] = {}
    state: dict[str, Any] = {}  # For a filter's own `update_db_score`; not stored.
    modified_at: float = 0.0
    sitemap_of: str = ""


class Need(Struct, array_like=True, frozen=True, gc=False):
    """A page needs `url` as an asset. Unlike a `Link`, this hands on no score and opens nothing to the crawl."""

    url: str
    page: str
    depth: int  # That of the page.
    hops: int  # The style sheets, scripts and redirects that lie between the page and the asset.
    is_guess: bool


class Content(Struct, gc=False):
    """A response as parsers see it: the body has no content coding."""

    url: str
    body: bytes
    content_type: str  # The media type, judged by header and body.
    headers: dict[str, str] = {}  # Names in lower case.
    metadata: dict[str, str] = {}


class Parse(Struct, omit_defaults=True, gc=False):
    """What a parser found. It may leave links relative; from the scoring chain on they are absolute."""

    title: str = ""
    text: str = ""  # The main content, with an empty line between paragraphs.
    outlinks: list[Outlink] = []  # From the whole page.
    metadata: dict[str, str] = {}
    base: str = ""  # What relative links start from, if not the page's URL.
    noindex: bool = False
    nofollow: bool = False
    nosnippet: bool = False
    max_snippet_chars: int = 0  # From `max-snippet`. 0 means no limit.
    unavailable_at: float = 0.0  # The date of `unavailable_after`.
    canonical: str = ""
    kind: Literal["page", "feed", "sitemap", "sitemap_index", "asset"] = "page"
    note: str = ""  # What was left out, and why.
    other_text: str = ""  # The rest of the page's text: menus, headers, footers and the like.
    headings: list[str] = []  # Those within the main content.
    # The targets of the links within the main content. None means that all links are. They are not stored.
    content_links: list[str] | None = None
    redirect: str = ""  # If the page is only a stub that leads on at once: the href that it leads to.
    language: str = ""  # A language tag, such as "en" or "pt-BR".
    description: str = ""
    author: str = ""
    published_at: float = 0.0
    modified_at: float = 0.0  # As the document itself declares it.
    fields: dict[str, str | list[str]] = {}  # Those that `[[sites]]` asks for, or that a parse filter adds.
    # Other readings of words in `title`, `text` and `fields`, for the index alone. See `words.word_parts`.
    word_parts: list[str] = []
    unmatched: list[str] = []  # The settings whose selectors found nothing here, such as "sites[0].main".
    # With `fetch.assets`: the styles, scripts, images and fonts that the document needs.
    assets: list[str] = []
    guessed_assets: list[str] = []  # Those that its scripts seem to load.
    unfollowed: list[str] = []  # If the page says `nofollow`: the targets of its links, for `report`.
    unquotable: list[str] = []  # The lines that `data-nosnippet` keeps out of snippets.
    # The addresses of all that the whole page shows besides text, spelt so that copies of the page agree.
    pictures: list[str] = []
    # `other_text` without its links, and with the values of inputs and `mailto:` links. None means all of it.
    other_unlinked_text: str | None = None
    comments: str = ""  # The plain text of the page's comments and replies, which `text` leaves out.
    is_list: bool = False  # The page mainly lists, quotes or re-sorts other pages.
    # The main content and then the comments, as GFM with absolute links and no raw HTML.
    # If a parser leaves it empty, the escaped `text` stands for it.
    markdown: str = ""
    # The places in `markdown` that a link can open, in order. Each is the number of a line, from 0, and
    # a URL's fragment without the "#", such as (0, "page=1") or (12, "install"). A section starts at each.
    targets: list[tuple[int, str]] = []
    # Set by the worker, for the stored copy:
    title_is_file_name: bool = False  # The document has no title of its own.
    other_word_parts: list[str] = []  # As `word_parts`, for `other_text`.
    # The functions, options and the like that `markdown` defines, for the index.
    defined_names: list[str] = []
    url: str = ""
    content_type: str = ""
    content_length: int = 0
    worded_at: float = 0.0  # When the page had this wording. Its ages, such as "2 days ago", count from then.

    @property
    def own_title(self) -> str:
        """The title by which to compare pages. Copies of one file may have different names."""
        return "" if self.title_is_file_name else self.title


class Sketch(Struct, array_like=True, omit_defaults=True, gc=False):
    """Hashes that tell whether a page says anything new. See `core/workers/sketch.py`."""

    sentences: list[int]
    figures: int = 0  # For a page in a series: a hash that also covers its numbers and pictures.


class Outcome(Struct, omit_defaults=True, gc=False):
    """The facts of one visit: a line of `crawl_fetch`.

    Its page has refs only to frames that this visit wrote. The others are those of the page before it.
    """

    url: str
    result: Result
    at: float
    http_status: int = 0
    reason: str = ""
    location: str = ""  # A redirect's normalised target.
    retry_at: float = 0.0
    elapsed_s: float = 0.0
    response: Ref | None = None
    page: Page | None = None
    made_by: Literal["fetch", "import", "reparse"] = "fetch"
    set_cookie: bool = False
    # Only on a first visit, or if the page has brought nothing new so far. See `core/workers/sketch.py`.
    sketch: Sketch | None = field(default=None, name="hashes")
    held: bool = False  # An `AnswerGuard` doubted the answer, so it did not take effect.
    ended_as: Status | None = None  # The new status, if this visit ended a live page's grace period.
    logs: tuple[Ref, Ref] | None = None  # Its commit's frames in `crawl_generate` and `crawl_parse`.
    role: Role = "page"  # What the response was read as.
    cause: Reason = Reason.OTHER  # What `reason` puts into words.


class Seed(Struct, omit_defaults=True, gc=False):
    url: str
    score: Annotated[float, Meta(ge=0, le=MAX_SCORE)] | None = None
    interval_s: Annotated[float, Meta(ge=0, le=CENTURY_S)] = 0.0
    fixed_interval: bool = False
    max_depth: Annotated[int, Meta(ge=0, le=1 << 48)] = 0
    metadata: dict[str, str] = {}


def rfc3339(time_s: float) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time_s)) if time_s else None

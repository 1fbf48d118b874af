"""What the operations answer with. Each struct is also the JSON of the control socket and of `--json`.

Every command imports this module, so it must import nothing that is slow to load.
"""

from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from crawlerd.model.records import ChangeKind, Parse, Part, Role, Status, rfc3339

# A JSON object that is only shown or passed on, and whose fields depend on the settings or on plugins.
Row = dict[str, Any]
Count = Annotated[int, Meta(ge=0, le=1 << 62)]
StoredUrl = Annotated[str, Meta(pattern="^[^/]+://")]  # As the crawl has normalised it, not as typed.
# What an inject does to a URL that is already known. In every mode the URL counts as a seed from then on.
InjectMode = Literal["keep", "update", "overwrite"]
Database = Literal["crawldb", "linkdb"]
T = TypeVar("T")
After = TypeVar("After")


class Answer(Struct, frozen=True, omit_defaults=True):
    def __getitem__(self, name: str) -> Any:
        """`row["url"]` is `row.url`, as in the JSON of the commands."""
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)


class Section(Answer, frozen=True):
    """A part of a page's Markdown, of up to about 2,000 characters."""

    id: str  # It changes only if one of the other fields does.
    link: str  # The URL that opens at the section.
    headings: list[str]  # The path to it, from the outermost heading.
    markdown: str


class Rows(Answer, Generic[T, After], frozen=True):
    """One page of a long list. To get the next page, send `after` back. It is None on the last page."""

    rows: list[T]
    after: After | None


class Record(Answer, frozen=True):
    """What the crawldb knows of a URL."""

    url: str
    status: Status
    score: float
    depth: int
    http_status: int | None
    reason: str | None
    retries: int
    fetched_at: str | None
    due_at: str | None
    interval_s: float | None
    signature: str | None
    metadata: dict[str, str]
    rank: float | None = None  # Only once LinkRank has run.
    role: Role = "page"  # Whether the URL is a page, an asset that pages need, or both.


class SeedRecord(Answer, frozen=True):
    """A seed, or a URL that a seed has moved to."""

    url: str
    is_seed: bool
    status: Status
    moved_to: str | None  # The target of its permanent redirect.


class ListedUrl(Answer, frozen=True):
    url: str
    status: Status | None  # None for the target of a link that has no record.
    reason: str | None
    fetched_at: str | None
    state: str | None = None  # A `SearchState`.


class Place(Answer, frozen=True):
    """A further section of a hit's page that answers the query. The fields are as in `Hit`."""

    link: str
    headings: list[str]
    snippet: str
    highlights: tuple[tuple[int, int], ...]


class Hit(Answer, frozen=True):
    url: str
    title: str
    snippet: str
    score: float
    highlights: tuple[tuple[int, int], ...]  # Where the query's words lie in the snippet, in characters.
    language: str | None  # The page's language tag.
    link: str  # The URL that opens at the section that answers best. The snippet is from that section.
    headings: list[str]  # The path to that section, from the outermost heading.
    corrected: str | None = None  # As in `Results`.
    markdown: str | None = None  # On request: that section's.
    other_places: tuple[Place, ...] = ()  # On request, and the best first.


class Results(Answer, frozen=True):
    total: int
    hits: list[Hit]
    corrected: str | None = None  # The query that was searched for, if a word was corrected or completed.
    corrections: dict[str, str] = {}  # Each word that no page has, and the word that took its place.
    completions: dict[str, str] = {}  # An unfinished last word, and its commonest ending.
    excluded: tuple[str, ...] = ()  # What `-` and NOT ruled out, as typed.
    missing: tuple[str, ...] = ()  # The words that no page has, and that could not be corrected.
    outside_content: bool = False  # No page's main content answered, so menus and footers were searched.
    # On request: for "host", "type" and "lang", the commonest values among all hits, commonest first.
    counts: dict[str, dict[str, int]] = {}
    bad_filters: tuple[str, ...] = ()  # What is wrong with each filter that was searched for as text.
    notes: tuple[str, ...] = ()  # Sentences that say how the query was loosened, or why nothing was found.


class UnfollowedPage(Answer, frozen=True):
    """A page that says `nofollow`, and links to URLs that are known nowhere else."""

    url: str
    unknown_urls: int
    example: str  # One of those URLs.


class Lack(Answer, frozen=True):
    """One host's URLs that are missing from search, or lead nowhere, for one kind of reason."""

    host: str
    kind: str
    count: int
    example: str
    reason: str | None  # The example's own.
    advice: str
    pages: list[UnfollowedPage] = []  # For `nofollow`: those that link to the most unknown URLs.


class Report(Answer, frozen=True):
    urls: int
    searchable: int
    problems: list[Lack]
    after: str | None = None  # Where the next part begins, if this is not the last.


class Rank(Answer, frozen=True):
    url: str
    rank: float
    inlinks: int
    outlinks: int


class SegmentSummary(Answer, frozen=True):
    name: str
    opened_at: str | None
    visits: int
    bytes: int
    parts: dict[Part, int]  # The committed length of each part's file.
    shard: int | None = None


class HostSummary(Answer, frozen=True):
    host: str
    urls: int
    by_status: dict[Status, int]
    paused: bool
    delay_s: float | None
    crawl_delay_s: float | None
    failure: Row | None = None  # As in `failing` of `status`.
    # As in `status`. A list of hosts leaves these two out.
    by_state: dict[str, int] = {}
    by_kind: dict[str, int] = {}


class Site(Answer, frozen=True):
    host: str
    pages: int  # Those that are searchable.
    fetched_at: str | None  # The latest fetch of such a page.


class Sites(Answer, frozen=True):
    """The hosts with the most searchable pages. The two counts also cover the hosts that are not listed."""

    hosts: int
    pages: int
    largest: list[Site]


class PageChange(Answer, frozen=True):
    """A page's latest change."""

    url: str
    kind: ChangeKind
    at: str
    title: str  # For a removed page, the last that it had.
    place: str  # The list is in the order of these. To go on from here, send this as `after`.
    moved_to: str | None = None  # Where a removed page redirects to.


class PageVersion(Answer, frozen=True):
    """What one change has made of a page."""

    version: int  # The first is 1.
    change: ChangeKind
    fetched_at: str  # When the change was found.
    stored: bool  # False for a removal, and for a version that is gone.
    title: str | None
    lines_added: int | None  # None if this version or the one before is gone.
    lines_removed: int | None
    status: Status
    moved_to: str | None


class PageHistory(Answer, frozen=True):
    url: str
    versions: list[PageVersion]  # The oldest comes first.
    earlier: str | None  # If there were earlier versions: why they are not listed.


class PageDiff(Answer, frozen=True):
    """What differs between two versions of a page. `change`, `at`, `title` and `moved_to` are those of the new one."""

    url: str
    change: ChangeKind
    at: str
    title: str
    old: int | None
    new: int
    diff: str | None  # A unified diff of the Markdown. None for a first version, or if a version is gone.
    lines_added: int | None
    lines_removed: int | None
    moved_to: str | None
    note: str | None  # Why there is no diff, or an empty one.


class HostSettings(Answer, frozen=True):
    host: str
    urls: int
    paused: bool
    delay_s: float | None


class HostActivity(Answer, frozen=True):
    host: str
    visits_per_s: float
    errors: int
    wait_s: int | None
    trouble: str | None


class RecentError(Answer, frozen=True):
    at: str
    url: str
    reason: str


class Activity(Answer, frozen=True):
    hosts: list[HostActivity]
    errors: list[RecentError]  # The latest comes first.


class Linker(Answer, frozen=True):
    """What `explain` needs to know of a page that links to a URL."""

    url: StoredUrl
    depth: int
    max_depth: int
    paid: float = 0.0  # On the page's latest visit. This is looked up only for the best-scored pages.


class Check(Answer, frozen=True):
    check: str
    passed: bool | None  # None if only a request could tell.
    detail: str


class Payment(Answer, frozen=True, rename={"source": "from"}):
    source: str
    paid: float


class Step(Answer, frozen=True, omit_defaults=False):
    """One thing to do about a URL."""

    text: str
    arguments: list[str] = []  # Those of the crawlerd command that does it, if there is one.


class Explanation(Answer, frozen=True, omit_defaults=False):
    url: str
    verdict: str
    checks: list[Check] = []
    path: list[str] = []  # From a seed to the URL. It is empty if nothing leads there.
    contributors: list[Payment] = []
    sort: list[Row] = []  # Each scoring filter's effect on the sort value.
    boost: list[Row] = []
    record: Record | None = None
    searchable: bool = False
    redirects_to: str | None = None
    duplicate_of: str | None = None
    # Payments are in OPIC's cash. Where the score is a share, this turns cash into units of score.
    score_per_cash: float | None = None
    summary: str = ""  # What became of the URL, in plain words.
    steps: list[Step] = []


class Problem(Answer, frozen=True):
    store: str
    problem: str
    url: str | None


class Verification(Answer, frozen=True):
    ok: bool
    problems: list[Problem]
    counts: dict[str, int]  # Of problems, by store.
    checked: dict[str, int]
    damaged_segments: list[str]
    notes: list[str]


class Injected(Struct):
    """The tally of one inject, which may come in many batches."""

    id: Count = 0
    added: Count = 0
    known: Count = 0
    updated: Count = 0
    repeated: Count = 0
    refused: list[tuple[int, str]] = []  # Of the latest batch: each seed's position, and the reason.


class Coverage(Answer, frozen=True):
    """What a ban would cover, among one page of records."""

    urls: int
    stored: int  # How many of those URLs have stored content.
    examples: list[str]
    duplicates: list[str]  # Other URLs with the same text, which would take the place of those in search.
    after: str | None


class Needs(Answer, frozen=True):
    """What one page of records says about the assets that would go with a purge."""

    # Each asset that the purge does not cover, with what it names or redirects to.
    assets: dict[str, list[str]]
    guesses: dict[str, list[str]]  # By script, what it seems to load.
    purged: list[str]  # What the purged URLs need.
    maybe_purged: list[str]  # What they seem to need, or have needed.
    kept: list[str]  # What the other pages need or link to.
    after: str | None


class Slice(Answer, frozen=True):
    """One bounded piece of a pass over the crawldb."""

    counts: dict[str, int]
    after: str | None


class Housekeeping(Answer, frozen=True):
    done: bool
    doing: str
    bytes: int  # Of all segments.


class RankProgress(Answer, frozen=True):
    settled: bool
    nodes: int
    backlog: int
    received: int = 0  # Messages from peers so far. If the count has changed, ranks may move again.


class NewState(Answer, frozen=True):
    state: str


class Reloaded(Answer, frozen=True):
    reloaded: bool


def declared_by(parse: Parse) -> Row:
    """A page's metadata and fields, as `export` and `parsechecker` show them."""
    return {
        "language": parse.language or None,
        "description": parse.description or None,
        "author": parse.author or None,
        "published_at": rfc3339(parse.published_at),
        "fields": parse.fields,
    }

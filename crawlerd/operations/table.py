"""Every operation on a crawl: its path on the control socket, its route, its arguments and its answer.

The control socket, the offline path and the router all work from this table. To add an operation, add a
class here; base.py tells which base class to choose. Every command imports this module, so the code that
does the work is imported only for its types.
"""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, field

from crawlerd.model.records import MAX_VERSIONS, Inlink, Part, Seed, Status
from crawlerd.model.results import (
    Activity,
    Coverage,
    Database,
    Explanation,
    Hit,
    HostSettings,
    HostSummary,
    Housekeeping,
    Injected,
    InjectMode,
    Linker,
    ListedUrl,
    Needs,
    NewState,
    PageChange,
    PageDiff,
    PageHistory,
    Rank,
    RankProgress,
    Record,
    Reloaded,
    Report,
    Results,
    Row,
    Rows,
    SeedRecord,
    SegmentSummary,
    Sites,
    Slice,
    StoredUrl,
    Verification,
)
from crawlerd.model.states import SearchState
from crawlerd.operations import routes
from crawlerd.operations.base import Control, Controls, Job, Read, Table, Write
from crawlerd.operations.routes import ByHost, ByUrl, InTurn, Special, Split, ToAll
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.urls.bans import Ban
from crawlerd.search.query.base import Match
from crawlerd.search.query.steps import MAX_HITS, Detail, Found, Plan, Steps, Term, Vocabulary
from crawlerd.settings.schema import Seconds

if TYPE_CHECKING:
    from crawlerd.operations.jobs import Jobs
    from crawlerd.operations.read import Reads
    from crawlerd.operations.write import Writes

TABLE = Table()


# The daemon


@TABLE.add("status", Special.STEPS)
class GetStatus(Control[Row], frozen=True, forbid_unknown_fields=False):
    only_reads = True

    async def run(self, daemon: Controls) -> Row:
        return await daemon.status()

    def run_offline(self, reads: "Reads") -> Row:
        return reads.status()


@TABLE.add("settings", Special.WHOLE)
class GetSettings(Control[Row], frozen=True, forbid_unknown_fields=False):
    """The settings in force, by their dotted keys. Secrets are withheld."""

    only_reads = True

    async def run(self, daemon: Controls) -> Row:
        return daemon.settings()

    def run_offline(self, reads: "Reads") -> Row:
        return reads.settings()


@TABLE.add("setting_sources", Special.WHOLE)
class GetSettingSources(Control[dict[str, str]], frozen=True):
    """Where each of the daemon's settings comes from."""

    only_reads = True

    async def run(self, daemon: Controls) -> dict[str, str]:
        return daemon.setting_sources()


@TABLE.add("ping", Special.WHOLE)
class Ping(Control[None], frozen=True):
    """An answer shows that the daemon's event loop is turning."""

    only_reads = True

    async def run(self, daemon: Controls) -> None:
        return None


@TABLE.add("pause", ToAll())
class Pause(Control[NewState], frozen=True):
    async def run(self, daemon: Controls) -> NewState:
        await daemon.set_paused(True)
        return NewState("paused")


@TABLE.add("resume", ToAll())
class Resume(Control[NewState], frozen=True):
    async def run(self, daemon: Controls) -> NewState:
        await daemon.set_paused(False)
        return NewState("running")


@TABLE.add("reload", Special.WHOLE)
class Reload(Control[Reloaded], frozen=True):
    async def run(self, daemon: Controls) -> Reloaded:
        await daemon.reload()
        return Reloaded(True)


@TABLE.add("stop", Special.WHOLE)
class Stop(Control[NewState], frozen=True, forbid_unknown_fields=False):
    """Answers at once. The daemon has stopped when the directory's lock is free."""

    async def run(self, daemon: Controls) -> NewState:
        daemon.stop()
        return NewState("stopping")


@TABLE.add("activity", ToAll(routes.all_activity, skips_down=True))
class GetActivity(Job[Activity], frozen=True):
    """The hosts that were visited in the last few seconds or are in trouble, and the latest errors."""

    only_reads = True

    async def run(self, jobs: "Jobs") -> Activity:
        return jobs.engine.reporter.activity()


# Reading the crawl


@TABLE.add("record", ByUrl())
class GetRecord(Read[Record | None], frozen=True):
    url: str

    def run(self, reads: "Reads") -> Record | None:
        return reads.record(self.url)


@TABLE.add("records", InTurn())
class ListRecords(Read[Rows[Record, str]], frozen=True):
    after: str = ""
    status: Status | None = None

    def run(self, reads: "Reads") -> Rows[Record, str]:
        return reads.records(self.after, self.status)


@TABLE.add("inlinks", ByUrl())
class ListInlinks(Read[Rows[Inlink, Inlink]], frozen=True):
    url: str
    after: Inlink | None = None

    def run(self, reads: "Reads") -> Rows[Inlink, Inlink]:
        return reads.inlinks(self.url, self.after)


@TABLE.add("segments", ToAll(routes.all_segments))
class ListSegments(Read[list[SegmentSummary]], frozen=True):
    def run(self, reads: "Reads") -> list[SegmentSummary]:
        return reads.segments()


@TABLE.add("part", ByUrl())
class GetPart(Read[Row], frozen=True):
    """One page's latest record in a part of the segments. A body comes as `base64`."""

    url: str
    part: Part

    def run(self, reads: "Reads") -> Row:
        return reads.part(self.url, self.part)


@TABLE.add("markdown", ByUrl())
class GetMarkdown(Read[str], frozen=True):
    """The main content of a stored page, as Markdown."""

    url: str

    def run(self, reads: "Reads") -> str:
        return reads.markdown(self.url)


@TABLE.add("page", ByUrl())
class GetPage(Read[Row | None], frozen=True):
    """A URL's row of `export`. It has the content of any live page, searchable or not."""

    url: str
    markdown: bool = False
    sections: bool = False

    def run(self, reads: "Reads") -> Row | None:
        return reads.page(self.url, self.markdown, self.sections)


@TABLE.add("history", ByUrl())
class GetHistory(Read[PageHistory], frozen=True):
    url: str
    limit: Annotated[int, Meta(ge=1)] = 100

    def run(self, reads: "Reads") -> PageHistory:
        return reads.history(self.url, self.limit)


@TABLE.add("diff", ByUrl())
class GetDiff(Read[PageDiff], frozen=True):
    """Without numbers of versions, the page's last change."""

    url: str
    old: int | None = None
    new: int | None = None

    def run(self, reads: "Reads") -> PageDiff:
        return reads.diff(self.url, self.old, self.new)


@TABLE.add("ranks", InTurn())
class ListRanks(Read[Rows[Rank, str]], frozen=True):
    after: str = ""

    def run(self, reads: "Reads") -> Rows[Rank, str]:
        return reads.ranks(self.after)


@TABLE.add("hosts", InTurn())
class ListHosts(Read[Rows[HostSummary, str]], frozen=True):
    after: str = ""
    partial: bool = False  # Whether to leave out the shards that are down, in place of failing.

    def run(self, reads: "Reads") -> Rows[HostSummary, str]:
        return reads.hosts(self.after)


@TABLE.add("host_summary", ByHost("name"))
class GetHost(Read[HostSummary], frozen=True):
    name: str

    def run(self, reads: "Reads") -> HostSummary:
        return reads.browser.host(self.name)


@TABLE.add("sites", Special.STEPS)
class ListSites(Read[Sites], frozen=True):
    """It reads one row for each host."""

    name: str = ""  # Only the hosts whose names have this text count.
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100

    def run(self, reads: "Reads") -> Sites:
        return reads.sites(self.name, self.limit)


@TABLE.add("changes", Special.STEPS)
class ListChanges(Read[list[PageChange]], frozen=True):
    """Each page's latest change, the newest first. It reads only the rows that it gives."""

    name: str = ""  # Of a host.
    since: float | None = None  # In seconds since the epoch. Earlier changes are left out.
    after: str = ""  # The `place` of the last row so far.
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    added: bool | None = None  # True gives only the added pages, and False only the others.

    def run(self, reads: "Reads") -> list[PageChange]:
        return reads.changes(self.name, self.since or 0.0, self.after, self.limit, self.added)


@TABLE.add("urls", InTurn())
class ListUrls(Read[Rows[ListedUrl, str]], frozen=True):
    """The URLs that match, among a slice of the records. So a page may be empty, and yet not be the last."""

    name: str = ""  # Of a host.
    status: Status | None = None
    kind: str = ""  # A kind of `report`, or "searchable", "untried" or "retrying".
    after: str = ""
    partial: bool = False  # As in `ListHosts`.
    state: SearchState | None = None

    def run(self, reads: "Reads") -> Rows[ListedUrl, str]:
        return reads.browser.urls(self.name, self.status, self.state, self.kind, self.after)


@TABLE.add("inlink_count", ByUrl())
class CountInlinks(Read[int], frozen=True):
    """The count stops at `browse.MAX_INLINKS_COUNTED`."""

    url: str

    def run(self, reads: "Reads") -> int:
        return reads.browser.count_inlinks(self.url)


@TABLE.add("report", InTurn())
class GetReport(Read[Report], frozen=True):
    """The report on a slice of the records. `report.added_up` adds the slices up."""

    after: str = ""

    def run(self, reads: "Reads") -> Report:
        return reads.report(self.after)


@TABLE.add("search", Special.STEPS)
class Search(Read[Results], frozen=True):
    query: str
    limit: int = 10
    offset: int = 0
    exact: bool = False  # Every word is needed, as typed.
    counts: bool = False
    # Such as {"host": "example.org"}. They hold whatever the query says.
    filters: dict[str, str] = field(default_factory=dict)
    sections: bool = False  # Each hit has its section's Markdown.
    other_places: Annotated[int, Meta(ge=0, le=10)] = 0  # How many further sections a hit may name.
    fixed_filters: bool = False  # Whoever searches cannot change `filters`, so no note advises that.

    def run(self, reads: "Reads") -> Results:
        return self.run_with(reads.search_steps())

    def run_with(self, steps: Steps) -> Results:
        from crawlerd.search.query.pipeline import search

        detail = Detail(self.sections, self.other_places)
        return search(
            steps,
            self.query,
            self.limit,
            self.offset,
            self.exact,
            self.counts,
            self.filters,
            detail,
            self.fixed_filters,
        )


@TABLE.add("complete", Special.STEPS)
class Complete(Read[list[str]], frozen=True):
    """Whole queries that finish the last word of `query`, the likeliest first."""

    query: str
    limit: Annotated[int, Meta(ge=1, le=50)] = 8

    def run(self, reads: "Reads") -> list[str]:
        return self.run_with(reads.search_steps())

    def run_with(self, steps: Steps) -> list[str]:
        from crawlerd.search.query.vocabulary.spelling import complete

        return complete(steps, self.query, self.limit)


# The steps of a search, which a sharded crawl puts to each shard. `Steps` in search/query/steps.py describes them.


@TABLE.add("search_words", Special.ONE)
class LookUpWords(Read[Vocabulary], frozen=True):
    words: dict[Term, bool]
    passages: list[Term]
    query: str

    def run(self, reads: "Reads") -> Vocabulary:
        return reads.search_steps().look_up(self.words, self.passages, self.query)


@TABLE.add("search_endings", ToAll(routes.summed))
class FindEndings(Read[dict[str, int]], frozen=True):
    prefix: Term
    before: list[Term]

    def run(self, reads: "Reads") -> dict[str, int]:
        return reads.search_steps().endings(self.prefix, self.before)


@TABLE.add("search_spellings", ToAll(routes.united))
class FindSpellings(Read[dict[str, str]], frozen=True):
    terms: list[Term]

    def run(self, reads: "Reads") -> dict[str, str]:
        return reads.search_steps().spellings(self.terms)


@TABLE.add("search_pages", Special.ONE)
class FindPages(Read[Found], frozen=True):
    plan: Plan
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS)]
    counts: bool

    def run(self, reads: "Reads") -> Found:
        return reads.search_steps().find(self.plan, self.limit, self.counts)


@TABLE.add("search_url", ByUrl())
class FollowUrl(Read[str], frozen=True):
    url: str

    def run(self, reads: "Reads") -> str:
        return reads.search_steps().leads_to(self.url)


@TABLE.add("search_hits", Split("matches", routes.joined, lambda match: match.url))
class MakeHits(Read[list[Hit]], frozen=True):
    plan: Plan
    matches: list[Match]
    detail: Detail

    def run(self, reads: "Reads") -> list[Hit]:
        return reads.search_steps().hits(self.plan, self.matches, self.detail)


# Spelling and explaining URLs


@TABLE.add("spelling", ByUrl("text"))
class Spell(Read[str], frozen=True):
    """A URL or a host name as typed, turned into the form that the crawl stores."""

    text: str
    host: bool = False

    def run(self, reads: "Reads") -> str:
        return reads.spelling(self.text, self.host)


@TABLE.add("explain", Special.STEPS)
class Explain(Read[Explanation], frozen=True):
    url: str
    linkers: tuple[Linker, ...] = ()  # Pages that link to the URL, and that this store does not hold.

    def run(self, reads: "Reads") -> Explanation:
        return reads.explain(self.url, self.linkers)


@TABLE.add("linkers", Split("sources", routes.joined))
class GetLinkers(Read[list[Linker]], frozen=True):
    """What `explain` needs to know of these sources of links to a URL."""

    url: str
    sources: list[StoredUrl]

    def run(self, reads: "Reads") -> list[Linker]:
        return reads.linkers(self.url, self.sources)


# Exporting


@TABLE.add("export_cursor", ToAll("+".join, cursors=("since",)))
class GetExportCursor(Read[str], frozen=True):
    """Ask for the cursor before an export's first row. A `since` that is not this crawl's is refused."""

    since: str | None = None

    def run(self, reads: "Reads") -> str:
        return reads.exports.cursor(self.since)


@TABLE.add("export_purged", InTurn(cursors=("since",)))
class ExportPurged(Read[Rows[Row, str]], frozen=True):
    since: str
    hosts: tuple[str, ...] = ()
    after: str = ""

    def run(self, reads: "Reads") -> Rows[Row, str]:
        return reads.exports.purged(self.since, self.hosts, self.after)


@TABLE.add("export_pages", InTurn(cursors=("since", "until")))
class ExportPages(Read[Rows[Row, str]], frozen=True):
    since: str | None = None
    hosts: tuple[str, ...] = ()
    statuses: tuple[Status, ...] = ()
    text: bool = True
    after: str = ""
    markdown: bool = False
    until: str | None = None  # A cursor. Pages that have changed since then are left to the next export.
    sections: bool = False
    lists: bool = True  # If not, a page that is a list counts as deleted.
    diff: bool = False

    def run(self, reads: "Reads") -> Rows[Row, str]:
        return reads.exports.pages(self)


@TABLE.add("export_links", Special.STEPS)
class ExportLinks(Read[Rows[Row, str]], frozen=True):
    hosts: tuple[str, ...] = ()
    broken: bool = False
    after: str = ""

    def run(self, reads: "Reads") -> Rows[Row, str]:
        return reads.exports.links(self.hosts, self.broken, self.after)


@TABLE.add("link_faults", Split("urls", routes.united))
class GetLinkFaults(Read[dict[str, Row | None]], frozen=True):
    """For each URL, what `Exports.fault_of` says."""

    urls: list[StoredUrl]

    def run(self, reads: "Reads") -> dict[str, Row | None]:
        return {url: reads.exports.fault_of(url) for url in self.urls}


# Steering the crawl


@TABLE.add("inject", Special.STEPS)
class Inject(Write[Injected], frozen=True):
    """To send a long list in batches, give each batch the answer to the one before as `tally`."""

    seeds: list[Seed]
    mode: InjectMode = "keep"
    tally: Injected | None = None

    def run(self, writes: "Writes") -> Injected:
        return writes.inject(self.seeds, self.mode, self.tally or Injected())


@TABLE.add("freegen", Special.STEPS)
class Freegen(Write[Injected], frozen=True):
    seeds: list[Seed]
    tally: Injected | None = None

    def run(self, writes: "Writes") -> Injected:
        return writes.freegen(self.seeds, self.tally or Injected())


@TABLE.add("seed", ByUrl())
class GetSeed(Read[SeedRecord | None], frozen=True):
    url: str

    def run(self, reads: "Reads") -> SeedRecord | None:
        return reads.seed(self.url)


@TABLE.add("seeds", InTurn())
class ListSeeds(Read[Rows[SeedRecord, str]], frozen=True):
    after: str = ""

    def run(self, reads: "Reads") -> Rows[SeedRecord, str]:
        return reads.seeds(self.after)


@TABLE.add("remove_seeds", ToAll())
class RemoveSeeds(Write[None], frozen=True):
    """The `urls` set the scope no longer, and the scope loses the `marks`. seeds.py works out both."""

    urls: tuple[StoredUrl, ...]
    marks: tuple[str, ...]

    def run(self, writes: "Writes") -> None:
        writes.remove_seeds(self.urls, self.marks)


@TABLE.add("restore_scope", ToAll())
class RestoreScope(Write[None], frozen=True):
    marks: tuple[Annotated[str, Meta(pattern="^([hdm].|p.*/)")], ...]

    def run(self, writes: "Writes") -> None:
        writes.restore_scope(self.marks)


@TABLE.add("put_first", ToAll())
class PutFirst(Write[None], frozen=True):
    """Those of the `urls` that are due are fetched first. `with_sites`, a `crawl` then finishes their sites first."""

    urls: tuple[StoredUrl, ...]
    with_sites: bool = False

    def run(self, writes: "Writes") -> None:
        writes.put_first(self.urls, self.with_sites)


@TABLE.add("recrawl", InTurn())
class Recrawl(Write[Slice], frozen=True):
    """Makes due the `urls`, as the crawl spells them. Without any, a slice of the URLs that match both other fields."""

    urls: tuple[str, ...] = ()
    host: str | None = None
    pattern: str | None = None
    after: str = ""
    failing: bool = False  # Of all those, only the URLs that have failed, or whose server has.

    def run(self, writes: "Writes") -> Slice:
        return writes.recrawl(self.urls, self.host, self.pattern, self.after, self.failing)


@TABLE.add("host", ByHost("name"))
class SteerHost(Write[HostSettings], frozen=True):
    name: str
    paused: bool | None = None
    delay_s: Seconds | None = None
    default_delay: bool = False

    def run(self, writes: "Writes") -> HostSettings:
        return writes.steer_host(self.name, self.paused, self.delay_s, self.default_delay)


@TABLE.add("bans", ToAll(routes.distinct))
class ListBans(Read[list[Ban]], frozen=True):
    """Every shard is asked, in case one has missed a command."""

    def run(self, reads: "Reads") -> list[Ban]:
        return reads.bans()


@TABLE.add("covered", InTurn())
class PreviewBan(Read[Coverage], frozen=True):
    ban: Ban
    after: str = ""

    def run(self, reads: "Reads") -> Coverage:
        return reads.covered(self.ban, self.after)


@TABLE.add("needs", InTurn())
class ListNeeds(Read[Needs], frozen=True):
    ban: Ban
    duplicates: tuple[str, ...] = ()
    of_assets: bool = False  # Whether to read the assets, or the pages.
    after: str = ""

    def run(self, reads: "Reads") -> Needs:
        return reads.needs(self.ban, self.duplicates, self.of_assets, self.after)


@TABLE.add("ban", Special.STEPS)
class SetBan(Write[None], frozen=True):
    ban: Ban
    lifted: bool = False
    duplicates: tuple[str, ...] = ()  # For a purge: the duplicates and the assets that go with it.

    def run(self, writes: "Writes") -> None:
        writes.ban(self.ban, self.lifted, self.duplicates)


@TABLE.add("apply_pattern", InTurn())
class ApplyPattern(Write[Slice], frozen=True):
    """Judges again a slice of the records that match, without waiting for the background rescan."""

    pattern: str
    # The pass keeps its own place, so this only tells a sharded crawl which shard's turn it is.
    after: str = ""

    def run(self, writes: "Writes") -> Slice:
        return writes.apply_pattern(self.pattern)


@TABLE.add("rescan", InTurn())
class AdvanceRescan(Write[Slice], frozen=True):
    """Does a slice of any rescan that is under way, without waiting for the background to do it."""

    after: str = ""

    def run(self, writes: "Writes") -> Slice:
        return writes.advance_rescan()


# Looking after the crawl


@TABLE.add("verify", Special.STEPS)
class Verify(Read[Verification], frozen=True):
    def run(self, reads: "Reads") -> Verification:
        return reads.verify()


@TABLE.add("mend", Special.STEPS)
class Mend(Write[None], frozen=True):
    """Has these rewritten or rebuilt, by the running daemon or else by the next."""

    segments: tuple[str, ...] = ()
    linkdb: bool = False
    index: bool = False

    def run(self, writes: "Writes") -> None:
        writes.mend(self.segments, self.linkdb, self.index)


@TABLE.add("compact", ToAll())
class Compact(Job[None], frozen=True):
    """Begins a compaction. `KeepHouse` tells when it has ended."""

    keep_versions: Annotated[int, Meta(ge=1, le=MAX_VERSIONS)] | None = None

    async def run(self, jobs: "Jobs") -> None:
        await jobs.compact(self.keep_versions)


@TABLE.add("housekeeping", ToAll(routes.all_housekeeping))
class KeepHouse(Job[Housekeeping], frozen=True):
    """Does a slice of any compaction or purge, and tells whether those, the linkdb and the index are done."""

    async def run(self, jobs: "Jobs") -> Housekeeping:
        return await jobs.keep_house()


@TABLE.add("ingest", Split("captures", routes.summed, lambda capture: capture[0], is_normalised=False))
class Ingest(Job[dict[str, int]], frozen=True):
    """Takes in responses from a web archive, and counts what became of them."""

    captures: list[tuple[str, float, Response]]  # Each has its URL and its time.

    async def run(self, jobs: "Jobs") -> dict[str, int]:
        return await jobs.ingest(self.captures)


@TABLE.add("reparse", InTurn())
class Reparse(Job[Slice], frozen=True):
    after: str = ""

    async def run(self, jobs: "Jobs") -> Slice:
        return await jobs.reparse(self.after)


@TABLE.add("settle_ranks", Special.STEPS)
class SettleRanks(Job[RankProgress], frozen=True):
    """Does a slice of LinkRank."""

    async def run(self, jobs: "Jobs") -> RankProgress:
        return await jobs.settle_ranks()


# Snapshots, for `backup`


@TABLE.add("open_view", Special.ONE)
class OpenView(Read[str], frozen=True):
    """No segment is deleted until `CloseView`, or until the view has gone unused for two minutes."""

    def run(self, reads: "Reads") -> str:
        return reads.snapshots.open()


@TABLE.add("freeze_view", Special.ONE)
class FreezeView(Read[list[SegmentSummary]], frozen=True):
    """Fixes both databases as they are now, and lists the segments that go with them."""

    view: str

    def run(self, reads: "Reads") -> list[SegmentSummary]:
        return reads.snapshots.freeze(self.view)


@TABLE.add("touch_view", Special.ONE)
class TouchView(Read[None], frozen=True):
    view: str

    def run(self, reads: "Reads") -> None:
        reads.snapshots.touch(self.view)


@TABLE.add("view_rows", Special.ONE)
class ReadView(Read[list[tuple[bytes, bytes]]], frozen=True):
    view: str
    database: Database
    after: bytes = b""

    def run(self, reads: "Reads") -> list[tuple[bytes, bytes]]:
        return reads.snapshots.rows(self.view, self.database, self.after)


@TABLE.add("close_view", Special.ONE)
class CloseView(Read[None], frozen=True):
    view: str

    def run(self, reads: "Reads") -> None:
        reads.snapshots.close(self.view)

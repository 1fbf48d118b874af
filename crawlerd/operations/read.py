"""The work of the `Read` operations in table.py."""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from crawlerd.engine.stored_status import status_on_disk
from crawlerd.features.login import status as logins
from crawlerd.features.webhooks import status as webhooks
from crawlerd.features.webhooks.tables import stored_subscriptions
from crawlerd.model.errors import CrawlerdError, UsageError
from crawlerd.model.lifecycle import as_of
from crawlerd.model.records import CrawlDatum, Inlink, Page, Part, Status, rfc3339
from crawlerd.model.results import (
    Coverage,
    Explanation,
    HostSummary,
    Linker,
    Needs,
    PageChange,
    PageDiff,
    PageHistory,
    Rank,
    Record,
    Report,
    Row,
    Rows,
    SeedRecord,
    SegmentSummary,
    Sites,
    Verification,
)
from crawlerd.operations.browse import Browser, host_summary
from crawlerd.operations.explain.host_waits import HostWaits
from crawlerd.operations.explain.linkers import linkers_of
from crawlerd.operations.export import Contents, Exports, require_linkdb
from crawlerd.operations.history import page_diff, page_history
from crawlerd.operations.markdown import stored_parse
from crawlerd.operations.purged_assets import needs_in
from crawlerd.operations.recent import largest_sites, recent_changes
from crawlerd.operations.report import report_on
from crawlerd.operations.snapshots import Snapshots, summary_of
from crawlerd.operations.unfollowed import UnfollowedLinks
from crawlerd.plugins.loading import SEMANTIC_WRITER, Context
from crawlerd.plugins.parsers.markdown import markdown_of
from crawlerd.plugins.protocols.coding import MAX_DECODED_BYTES, CodingError, decode
from crawlerd.plugins.scoring.ledger import Ledger
from crawlerd.plugins.urls.bans import Ban, Bans
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.parts import host_of, path_of
from crawlerd.plugins.urls.ranges import around_bans
from crawlerd.plugins.urls.routes import route_of
from crawlerd.plugins.urls.seeds.lines import with_scheme
from crawlerd.search.semantic.extra import stored_backlog
from crawlerd.settings.file import flatten
from crawlerd.store import keys
from crawlerd.store.crawldb import Meta, decode_datum, decode_host
from crawlerd.store.ranks import Node, RankState, saved_node, saved_nodes, saved_state
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store
from crawlerd.store.tables import group_members, rejection_summary

if TYPE_CHECKING:
    from crawlerd.plugins.urls.rules import UrlRules
    from crawlerd.search.query.local import LocalSteps

PAGE_ROWS = 2000
_PREVIEWED_RECORDS = 50_000
_EXAMPLES = 10


class Reads:
    """Reads what is committed, so any thread may call it. Long lists come a page at a time."""

    def __init__(self, store: Store, context: Callable[[], Context]) -> None:
        self.exports = Exports(store, context)
        self.browser = Browser(store, context)
        self.snapshots = Snapshots(store)
        self._store = store
        self._context = context
        self._rules: tuple[Context, UrlRules] | None = None
        self._search_steps: LocalSteps | None = None

    def keeping_open(self) -> AbstractContextManager[None]:
        """Read inside this block while an engine runs, so that it does not reopen the databases meanwhile."""
        return self._store.reading()

    def has_record(self, is_wanted: Callable[[str, CrawlDatum], bool]) -> bool:
        return any(is_wanted(url, datum) for url, datum in self._store.crawldb.items())

    def meta(self) -> Meta:
        return self._store.meta()

    def status(self) -> Row:
        meta = self._store.meta()
        summaries = {name: rejection_summary(self._store.crawldb, name) for name in meta.cursors}
        index = {name: summary for name, summary in summaries.items() if summary}
        if backlog := stored_backlog(self._context().settings, self._store.directory.vectors):
            index[SEMANTIC_WRITER] = {"backlog": backlog}
        privacy = self._store.indexed_privacy(self._context().settings)
        return (
            status_on_disk(meta, self._store.crawldb, self._context().now())
            | logins.status(self._store.directory.path, self._context().settings)
            | webhooks.status_of(each.status() for each in stored_subscriptions(self._store.crawldb))
            | ({"index": index} if index else {})
            | ({"public_search": privacy.doubt_in_words()} if privacy and privacy.has_doubt else {})
        )

    def settings(self) -> Row:
        return dict(flatten(self._context().settings))

    def record(self, url: str) -> Record | None:
        url = self._spelling(url)
        datum = self._store.crawldb.get(url)
        return None if datum is None else self._records([(url, datum)])[0]

    def records(self, after: str = "", status: Status | None = None) -> Rows[Record, str]:
        page = list(islice(self._store.crawldb.items(after), PAGE_ROWS))
        records = self._records([(url, datum) for url, datum in page if status in (None, datum.status)])
        return Rows(records, _last_key(page))

    def seed(self, url: str) -> SeedRecord | None:
        url = self._spelling(url)
        datum = self._store.crawldb.get(url)
        return _seed_record(url, datum) if datum and (datum.seed or datum.sets_scope) else None

    def seeds(self, after: str) -> Rows[SeedRecord, str]:
        page = list(islice(self._store.crawldb.items(after), PAGE_ROWS))
        rows = [_seed_record(url, datum) for url, datum in page if datum.seed or datum.sets_scope]
        return Rows(rows, _last_key(page))

    def page(self, url: str, markdown: bool, sections: bool) -> Row | None:
        return self.exports.page(self._spelling(url), Contents(True, markdown, sections))

    def history(self, url: str, limit: int) -> PageHistory:
        return page_history(self._store, self._spelling(url), limit)

    def diff(self, url: str, old: int | None, new: int | None) -> PageDiff:
        return page_diff(self._store, self._spelling(url), old, new)

    def inlinks(self, url: str, after: Inlink | None = None) -> Rows[Inlink, Inlink]:
        require_linkdb(self._store)
        links = list(islice(self._store.linkdb.inlinks(self._spelling(url), after), PAGE_ROWS))
        return Rows(links, links[-1] if len(links) == PAGE_ROWS else None)

    def segments(self) -> list[SegmentSummary]:
        return [summary_of(info) for info in self._store.crawldb.segments().values()]

    def hosts(self, after: str = "") -> Rows[HostSummary, str]:
        page = list(islice(self._store.crawldb.scan(keys.HOST, after), PAGE_ROWS))
        return Rows([host_summary(name, decode_host(value)) for name, value in page], _last_key(page))

    def sites(self, containing: str, limit: int) -> Sites:
        return largest_sites(self._store, containing, limit)

    def changes(
        self, host: str, since: float, after: str, limit: int, added: bool | None
    ) -> list[PageChange]:
        return recent_changes(self._store, host, since, after, limit, added)

    def report(self, after: str) -> Report:
        now = self._context().now()
        crawldb = self._store.crawldb
        records = ((url, as_of(datum, now)) for url, datum in crawldb.items(after))
        # Links to the hosts that the crawl has never asked are no lack: nearly every page has some.
        linked = self._store.linkdb.targets(after, cache(lambda host: crawldb.host(host).requested > 0))
        unfollowed = UnfollowedLinks(self._store, self._context())
        return report_on(records, linked, HostWaits(crawldb), unfollowed)

    def bans(self) -> list[Ban]:
        return self._store.crawldb.bans()

    def covered(self, ban: Ban, after: str = "") -> Coverage:
        bans = Bans([replace(ban, erases=True)])
        crawldb = self._store.crawldb
        urls = []
        stored = 0
        duplicates: list[str] = []
        last = None
        for number, url in enumerate(around_bans(crawldb.urls_from, [ban], after), 1):
            if bans.erases(url) and (datum := crawldb.get(url)):
                urls.append(url)
                if datum.response is not None:
                    stored += 1
                duplicates += [each for each in self._copies(url, datum, ban) if not bans.erases(each)]
            if number == _PREVIEWED_RECORDS:
                last = url
                break
        return Coverage(len(urls), stored, urls[:_EXAMPLES], list(dict.fromkeys(duplicates)), last)

    def needs(self, ban: Ban, duplicates: Sequence[str], of_assets: bool, after: str) -> Needs:
        return needs_in(self._store, ban, duplicates, of_assets, after)

    def _copies(self, url: str, datum: CrawlDatum, ban: Ban) -> Iterator[str]:
        """The URLs that a purge of this record erases with it."""
        crawldb = self._store.crawldb
        page = datum.page
        # A host or a pattern that covers only some copies of a page leaves the original alone.
        if page is None or not page.text_digest or (ban.kind != "url" and datum.duplicate_of):
            return
        for member in group_members(crawldb, datum.group):
            record = crawldb.get(member)
            if record and record.page:
                is_proved = not (page.is_outdated or record.page.is_outdated)
                if is_proved or _is_copy(url, page, member, record.page):
                    yield member
        if ban.kind == "url":
            # A copy that is excluded, gone or noindex is in no group of duplicates, but it can come back.
            for other_url, other in self._pages_like(page):
                if _is_copy(url, page, other_url, other):
                    yield other_url

    def _pages_like(self, page: Page) -> Iterator[tuple[str, Page]]:
        """The stored pages that share a digest with this one."""
        text_digest = page.text_digest.encode()
        payload_digest = page.payload_digest.encode()
        for url, record in self._store.crawldb.scan(keys.RECORD):
            if (text_digest in record or payload_digest in record) and (other := decode_datum(record).page):
                yield url, other

    def verify(self) -> Verification:
        from crawlerd.maintenance.verify.run import verify

        return msgspec.convert(verify(self._store, self._context()).row(), Verification)

    def part(self, url: str, part: Part) -> Row:
        url = self._spelling(url)
        datum = self._store.crawldb.get(url)
        if datum is None:
            raise CrawlerdError(f"{url} is not in the crawl")
        with self._store.segment_reader() as reader:
            row = _part(reader, url, datum, part)
        if row is None:
            why = f": {datum.reason}" if datum.reason else ""
            raise CrawlerdError(f"no {part} is stored for {url}, which is {datum.status}{why}")
        return {"url": url} | row

    def markdown(self, url: str) -> str:
        url = self._spelling(url)
        datum = self._store.crawldb.get(url)
        if datum is None:
            raise CrawlerdError(f"{url} is not in the crawl")
        if datum.page is None:
            raise CrawlerdError(f"no page is stored for {url}, which is {datum.status}")
        with self._store.segment_reader() as reader:
            return markdown_of(stored_parse(datum.page, reader, self._context()))

    def ranks(self, after: str = "") -> Rows[Rank, str]:
        state = self._rank_state()
        page = list(islice(saved_nodes(self._store.linkdb, after), PAGE_ROWS))
        ranks = [
            Rank(url, state.rank(node), node.inlinks, node.outlinks)
            for url, node in page
            if (node.inlinks or node.outlinks) and self._store.holds(url)
        ]
        return Rows(ranks, _last_key(page))

    def explain(self, url: str, linkers: tuple[Linker, ...] = ()) -> Explanation:
        from crawlerd.operations.explain.url import Explainer

        explanation = Explainer(self._store, self._context()).explain(self._spelling(url), linkers)
        return replace(explanation, record=self.record(explanation.url))

    def linkers(self, url: str, sources: list[str]) -> list[Linker]:
        return linkers_of(self._store, url, sources)

    def spelling(self, text: str, host: bool = False) -> str:
        typed_url = f"http://{text}" if host and "://" not in text else text
        try:
            url = self._spelling(typed_url)
            return host_of(resolve(url)) if host else resolve(url) + route_of(url)
        except (ValueError, IndexError):
            raise UsageError(f"{text!r} is not a {'host name' if host else 'URL'}") from None

    def search_steps(self) -> "LocalSteps":
        from crawlerd.search.query.local import LocalSteps

        context = self._context()
        if self._search_steps is None or self._search_steps.context is not context:
            self._search_steps = LocalSteps(self._store, context, self._spelling)
        return self._search_steps

    def _rank_state(self) -> RankState:
        """A rank depends on the size of the whole graph, which includes the pages that peers hold."""
        state = saved_state(self._store.linkdb)
        if identity := self._store.identity:
            peers = enumerate(self._store.meta().peer_cursors)
            state.nodes += sum(peer.rank_nodes for index, peer in peers if index != identity.index)
        return state

    def _records(self, page: list[tuple[str, CrawlDatum]]) -> list[Record]:
        ledger = Ledger(self._store.meta().scoring.get("opic", {}))
        ranks = self._rank_state()
        return [
            Record(
                url=url,
                status=datum.status,
                score=ledger.present_score(datum),
                depth=datum.depth,
                http_status=datum.http_status or None,
                reason=datum.reason or None,
                retries=datum.retries,
                fetched_at=rfc3339(datum.fetched_at),
                due_at=rfc3339(datum.due_at),
                interval_s=datum.interval_s or datum.seed_interval_s or None,
                signature=datum.page.signature if datum.page else None,
                metadata=datum.metadata,
                role=datum.role,
                rank=ranks.rank(saved_node(self._store.linkdb, url) or Node()) if ranks.nodes else None,
            )
            for url, datum in page
        ]

    def _spelling(self, text: str) -> str:
        """The form in which the crawl stores a URL that a person has typed."""
        if self._store.crawldb.get(text) is not None:
            return text
        from crawlerd.plugins.urls.rules import UrlRules

        context = self._context()
        if self._rules is None or self._rules[0] is not context:
            self._rules = context, UrlRules(context, None)
        try:
            url = self._rules[1].normalise_with_route(with_scheme(text) or text)
        except ValueError:
            return text
        secure = url.replace("http://", "https://", 1)
        return secure if "://" not in text and self._store.crawldb.get(secure) else url


def _seed_record(url: str, datum: CrawlDatum) -> SeedRecord:
    moved_to = datum.moved_to if datum.status is not Status.REDIR_TEMP else ""
    return SeedRecord(url, datum.seed, datum.status, moved_to or None)


def _last_key(page: Sequence[tuple[str, object]]) -> str | None:
    """Where a list goes on after a full page."""
    return page[-1][0] if len(page) == PAGE_ROWS else None


def _part(reader: SegmentReader, url: str, datum: CrawlDatum, part: Part) -> Row | None:
    page = datum.page
    if part is Part.CONTENT:
        if (ref := page.content if page else datum.response) is None:
            return None
        response = reader.response(ref)
        try:
            body = decode(
                response.body, response.headers.get("content-encoding", ""), MAX_DECODED_BYTES, whole=False
            )
        except CodingError as error:
            raise CrawlerdError(f"the body of {url} is stored, but {error}") from None
        return {
            "http_status": response.status,
            "headers": response.headers,
            "base64": base64.b64encode(body).decode(),
        }
    if part is Part.PARSE_TEXT:
        return {"text": reader.parse(page).text} if page else None
    if part is Part.PARSE_DATA:
        return reader.lines(part, page.parse_data)[0] if page else None
    lines = reader.lines(part, getattr(datum.visit, part)) if datum.visit else []
    return next((line for line in reversed(lines) if line["url"] == url), None)


def _is_copy(url: str, page: Page, other_url: str, other: Page) -> bool:
    """Until both pages have been parsed by this release, the only proof is the same body in the same folder."""
    if not (page.is_outdated or other.is_outdated):
        return page.text_digest == other.text_digest
    has_same_body = page.payload_digest == other.payload_digest and page.dom_digest == other.dom_digest
    return has_same_body and _folder_of(url) == _folder_of(other_url)


def _folder_of(url: str) -> str:
    return path_of(url).partition("?")[0].rpartition("/")[0]

"""The operations that only read. Each public method is `GET /NAME` on the control socket.

They read what is committed, from any thread. Long lists come a page at a time.
"""

from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from crawlerd.errors import CrawlerdError, UsageError
from crawlerd.model import CrawlDatum, Inlink, Part, Status, rfc3339
from crawlerd.operations import export
from crawlerd.operations.linkers import Linker, linkers_of
from crawlerd.plugins import Context
from crawlerd.protocols.coding import MAX_DECODED_BYTES, CodingError, decode
from crawlerd.scoring.ledger import Ledger
from crawlerd.store.crawldb import Meta
from crawlerd.store.ranks import Node, RankState, saved_node, saved_nodes, saved_state
from crawlerd.store.rejections import Rejections
from crawlerd.store.segments import SegmentReader
from crawlerd.store.store import Store
from crawlerd.urls.normalise import resolve
from crawlerd.urls.parts import host_of
from crawlerd.urls.seed_lines import with_scheme

if TYPE_CHECKING:
    from crawlerd.index.search import Results, Search
    from crawlerd.urls.rules import UrlRules

PAGE_ROWS = 2000
Row = dict[str, Any]


def stored_status(meta: Meta) -> Row:
    return {
        "state": "stopped",
        "urls": sum(meta.by_status.values()),
        "by_status": {status.value: meta.by_status[status] for status in Status if status in meta.by_status},
        "pages_per_s": 0.0,
        "bytes_per_s": 0.0,
        "visits": meta.visits,
        "reviewing": meta.review is not None,
        "compacting": bool(meta.compaction or meta.purge),
    } | mail_status(meta)


def mail_status(meta: Meta) -> Row:
    counts = {
        "waiting": sum(box.sent - box.taken for box in meta.mail),
        "sent": sum(box.sent for box in meta.mail),
        "sent_bytes": sum(box.sent_bytes for box in meta.mail),
    }
    return {"mail": counts} if meta.mail else {}


def record_row(url: str, datum: CrawlDatum, ledger: Ledger) -> Row:
    return {
        "url": url,
        "status": datum.status.value,
        "score": ledger.present_score(datum),
        "depth": datum.depth,
        "http_status": datum.http_status or None,
        "reason": datum.reason or None,
        "retries": datum.retries,
        "fetched_at": rfc3339(datum.fetched_at),
        "due_at": rfc3339(datum.due_at),
        "interval_s": datum.interval_s or datum.seed_interval_s or None,
        "signature": datum.page.signature if datum.page else None,
        "metadata": datum.metadata,
    }


class Reads:
    def __init__(self, store: Store, context: Callable[[], Context]) -> None:
        self._store, self._context = store, context
        self._rules: tuple[Context, UrlRules] | None = None

    def status(self) -> Row:
        meta = self._store.meta()
        summaries = {name: Rejections(name).load(self._store.crawldb).summary for name in meta.cursors}
        rejecting = {name: summary for name, summary in summaries.items() if summary}
        return stored_status(meta) | ({"index": rejecting} if rejecting else {})

    def record(self, url: str) -> Row | None:
        url = self._spelling(url)
        datum = self._store.crawldb.get(url)
        return None if datum is None else self._rows([(url, datum)])[0]

    def records(self, after: str = "", status: Status | None = None) -> Row:
        """Give `after` from the answer to get the next page; it is null on the last."""
        page = list(islice(self._store.crawldb.items(after), PAGE_ROWS))
        rows = self._rows([(url, datum) for url, datum in page if status in (None, datum.status)])
        return {"rows": rows, "after": page[-1][0] if len(page) == PAGE_ROWS else None}

    def _need_linkdb(self) -> None:
        meta, progress = self._store.meta(), self._store.linkdb.progress()
        if meta.feed_tail and (progress.crawl_id != meta.crawl_id or progress.walk_after is not None):
            raise CrawlerdError(
                "the linkdb is not built yet; `crawlerd rebuild linkdb` or a running daemon does that"
            )

    def inlinks(self, url: str, after: Inlink | None = None) -> Row:
        self._need_linkdb()
        rows = list(islice(self._store.linkdb.inlinks(self._spelling(url), after), PAGE_ROWS))
        return {"rows": rows, "after": rows[-1] if len(rows) == PAGE_ROWS else None}

    def export_cursor(self, since: str | None = None) -> str:
        """Ask for it before an export's first row. Refuses a `since` that is not this crawl's."""
        meta = self._store.meta()
        if since is not None:
            export.seq_of(since, meta)
        return export.cursor_of(meta)

    def export_purged(self, since: str, hosts: tuple[str, ...] = (), after: str = "") -> Row:
        return export.purged(self._store.crawldb, export.seq_of(since, self._store.meta()), hosts, after)

    def export_pages(
        self,
        since: str | None = None,
        hosts: tuple[str, ...] = (),
        statuses: tuple[Status, ...] = (),
        text: bool = True,
        after: str = "",
    ) -> Row:
        meta = self._store.meta()
        seq = None if since is None else export.seq_of(since, meta)
        if seq == meta.feed_head:
            return {"rows": [], "after": None}
        return export.pages(self._store, seq, hosts, statuses, text, after)

    def export_links(self, hosts: tuple[str, ...] = (), broken: bool = False, after: str = "") -> Row:
        self._need_linkdb()
        return export.links(self._store, hosts, broken, after)

    def segments(self) -> list[Row]:
        return [
            {"name": info.name, "opened_at": rfc3339(info.opened_at), "visits": info.visits}
            | {"bytes": sum(info.lengths.values()), "parts": info.lengths}
            for info in self._store.crawldb.segments().values()
        ]

    def part(self, url: str, part: Part) -> Row:
        """One page's latest record in a part. A body is `base64` in JSON."""
        url = self._spelling(url)
        datum = self._store.crawldb.get(url)
        if datum is None:
            raise CrawlerdError(f"{url} is not in the crawl")
        with closing(SegmentReader(self._store.directory.segments)) as reader:
            row = _part(reader, url, datum, part)
        if row is None:
            why = f": {datum.reason}" if datum.reason else ""
            raise CrawlerdError(f"no {part} is stored for {url}, which is {datum.status}{why}")
        return {"url": url} | row

    def ranks(self, after: str = "") -> Row:
        state = self._rank_state()
        page = list(islice(saved_nodes(self._store.linkdb, after), PAGE_ROWS))
        rows = [
            {"url": url, "rank": state.rank(node), "inlinks": node.inlinks, "outlinks": node.outlinks}
            for url, node in page
            if (node.inlinks or node.outlinks) and self._store.holds(url)
        ]
        return {"rows": rows, "after": page[-1][0] if len(page) == PAGE_ROWS else None}

    def explain(self, url: str, linkers: tuple[Linker, ...] = ()) -> Row:
        """`linkers` are those that other shards have answered with."""
        from crawlerd.operations.explain import Explainer

        row = Explainer(self._store, self._context()).explain(self._spelling(url), linkers)
        return row | {"record": self.record(row["url"])}

    def linkers(self, url: str, sources: list[str]) -> list[Linker]:
        return linkers_of(self._store, url, sources)

    def link_faults(self, urls: list[str]) -> list[Row | None]:
        return [export.fault_of(self._store, url) for url in urls]

    def spelling(self, text: str, host: bool = False) -> str:
        """A URL or a host as typed, as the crawl spells it."""
        try:
            url = resolve(self._spelling(text if "://" in text or not host else f"http://{text}"))
            return host_of(url) if host else url
        except (ValueError, IndexError):
            raise UsageError(f"{text!r} is not a {'host name' if host else 'URL'}") from None

    def mailboxes(self) -> list[Row]:
        return list(map(asdict, self._store.meta().mail))

    def search(self, query: str, limit: int = 10, offset: int = 0) -> Any:
        results: Results = self._search.search(query, limit, offset)
        return results

    @cached_property
    def _search(self) -> "Search":
        from crawlerd.index.search import Search

        return Search(self._store)

    def _rank_state(self) -> RankState:
        """A rank depends on the size of the whole graph, of which a shard has a part."""
        state, card = saved_state(self._store.linkdb), self._store.identity
        boxes = enumerate(self._store.meta().mail)
        state.nodes += sum(box.rank_nodes for shard, box in boxes if card and shard != card.index)
        return state

    def _rows(self, records: list[tuple[str, CrawlDatum]]) -> list[Row]:
        ledger = Ledger(self._store.meta().scoring.get("opic", {}))
        rows = [record_row(url, datum, ledger) for url, datum in records]
        state = self._rank_state()
        for row in rows if state.nodes else ():
            row["rank"] = state.rank(saved_node(self._store.linkdb, row["url"]) or Node())
        return rows

    def _spelling(self, text: str) -> str:
        """A URL as typed, as the crawl spells it."""
        if self._store.crawldb.get(text) is not None:
            return text
        from crawlerd.urls.rules import UrlRules

        context = self._context()
        if self._rules is None or self._rules[0] is not context:
            self._rules = context, UrlRules(context, None)
        try:
            url = self._rules[1].normalise(with_scheme(text) or text)
        except ValueError:
            return text
        secure = url.replace("http://", "https://", 1)
        return secure if "://" not in text and self._store.crawldb.get(secure) else url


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
        return {"http_status": response.status, "headers": response.headers, "base64": body}
    if part is Part.PARSE_TEXT:
        return {"text": reader.parse_text(page)} if page else None
    if part is Part.PARSE_DATA:
        return reader.lines(part, page.parse_data)[0] if page else None
    lines = reader.lines(part, getattr(datum.visit, part)) if datum.visit else []
    return next((line for line in reversed(lines) if line["url"] == url), None)

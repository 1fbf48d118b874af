"""`open_crawl`: reading and steering a crawl, whether or not a daemon runs."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, ItemsView, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from crawlerd.api.arguments import PathName, Seeds, crawl_directory, seed_sources
from crawlerd.api.client import Client
from crawlerd.api.crawling import wait_until_stopped
from crawlerd.api.pages import Changes, CrawledPage, NoPage, page_from
from crawlerd.model.records import Inlink, Part
from crawlerd.model.results import Answer, Hit, PageDiff, PageVersion, Record, Results
from crawlerd.operations import procedures
from crawlerd.operations.base import Call, Operation
from crawlerd.operations.seeding import inject_sources
from crawlerd.operations.table import (
    ExportPages,
    GetDiff,
    GetHistory,
    GetPage,
    GetRecord,
    GetStatus,
    ListInlinks,
    ListRecords,
    ListSegments,
    Search,
)
from crawlerd.plugins.protocols.coding import MAX_DECODED_BYTES, CodingError, decode
from crawlerd.store.directory import CrawlDirectory
from crawlerd.store.lasting_settings import SettingsSource
from crawlerd.store.segments import SegmentInfo, SegmentReader

log = logging.getLogger("crawlerd.api")
R = TypeVar("R")
T = TypeVar("T")


class StoredResponse(Answer, frozen=True):
    http_status: int
    headers: dict[str, str]
    body: bytes  # Without content coding, unless that is damaged. Empty for a revisit.
    revisit: bool


class CrawlDbView(Mapping[str, Record]):
    def __init__(self, client: Client) -> None:
        self._client = client

    def __getitem__(self, url: str) -> Record:
        record = self._client.call(GetRecord(url)) if isinstance(url, str) else None
        if record is None:
            raise KeyError(url)
        return record

    def __len__(self) -> int:
        return int(self._client.call(GetStatus())["urls"])

    def __iter__(self) -> Iterator[str]:
        return (record.url for record in self._client.pages(ListRecords()))

    def items(self) -> ItemsView[str, Record]:
        client = self._client

        class Paged(ItemsView[str, Record]):
            def __iter__(self) -> Iterator[tuple[str, Record]]:
                return ((record.url, record) for record in client.pages(ListRecords()))

        return Paged(self)


class LinkDbView:
    def __init__(self, client: Client) -> None:
        self._client = client

    def inlinks(self, url: str) -> list[Inlink]:
        return list(self._client.pages(ListInlinks(url)))


class Segment:
    """Each part is an iterator of (URL, value). It covers what was committed when the segments were listed."""

    def __init__(self, root: Path, info: SegmentInfo) -> None:
        self.name = info.name
        self._root = root
        self._info = info

    def __repr__(self) -> str:
        return f"Segment({self.name!r})"

    @property
    def content(self) -> Iterator[tuple[str, StoredResponse]]:
        with closing(SegmentReader(self._root)) as reader:
            for ref in reader.frames(self._info, Part.CONTENT):
                fields, response = reader.record(ref)
                if response is not None:
                    try:
                        body = decode(
                            response.body,
                            response.headers.get("content-encoding", ""),
                            MAX_DECODED_BYTES,
                            False,
                        )
                    except CodingError:
                        body = response.body
                    revisit = fields["WARC-Type"] == "revisit"
                    yield (
                        fields["WARC-Target-URI"],
                        StoredResponse(response.status, response.headers, body, revisit),
                    )

    @property
    def crawl_generate(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.CRAWL_GENERATE)

    @property
    def crawl_fetch(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.CRAWL_FETCH)

    @property
    def crawl_parse(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.CRAWL_PARSE)

    @property
    def parse_data(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return self._lines(Part.PARSE_DATA)

    @property
    def parse_text(self) -> Iterator[tuple[str, str]]:
        return ((url, line["text"]) for url, line in self._lines(Part.PARSE_TEXT))

    def _lines(self, part: Part) -> Iterator[tuple[str, dict[str, Any]]]:
        with closing(SegmentReader(self._root)) as reader:
            for ref in reader.frames(self._info, part):
                for line in reader.lines(part, ref):
                    yield line["url"], line


class Crawl:
    """An open crawl. Use it from one thread at a time."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.crawldb = CrawlDbView(client)
        self.linkdb = LinkDbView(client)

    @property
    def segments(self) -> list[Segment]:
        rows = self._client.call(ListSegments())
        folders = self._client.folders()
        return [
            Segment(
                CrawlDirectory(folders[row.shard or 0]).segments,
                SegmentInfo(row.name, 0.0, row.parts),
            )
            for row in rows
        ]

    def search(
        self, query: str, limit: int = 10, *, exact: bool = False, sections: bool = False
    ) -> list[Hit]:
        """With `sections`, each hit has the Markdown of its section."""
        return self.results(query, limit, exact=exact, sections=sections).hits

    def results(
        self,
        query: str,
        limit: int = 10,
        *,
        offset: int = 0,
        exact: bool = False,
        counts: bool = False,
        sections: bool = False,
    ) -> Results:
        """The hits of `search`, with their total and what was corrected or excluded."""
        return self._client.call(Search(query, limit, offset, exact, counts, sections=sections))

    def page(self, url: str, *, markdown: bool = True, sections: bool = False) -> CrawledPage:
        """The URL's present page, even if that is a duplicate or `noindex`. Raises NoPage if it has none."""
        row = self._client.call(GetPage(url, markdown, sections))
        if row is None:
            raise NoPage(f"{url} is not in the crawl")
        if "text" not in row:
            why = f": {row['reason']}" if row["reason"] else ""
            raise NoPage(f"there is no page for {row['url']}, which is {row['status']}{why}")
        return page_from(row)

    def changes(
        self,
        since: str | None = None,
        *,
        markdown: bool = True,
        sections: bool = False,
        lists: bool = True,
        diff: bool = False,
    ) -> Changes:
        """What is new, changed or deleted since a cursor, or without one every searchable page."""
        if since is not None:
            since = since.strip()  # The file of `export --cursor-file` has a line end.
        return Changes(
            self._client, ExportPages(since, markdown=markdown, sections=sections, lists=lists, diff=diff)
        )

    def history(self, url: str, limit: int = 100) -> list[PageVersion]:
        """The page's latest versions, the oldest first. Raises CrawlerdError if the URL has never been a page."""
        return self._client.call(GetHistory(url, limit)).versions

    def diff(self, url: str, old: int | None = None, new: int | None = None) -> PageDiff:
        """The page's last change, or what differs between two versions that `history` has numbered."""
        return self._client.call(GetDiff(url, old, new))

    def inject(self, seeds: Seeds) -> dict[str, int]:
        """Adds seeds: URLs, and paths of seed lists. Returns the counts of `inject --json`, and logs each bad seed."""
        sources = seed_sources(seeds)
        if not sources:
            return {"added": 0, "updated": 0, "known": 0, "repeated": 0, "bad": 0}
        return self._run(lambda call: inject_sources(sources, "keep", call, log.warning))

    def recrawl(
        self, urls: str | Iterable[str] | None = None, *, host: str | None = None, pattern: str | None = None
    ) -> dict[str, int]:
        """Makes known pages due now, or all without arguments. Returns the counts of `recrawl --json`."""
        named = [urls] if isinstance(urls, str) else list(urls or ())
        if urls is not None and not named and host is None and pattern is None:
            return {"due": 0, "left_out": 0}  # A list that happens to be empty must not mean every page.
        return dict(self._run(lambda call: procedures.recrawl(call, named, host, pattern)))

    def _run(self, task: Callable[[Call], Coroutine[Any, Any, T]]) -> T:
        """The task gets a thread of its own, because the caller's may be running an event loop already."""

        async def call(operation: Operation[R], /) -> R:
            return self._client.call(operation)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, task(call)).result()

    def status(self) -> dict[str, Any]:
        return self._client.call(GetStatus())

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> "Crawl":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def open_crawl(path: PathName = "crawl") -> Crawl:
    """Open a crawl directory, beside its daemon if it has one.

    If it has none, the directory stays locked until the crawl is closed.
    """
    directory = crawl_directory(path)
    wait_until_stopped(directory)
    crawl = Crawl(Client(SettingsSource(directory)))
    crawl.status()
    return crawl

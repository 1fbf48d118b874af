"""The four tools. Their docstrings and the descriptions of their arguments are what a model reads."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, TypeVar

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from crawlerd.api.client import Client
from crawlerd.api.mcp.answers import (
    MAX_BYTES,
    NOTE_BYTES,
    ChangeRow,
    ChangesAnswer,
    FetchAnswer,
    SearchAnswer,
    SectionHit,
    SiteRow,
    SitesAnswer,
    clipped,
    clipped_headings,
    fitting_chars,
    largest_fitting,
)
from crawlerd.api.mcp.fetching import fetch_part
from crawlerd.api.mcp.reader import CrawlReader
from crawlerd.api.search_notes import notes_on
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.results import Hit, PageChange, Sites
from crawlerd.operations.table import GetHost, ListChanges, ListSites, Search, Spell
from crawlerd.store.directory import Locked

R = TypeVar("R")
_MIN_MARKDOWN_BYTES = 300  # Rather than give a hit less than this, the last hits are left out.
_MAX_NOTES = 6
_MAX_ERROR_BYTES = 2000


class Tools:
    """The SDK calls each method on a thread of its own."""

    def __init__(self, reader: CrawlReader) -> None:
        self._reader = reader

    def search(
        self,
        query: Annotated[str, Field(max_length=2000, description="A question, a few words or a name.")],
        limit: Annotated[int, Field(ge=1, description="How many hits, up to 20.")] = 5,
        offset: Annotated[int, Field(ge=0, description="How many hits to skip.")] = 0,
        host: Annotated[str | None, Field(description="Only this host and its subdomains.")] = None,
        url: Annotated[str | None, Field(description="Only URLs that start so, such as /docs/.")] = None,
        lang: Annotated[str | None, Field(description="Only this language, such as en.")] = None,
        type: Annotated[str | None, Field(description="Only this file type, such as pdf.")] = None,
        after: Annotated[
            str | None, Field(description="Only pages dated from then, such as 2026-03.")
        ] = None,
    ) -> SearchAnswer:
        """Search the crawled sites. Each hit is the best section of a page, with its link, headings and Markdown.

        Plain questions work, and so do names such as os.path.join. The query may have "phrases", OR and -word.
        The more hits you ask for, the shorter each is cut. Give a hit's link to fetch to read all of the section,
        or its url to read the page.
        """
        given = {"host": host, "url": url, "lang": lang, "type": type, "after": after}
        filters = {name: value for name, value in given.items() if value}
        search = Search(query, min(limit, 20), offset, filters=filters, sections=True)
        results = self._read(lambda client: client.call(search), searches=True)
        notes = [clipped(note, NOTE_BYTES) for note in notes_on(results)[:_MAX_NOTES]]
        if not (results.total or results.notes):
            notes.append("Try other words, or call sites to see what the crawl covers.")

        def answer_with(count: int, markdown_bytes: int) -> SearchAnswer:
            hits = [_section_hit(hit, markdown_bytes) for hit in results.hits[:count]]
            next_offset = offset + count if hits and offset + count < results.total else None
            return SearchAnswer(total=results.total, notes=notes, hits=hits, next_offset=next_offset)

        shortest = largest_fitting(
            lambda count: answer_with(count, _MIN_MARKDOWN_BYTES), 1, len(results.hits)
        )
        count = len(shortest.hits)
        return largest_fitting(lambda size: answer_with(count, size), _MIN_MARKDOWN_BYTES, MAX_BYTES)

    def fetch(
        self,
        url: Annotated[str, Field(description="A page's URL, or a link with the #fragment of a section.")],
        part: Annotated[int, Field(ge=1, description="Which part of a long text, from 1.")] = 1,
    ) -> FetchAnswer:
        """Read a stored page as Markdown. With a #fragment, read only that section and its subsections.

        A long text comes in parts: while next_part is not null, call again with the same url and that part.
        This reads the crawl's own copy and never the web, so it knows only the pages that were crawled.
        """
        return self._read(lambda client: fetch_part(client, url, part))

    def sites(
        self,
        host: Annotated[str | None, Field(description="Only hosts whose names contain this text.")] = None,
        limit: Annotated[int, Field(ge=1, description="How many hosts, up to 100.")] = 50,
    ) -> SitesAnswer:
        """List the hosts that can be searched, the largest first, with their pages and when they were last fetched.

        Call this to learn what the crawl covers, or which host to narrow a search to.
        """

        def read(client: Client) -> Sites:
            text = (host or "").strip().lower()
            is_plain = text.isascii() and "/" not in text and ":" not in text
            return client.call(
                ListSites(text if is_plain else client.call(Spell(text, host=True)), min(limit, 100))
            )

        found = self._read(read)
        rows = [
            SiteRow(host=each.host, pages=each.pages, fetched_at=each.fetched_at) for each in found.largest
        ]

        def answer_with(count: int) -> SitesAnswer:
            notes = []
            if count < found.hosts:
                notes.append(f"These are the {count} largest hosts. Give host to look for another.")
            elif not found.hosts:
                notes.append("No such host has searchable pages." if host else "No page is searchable yet.")
            return SitesAnswer(
                total_hosts=found.hosts, total_pages=found.pages, notes=notes, sites=rows[:count]
            )

        return largest_fitting(answer_with, 1, len(rows))

    def changes(
        self,
        since: Annotated[
            str | None, Field(description="Only from this time on: 2026-03-31, or 2026-03-31T08:00:00Z.")
        ] = None,
        host: Annotated[str | None, Field(description="Only this host, as sites names it.")] = None,
        limit: Annotated[int, Field(ge=1, description="How many changes, up to 100.")] = 25,
        cursor: Annotated[str | None, Field(description="The next_cursor of the answer before.")] = None,
    ) -> ChangesAnswer:
        """List the pages that were added, changed or removed lately, the newest first.

        Each page is listed once, with its latest change. Times say when the crawler noticed, so all the pages of
        a first crawl count as added then. Use fetch to read a page as it is now.
        """
        since_s = _time_of(since) if since else None
        limit = min(limit, 100)
        if cursor and not cursor[:1].isdigit():
            raise ToolError(
                "cursor must be the next_cursor of an earlier answer; leave it out to start afresh"
            )
        notes = []

        def read(client: Client) -> list[PageChange]:
            name = client.call(Spell(host.strip(), host=True)) if host else ""
            if name and not client.call(GetHost(name)).urls:
                notes.append("The crawl has no such host. Call sites to see those that it has.")
            return client.call(ListChanges(name, since_s, cursor or "", limit + 1))

        found = self._read(read)
        rows = [
            ChangeRow(kind=each.kind, at=each.at, url=each.url, title=clipped(each.title)) for each in found
        ]

        def answer_with(count: int) -> ChangesAnswer:
            next_cursor = found[count - 1].place if count < len(found) else None
            return ChangesAnswer(notes=notes, changes=rows[:count], next_cursor=next_cursor)

        return largest_fitting(answer_with, 1, min(len(found), limit))

    def _read(self, work: Callable[[Client], R], searches: bool = False) -> R:
        """The SDK shows a model the message of a ToolError, and of no other error."""
        try:
            return self._reader.read(work, searches)
        except Locked as error:
            raise ToolError(f"{error}; try again when that has ended") from None
        except (CrawlerdError, OSError) as error:
            raise ToolError(clipped(str(error), _MAX_ERROR_BYTES)) from None


def _section_hit(hit: Hit, markdown_bytes: int) -> SectionHit:
    markdown = hit.markdown or hit.snippet
    length = fitting_chars(markdown, markdown_bytes)
    return SectionHit(
        link=hit.link,
        url=hit.url,
        title=clipped(hit.title),
        headings=clipped_headings(hit.headings),
        markdown=markdown[:length],
        truncated=length < len(markdown),
    )


def _time_of(text: str) -> float:
    try:
        time = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        raise ToolError(f"since must be a date or a time in ISO 8601; it is now {now}") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

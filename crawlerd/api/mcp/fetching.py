"""The tool `fetch`: from a link, as typed, to a part of a stored page or section."""

from itertools import takewhile
from urllib.parse import unquote

from crawlerd.api.client import Client
from crawlerd.api.mcp.answers import (
    MAX_BYTES,
    NOTE_BYTES,
    FetchAnswer,
    clipped,
    clipped_headings,
    parts_of,
    size_of,
)
from crawlerd.api.pages import CrawledPage, NoPage, page_from
from crawlerd.model.errors import UsageError
from crawlerd.model.records import MAX_HOPS
from crawlerd.model.results import Section
from crawlerd.operations.table import FollowUrl, GetPage

_NUMBERS_BYTES = 30  # Room for the numbers of the parts.
_MIN_PART_BYTES = 1000
_ADVICE = "Only stored pages can be read, and no request was made. Use search to find the page."


def fetch_part(client: Client, link: str, part: int) -> FetchAnswer:
    address, _, fragment = link.strip().partition("#")
    fragment = fragment.partition(":~:")[0]  # What follows only tells a browser which words to mark.
    if fragment.startswith(("/", "!")) and client.call(FollowUrl(f"{address}#{fragment}")):
        address = f"{address}#{fragment}"  # The fragment is an app's route, and so names a page of its own.
        fragment = ""
    page = _stored_page(client, address, with_sections=bool(fragment))
    sections = _sections_at(page, fragment)
    notes = []
    if fragment and not sections:
        notes.append(f"No section starts at #{clipped(fragment)}, so this is the whole page.")
    answer = FetchAnswer(
        url=page.url,
        title=clipped(page.title),
        headings=clipped_headings(sections[0].headings) if sections else [],
        fetched_at=page.fetched_at,
        notes=notes,
        part=0,
        parts=0,
        next_part=None,
        markdown="",
    )
    markdown = "\n\n".join(section.markdown for section in sections) or page.markdown or ""
    parts = parts_of(markdown, max(MAX_BYTES - size_of(answer) - _NUMBERS_BYTES, _MIN_PART_BYTES))
    if part > len(parts):
        raise UsageError(f"there is no part {part}; give a part from 1 to {len(parts)}")
    answer.part = part
    answer.parts = len(parts)
    answer.next_part = part + 1 if part < len(parts) else None
    answer.markdown = parts[part - 1]
    return answer


def _stored_page(client: Client, address: str, with_sections: bool) -> CrawledPage:
    """The page that the address leads to, by way of redirects and duplicates."""
    url = address
    for _ in range(MAX_HOPS + 2):
        onward = client.call(FollowUrl(url))
        if onward in ("", url):
            break
        url = onward
    row = client.call(GetPage(url, markdown=True, sections=with_sections))
    if row is not None and "text" in row:
        return page_from(row)
    name = clipped(address, NOTE_BYTES)
    if url != address:
        name += f" leads to {clipped(url, NOTE_BYTES)}, which"
    if row is None:
        raise NoPage(f"{name} is not in the crawl. {_ADVICE}")
    why = f" ({clipped(row['reason'])})" if row["reason"] else ""
    raise NoPage(f"{name} has no stored page: its status is {row['status']}{why}. {_ADVICE}")


def _sections_at(page: CrawledPage, fragment: str) -> list[Section]:
    """The section that the fragment names, and those that lie under it."""
    sections = page.sections or []
    fragments = [unquote(section.link.removeprefix(page.url)) for section in sections]
    wanted = f"#{unquote(fragment)}"
    if wanted not in fragments:
        return []
    start = fragments.index(wanted)
    first = sections[start]
    depth = len(first.headings)
    # In a PDF the fragment names a page, and a heading's text may run on over the next pages.
    has_children = depth > 0 and page.content_type != "application/pdf"

    def belongs(section: Section) -> bool:
        is_deeper = len(section.headings) > depth and section.headings[:depth] == first.headings
        return section.link == first.link or (has_children and is_deeper)

    return list(takewhile(belongs, sections[start:]))

"""What the tools answer with, and how an answer is kept small. No I/O.

Clients refuse an answer of over about 25,000 tokens, and each answer is sent twice: as text and as structured
content. No token is shorter than a byte, so a limit on the bytes of the JSON holds for every script.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, Field
from pydantic_core import to_json

from crawlerd.model.records import ChangeKind

MAX_BYTES = 12_000
LABEL_BYTES = 240  # For a title or a heading.
NOTE_BYTES = 400
_MAX_HEADINGS = 6
A = TypeVar("A", bound=BaseModel)


class SectionHit(BaseModel):
    link: str = Field(description="Opens at the section. Cite it, or give it to fetch.")
    url: str = Field(description="The whole page.")
    title: str
    headings: list[str] = Field(description="The path to the section, from the outermost heading.")
    markdown: str
    truncated: bool = Field(description="If true, fetch the link for the rest of the Markdown.")


class SearchAnswer(BaseModel):
    total: int = Field(description="How many pages match.")
    notes: list[str] = Field(description="How the query was read, or why nothing was found.")
    hits: list[SectionHit]
    next_offset: int | None = Field(description="The offset of the next hits, if there are more.")


class FetchAnswer(BaseModel):
    url: str = Field(description="The page, after any redirects and duplicates.")
    title: str
    headings: list[str] = Field(description="The path to the section. Empty for a whole page.")
    fetched_at: str | None = Field(description="When the crawler last saw the page.")
    notes: list[str]
    part: int
    parts: int
    next_part: int | None = Field(description="Call fetch with the same url and this part to read on.")
    markdown: str


class SiteRow(BaseModel):
    host: str
    pages: int = Field(description="How many pages are searchable.")
    fetched_at: str | None = Field(description="When the crawler last fetched one of them.")


class SitesAnswer(BaseModel):
    total_hosts: int
    total_pages: int
    notes: list[str]
    sites: list[SiteRow]


class ChangeRow(BaseModel):
    kind: ChangeKind
    at: str = Field(description="When the crawler noticed the change.")
    url: str
    title: str


class ChangesAnswer(BaseModel):
    notes: list[str]
    changes: list[ChangeRow]
    next_cursor: str | None = Field(description="Give this as cursor to get older changes.")


def size_of(value: BaseModel | str) -> int:
    return len(to_json(value))


def fitting_chars(text: str, max_bytes: int) -> int:
    """How many of the first characters fit into so many bytes of JSON."""
    lengths = range(1, min(len(text), max_bytes) + 1)
    return bisect_right(lengths, max_bytes, key=lambda length: size_of(text[:length]))


def clipped(text: str, max_bytes: int = LABEL_BYTES) -> str:
    return text if size_of(text) <= max_bytes else text[: fitting_chars(text, max_bytes)] + "…"


def clipped_headings(headings: list[str]) -> list[str]:
    return [clipped(heading) for heading in headings[-_MAX_HEADINGS:]]


def largest_fitting(answer_with: Callable[[int], A], least: int, most: int) -> A:
    """`answer_with` makes an answer that grows with its argument. That is never less than `least`."""
    whole = answer_with(most)
    if size_of(whole) <= MAX_BYTES or most <= least:
        return whole
    fitting = bisect_right(range(least + 1, most), MAX_BYTES, key=lambda size: size_of(answer_with(size)))
    return answer_with(least + fitting)


def parts_of(text: str, max_bytes: int) -> list[str]:
    """Parts that add up to the text. Each ends at a paragraph, a line or a word, if its second half has one."""
    parts: list[str] = []
    start = 0
    while True:
        ahead = text[start : start + max_bytes]
        length = max(fitting_chars(ahead, max_bytes), 1)
        if start + length >= len(text):
            return [*parts, text[start:]]
        for gap in ("\n\n", "\n", " "):
            if (found := ahead.rfind(gap, length // 2, length)) >= 0:
                length = found + len(gap)
                break
        parts.append(ahead[:length])
        start += length

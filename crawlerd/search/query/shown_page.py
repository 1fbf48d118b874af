"""A stored page in the form that hits are made from, and the pages that were last needed in that form."""

import re
import threading
from collections import Counter, OrderedDict
from functools import cached_property, lru_cache

from msgspec.structs import replace

from crawlerd.model.records import Page, Parse
from crawlerd.model.results import Section
from crawlerd.plugins.parsers.sections import has_pages, sections_of
from crawlerd.plugins.parsers.terms import Term, terms_in
from crawlerd.search.query.outline import Outline
from crawlerd.search.query.scanning import searchable
from crawlerd.store.segments import SegmentReader

_MAX_KEPT_CHARS = 16_000_000
_CHARS_OF_ANY_PAGE = 2000  # What a page counts for beside its texts.
_MAX_KEPT_CUTS = 16  # How many of a page's parts keep their sections.
_OWN_TITLE = 2  # How many more times a part's own title counts. The titles above it count once.
_MAX_TITLE_CHARS = 200
_LINKS_POWER = 0.2
_ADDRESS = re.compile(r"\]\([^\s)]*+")
_NO_WORD = re.compile(r"[\W_]+")


def searchable_markdown(markdown: str) -> bytes:
    """The addresses of links are left out."""
    return searchable(_ADDRESS.sub("", markdown))


def _searchable_parts(outline: Outline) -> list[bytes]:
    """Each with its titles. The title that opens the page is over all parts alike, so it is left out."""
    parts = []
    above: list[tuple[int, bytes]] = []
    for number, start in enumerate(outline.starts):
        markdown = outline.part(number)
        title = b""
        if start and (level := outline.levels.get(start)):
            line, _, markdown = markdown.partition("\n")
            title = searchable_markdown(line)
            above = [each for each in above if each[0] < level]
            above.append((level, title[:_MAX_TITLE_CHARS]))
        parts.append(
            b"".join([*[each[1] for each in above], title * _OWN_TITLE, searchable_markdown(markdown)])
        )
    return parts


def _fragments_linked(markdown: str, url: str) -> list[str]:
    return [rest.partition(")")[0] for rest in markdown.split(f"]({url}#")[1:]]


class ShownPage:
    """Any thread may call it."""

    def __init__(self, parse: Parse) -> None:
        self.outline = Outline(parse)
        self.sections_in = lru_cache(_MAX_KEPT_CUTS)(self.outline.sections)
        self.parts = _searchable_parts(self.outline)
        self._links = Counter(_fragments_linked(self.outline.markdown, parse.url))
        self.standing = [self.standing_of(self.outline.fragments.get(at, "")) for at in self.outline.starts]
        self.chars = _CHARS_OF_ANY_PAGE + len(self.outline.markdown) + len(parse.other_text)
        self.parse = replace(parse, text="", comments="", markdown=self.outline.markdown, outlinks=[])
        self._quotable_letters: str | None = (
            None  # None if all of the main content and comments may be quoted.
        )
        own = f"{parse.text}\n{parse.comments}" if parse.unquotable else ""
        if (rest := self.blanked(own)) != own:
            self._quotable_letters = _NO_WORD.sub("", rest)

    def standing_of(self, fragment: str) -> float:
        """A factor for a place's score, which grows with the page's own links to that place."""
        return float((1 + self._links[fragment]) ** _LINKS_POWER)

    @cached_property
    def terms(self) -> list[Term]:
        return terms_in(self.outline.markdown, {} if has_pages(self.parse) else self.outline.fragments)

    @cached_property
    def sections(self) -> dict[str, Section]:
        """All of them, by their ids. This is slow."""
        return {section.id: section for section in sections_of(self.parse)}

    def blanked(self, text: str) -> str:
        """`text` with a line break in place of each line that `data-nosnippet` covers."""
        for line in self.parse.unquotable:
            text = text.replace(line, "\n")
        return text

    def quotable(self, text: str) -> str:
        """What may be shown of plain text that was made from the Markdown.

        A marked line may be spelt otherwise there, or be cut in two. So a line is kept only if the rest of the page has it.
        """
        if (letters := self._quotable_letters) is None:
            return text
        return "\n".join(line for line in self.blanked(text).split("\n") if _NO_WORD.sub("", line) in letters)


class RecentPages:
    """A bounded cache, since a crawl's longest pages are hits for most queries. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pages: OrderedDict[Page, ShownPage] = OrderedDict()
        self._chars = 0

    def get(self, page: Page, reader: SegmentReader) -> ShownPage:
        with self._lock:
            if page in self._pages:
                self._pages.move_to_end(page)
                return self._pages[page]
        shown = ShownPage(reader.parse(page))
        with self._lock:
            if page not in self._pages:
                self._pages[page] = shown
                self._chars += shown.chars
            while self._chars > _MAX_KEPT_CHARS and len(self._pages) > 1:
                self._chars -= self._pages.popitem(last=False)[1].chars
        return shown

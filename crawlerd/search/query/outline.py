"""A page's Markdown in parts, each from one title to the next. No I/O.

Cutting a long page into sections takes longer than a whole search may. Finding its titles is far quicker, so a search
picks a few parts and cuts only those. They give the same sections as the whole page does, except within a very long
stretch without a title, where the cuts may fall between other lines.
"""

import re
from bisect import bisect_right
from itertools import pairwise

from crawlerd.model.records import Parse
from crawlerd.model.results import Section
from crawlerd.plugins.parsers.markdown import markdown_of
from crawlerd.plugins.parsers.sections import TERM_LEVEL, Title, has_pages, sections_of, title_in
from crawlerd.plugins.parsers.terms import fragments_by_position

_MAX_PART_CHARS = 16_000
_HEADING_OR_FENCE = re.compile(r"\n(?:#{1,6} |(`{3,}+(?!.*`)|~{3,}))")
_MARGIN = re.compile(r"[ >]*+(?:(?:[-*+]|\d{1,9}[.)]) [ >]*+)*+(#{1,6}(?= ))?")
_TABLE_HEAD = re.compile(r"\|.*\n\|[-:| ]+\n")
_BLOCK_START = re.compile(r"\n\n(?=\S)")


class Outline:
    """`starts` has the position in `markdown` of each part."""

    def __init__(self, parse: Parse) -> None:
        self.markdown = markdown_of(parse)
        self._url = parse.url
        self._content_type = parse.content_type
        self._has_pages = has_pages(parse)
        self.fragments = fragments_by_position(self.markdown, parse.targets)
        headings, self._code = _headings_and_code(self.markdown)
        self._titles = headings if self._has_pages else sorted({*headings, *self.fragments})
        self.levels = {start: self._level(start) for start in self._titles}  # As in `Title`.
        self.starts: list[int] = []
        for start, end in pairwise([*sorted({0, *headings, *self.fragments}), len(self.markdown)]):
            self.starts.append(start)
            while end - start > _MAX_PART_CHARS:
                start = self._cut(start + _MAX_PART_CHARS // 2, start + _MAX_PART_CHARS)
                self.starts.append(start)
        self._ends = [*self.starts[1:], len(self.markdown)]

    def part(self, number: int) -> str:
        return self.markdown[self.starts[number] : self._ends[number]]

    def sections(self, number: int) -> list[Section]:
        return self.sections_between(self.starts[number], self._ends[number])

    def item(self, start: int, last_term: int) -> str:
        """The opening of a list item, up to the first target after its terms."""
        end = min([start + _MAX_PART_CHARS, *(at for at in self.fragments if at > last_term)])
        found = _outdented(self._level(start) - TERM_LEVEL).search(self.markdown, start, end)
        excerpt = Parse(markdown=self.markdown[start : found.start() if found else end])
        return sections_of(excerpt)[0].markdown

    def end_of_line(self, start: int) -> int:
        end = self.markdown.find("\n", start)
        return end if end >= 0 else len(self.markdown)

    def sections_between(self, start: int, end: int) -> list[Section]:
        fragment = self.fragments.get(start, "")
        if self._has_pages:
            fragment = self.fragments.get(max((at for at in self.fragments if at <= start), default=0), "")
        excerpt = Parse(url=self._url, content_type=self._content_type, targets=[(0, fragment)])
        excerpt.markdown = self._head(start) + self.markdown[start:end]
        if code := self._code_around(end):
            excerpt.markdown = f"{excerpt.markdown.rstrip()}\n{code[2]}"
        return sections_of(excerpt, self._path(start))

    def _cut(self, first: int, last: int) -> int:
        """Between blocks if that can be, or else between lines, or else between words."""
        if found := _BLOCK_START.search(self.markdown, first, last):
            return found.end()
        return self.markdown.find("\n", first, last) + 1 or self.markdown.find(" ", first, last) + 1 or last

    def _code_around(self, position: int) -> tuple[int, int, str] | None:
        before = bisect_right(self._code, (position,))
        return self._code[before - 1] if before and position < self._code[before - 1][1] else None

    def _head(self, start: int) -> str:
        """What a part needs in front of it, if it starts within a block of code or a table."""
        if code := self._code_around(start):
            return self._line(code[0]) + "\n"
        if self.markdown.startswith("|\n|", start - 2):
            before = self.markdown.rfind("\n\n", 0, start)
            if head := _TABLE_HEAD.match(self.markdown, before + 2 if before >= 0 else 0, start):
                return head[0]
        return ""

    def _line(self, start: int) -> str:
        return self.markdown[start : self.end_of_line(start)]

    def _level(self, start: int) -> int:
        margin = _MARGIN.match(self.markdown, start)
        assert margin is not None
        return len(margin[1]) if margin[1] else TERM_LEVEL + len(margin[0])

    def _path(self, position: int) -> list[Title]:
        """The titles that `position` lies under."""
        path: list[Title] = []
        lowest = self.levels.get(position, float("inf"))
        for start in reversed(self._titles[: bisect_right(self._titles, position - 1)]):
            if lowest == 1:
                break
            if self.levels[start] < lowest:
                lowest = self.levels[start]
                column = self.levels[start] - TERM_LEVEL
                if column <= 0 or not _outdented(column).search(self.markdown, start, position):
                    fragment = "" if self._has_pages else self.fragments.get(start, "")
                    path.insert(0, title_in(self._line(start), fragment))
        return path


def _outdented(column: int) -> re.Pattern[str]:
    """Finds the end of a term's definition, which is a line that is indented less than the term's text."""
    return re.compile(rf"\n[ >]{{0,{max(column - 1, 0)}}}[^ >\n]")


def _headings_and_code(markdown: str) -> tuple[list[int], list[tuple[int, int, str]]]:
    """Where each heading starts; and the start, end and fence of each block of code that is not indented."""
    headings = []
    code = []
    fence = ""
    opened = 0
    for found in _HEADING_OR_FENCE.finditer("\n" + markdown):
        if not fence and not found[1]:
            headings.append(found.start())
        elif not fence:
            fence = found[1]
            opened = found.start()
        elif found[1] and found[1].startswith(fence):
            code.append((opened, found.end() - 1, fence))
            fence = ""
    return headings, code

"""A document's blocks as GitHub Flavored Markdown. Whatever its text says, that stays text."""

from itertools import groupby

from crawlerd.plugins.parsers import markdown
from crawlerd.plugins.parsers.office.blocks import Document, Paragraph, Row, Span, Table, code_of, tidy_lines
from crawlerd.plugins.urls.normalise import resolve, without_userinfo
from crawlerd.util.words import as_typed

_LINK_SCHEMES = ("http:", "https:", "ftp:", "mailto:", "tel:")
_MAX_HEADING_LEVEL = 6
_MAX_LIST_LEVEL = 10
_MAX_EMPTY_CELLS_PER_CELL = 50


def to_markdown(document: Document) -> str:
    return _Writer(document).write()


class _Writer:
    def __init__(self, document: Document) -> None:
        self._blocks = document.body + document.footnotes
        self._base = document.parse.base or document.url
        self._budget = document.budget
        self._schemes = (*_LINK_SCHEMES, document.url.partition(":")[0] + ":")
        self._open_items: list[tuple[int, int]] = []  # The level and number of each. A bullet's number is 0.

    def write(self) -> str:
        pieces = []
        for block in self._blocks:
            if isinstance(block, Paragraph) and block.style.list_level and not block.style.heading_level:
                pieces.append("\n" if self._open_items else "\n\n")
                pieces.append(self._item(block))
            else:
                self._open_items.clear()
                pieces.append("\n\n")
                pieces.append(self._table(block) if isinstance(block, Table) else self._paragraph(block))
        return "".join(pieces).lstrip("\n")

    def _paragraph(self, paragraph: Paragraph) -> str:
        style = paragraph.style
        if style.code:
            return markdown.fenced(as_typed(code_of(paragraph.spans)))
        if style.heading_level:
            return markdown.heading(min(style.heading_level, _MAX_HEADING_LEVEL), self._line(paragraph.spans))
        return "\\\n".join(self._lines(paragraph.spans))

    def _item(self, item: Paragraph) -> str:
        level = min(item.style.list_level, _MAX_LIST_LEVEL)
        previous = 0
        while self._open_items and self._open_items[-1][0] >= level:
            previous = self._open_items.pop()[1]
        indent = " " * sum(len(_marker(number)) for _, number in self._open_items)
        number = previous + 1 if item.style.numbered else 0
        self._open_items.append((level, number))
        start = indent + _marker(number)
        return start + f"\\\n{' ' * len(start)}".join(self._lines(item.spans))

    def _table(self, table: Table) -> str:
        rows = table.rows
        columns = sorted({column for row in rows for column in row})
        if len(columns) * len(rows) > _MAX_EMPTY_CELLS_PER_CELL * sum(map(len, rows)):
            # The table is nearly all gaps. They are closed, or the Markdown would be many times the document's size.
            cells = [[self._line(cell) for cell in row.values()] for row in rows]
        else:
            cells = [self._cells(row, columns) for row in rows]
        self._budget.spend(len(cells) * max(map(len, cells)))
        return markdown.table(cells)

    def _cells(self, row: Row, columns: list[int]) -> list[str]:
        return [self._line(row[column]) if column in row else "" for column in columns]

    def _line(self, spans: list[Span]) -> str:
        return " ".join(self._inline(spans).split())

    def _lines(self, spans: list[Span]) -> list[str]:
        return [markdown.as_line(line) for line in tidy_lines(self._inline(spans))]

    def _inline(self, spans: list[Span]) -> str:
        pieces: list[str] = []
        urls = {href: self._url(href) for href in {span.href for span in spans}}
        for url, group in groupby(spans, lambda span: urls[span.href]):
            text = markdown.escape(as_typed("".join([span.text for span in group])))
            if url and (anchor := text.strip()):
                self._budget.spend(len(url))
                text = text.replace(anchor, markdown.link(anchor, url), 1)
            elif text.endswith("!"):  # Before a link, this would make an image of it.
                text = text[:-1] + "\\!"
            pieces.append(text)
        return "".join(pieces)

    def _url(self, href: str) -> str:
        """Empty unless `href` is safe to follow."""
        if not href:
            return ""
        try:
            url = without_userinfo(resolve(href, self._base))
        except ValueError:
            return ""
        if not url.startswith(self._schemes):
            return ""
        _, mark, fragment = href.partition("#")
        return url + mark + fragment


def _marker(number: int) -> str:
    return f"{number}. " if number else "- "

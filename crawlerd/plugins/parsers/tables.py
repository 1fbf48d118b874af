"""Rows of cells as plain text and as Markdown, for documents, spreadsheets and CSV."""

from typing import NamedTuple

from crawlerd.plugins.parsers import markdown
from crawlerd.util.words import as_typed

_MAX_PLACES_PER_CELL = 50


class Passage(NamedTuple):
    """One part of a document, in both forms."""

    text: str
    markdown: str


Row = dict[int, Passage]  # The cells that are not empty, by column. Each is one line.


def one_line(text: str) -> Passage:
    line = " ".join(text.split())
    return Passage(line, markdown.escape(as_typed(line)))


def table_of(rows: list[Row]) -> Passage:
    """The first row is the header. Empty rows and columns are left out."""
    rows = [row for row in rows if row]
    if not rows:
        return Passage("", "")
    text = "\n".join("\t".join(cell.text for cell in row.values()) for row in rows)
    columns = sorted({column for row in rows for column in row})
    if len(columns) * len(rows) > _MAX_PLACES_PER_CELL * sum(map(len, rows)):
        # A table that is nearly all gaps would be many times the size of its file, so each row becomes a paragraph.
        lines = (" ".join(cell.markdown for cell in row.values()) for row in rows)
        return Passage(text, "\n\n".join(map(markdown.as_line, lines)))
    cells = [[row[column].markdown if column in row else "" for column in columns] for row in rows]
    return Passage(text, markdown.table(cells))

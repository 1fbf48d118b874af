"""A table's cells, and what Markdown can make of them: a table of its own, or only the blocks in order."""

import re

from turbohtml import Element

from crawlerd.plugins.parsers.html.markdown.code import code_of, is_gutter_of, is_named_gutter

Grid = list[list[Element | None]]
_MAX_COLUMNS = 100
_PLACES_PER_CELL = 20  # Spans may not make a grid that is much larger than the table's markup.
_SPAN = re.compile(r"\s*(\d{1,5})")


class Table:
    def __init__(self, element: Element) -> None:
        self._element = element
        self.captions = _children(element, "caption")
        groups = [group for tag in ("thead", "tbody", "tfoot") for group in _children(element, tag)]
        self._groups = [
            [_children(row, "td", "th") for row in _children(group, "tr")] for group in (element, *groups)
        ]
        self.rows = [row for group in self._groups for row in group if row]
        if len(self.rows) == 1 and len(self.rows[0]) == 2 and is_gutter_of(*self.rows[0]):
            del self.rows[0][0]

    def numbered_lines(self) -> list[str]:
        """The code, if each row is a line's number and that line."""
        if all(len(row) == 2 and is_named_gutter(row[0]) for row in self.rows):
            return [code_of(row[1]).strip("\n") for row in self.rows]
        return []

    def header_rows(self) -> int:
        """How many rows at the top name the columns."""
        for number, row in enumerate(self.rows):
            group = row[0].closest("thead, tbody, tfoot, table")
            is_in_head = group is not None and group.tag == "thead"
            names_columns = all(cell.tag == "th" or not cell.text.strip() for cell in row)
            if not (is_in_head or (names_columns and any(cell.tag == "th" for cell in row))):
                return number
        return 1  # Every cell is a header, so only the first row is taken for one.

    def is_one_titled_column(self) -> bool:
        return len(self.rows) > 2 and all(len(row) == 1 for row in self.rows) and self.header_rows() == 1

    def is_for_layout(self) -> bool:
        if self._element.attr("role") in ("presentation", "none"):
            return True
        if all(sum(1 for cell in row if cell.text.strip()) < 2 for row in self.rows):
            return True
        if self._element.select_one("th"):
            return False
        return len(self.rows) == 1 or self._element.select_one("h1, h2, h3, table") is not None

    def fits_in_lines(self) -> bool:
        """A cell in Markdown is one line, which cannot hold a table or several lines of code."""
        if self._element.select_one("table"):
            return False
        return not any("\n" in code_of(code).strip() for code in self._element.select("pre"))

    def grid(self) -> Grid | None:
        """Each cell is in every place that it spans. None if that takes too many places."""
        room = _PLACES_PER_CELL * sum(map(len, self.rows))
        grid: Grid = []
        for group in self._groups:
            places: list[dict[int, Element]] = [{} for _ in group]
            for number, row in enumerate(group):
                column = 0
                for cell in row:
                    while column in places[number]:
                        column += 1
                    width = min(_span(cell, "colspan") or 1, _MAX_COLUMNS)
                    height = _span(cell, "rowspan") or len(group)  # 0 means all the rest.
                    for below in places[number : number + height]:
                        below.update(dict.fromkeys(range(column, column + width), cell))
                        room -= width
                    if room < 0:
                        return None
            grid += [
                [*map(row.get, range(max(row) + 1))]
                for row, cells in zip(places, group, strict=True)
                if cells
            ]
        is_small = len(grid) * max(map(len, grid), default=0) <= _PLACES_PER_CELL * sum(map(len, self.rows))
        return grid if is_small else None


def _children(parent: Element, *tags: str) -> list[Element]:
    return [child for child in parent if isinstance(child, Element) and child.tag in tags]


def _span(cell: Element, attribute: str) -> int:
    digits = _SPAN.match(cell.attr(attribute) or "")
    return int(digits[1]) if digits else 1

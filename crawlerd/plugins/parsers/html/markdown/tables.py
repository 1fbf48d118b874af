"""Tables. Markdown's have one row of headers, no spans, and one line in each cell."""

import copy
import re
from itertools import takewhile

from turbohtml import Element, Node, Text

from crawlerd.plugins.parsers.html.markdown.code import code_in_table

Grid = list[list[Element | None]]
_MAX_COLUMNS = 100
_PLACES_PER_CELL = 20  # Spans may not make a grid that is much larger than the table's markup.
_MAX_REPEATED_CHARS = 300  # A cell that spans rows is repeated in each, unless it is longer.
_SPAN = re.compile(r"\s*(\d{1,5})")
_TAGS_OF_ROLES = {
    "table": "table",
    "grid": "table",
    "rowgroup": "tbody",
    "row": "tr",
    "cell": "td",
    "gridcell": "td",
    "columnheader": "th",
    "rowheader": "th",
}


def retag_drawn_tables(root: Element) -> None:
    """Makes real tables of those that styles draw: with ARIA's roles, or as a grid of cells with headers first."""
    for element in root.select("div[role], span[role], div[class*=table]"):
        if role := _TAGS_OF_ROLES.get(element.attr("role") or ""):
            element.tag = role
            continue
        cells = _children(element, "div")
        width = len(list(takewhile(lambda cell: "header" in (cell.attr("class") or ""), cells)))
        is_grid = 1 < width < len(cells) and len(cells) % width == 0
        if is_grid:
            element.tag = "table"
            for number, cell in enumerate(cells):
                if number % width == 0:
                    row = cell.wrap(Element("tr"))
                cell.tag = "th" if number < width else "td"
                row.append(cell)


def clean_table(table: Element) -> None:
    """Leaves a table that Markdown can hold, or else puts code, a list or the blocks in order in its place."""
    groups = [table, *[group for tag in ("thead", "tbody", "tfoot") for group in _children(table, tag)]]
    grouped = [[_children(row, "td", "th") for row in _children(group, "tr")] for group in groups]
    rows = [row for group in grouped for row in group if row]
    blocks = _children(table, "caption")
    if code := code_in_table(table, rows):
        blocks.append(code)
    elif _is_for_layout(table, rows) or _has_stray_text(table, blocks, rows) or not (grid := _grid(grouped)):
        blocks = table.select("caption, thead, tbody, tfoot, tr, td, th")
        for element in (*[each for each in blocks if each.closest("table") == table], table):
            element.tag = "div"
        return
    else:
        header_rows = _header_rows(rows)
        if header_rows and len(rows[0]) == 1:  # The first row is a title.
            blocks.append(rows[0][0])
            del grid[0]
            header_rows -= 1
        width = max(map(len, grid))
        grid = [row + [None] * (width - len(row)) for row in grid]
        header = [_header_cell([row[column] for row in grid[:header_rows]]) for column in range(width)]
        has_lines = any("\n" in code.to_text().strip() for code in table.select("pre"))
        as_list = width == 1 or has_lines or table.select_one("table")
        written = Element("ul" if as_list else "table")
        table.insert_before(written)
        (_fill_list if as_list else _fill_table)(written, header, grid[header_rows:])
        blocks.append(written)
    for block in blocks:
        if block.tag in ("caption", "td", "th"):
            block.tag = "div"
    table.replace_with(*blocks)


def _is_for_layout(table: Element, rows: list[list[Element]]) -> bool:
    if table.attr("role") in ("presentation", "none"):
        return True
    if len(rows) > 2 and all(len(row) == 1 for row in rows) and _header_rows(rows) == 1:
        return False  # It is a list with a title.
    if all(sum(1 for cell in row if cell.text.strip()) < 2 for row in rows):
        return True
    if table.select_one("th"):
        return False
    return len(rows) == 1 or table.select_one("h1, h2, h3, table") is not None


def _has_stray_text(table: Element, captions: list[Element], rows: list[list[Element]]) -> bool:
    """Whether a drawn table has text outside its cells, which a table in Markdown would lose."""
    held = "".join([cell.text for row in (captions, *rows) for cell in row])
    return len("".join(table.text.split())) != len("".join(held.split()))


def _header_rows(rows: list[list[Element]]) -> int:
    """How many rows at the top name the columns."""
    for number, row in enumerate(rows):
        group = row[0].closest("thead, tbody, tfoot, table")
        is_in_head = group is not None and group.tag == "thead"
        names_columns = all(cell.tag == "th" or not cell.text.strip() for cell in row)
        if not (is_in_head or (names_columns and any(cell.tag == "th" for cell in row))):
            return number
    return 1  # Every cell is a header, so only the first row is taken for one.


def _grid(groups: list[list[list[Element]]]) -> Grid | None:
    """Each cell is in every place that it spans. None if that takes too many places."""
    room = max_places = _PLACES_PER_CELL * sum(len(row) for group in groups for row in group)
    grid: Grid = []
    for group in groups:
        places: list[dict[int, Element]] = [{} for _ in group]
        for number, row in enumerate(group):
            column = 0
            for cell in row:
                while column in places[number]:
                    column += 1
                if not (cell.attr("colspan") or cell.attr("rowspan")):
                    places[number][column] = cell
                    continue
                width = min(_span(cell, "colspan") or 1, _MAX_COLUMNS)
                height = _span(cell, "rowspan") or len(group)  # 0 means all the rest.
                for below in places[number : number + height]:
                    below.update(dict.fromkeys(range(column, column + width), cell))
                    room -= width
                if room < 0:
                    return None
        grid += [
            [*map(row.get, range(max(row) + 1))] for row, cells in zip(places, group, strict=True) if cells
        ]
    return grid if len(grid) * max(map(len, grid), default=0) <= max_places else None


def _header_cell(column: list[Element | None]) -> Element:
    """The headers above one column, joined."""
    nodes: list[Node] = []
    for cell in dict.fromkeys(column):
        if cell is not None and (cell.text.strip() or cell.select_one("img")):
            nodes += [Text(" / "), *map(copy.copy, cell)]
    return Element("th", children=nodes[1:])


def _fill_table(table: Element, header: list[Element], body: Grid) -> None:
    """A cell that spans columns stands in the first of them."""
    table.append(Element("tr", children=header))
    placed = set()
    for row in body:
        if not any(cell is not None and (cell.text.strip() or cell.select_one("img")) for cell in row):
            continue
        line = Element("tr")
        table.append(line)
        for left, cell in zip([None, *row], row, strict=False):
            if cell is not None and cell not in placed:
                placed.add(cell)
                cell.attrs.clear()
                line.append(cell)
            elif cell is None or cell == left or len(cell.text) > _MAX_REPEATED_CHARS:
                line.append(Element("td"))
            else:
                line.append(copy.copy(cell))


def _fill_list(items: Element, header: list[Element], body: Grid) -> None:
    """Each row is an item, with each cell after the name of its column."""
    names = [" ".join(cell.text.split())[:_MAX_REPEATED_CHARS] for cell in header]
    placed = set()
    for row in body:
        item = Element("li")
        items.append(item)
        for name, left, cell in zip(names, [None, *row], row, strict=False):
            if cell is None or cell == left or (cell in placed and len(cell.text) > _MAX_REPEATED_CHARS):
                continue
            if name and cell.text.strip():
                item.append(Element("p", children=[Text(f"{name}:")]))
            cell.tag = "div"
            item.append(copy.copy(cell) if cell in placed else cell)
            placed.add(cell)


def _children(parent: Element, *tags: str) -> list[Element]:
    return [child for child in parent if isinstance(child, Element) and child.tag in tags]


def _span(cell: Element, attribute: str) -> int:
    digits = _SPAN.match(cell.attr(attribute) or "")
    return int(digits[1]) if digits else 1

"""A page's main content as Markdown.

turbohtml's own Markdown is not used: it writes raw HTML for tables with spans and for some emphasis and code.
"""

import re
from collections.abc import Iterable, Sequence

from turbohtml import Element, Node, Text

from crawlerd.model.records import Content
from crawlerd.plugins.parsers import markdown
from crawlerd.plugins.parsers.html.addresses import Addresses
from crawlerd.plugins.parsers.html.main_content import main_element
from crawlerd.plugins.parsers.html.markdown.code import code_block, code_of
from crawlerd.plugins.parsers.html.markdown.inline import BLOCKS, UNSEEN, Run, Style, line_of
from crawlerd.plugins.parsers.html.markdown.tables import Grid, Table
from crawlerd.plugins.parsers.html.tree import parse_tree
from crawlerd.settings.schema import Site

MAX_NESTING = 20  # Lists, quotes and tables below this depth are written as paragraphs.
_MAX_REPEATED_CHARS = 300  # A cell that spans rows is repeated in each, unless it is longer.
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_PREFORMATTED = frozenset({"pre", "listing", "plaintext", "xmp"})
_LISTS = frozenset({"ul", "ol", "menu", "dir"})
_STRUCTURES = frozenset({*_HEADINGS, *_LISTS, "blockquote", "dl", "table"})
_CODE = frozenset({"code", "kbd", "samp", "tt"})
_MARKS = {"b": "**", "strong": "**", "em": "*", "i": "*", "var": "*", "del": "~~", "s": "~~", "strike": "~~"}
_ENCLOSED = {"q": ("“", "”"), "rt": ("(", ")"), "option": (" ", " ")}
_RAISED = {
    "sup": str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"),
    "sub": str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"),
}
_NUMBER = re.compile(r"[-+−]?[0-9]{1,9}")
_EXPONENT = re.compile(r"(?!(?:st|nd|rd|th|er?|re|TM)$)[A-Za-z0-9][A-Za-z0-9+−-]{0,9}")
_PERMALINK = re.compile(r"[\s#¶§🔗⚓\u200b\ufe0f\ue000-\uf8ff]*")
_BRACKETED = re.compile(r"\[\D{1,40}\]")
_LINE_BREAK = "  \n"


def page_markdown(content: Content, site: Site | None) -> str:
    tree = parse_tree(content)
    base = tree.select_one("base[href]:not(svg *)")
    base_href = base.attr("href") if base else None
    addresses = Addresses(content.url, base_href or "")
    main = main_element(tree, site)
    return "" if main is None else element_markdown(main, addresses)


def element_markdown(element: Element, addresses: Addresses) -> str:
    return "\n\n".join(_Writer(addresses, 0, in_one_line=False).blocks_of([element], Style()))


class _Writer:
    """Writes the content of one container, such as the page, a list's item or a table's cell."""

    def __init__(self, addresses: Addresses, depth: int, in_one_line: bool) -> None:
        self._addresses = addresses
        self._depth = depth
        # The blocks are to be joined by spaces, so none may have block marks.
        self._in_one_line = in_one_line
        self._blocks: list[str] = []
        self._lines: list[str] = []  # Of the open paragraph.
        self._runs: list[Run] = []  # Of the open line.
        self._numbered_list_end = -1  # The number of blocks after the latest list that is numbered with dots.

    def blocks_of(self, nodes: Sequence[Node], style: Style) -> list[str]:
        # A stack takes the place of recursion, since pages nest deeply. None is the end of a block.
        stack: list[tuple[Node | None, Style]] = [(node, style) for node in reversed(nodes)]
        while stack:
            node, style = stack.pop()
            if node is None:
                self._end_paragraph()
            elif isinstance(node, Text):
                self._runs.append(Run(node.data, style))
            elif isinstance(node, Element) and not self._write_whole(node, style):
                if node.tag in BLOCKS:
                    self._end_paragraph()
                    stack.append((None, style))
                elif node.tag in _ENCLOSED:
                    opening, closing = _ENCLOSED[node.tag]
                    self._runs.append(Run(opening, style))
                    stack.append((Text(closing), style))
                inner = self._style_within(node, style)
                stack += [(child, inner) for child in reversed(node.children)]
        self._end_paragraph()
        return self._blocks

    def _style_within(self, element: Element, style: Style) -> Style:
        if element.tag == "a" and (url := self._addresses.absolute(element.attr("href") or "")):
            return style._replace(url=url)
        if element.tag in _CODE:
            return style.as_code()
        return style.with_mark(_MARKS[element.tag]) if element.tag in _MARKS else style

    def _write_whole(self, element: Element, style: Style) -> bool:
        """Writes an element that is more than its children. Returns False for any other."""
        tag = element.tag
        if tag in UNSEEN or (tag == "a" and _is_permalink(element)):
            return True
        if tag in _STRUCTURES and self._depth < MAX_NESTING:
            self._end_paragraph()
            self._write_structure(element, style)
        elif tag in _PREFORMATTED:
            self._write_code(element, style)
        elif tag == "br":
            self._end_line()
        elif tag == "hr" and not self._in_one_line:
            self._add("***")
        elif tag == "img":
            self._write_image(element, style)
        elif tag == "input" and element.matches("li [type=checkbox], td [type=checkbox]"):
            self._runs.append(Run("☑ " if "checked" in element.attrs else "☐ ", style))
        elif tag in _RAISED and len(element) == 1 and isinstance(element[0], Text):
            self._runs.append(Run(_raised(tag, element.text), style))
        else:
            return False
        return True

    def _write_structure(self, element: Element, style: Style) -> None:
        if element.tag in _HEADINGS:
            self._write_heading(element, style)
        elif element.tag in _LISTS:
            self._write_list(element, style)
        elif element.tag == "dl":
            self._write_definitions(element, style)
        elif element.tag == "table":
            self._write_table(Table(element), style)
        elif self._in_one_line:
            self._add(self._line(element.children, style))
        elif quoted := "\n\n".join(self._inner(element.children, style)):
            self._add("\n".join(f"> {line}" if line else ">" for line in quoted.split("\n")))

    def _inner(self, nodes: Sequence[Node], style: Style) -> list[str]:
        return _Writer(self._addresses, self._depth + 1, self._in_one_line).blocks_of(nodes, style)

    def _line(self, nodes: Sequence[Node], style: Style) -> str:
        return " ".join(_Writer(self._addresses, self._depth + 1, in_one_line=True).blocks_of(nodes, style))

    def _end_line(self) -> None:
        line = line_of(self._runs)
        self._runs = []
        if line:
            self._lines.append(line if self._in_one_line else markdown.as_line(line))
        elif self._lines:  # Two line breaks in a row end a paragraph.
            self._blocks.append((" " if self._in_one_line else _LINE_BREAK).join(self._lines))
            self._lines = []

    def _end_paragraph(self) -> None:
        if self._runs:
            self._end_line()
        if self._lines:
            self._end_line()

    def _add(self, block: str) -> None:
        self._end_paragraph()
        if block:
            self._blocks.append(block)

    def _write_image(self, image: Element, style: Style) -> None:
        # A page that loads its images late has a placeholder in `src`.
        url = self._addresses.absolute(image.attr("data-src") or image.attr("src") or "")
        self._runs.append(Run(image.attr("alt") or "", style, url))

    def _write_code(self, element: Element, style: Style) -> None:
        if self._in_one_line:
            self._add(line_of([Run(code_of(element), style.as_code())]))
        else:
            self._add(code_block(element))

    def _write_heading(self, element: Element, style: Style) -> None:
        for link in element.select('a[href^="#"]'):  # A heading's link to itself, or back to the contents.
            if not _is_permalink(link):
                del link.attrs["href"]
        for part in element.select("span:has(a[href])"):
            if _BRACKETED.fullmatch(part.text.strip()):  # Such as "[edit]".
                part.extract()
        if element.select_one("p, pre, ul, ol, table") and len(element.text) > _MAX_REPEATED_CHARS:
            self._blocks += self._inner(element.children, style)  # The heading's end tag is missing.
        elif line := self._line(element.children, style):
            self._add(line if self._in_one_line else markdown.heading(_HEADINGS[element.tag], line))

    def _write_list(self, element: Element, style: Style) -> None:
        items: list[list[Node]] = []
        for child in element:
            if isinstance(child, Element) and child.tag == "li":
                items.append([child])
            elif items:  # Pages often put a nested list after its item, and not within it.
                items[-1].append(child)
            else:
                self._blocks += self._inner([child], style)
        start = None
        if element.tag == "ol":
            given = (element.attr("start") or "").strip()
            start = int(given) if given.isdecimal() and len(given) < 9 else 1
        self._add_items([self._inner(item, style) for item in items], start)

    def _write_definitions(self, element: Element, style: Style) -> None:
        """Markdown has no such list. Each term becomes an item, with its definition indented below it."""
        entries: list[tuple[list[str], list[str]]] = [([], [])]
        for child in _terms_and_definitions(element):
            if isinstance(child, Element) and child.tag == "dt":
                if entries[-1][1]:
                    entries.append(([], []))
                entries[-1][0].extend(self._inner([child], style))
            else:
                entries[-1][1].extend(self._inner([child], style))
        if not entries[0][0]:  # A definition with no term is only a way to indent.
            self._blocks += entries.pop(0)[1]
        if entries and not entries[-1][1]:  # Terms that share no definition are items of their own.
            entries += [([term], []) for term in entries.pop()[0]]
        self._add_items([terms + definitions for terms, definitions in entries], None)

    def _add_items(self, items: list[list[str]], start: int | None) -> None:
        """Each item is its blocks. `start` is None for a list without numbers."""
        # Markdown would count on through two numbered lists in a row if they had the same mark.
        mark = ")" if self._numbered_list_end == len(self._blocks) else "."
        written = []
        for number, blocks in enumerate(items, start or 0):
            if not blocks:
                continue
            if self._in_one_line:
                written.append(" ".join(["•" if start is None else f"{number}.", *blocks]))
                continue
            marker = "- " if start is None else f"{number}{mark} "
            first, *rest = _joined_item(blocks).split("\n")
            indented = (" " * len(marker) + line if line else "" for line in rest)
            written.append("\n".join([marker + first, *indented]))
        if written:
            gap = "\n\n" if any("\n\n" in item for item in written) else "\n"
            self._add((" " if self._in_one_line else gap).join(written))
            if start is not None and mark == ".":
                self._numbered_list_end = len(self._blocks)

    def _write_table(self, table: Table, style: Style) -> None:
        self._blocks += self._inner(table.captions, style)
        if not self._in_one_line and (lines := table.numbered_lines()):
            self._add(markdown.fenced("\n".join(lines)))
            return
        if table.is_one_titled_column():
            self._blocks += self._inner(table.rows[0], style)
            self._add_items([self._inner(row, style) for row in table.rows[1:]], None)
            return
        grid = None if self._in_one_line or table.is_for_layout() else table.grid()
        if not grid:
            self._blocks += self._inner([cell for row in table.rows for cell in row], style)
            return
        header_rows = table.header_rows()
        if header_rows and len(grid[0]) > 1 and len(table.rows[0]) == 1:  # The first row is a title.
            self._blocks += self._inner(table.rows[0], style)
            del grid[0]
            header_rows -= 1
        header = self._header(grid[:header_rows], style)
        if table.fits_in_lines():
            self._add(markdown.table([header, *self._body(grid[header_rows:], style)]))
        else:
            self._add_items([self._record(header, row, style) for row in grid[header_rows:]], None)

    def _header(self, rows: Grid, style: Style) -> list[str]:
        """Markdown has one row of headers, so the headers above each column are joined."""
        lines = {cell: self._line(cell.children, style) for row in rows for cell in row if cell is not None}
        columns: list[dict[Element, str]] = [{} for _ in range(max(map(len, rows), default=0))]
        for row in rows:
            for column, cell in zip(columns, row, strict=False):
                if cell is not None and lines[cell]:
                    column[cell] = lines[cell]
        return [" / ".join(column.values()) for column in columns]

    def _body(self, rows: Grid, style: Style) -> list[list[str]]:
        """A cell that spans columns stands in the first of them."""
        lines: dict[Element, str] = {}
        body = []
        for row in rows:
            cells = []
            for left, cell in zip([None, *row], row, strict=False):
                if cell is None or cell == left:
                    cells.append("")
                elif cell in lines:
                    cells.append(lines[cell] if len(lines[cell]) <= _MAX_REPEATED_CHARS else "")
                else:
                    lines[cell] = self._line(cell.children, style)
                    cells.append(lines[cell])
            if any(cells):
                body.append(cells)
        return body

    def _record(self, header: list[str], row: list[Element | None], style: Style) -> list[str]:
        """A row as a list's item, with each cell after the name of its column."""
        blocks = []
        for column, cell in enumerate(row):
            if cell is None or (column and cell == row[column - 1]):
                continue
            inner = self._inner(cell.children, style)
            if inner and column < len(header) and header[column]:
                blocks.append(markdown.as_line(f"{header[column]}:"))
            blocks += inner
        return blocks


def _terms_and_definitions(definitions: Element) -> Iterable[Node]:
    for child in definitions:
        if isinstance(child, Element) and child.tag == "div":
            yield from child
        else:
            yield child


def _joined_item(blocks: list[str]) -> str:
    """A nested list follows its item's one paragraph with no empty line, which keeps the outer list tight."""
    is_nested_list = len(blocks) == 2 and "\n" not in blocks[0] and blocks[1].startswith(("- ", "1. "))
    return ("\n" if is_nested_list else "\n\n").join(blocks)


def _is_permalink(link: Element) -> bool:
    """Whether a link is only a mark beside a heading or a term, which leads to that very place."""
    if "#" not in (link.attr("href") or "") or link.select_one("img"):
        return False
    return bool(_PERMALINK.fullmatch(link.text)) and bool(link.text.strip() or not link.text)


def _raised(tag: str, text: str) -> str:
    """Without a sign of the raising, 10 to the power of 3 would read as 103."""
    if _NUMBER.fullmatch(text):
        return text.translate(_RAISED[tag])
    if _EXPONENT.fullmatch(text):
        return ("^" if tag == "sup" else "_") + (text if text.isalnum() else f"({text})")
    return text

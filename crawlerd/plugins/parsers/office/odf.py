"""OpenDocument: ODT, ODP and ODS, which share their markup. Only paragraphs and headings hold text."""

from collections.abc import Iterator
from typing import Any

from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.office.blocks import BODY, TITLE, Block, Document, Row, Span, Style
from crawlerd.plugins.parsers.office.package import Package
from crawlerd.plugins.parsers.properties import set_properties
from crawlerd.plugins.parsers.xml import attribute, integer, local_name

_TEXT_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
# Within a paragraph: a heading's number, a pronunciation guide, code, and fields that differ from page to page.
_NOT_TEXT = frozenset({"number", "ruby-text", "script", "page-number", "page-count", "sheet-name"})
_MARGINS = ("header", "footer", "date-time", "page-number")
_RAISED = ("super", *"123456789")  # A text position may also be a percentage.
_ROW_GROUPS = ("table-header-rows", "table-rows", "table-row-group")
_VALUES = ("string-value", "date-value", "boolean-value", "value")
# A file may say that a cell or a row is repeated, a million times or more. Past this, repeats are left out.
_MAX_REPEATED_CHARS = 1_000_000


def read_odf(package: Package, document: Document) -> None:
    if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise ParseError("the document needs a password")
    meta = package.xml("meta.xml")
    set_properties(
        document.parse,
        title=meta.findtext(".//{*}title"),
        author=meta.findtext(".//{*}initial-creator") or meta.findtext(".//{*}creator"),
        language=meta.findtext(".//{*}language"),
        description=meta.findtext(".//{*}description") or meta.findtext(".//{*}subject"),
        published=meta.findtext(".//{*}creation-date"),
        modified=meta.findtext(".//{*}date"),
    )
    # A relative link starts within the package, as if that were a folder. So "../a.odt" is the document's neighbour.
    document.parse.base = document.url.partition("?")[0] + "/"
    content = package.xml("content.xml")
    styles = package.xml("styles.xml")
    reader = _Reader(document, [*styles.iterfind("*/*"), *content.iterfind("{*}automatic-styles/*")])
    for body in content.iterfind("{*}body"):
        reader.read_children(body)
    with document.into(document.other):
        for margin in _headers_and_footers(styles, content):
            reader.read_children(margin)


def _headers_and_footers(styles: Any, content: Any) -> Iterator[Any]:
    pages = styles.findall("{*}master-styles/{*}master-page")
    # A spreadsheet comes with page styles that no sheet uses.
    if content.find("{*}body/{*}spreadsheet") is not None:
        used = {attribute(style, "master-page-name") for style in content.iterfind("{*}automatic-styles/*")}
        pages = [page for page in pages if attribute(page, "name") in used]
    for page in pages:
        for child in page:
            if local_name(child).startswith(("header", "footer")) and attribute(child, "display") != "false":
                yield child


class _Reader:
    def __init__(self, document: Document, styles: list[Any]) -> None:
        self._document = document
        self._repeated_chars_left = _MAX_REPEATED_CHARS
        self._list_style = ""
        self._list_level = 0
        self._titles = {"Title"}
        self._hidden: set[str] = set()  # The styles of hidden slides and sheets.
        self._raised: set[str] = set()
        self._numbered: set[tuple[str, int]] = set()  # List styles and their levels.
        for style in styles:
            name = attribute(style, "name")
            if attribute(style, "parent-style-name") == "Title":
                self._titles.add(name)
            for child in style:
                if local_name(child) == "list-level-style-number" and attribute(child, "num-format"):
                    self._numbered.add((name, integer(attribute(child, "level"), 1)))
                elif attribute(child, "visibility") == "hidden" or attribute(child, "display") == "false":
                    self._hidden.add(name)
                elif attribute(child, "text-position").startswith(_RAISED):
                    self._raised.add(name)

    def read_children(self, parent: Any, style: Style = BODY) -> None:
        for child in parent:
            self._read_block(child, style)

    def _read_block(self, element: Any, style: Style) -> None:
        document = self._document
        match local_name(element):
            case "p":
                with document.paragraph(TITLE if attribute(element, "style-name") in self._titles else style):
                    self._read_inline(element)
            case "h":
                level = max(1, integer(attribute(element, "outline-level"), 1))
                with document.paragraph(Style(heading_level=level)):
                    self._read_inline(element)
            case "list":
                self._read_list(element, style)
            case "table" if local_name(element.getparent()) == "spreadsheet":
                with document.into(self._place_of(element)):
                    document.add_paragraph(attribute(element, "name"), TITLE)
                    self._read_table(element)
            case "table":
                self._read_table(element)
            case "page":
                with document.into(self._place_of(element)):
                    for shape in sorted(element, key=lambda shape: attribute(shape, "class") != "title"):
                        self._read_block(shape, BODY)
            case "frame" if attribute(element, "class") == "title":
                self.read_children(element, TITLE)
            case "frame" if attribute(element, "class") in _MARGINS:
                with document.into(document.other):
                    self.read_children(element)
            case "annotation":
                with document.into(document.other):
                    self.read_children(element)
            case "header-decl" | "footer-decl" | "title" | "desc":  # The last two describe a picture.
                with document.into(document.other):
                    document.write(element.text)
            case "a":
                with document.link(attribute(element, "href")):
                    self.read_children(element, style)
            case "tracked-changes":
                pass
            case _:
                self.read_children(element, style)

    def _place_of(self, slide_or_sheet: Any) -> list[Block]:
        is_hidden = attribute(slide_or_sheet, "style-name") in self._hidden
        return self._document.other if is_hidden else self._document.body

    def _read_inline(self, parent: Any) -> None:
        document = self._document
        document.write(parent.text)
        for child in parent:
            name = local_name(child)
            if not child.tag.startswith(_TEXT_NAMESPACE):
                with document.floating():
                    self._read_block(child, BODY)
            elif name in ("s", "tab"):
                document.write(" ")
            elif name == "line-break":
                document.break_line()
            elif name == "note":
                with document.into(document.footnotes):
                    self.read_children(child)
            elif name == "a":
                with document.link(attribute(child, "href")):
                    self._read_inline(child)
            elif name not in _NOT_TEXT:
                if attribute(child, "style-name") in self._raised:
                    document.start_raised(child.text or "")
                self._read_inline(child)
            document.write(child.tail)

    def _read_list(self, element: Any, style: Style) -> None:
        outer_style = self._list_style
        self._list_style = attribute(element, "style-name") or outer_style
        self._list_level += 1
        item = Style(
            list_level=self._list_level, numbered=(self._list_style, self._list_level) in self._numbered
        )
        for child in element:
            is_item = local_name(child) == "list-item" and not style.heading_level
            self.read_children(child, item if is_item else style)
        self._list_level -= 1
        self._list_style = outer_style

    def _read_table(self, table: Any) -> None:
        self._document.add_table(list(self._rows(table)))
        for shapes in table.iterfind("{*}shapes"):
            self.read_children(shapes)

    def _rows(self, parent: Any) -> Iterator[Row]:
        for child in parent:
            if local_name(child) in _ROW_GROUPS:
                yield from self._rows(child)
            elif local_name(child) == "table-row" and (row := self._row(child)):
                size = sum(map(_size, row.values()))
                yield from [row] * self._allowed(_repeats(child, "number-rows-repeated"), size)

    def _row(self, element: Any) -> Row:
        row: Row = {}
        column = 0
        for cell in element:
            repeats = _repeats(cell, "number-columns-repeated")
            if len(cell):
                with self._document.cell(row, column):
                    self.read_children(cell)
            elif value := next(filter(None, (attribute(cell, name) for name in _VALUES)), ""):
                # The program that wrote the file left out the shown text.
                with self._document.cell(row, column):
                    self._document.write(value)
            if spans := row.get(column):
                row |= dict.fromkeys(range(column, column + self._allowed(repeats, _size(spans))), spans)
            column += repeats
        return row

    def _allowed(self, repeats: int, size: int) -> int:
        """How many times to give a cell or a row of this size."""
        added = (repeats - 1) * size
        if added > self._repeated_chars_left:
            self._document.parse.note = "cells that are repeated very many times are given once"
            return 1
        self._repeated_chars_left -= added
        return repeats


def _repeats(element: Any, name: str) -> int:
    return max(1, integer(attribute(element, name), 1))


def _size(cell: list[Span]) -> int:
    return 1 + sum(len(span.text) + len(span.href) for span in cell)

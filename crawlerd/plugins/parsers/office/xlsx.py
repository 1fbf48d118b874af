"""XLSX: each sheet as a heading and a table. A formula gives the result that was saved with it.

The rows are read here, one at a time. anydoc would hold a whole sheet as a tree, refuse one of a million cells, and
omit links. It is asked only how the numbers are shown.
"""

import re
from collections.abc import Iterator
from html import escape
from typing import Any

import anydoc
from lxml import etree

from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.office.ooxml import (
    paragraphs_in,
    read_properties,
    relations_of,
    target_of,
    targets,
)
from crawlerd.plugins.parsers.office.package import Package, serialised, zipped
from crawlerd.plugins.parsers.office.writer import Writer
from crawlerd.plugins.parsers.tables import Passage, Row, one_line
from crawlerd.plugins.parsers.xml import attribute, integer, local_name, streamed

_ESCAPE = re.compile(r"_x(?![Dd][89A-Fa-f])([0-9A-Fa-f]{4})_")  # For a character that XML cannot hold.
# In a header or footer, these stand for fonts, colours, sections, page numbers and the like.
_HEADER_CODE = re.compile(r'&(?:"[^"&]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Za-z&])')
_HEADER_CODE_TEXTS = {"&&": "&", "&L": " ", "&C": " ", "&R": " "}
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"\s*[,)]')
_SHORT_NUMBER = re.compile(r"-?\d{1,10}(?:\.\d{0,4}[1-9])?")
_NUMBERS_AT_ONCE = 20_000
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_EMPTY = Passage("", "")

Number = tuple[int, str]  # The index of a cell's style, and its stored value.


def read_xlsx(package: Package, writer: Writer, max_chars: int) -> None:
    read_properties(package, writer.parse)
    name = next(iter(targets(relations_of(package, ""), "officeDocument")), "xl/workbook.xml")
    relations = relations_of(package, name)
    workbook = package.xml(name)
    strings = next(iter(targets(relations, "sharedStrings")), "xl/sharedStrings.xml")
    styles = next(iter(targets(relations, "styles")), "xl/styles.xml")
    formats = _Formats(package.xml(styles), attribute(workbook.find("{*}workbookPr"), "date1904"))
    shared = [_string(item) for item in streamed(package.open(strings), "{*}si")]
    reader = _SheetReader(package, writer, shared, formats, max_chars)
    sheets = {target_of(sheet, relations): sheet for sheet in workbook.iterfind("{*}sheets/{*}sheet")}
    for file, sheet in sheets.items():
        rows = reader.rows_of(file)
        related = relations_of(package, file)
        shapes = [text for each in targets(related, "drawing") for text in paragraphs_in(package.xml(each))]
        if sheet.get("state", "visible") == "visible":
            writer.add_heading(sheet.get("name", ""))
            writer.add_table(rows)
            for text in shapes:
                writer.add_paragraph(text)
        else:
            lines = [" ".join(cell.text for cell in row.values()) for row in rows]
            writer.set_aside([sheet.get("name", ""), *lines, *shapes])
        for comments in targets(related, "comments"):
            writer.set_aside(_string(comment).text for comment in package.xml(comments).iter("{*}text"))


class _Formats:
    """Shows numbers in a workbook's formats, by giving anydoc a workbook that holds only those numbers."""

    def __init__(self, styles: Any, counts_from_1904: str) -> None:
        cell_styles = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        self._formatted = {at for at, style in cell_styles if integer(style.get("numFmtId"), 0)}
        self._files = {
            "xl/styles.xml": serialised(styles),
            "xl/workbook.xml": (
                f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><workbookPr date1904="{escape(counts_from_1904)}"/>'
                '<sheets><sheet name="a" r:id="a"/></sheets></workbook>'
            ).encode(),
            "xl/_rels/workbook.xml.rels": (
                f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
                f'<Relationship Id="a" Type="{_RELATIONS}/worksheet" Target="a.xml"/></Relationships>'
            ).encode(),
        }

    def is_shown_as_stored(self, number: Number) -> bool:
        style, value = number
        return style not in self._formatted and _SHORT_NUMBER.fullmatch(value) is not None

    def show(self, numbers: list[Number]) -> Iterator[Passage]:
        # The cells around each number keep it in its place even if its format shows nothing.
        rows = "".join(
            f'<row><c><v>0</v></c><c s="{style}"><v>{escape(value)}</v></c><c><v>0</v></c></row>'
            for style, value in numbers
        )
        sheet = f"<worksheet {_MAIN}><sheetData>{rows}</sheetData></worksheet>".encode()
        for block in anydoc.to_document(zipped(self._files | {"xl/a.xml": sheet}), "xlsx").blocks:
            for row in block.table.grid if block.table else ():
                blocks = row[1].cell.blocks if row[1].cell else []
                yield one_line("".join(each.text or "" for block in blocks for each in block.content or ()))


class _SheetReader:
    """Owns what a workbook's sheets share: strings, number formats and the limit on their text."""

    def __init__(
        self, package: Package, writer: Writer, strings: list[Passage], formats: _Formats, max_chars: int
    ) -> None:
        self._package = package
        self._writer = writer
        self._strings = strings
        self._formats = formats
        self._max_chars = max_chars
        self._chars = 0
        self._waiting: dict[
            Number, list[tuple[Row, int]]
        ] = {}  # The cells of each number that is not yet shown.

    def rows_of(self, file: str) -> list[Row]:
        relations = relations_of(self._package, file)
        rows: dict[int, Row] = {}
        links: dict[tuple[int, int], str] = {}  # By row and column.
        number = 0
        for element in streamed(self._package.open(file), "{*}row", "{*}hyperlink", "{*}headerFooter"):
            if local_name(element) == "row":
                number = max(number + 1, integer(element.get("r"), 0))
                rows[number] = self._row(element, number, links)
            elif local_name(element) == "headerFooter":
                self._writer.set_aside(map(_header_text, element.itertext()))
            elif href := target_of(element, relations):
                cell = element.get("ref", "").partition(":")[0]
                links[integer(cell.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), 0), _column(cell)] = href
        self._show_numbers()
        for (number, column), href in links.items():
            self._package.spend(len(href))
            row = rows.get(number, {})
            if (link := self._writer.link(href, row.get(column, _EMPTY))).text:
                row[column] = link
        return list(rows.values())

    def _row(self, element: Any, number: int, links: dict[tuple[int, int], str]) -> Row:
        row: Row = {}
        column = 0
        for cell in element:
            column = max(column + 1, _column(cell.get("r", "")))
            for child in cell:
                name = child.tag.rpartition("}")[2]
                if name == "f" and (link := _LINK_FORMULA.match(child.text or "")):
                    links[number, column] = link[1]
                elif name == "is":
                    self._put(row, column, _string(child))
                elif name == "v" and child.text and cell.get("t", "n") == "n":
                    self._put_number(row, column, (integer(cell.get("s"), 0), child.text))
                elif name == "v" and child.text:
                    self._put(row, column, self._value(cell.get("t"), child.text))
        if len(self._waiting) >= _NUMBERS_AT_ONCE:
            self._show_numbers()
        return row

    def _value(self, kind: str, value: str) -> Passage:
        match kind:
            case "s":
                at = integer(value, -1)
                return self._strings[at] if 0 <= at < len(self._strings) else _EMPTY
            case "b":
                return one_line("TRUE" if value == "1" else "FALSE")
            case "d":
                return one_line(value.removesuffix("T00:00:00").replace("T", " "))
        return _unescaped(value)

    def _put_number(self, row: Row, column: int, number: Number) -> None:
        if self._formats.is_shown_as_stored(number):
            self._put(row, column, Passage(number[1], number[1]))
        else:
            row[column] = _EMPTY  # This keeps the row's cells in order.
            self._waiting.setdefault(number, []).append((row, column))

    def _show_numbers(self) -> None:
        for places, shown in zip(
            self._waiting.values(), self._formats.show(list(self._waiting)), strict=True
        ):
            for row, column in places:
                self._put(row, column, shown)
        self._waiting = {}

    def _put(self, row: Row, column: int, cell: Passage) -> None:
        """Any number of cells may show one shared string, so a small file can stand for a very large text."""
        self._chars += len(cell.text)
        if self._chars > self._max_chars:
            raise ParseError(f"its text is larger than fetch.max_bytes ({self._max_chars} bytes)")
        if cell.text:
            row[column] = cell
        else:
            row.pop(column, None)


def _string(item: Any) -> Passage:
    """A string, without the guide to its pronunciation (`rPh`)."""
    etree.strip_elements(item, "{*}rPh")
    return _unescaped("".join(text.text or "" for text in item.iter("{*}t")))


def _unescaped(text: str) -> Passage:
    return one_line(_ESCAPE.sub(lambda code: max(" ", chr(int(code[1], 16))), text))


def _column(reference: str) -> int:
    """1 for "A7", and 27 for "AA7"."""
    number = 0
    for letter in reference.rstrip("0123456789")[:3]:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _header_text(header: str) -> str:
    return _HEADER_CODE.sub(lambda code: _HEADER_CODE_TEXTS.get(code[0], ""), header)

"""XLSX: each sheet as a heading and a table. A formula gives the result that was saved with it."""

import re
from typing import Any

from crawlerd.plugins.parsers.base import ANCHOR_SOURCE_CHARS
from crawlerd.plugins.parsers.office.blocks import TITLE, Document, Row, Span, one_line
from crawlerd.plugins.parsers.office.numbers import BUILT_IN_FORMATS, NumberFormat
from crawlerd.plugins.parsers.office.ooxml import Part, TextReader, open_main_part
from crawlerd.plugins.parsers.office.package import Package
from crawlerd.plugins.parsers.xml import integer, local_name

_ESCAPE = re.compile(r"_x(?![Dd][89A-Fa-f])([0-9A-Fa-f]{4})_")  # For a character that XML cannot hold.
# In a header or footer, these stand for fonts, colours, sections, page numbers and the like.
_HEADER_CODE = re.compile(r'&(?:"[^"&]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Za-z&])')
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"\s*[,)]')


def read_xlsx(package: Package, document: Document) -> None:
    main = open_main_part(package, document, "xl/workbook.xml")
    reader = _SheetReader(package, main, document)
    sheets = {main.file_of(sheet): sheet for sheet in main.root.iterfind("{*}sheets/{*}sheet")}
    for name, sheet in sheets.items():
        is_visible = sheet.get("state", "visible") == "visible"
        with document.into(document.body if is_visible else document.other):
            document.add_paragraph(sheet.get("name", ""), TITLE)
            part = Part(package, name)
            reader.read(part)
            for drawing_name in part.related("drawing"):
                drawing = Part(package, drawing_name)
                TextReader(document, drawing).read(drawing.root)
        with document.into(document.other):
            for margin in part.root.iterfind("{*}headerFooter/*"):
                document.add_paragraph(_HEADER_CODE.sub(_header_text, margin.text or ""))
            for comments in part.related("comments"):
                for comment in package.xml(comments).iterfind("{*}commentList/{*}comment/{*}text"):
                    document.add_paragraph(_string(comment))


class _SheetReader:
    """Owns what a workbook's sheets share: strings and number formats."""

    def __init__(self, package: Package, workbook: Part, document: Document) -> None:
        self._document = document
        strings = package.xml(workbook.first_related("sharedStrings", "xl/sharedStrings.xml"))
        self._strings = [_string(item) for item in strings.iterfind("{*}si")]
        styles = package.xml(workbook.first_related("styles", "xl/styles.xml"))
        codes = BUILT_IN_FORMATS | {
            integer(each.get("numFmtId"), -1): each.get("formatCode", "")
            for each in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        from_1904 = any(each.get("date1904") in ("1", "true") for each in workbook.root)
        formats = {number: NumberFormat(code, from_1904) for number, code in codes.items()}
        self._general = NumberFormat("General")
        self._formats = {
            str(at): formats.get(integer(style.get("numFmtId"), 0), self._general)
            for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        }

    def read(self, sheet: Part) -> None:
        links = {
            link.get("ref", "").partition(":")[0]: sheet.link_of(link)
            for link in sheet.root.iterfind("{*}hyperlinks/{*}hyperlink")
        }
        rows = [self._row(row, links) for row in sheet.root.iterfind("{*}sheetData/{*}row")]
        self._document.add_table(rows)
        for href in filter(None, links.values()):  # Those of empty cells are left.
            self._document.add_link(href)

    def _row(self, element: Any, links: dict[str, str]) -> Row:
        row: Row = {}
        column = 0
        for cell in element:
            reference = cell.get("r", "")
            column = _column(reference) or column + 1
            text = ""
            href = links.pop(reference, "")
            for child in cell:
                match local_name(child):
                    case "v":
                        text = self._shown(cell, child.text or "")
                    case "is":
                        text = _string(child)
                    case "f" if link := _LINK_FORMULA.match(child.text or ""):
                        href = link[1]
            if href and not href.startswith("#"):
                self._document.add_link(href, text[:ANCHOR_SOURCE_CHARS])
            if text:
                row[column] = [Span(text, href)]
        return row

    def _shown(self, cell: Any, value: str) -> str:
        match cell.get("t", "n"):
            case "s":
                at = integer(value, -1)
                text = self._strings[at] if 0 <= at < len(self._strings) else ""
            case "n":
                text = one_line(self._formats.get(cell.get("s", "0"), self._general).show(value)).strip()
            case "b":
                text = "TRUE" if value == "1" else "FALSE"
            case "d":
                text = _plain(value).removesuffix("T00:00:00").replace("T", " ")
            case _:
                text = _plain(value)
        self._document.budget.spend_on_cell(text)
        return text


def _string(item: Any) -> str:
    """A string, without the guide to its pronunciation (`rPh`)."""
    texts = [text.text or "" for text in item.iter("{*}t") if local_name(text.getparent()) != "rPh"]
    return _plain("".join(texts))


def _plain(text: str) -> str:
    return one_line(_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)).strip()


def _column(reference: str) -> int:
    """1 for "A7", and 27 for "AA7"."""
    number = 0
    for letter in reference.rstrip("0123456789")[:3]:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _header_text(code: re.Match[str]) -> str:
    if code[0] == "&&":
        return "&"
    return " " if code[0] in ("&L", "&C", "&R") else ""

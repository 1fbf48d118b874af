"""EPUB: the chapters in the order of the spine. The table of contents is not part of the main text."""

import re
from html import unescape
from html.entities import name2codepoint
from typing import Any

from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.office.blocks import BODY, Document, Row, Style
from crawlerd.plugins.parsers.office.package import Package, member_name
from crawlerd.plugins.parsers.properties import set_properties
from crawlerd.plugins.parsers.xml import attribute, integer, local_name, parse_xml

# These two only scramble embedded fonts, and books without DRM use them.
_FONT_OBFUSCATION = ("http://www.idpf.org/2008/embedding", "http://ns.adobe.com/pdf/enc#RC")
_CHAPTER_TYPES = ("application/xhtml+xml", "text/html", "image/svg+xml")
_ENTITY = re.compile(rb"&([A-Za-z][A-Za-z0-9]{1,7});")
_TAG = re.compile(r"<[^<>]*>")
_ABSOLUTE_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
_HEADINGS = {f"h{level}": Style(heading_level=level) for level in range(1, 7)}
_NOT_TEXT = frozenset(
    {
        "head",
        "script",
        "style",
        "template",
        "rt",
        "rp",
        "annotation",
        "annotation-xml",
        "metadata",
        "title",
        "desc",
    }
)
_BLOCKS = frozenset(
    {
        "address", "article", "aside", "blockquote", "body", "caption", "dd", "details", "div", "dl", "dt",
        "figcaption", "figure", "footer", "header", "hr", "main", "nav", "p", "section", "summary", "text",
    }
)  # fmt: skip
_MARK_ROLES = frozenset({"noteref", "pagebreak", "doc-noteref", "doc-pagebreak"})


def read_epub(package: Package, document: Document) -> None:
    for encrypted in package.xml("META-INF/encryption.xml").iter("{*}EncryptedData"):
        if attribute(encrypted.find("{*}EncryptionMethod"), "Algorithm") not in _FONT_OBFUSCATION:
            raise ParseError("the book is protected by DRM")
    name = attribute(package.xml("META-INF/container.xml").find(".//{*}rootfile"), "full-path")
    if name not in package:
        raise ParseError("the book has no list of its chapters")
    book = package.xml(name)
    _read_properties(book, document)
    items = {item.get("id"): item for item in book.iterfind("{*}manifest/{*}item")}
    spine = dict.fromkeys(entry.get("idref") for entry in book.iterfind("{*}spine/{*}itemref"))
    chapters = {member_name(items[key].get("href", ""), name): items[key] for key in spine if key in items}
    for chapter, item in chapters.items():
        if item.get("media-type") not in _CHAPTER_TYPES:
            continue
        is_contents = "nav" in item.get("properties", "").split()
        if data := package.read(chapter):
            with document.into(document.other if is_contents else document.body):
                _read(parse_xml(_ENTITY.sub(_as_number, data)), document, BODY)


def _read_properties(book: Any, document: Document) -> None:
    dates = {attribute(date, "event"): date.text for date in book.iterfind("{*}metadata//{*}date")}
    authors = [each.text.strip() for each in book.iterfind("{*}metadata//{*}creator") if each.text]
    description = book.findtext("{*}metadata//{*}description", "")
    set_properties(
        document.parse,
        title=book.findtext("{*}metadata//{*}title"),
        author=", ".join(authors),
        language=book.findtext("{*}metadata//{*}language"),
        description=unescape(_TAG.sub(" ", description)),  # Publishers put HTML there.
        published=dates.get("publication") or dates.get("") or dates.get("creation"),
        modified=book.findtext("{*}metadata/{*}meta[@property='dcterms:modified']")
        or dates.get("modification"),
    )


def _as_number(entity: re.Match[bytes]) -> bytes:
    """XHTML's DTD defines entities such as &eacute;, but no DTD is loaded."""
    name = entity[1].decode()
    if name in ("amp", "lt", "gt", "quot") or name not in name2codepoint:
        return entity[0]
    return b"&#%d;" % name2codepoint[name]


def _read(element: Any, document: Document, item: Style) -> None:
    """`item` is the style of an item of the innermost list."""
    name = local_name(element)
    if name in _NOT_TEXT or _is_mark(element):
        return
    if name == "br":
        document.break_line()
    elif name == "a":
        href = element.get("href", "").strip()
        with document.link(href if _ABSOLUTE_URL.match(href) else ""):  # Any other leads to a chapter.
            _read_children(element, document, item)
    elif name in ("ul", "ol"):
        with document.paragraph():
            _read_children(element, document, Style(list_level=item.list_level + 1, numbered=name == "ol"))
    elif name == "table":
        _read_table(element, document)
    elif name in _BLOCKS or name in _HEADINGS or name in ("li", "pre"):
        style = {"li": item, "pre": Style(code=True)}.get(name) or _HEADINGS.get(name)
        with document.paragraph(style):
            _read_children(element, document, item)
    else:
        if name == "sup":
            document.start_raised(element.text or "")
        _read_children(element, document, item)


def _read_children(parent: Any, document: Document, item: Style) -> None:
    document.write(parent.text)
    for child in parent:
        _read(child, document, item)
        document.write(child.tail)


def _is_mark(element: Any) -> bool:
    """Whether this is a footnote's mark or a page's number, which would stick to the word before it."""
    if local_name(element) not in ("a", "span", "sup"):
        return False
    if _MARK_ROLES.intersection(f"{attribute(element, 'type')} {element.get('role', '')}".split()):
        return True
    if len(element) != 1 or element.text or element[0].tail:
        return False
    link = element if local_name(element) == "a" else element[0]
    is_raised_link = {local_name(element), local_name(element[0])} == {"a", "sup"}
    return is_raised_link and not _ABSOLUTE_URL.match(link.get("href", ""))


def _read_table(table: Any, document: Document) -> None:
    rows = []
    for child in table:
        if local_name(child) in ("thead", "tbody", "tfoot"):
            rows += [_row(row, document) for row in child]
        elif local_name(child) == "tr":
            rows.append(_row(child, document))
        else:
            _read(child, document, BODY)
    document.add_table(rows)


def _row(element: Any, document: Document) -> Row:
    row: Row = {}
    column = 0
    for cell in element:
        with document.cell(row, column):
            _read_children(cell, document, BODY)
        column += max(1, integer(cell.get("colspan"), 1))
    return row

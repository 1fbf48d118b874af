"""OpenDocument (ODT, ODP and ODS) made ready for anydoc."""

from collections.abc import Iterator
from typing import Any

from crawlerd.plugins.parsers.base import ParseError
from crawlerd.plugins.parsers.office.package import Package, serialised, zipped
from crawlerd.plugins.parsers.office.symbols import SYMBOLS, set_mark_apart
from crawlerd.plugins.parsers.office.writer import Writer
from crawlerd.plugins.parsers.properties import set_properties
from crawlerd.plugins.parsers.xml import attribute, integer, local_name

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# A heading's number, a pronunciation guide, code, deleted text, and fields that differ from page to page.
_NOT_TEXT = ("number", "ruby-text", "script", "tracked-changes", "page-number", "page-count", "sheet-name")
_MARGIN_FRAMES = ("header", "footer", "date-time", "page-number")
_RAISED = ("super", *"123456789")  # A text position may also be a percentage.
# A file may say that a cell or a row is repeated, a million times or more. Past this, repeats are left out.
_MAX_REPEATED_CHARS = 1_000_000
_CHARS_PER_CELL = 5  # A cell takes memory beyond its text.


def prepare(package: Package, writer: Writer) -> tuple[bytes, list[str]]:
    """Returns the package for anydoc, and all of its links. What anydoc would omit goes to `writer` at once."""
    if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise ParseError("the document needs a password")
    meta = package.xml("meta.xml")
    set_properties(
        writer.parse,
        title=meta.findtext(".//{*}title"),
        author=meta.findtext(".//{*}initial-creator") or meta.findtext(".//{*}creator"),
        language=meta.findtext(".//{*}language"),
        description=meta.findtext(".//{*}description") or meta.findtext(".//{*}subject"),
        published=meta.findtext(".//{*}creation-date"),
        modified=meta.findtext(".//{*}date"),
    )
    # A relative link starts within the package, as if that were a folder. So "../a.odt" is the document's neighbour.
    writer.parse.base = writer.url.partition("?")[0] + "/"
    content = package.xml("content.xml")
    styles = package.xml("styles.xml")
    hrefs = [attribute(link, "href") for root in (content, styles) for link in root.iter("{*}a")]
    for root in (content, styles):
        for element in list(root.iter(*[_TEXT + name for name in _NOT_TEXT])):
            element.clear(keep_tail=True)
    _apply_styles(content, [*styles.iterfind("*/*"), *content.iterfind("{*}automatic-styles/*")], writer)
    for element in [*_asides(content), *_headers_and_footers(styles, content)]:
        _set_aside(element, writer)
    _limit_repeats(content, writer)
    sheets = content.findall("{*}body/{*}spreadsheet/{*}table")
    if len(sheets) == 1:  # anydoc names the sheets only if there are several.
        writer.add_heading(attribute(sheets[0], "name"))
    # Formulas are in files of their own, such as "Object 1/content.xml".
    files = {
        name: package.read(name) for name in package.names if name.endswith(("mimetype", "/content.xml"))
    }
    return zipped(files | {"content.xml": serialised(content), "styles.xml": serialised(styles)}), hrefs


def _apply_styles(content: Any, styles: list[Any], writer: Writer) -> None:
    """Do what anydoc does not for titles, hidden slides and sheets, raised text and the Symbol font."""
    settings = {
        attribute(style, "name"): {
            key.rpartition("}")[2]: value for child in style for key, value in child.items()
        }
        for style in styles
        if local_name(style) == "style"
    }
    titles = {
        "Title",
        *(attribute(each, "name") for each in styles if attribute(each, "parent-style-name") == "Title"),
    }
    for paragraph in list(content.iter(f"{_TEXT}p")):
        if attribute(paragraph, "style-name") in titles:
            paragraph.tag = f"{_TEXT}h"
    for element in list(content.iter("{*}page", "{*}table", "{*}span")):
        style = settings.get(attribute(element, "style-name"), {})
        if style.get("visibility") == "hidden" or style.get("display") == "false":
            writer.set_aside([attribute(element, "name")] if local_name(element) == "table" else [])
            _set_aside(element, writer)
            element.getparent().remove(element)
        elif style.get("font-name") == "Symbol" and element.text:
            element.text = element.text.translate(SYMBOLS)
        elif style.get("text-position", "").startswith(_RAISED):
            set_mark_apart(element)


def _asides(content: Any) -> Iterator[Any]:
    """Comments, and the headers and footers of slides."""
    yield from content.iter("{*}annotation", "{*}header-decl", "{*}footer-decl")
    yield from (frame for frame in content.iter("{*}frame") if attribute(frame, "class") in _MARGIN_FRAMES)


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


def _set_aside(element: Any, writer: Writer) -> None:
    for space in element.iter("{*}s", "{*}tab", "{*}line-break"):
        space.text = " "
    writer.set_aside(
        [element.text or "", *("".join(each.itertext()) for each in element.iter("{*}p", "{*}h"))]
    )
    element.clear(keep_tail=True)


def _limit_repeats(content: Any, writer: Writer) -> None:
    chars_left = _MAX_REPEATED_CHARS

    def limited(element: Any, name: str, size: int) -> int:
        """The size of the element with the repeats that it may keep."""
        nonlocal chars_left
        added = (max(1, integer(element.get(_TABLE + name), 1)) - 1) * size
        if added > chars_left:
            writer.parse.note = "cells that are repeated very many times are given once"
            element.set(_TABLE + name, "1")
            return size
        chars_left -= added
        return size + added

    for row in content.iter(f"{_TABLE}table-row"):
        cells = [cell for cell in row if len(cell) or attribute(cell, "value-type")]
        sizes = [_CHARS_PER_CELL + sum(map(len, cell.itertext())) for cell in cells]
        size = sum(
            limited(cell, "number-columns-repeated", size) for cell, size in zip(cells, sizes, strict=True)
        )
        if size:
            limited(row, "number-rows-repeated", size)
        else:
            row.set(f"{_TABLE}number-rows-repeated", "1")

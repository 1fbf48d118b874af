"""DOCX: the body, then footnotes and endnotes. Headers, footers and comments are not part of the main text."""

import re
from typing import Any

from crawlerd.plugins.parsers.office.blocks import BODY, TITLE, Document, Style
from crawlerd.plugins.parsers.office.ooxml import Part, TextReader, open_main_part
from crawlerd.plugins.parsers.office.package import Package
from crawlerd.plugins.parsers.xml import attribute, integer

_NOTES = re.compile(r"word/(footnotes|endnotes)\d*\.xml")
_OTHER = re.compile(r"word/(header|footer|comments)\d*\.xml")
# Word stores the English name of a built-in style, whatever language it shows.
_HEADING_NAME = re.compile(r"heading ?([1-9])")
_BODY_OUTLINE_LEVEL = 9
_MAX_STYLE_ANCESTORS = 10


def read_docx(package: Package, document: Document) -> None:
    main = open_main_part(package, document, "word/document.xml")
    styles = _Styles(package.xml("word/styles.xml"), package.xml("word/numbering.xml"))
    parts = [(main, document.body)]
    parts += [(Part(package, name), document.body) for name in main.related("diagramData")]
    for name in sorted(set(package.names)):
        if _NOTES.fullmatch(name):
            parts.append((Part(package, name), document.footnotes))
        elif _OTHER.fullmatch(name):
            parts.append((Part(package, name), document.other))
    for part, blocks in parts:
        with document.into(blocks):
            TextReader(document, part).read(part.root, styles.of_paragraph)
    # A link may also lie on something that has no text, such as a drawing in an older markup.
    seen = {link.url.partition("#")[0] for link in document.parse.outlinks}
    for href in main.links.values():
        if href.partition("#")[0] not in seen:
            document.add_link(href)


class _Styles:
    """Tells headings and list items from other paragraphs."""

    def __init__(self, styles: Any, numbering: Any) -> None:
        self._styles = {attribute(style, "styleId"): style for style in styles.iterfind("{*}style")}
        self._known: dict[str, Style] = {}
        formats = {
            attribute(scheme, "abstractNumId"): {
                integer(attribute(level, "ilvl"), 0): _value(level, "numFmt")
                for level in scheme.iterfind("{*}lvl")
            }
            for scheme in numbering.iterfind("{*}abstractNum")
        }
        self._list_formats = {
            attribute(each, "numId"): formats.get(_value(each, "abstractNumId"), {})
            for each in numbering.iterfind("{*}num")
        }

    def of_paragraph(self, paragraph: Any) -> Style:
        properties = paragraph.find("{*}pPr")
        if properties is None:
            return BODY
        style_id = _value(properties, "pStyle")
        if style_id not in self._known:
            self._known[style_id] = self._named(style_id)
        named = self._known[style_id]
        return named if named.heading_level else self._set_by(properties) or named

    def _named(self, style_id: str) -> Style:
        for _ in range(_MAX_STYLE_ANCESTORS):
            style = self._styles.get(style_id)
            name = (style_id if style is None else _value(style, "name")).lower()
            if name == "title":
                return TITLE
            if heading := _HEADING_NAME.fullmatch(name):
                return Style(heading_level=int(heading[1]))
            if style is None or name == "subtitle":
                break
            if found := self._set_by(style.find("{*}pPr")):
                return found
            style_id = _value(style, "basedOn")
        return BODY

    def _set_by(self, properties: Any) -> Style | None:
        if properties is None:
            return None
        outline_level = integer(_value(properties, "outlineLvl"), -1)
        if 0 <= outline_level < _BODY_OUTLINE_LEVEL:
            return Style(heading_level=outline_level + 1)
        numbering = properties.find("{*}numPr")
        if numbering is None:
            return BODY if outline_level == _BODY_OUTLINE_LEVEL else None
        list_id = _value(numbering, "numId")
        if list_id == "0":
            return BODY
        level = integer(_value(numbering, "ilvl"), 0)
        number_format = self._list_formats.get(list_id, {}).get(level, "bullet")
        return Style(list_level=level + 1, numbered=number_format not in ("bullet", "none"))


def _value(parent: Any, name: str) -> str:
    return attribute(parent.find(f"{{*}}{name}"), "val")

"""What DOCX, PPTX and XLSX share (ECMA-376): relationships, properties, and the markup of text.

Elements are told apart by their local names, which are the same in the strict and transitional namespaces.
"""

import posixpath
import re
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from crawlerd.plugins.parsers.office.blocks import BODY, Document, Row, Style
from crawlerd.plugins.parsers.office.package import Package, member_name
from crawlerd.plugins.parsers.properties import set_properties
from crawlerd.plugins.parsers.xml import attribute, integer, local_name

# Formatting, deleted text, pronunciation guides, and a second copy of a drawing for older programs.
_NOT_TEXT = frozenset({"pPr", "rPr", "del", "moveFrom", "rt", "Fallback", "sdtPr"})
_CHARACTERS = {"tab": " ", "ptab": " ", "noBreakHyphen": "-", "softHyphen": "\xad"}
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+(?:"([^"]+)"|([^\s\\"]+))')
_FALSE = ("0", "false", "off")


class Part:
    """One XML file of a package, with its relationships to other files and to the web."""

    def __init__(self, package: Package, name: str) -> None:
        self.name = name
        self.root = package.xml(name)
        self.links: dict[str, str] = {}  # Hrefs by relationship id.
        self._files: dict[str, tuple[str, str]] = {}  # The kind and the name, by relationship id.
        folder, file = posixpath.split(name)
        for relation in package.xml(posixpath.join(folder, "_rels", f"{file}.rels")):
            kind = relation.get("Type", "").rpartition("/")[2]
            target = relation.get("Target", "")
            if kind == "hyperlink":
                self.links[relation.get("Id", "")] = target
            else:
                self._files[relation.get("Id", "")] = (kind, member_name(target, name))

    def related(self, kind: str) -> list[str]:
        return list(dict.fromkeys(name for each, name in self._files.values() if each == kind))

    def first_related(self, kind: str, default: str = "") -> str:
        return next(iter(self.related(kind)), default)

    def file_of(self, element: Any) -> str:
        return self._files.get(_relation_id(element), ("", ""))[1]

    def link_of(self, element: Any) -> str:
        href = self.links.get(_relation_id(element), "")
        fragment = attribute(element, "anchor")
        return f"{href}#{fragment}" if href and fragment else href


def _relation_id(element: Any) -> str:
    if element is None:
        return ""
    return next((value for key, value in element.items() if key.endswith("}id")), "")


def open_main_part(package: Package, document: Document, usual_name: str) -> Part:
    """Also reads the document's properties."""
    top = Part(package, "")
    core = package.xml(top.first_related("core-properties", "docProps/core.xml"))
    set_properties(
        document.parse,
        title=core.findtext("{*}title"),
        author=core.findtext("{*}creator"),
        language=core.findtext("{*}language"),
        description=core.findtext("{*}description") or core.findtext("{*}subject"),
        published=core.findtext("{*}created"),
        modified=core.findtext("{*}modified"),
    )
    return Part(package, top.first_related("officeDocument", usual_name))


def is_false(value: str) -> bool:
    return value in _FALSE


def plain(paragraph: Any) -> Style:
    return BODY


class TextReader:
    """Writes the paragraphs and tables of one part into a document. Only a `t` element holds text."""

    def __init__(self, document: Document, part: Part) -> None:
        self._document = document
        self._part = part
        self._fields: list[list[str]] = []  # The instructions of each field that is open, in pieces.
        self._field_href = ""
        self._style_of: Callable[[Any], Style] = plain

    def read(self, elements: Iterable[Any], style_of: Callable[[Any], Style] = plain) -> None:
        self._style_of = style_of
        self._read_all(elements)

    def _read_all(self, elements: Iterable[Any]) -> None:
        for element in elements:
            self._read(element)

    def _read(self, element: Any) -> None:
        document = self._document
        name = local_name(element)
        match name:
            case "t":
                document.write(element.text)
            case "r":
                self._read_run(element)
            case "p":
                with document.paragraph(self._style_of(element)):
                    self._read_runs(element)
            case "br" | "cr":
                document.break_line()
            case "tbl":
                document.add_table([self._row(row) for row in _within(element, "tr")])
            case "txbxContent":
                with document.floating():
                    self._read_all(element)
            case "hyperlink":
                with document.link(self._part.link_of(element)):
                    self._read_all(element)
            case "fldSimple":
                with document.link(_href_of_field(attribute(element, "instr"))):
                    self._read_all(element)
            case "hlinkClick" if href := self._part.link_of(element):  # On a picture or a shape.
                document.add_link(href, element.getparent().get("descr", ""))
            case "fldChar":
                self._step_field(attribute(element, "fldCharType"))
            case "instrText" if self._fields:
                self._fields[-1].append(element.text or "")
            case _ if name in _CHARACTERS:
                document.write(_CHARACTERS[name])
            case _ if name not in _NOT_TEXT:
                self._read_all(element)

    def _read_runs(self, paragraph: Any) -> None:
        """A link may lie on each of several runs. groupby asks for a run's link after the run before it was read."""
        for href, runs in groupby(paragraph, self._href_of_run):
            with self._document.link(href):
                self._read_all(runs)

    def _read_run(self, run: Any) -> None:
        for properties in run.iterchildren("{*}rPr"):
            is_raised = integer(properties.get("baseline"), 0) > 0
            for setting in properties.iterchildren("{*}vanish", "{*}vertAlign"):
                value = attribute(setting, "val")
                if local_name(setting) == "vanish" and not is_false(value):
                    return
                is_raised = is_raised or value == "superscript"
            if is_raised:
                self._document.start_raised(run.findtext("{*}t", ""))
        self._read_all(run)

    def _href_of_run(self, run: Any) -> str:
        if self._field_href or not self._part.links:
            return self._field_href
        return self._part.link_of(run.find("{*}rPr/{*}hlinkClick"))

    def _step_field(self, step: str) -> None:
        """A field is `begin`, its instructions, `separate`, the text that is shown, and `end`."""
        if step == "begin":
            self._fields.append([])
        elif step == "separate" and self._fields:
            self._field_href = _href_of_field("".join(self._fields[-1]))
            self._fields[-1].clear()
        elif step == "end" and self._fields:
            self._fields.pop()
            self._field_href = ""

    def _row(self, element: Any) -> Row:
        row: Row = {}
        column = integer(attribute(element.find("{*}trPr/{*}gridBefore"), "val"), 0)
        for cell in _within(element, "tc"):
            with self._document.cell(row, column):
                self._read_all(cell)
            column += max(1, integer(attribute(cell.find("{*}tcPr/{*}gridSpan"), "val"), 1))
        return row


def _within(parent: Any, name: str) -> list[Any]:
    """The rows of a table or the cells of a row. Content controls may be wrapped around them."""
    found = []
    for child in parent:
        if local_name(child) == name:
            found.append(child)
        elif local_name(child) in ("sdt", "sdtContent", "customXml"):
            found += _within(child, name)
    return found


def _href_of_field(instructions: str) -> str:
    match = _LINK_FIELD.match(instructions)
    if match is None:
        return ""
    return match[1] or match[2]

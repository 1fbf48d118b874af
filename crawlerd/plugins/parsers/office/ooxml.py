"""DOCX and PPTX (ECMA-376) made ready for anydoc, and the relationships and properties that XLSX shares with them."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.office.package import Package, member_name, serialised, zipped
from crawlerd.plugins.parsers.office.symbols import PRIVATE_SYMBOLS, SYMBOLS, set_mark_apart
from crawlerd.plugins.parsers.office.writer import Writer
from crawlerd.plugins.parsers.properties import set_properties
from crawlerd.plugins.parsers.xml import attribute, integer, local_name

_MARGIN_PARTS = ("hdr", "ftr", "comments")
_MARGIN_SHAPES = ("hdr", "ftr", "dt", "sldNum")
_HYPHENS = {"noBreakHyphen": "-", "softHyphen": "\xad"}
_SPECIAL_TAGS = ["{*}" + name for name in ("sym", "ruby", *_HYPHENS)]
_CHARACTER_CODE = re.compile("[0-9A-Fa-f]{1,4}")
_FALSE = ("0", "false", "off")


class Relation(NamedTuple):
    kind: str
    target: str  # The href of a hyperlink, or else the name of a file in the package.


def relations_of(package: Package, name: str) -> dict[str, Relation]:
    """Those of one file, by their ids. An empty name stands for the package."""
    folder, file = posixpath.split(name)
    relations = {}
    for element in package.xml(posixpath.join(folder, "_rels", f"{file}.rels")):
        kind = element.get("Type", "").rpartition("/")[2]
        target = element.get("Target", "")
        relations[element.get("Id", "")] = Relation(
            kind, target if kind == "hyperlink" else member_name(target, name)
        )
    return relations


def targets(relations: dict[str, Relation], kind: str) -> list[str]:
    return list(dict.fromkeys(relation.target for relation in relations.values() if relation.kind == kind))


def target_of(element: Any, relations: dict[str, Relation]) -> str:
    """What the element's `r:id` names."""
    key = next((value for name, value in element.items() if name.endswith("}id")), "")
    return relations[key].target if key in relations else ""


def read_properties(package: Package, parse: Parse) -> None:
    names = targets(relations_of(package, ""), "core-properties")
    core = package.xml(names[0] if names else "docProps/core.xml")
    set_properties(
        parse,
        title=core.findtext("{*}title"),
        author=core.findtext("{*}creator"),
        language=core.findtext("{*}language"),
        description=core.findtext("{*}description") or core.findtext("{*}subject"),
        published=core.findtext("{*}created"),
        modified=core.findtext("{*}modified"),
    )


def paragraphs_in(element: Any) -> Iterator[str]:
    for paragraph in element.iter("{*}p"):
        pieces = paragraph.iter("{*}t", "{*}tab", "{*}ptab", "{*}br")
        yield "".join(piece.text or "" if local_name(piece) == "t" else " " for piece in pieces)


def prepare(package: Package, writer: Writer) -> tuple[bytes, list[str]]:
    """Returns the package for anydoc, and all of its links. What anydoc would omit goes to `writer` at once."""
    read_properties(package, writer.parse)
    files = {}
    hrefs = []
    for name in package.names:
        if not name.lower().endswith((".xml", ".rels")) or name.startswith("customXml/"):
            continue
        root = package.xml(name)
        relations = relations_of(package, name)
        if links := targets(relations, "hyperlink"):
            hrefs += links
            package.spend(
                sum(len(target_of(each, relations)) for each in root.iter("{*}hyperlink", "{*}hlinkClick"))
            )
        for run in list(root.iter("{*}r")):
            _mend_run(run)
        _move_text_boxes(root)
        if local_name(root) in _MARGIN_PARTS:
            writer.set_aside(paragraphs_in(root))
        elif local_name(root) == "sld":
            _mend_slide(root, writer)
        elif local_name(root) == "presentation":
            _set_hidden_slides_aside(root, relations, package, writer)
        files[name] = serialised(root)
    return zipped(files), hrefs


def _mend_run(run: Any) -> None:
    """Make a run's text what a reader sees."""
    properties = list(run.iterchildren("{*}rPr"))
    settings = {local_name(each): each for group in properties for each in group.iterchildren("*")}
    if "vanish" in settings and attribute(settings["vanish"], "val") not in _FALSE:
        run.clear()
        return
    if characters := _characters_of_font(settings):
        for child in run.iterchildren("{*}t"):
            child.text = child.text and child.text.translate(characters)
    for child in run.iterchildren(*_SPECIAL_TAGS):
        text = _text_of_special(child)
        child.clear()
        child.tag = child.tag.removesuffix(local_name(child)) + "t"
        child.text = text
    is_raised = properties and integer(attribute(properties[0], "baseline"), 0) > 0
    if is_raised or attribute(settings.get("vertAlign"), "val") == "superscript":
        set_mark_apart(run)


def _characters_of_font(settings: dict[str, Any]) -> dict[int, str]:
    if "Symbol" in (attribute(settings.get("rFonts"), "ascii"), attribute(settings.get("latin"), "typeface")):
        return SYMBOLS
    return PRIVATE_SYMBOLS if attribute(settings.get("sym"), "typeface") == "Symbol" else {}


def _text_of_special(element: Any) -> str:
    """The text of an element that anydoc would drop: a hyphen, a symbol, or a word with its pronunciation."""
    if local_name(element) in _HYPHENS:
        return _HYPHENS[local_name(element)]
    if local_name(element) == "ruby":
        return "".join(text.text or "" for text in element.iterfind("{*}rubyBase//{*}t"))
    code = attribute(element, "char")
    is_known = attribute(element, "font") == "Symbol" and _CHARACTER_CODE.fullmatch(code)
    return SYMBOLS.get(int(code, 16), "") if is_known else ""


def _move_text_boxes(root: Any) -> None:
    """A text box may be anchored in the middle of a word. It is read after its paragraph."""
    for box in list(root.iter("{*}txbxContent")):
        run = next(box.iterancestors("{*}r"), None)
        if run is not None and run.find("{*}t") is None:
            run.getparent().append(run)


def _mend_slide(slide: Any, writer: Writer) -> None:
    """Shapes are stored from back to front, so the title may be anywhere among them."""
    for shape in slide.findall("{*}cSld/{*}spTree/{*}sp"):
        role = attribute(shape.find("{*}nvSpPr/{*}nvPr/{*}ph"), "type")
        if role in ("title", "ctrTitle"):
            shape.getparent().insert(0, shape)
        elif role in _MARGIN_SHAPES:
            writer.set_aside(paragraphs_in(shape))


def _set_hidden_slides_aside(
    presentation: Any, relations: dict[str, Relation], package: Package, writer: Writer
) -> None:
    """Also drops a slide's further entries in the list, which would multiply its text."""
    seen = set()
    for entry in presentation.findall("{*}sldIdLst/{*}sldId"):
        name = target_of(entry, relations)
        if name in seen:
            entry.getparent().remove(entry)
        elif (slide := package.xml(name)).get("show") in _FALSE:
            entry.getparent().remove(entry)
            for part in [slide, *map(package.xml, targets(relations_of(package, name), "notesSlide"))]:
                writer.set_aside(paragraphs_in(part))
        seen.add(name)

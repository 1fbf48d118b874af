"""PPTX: the slides in the order of the presentation, each with its speaker notes."""

from functools import partial
from typing import Any

from crawlerd.plugins.parsers.office.blocks import BODY, TITLE, Document, Style
from crawlerd.plugins.parsers.office.ooxml import Part, TextReader, is_false, open_main_part
from crawlerd.plugins.parsers.office.package import Package
from crawlerd.plugins.parsers.xml import attribute, integer, local_name

_TITLES = ("title", "ctrTitle")
_MARGINS = ("hdr", "ftr", "dt", "sldNum")


def read_pptx(package: Package, document: Document) -> None:
    main = open_main_part(package, document, "ppt/presentation.xml")
    for name in dict.fromkeys(map(main.file_of, main.root.iterfind("{*}sldIdLst/{*}sldId"))):
        slide = Part(package, name)
        is_hidden = is_false(slide.root.get("show", ""))
        with document.into(document.other if is_hidden else document.body):
            _read_shapes(document, slide)
            for diagram in slide.related("diagramData"):
                part = Part(package, diagram)
                TextReader(document, part).read(part.root, partial(_style, False))
            for notes in slide.related("notesSlide"):
                _read_shapes(document, Part(package, notes))


def _read_shapes(document: Document, part: Part) -> None:
    """Shapes are stored from back to front, so the title may be anywhere among them."""
    reader = TextReader(document, part)
    shapes = part.root.findall("{*}cSld/{*}spTree/*")
    is_slide = local_name(part.root) == "sld"
    for shape in sorted(shapes, key=lambda shape: _role(shape) not in _TITLES):
        role = _role(shape)
        if role in _TITLES:
            reader.read([shape], lambda _: TITLE)
        elif role in _MARGINS:
            with document.into(document.other):
                reader.read([shape])
        else:
            reader.read([shape], partial(_style, is_slide and role in ("body", "obj")))


def _role(shape: Any) -> str:
    placeholder = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return "" if placeholder is None else str(placeholder.get("type", "obj"))


def _style(has_bullets_by_default: bool, paragraph: Any) -> Style:
    settings = {local_name(each) for each in paragraph.iterfind("{*}pPr/*")}
    level = 1 + integer(attribute(paragraph.find("{*}pPr"), "lvl"), 0)
    if "buAutoNum" in settings:
        return Style(list_level=level, numbered=True)
    if "buChar" in settings or (has_bullets_by_default and "buNone" not in settings):
        return Style(list_level=level)
    return BODY

"""What was typed into a PDF's form. It lies in annotations, so it is no part of a page's text."""

import ctypes
from collections.abc import Callable
from typing import Any

from crawlerd.plugins.parsers.pdf_layout import Line
from crawlerd.plugins.parsers.properties import tidy

_MAX_FIELDS_PER_PAGE = 1000  # Placing a field takes a pass over the page's lines.
_FONT_SIZE = 10  # In points. A field's own font is not read.
_ROW_HEIGHT = 15


def add_filled_fields(raw: Any, page: Any, lines: list[Line]) -> None:
    """Put each value after the nearest line of the page, which is mostly its label."""
    page_left, page_bottom, _, _ = page.get_bbox()
    fields = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        area = raw.FS_RECTF()
        if (value := _shown_value(raw, page.formenv, annotation)) and raw.FPDFAnnot_GetRect(annotation, area):
            baseline = max(area.top, area.bottom) - _FONT_SIZE - page_bottom
            fields.append(Line(value, min(area.left, area.right) - page_left, baseline, _FONT_SIZE))
        raw.FPDFPage_CloseAnnot(annotation)
    for field in sorted(fields[:_MAX_FIELDS_PER_PAGE], key=lambda field: (-field.baseline, field.left)):
        label = min(lines, key=lambda line: _distance(line, field), default=None)
        if label is None:
            lines.append(field)
        elif _rows_between(label, field) == 0:
            label.text += f" {field.text}"
        else:
            field.size = label.size  # A line in another size would start a paragraph.
            lines.insert(lines.index(label) + 1, field)


def _distance(label: Line, field: Line) -> tuple[bool, int, float]:
    """A label is beside or above its field."""
    rows = _rows_between(label, field)
    return rows < 0, abs(rows), abs(label.left - field.left)


def _rows_between(above: Line, below: Line) -> int:
    return round((above.baseline - below.baseline) / _ROW_HEIGHT)


def _shown_value(raw: Any, form: Any, annotation: Any) -> str:
    if raw.FPDFAnnot_GetFlags(annotation) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
        return ""
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != raw.FPDF_ANNOT_WIDGET or not form:
        return ""
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD:
        return (
            ""
            if raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
            else value
        )
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return f"☒ {value}" if raw.FPDFAnnot_IsChecked(form, annotation) else ""
    # The value of a list is a code, and a reader sees the label of that option.
    labels = [
        _string(raw.FPDFAnnot_GetOptionLabel, form, annotation, option)
        for option in range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        if raw.FPDFAnnot_IsOptionSelected(form, annotation, option)
    ]
    return ", ".join(labels) or value


def _string(read: Callable[..., int], *arguments: Any) -> str:
    """PDFium first gives a string's size, and then fills a buffer with UTF-16."""
    buffer = (ctypes.c_ushort * (read(*arguments, None, 0) // 2))()
    read(*arguments, buffer, ctypes.sizeof(buffer))
    return tidy(bytes(buffer).decode("utf-16-le", "replace"))

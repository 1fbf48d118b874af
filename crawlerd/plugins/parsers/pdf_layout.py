"""A PDF has only lines at places on pages. This finds their paragraphs, headers, footers and hyphenated words."""

import re
import statistics
from collections import Counter, defaultdict
from itertools import pairwise

from msgspec import Struct

LINE_END_HYPHEN = "\ufffe"  # PDFium puts this in place of a hyphen and the line break after it.

_USUAL_LINE_SPACING = 1.2  # In font sizes.
_MIN_SPACING_SAMPLES = 8
_PARAGRAPH_GAP = 1.25  # In line spacings.
_OTHER_SIZE = 1.15  # A font that is this many times larger starts another paragraph.
_MARGIN_SHARE = 0.12  # Of the page's height, at its top and at its bottom.
_SENTENCE_ENDS = (".", "!", "?", ":", "。")
_LIST_MARKER = re.compile(r"[•◦▪‣·–*\uf0b7] |\d\d?\. ")
_PAGE_NUMBER = re.compile(r"\d+|\b[ivxlc]+\b")
_HYPHEN_AT_END = re.compile(r"[^\W\d][-\xad\u2010]")
_HYPHENATED = re.compile(rf"\b(\w++){LINE_END_HYPHEN}(?=(\w+))")
_WORD = re.compile(r"\w+")
_COMPOUND = re.compile(r"\b(\w++)-(?=(\w+))")
_MIN_WORD_CHARS = 4  # A shorter word, such as "in" or "for", is as likely to be a syllable.


class Line(Struct, gc=False):
    """Places are in points from the page's lower left corner."""

    text: str
    left: float
    baseline: float
    size: float


class Sheet(Struct, gc=False):
    """One page of a PDF."""

    height: float
    lines: list[Line]


class Paragraph(Struct, gc=False):
    text: str  # One line.
    page: int  # The page on which it starts, from 1.
    is_large: bool  # Its font is larger than that of the body.


def body_and_margins(sheets: list[Sheet]) -> tuple[list[Paragraph], str]:
    """The paragraphs of the pages, and the text of their headers and footers."""
    sizes = [line.size for sheet in sheets for line in sheet.lines]
    largest = _OTHER_SIZE * statistics.median(sizes) if sizes else 0  # Larger text is a heading.
    spacing = _line_spacing(sheets)
    pages = [_paragraphs(sheet.lines, spacing) for sheet in sheets]
    in_margins = _headers_and_footers(sheets, pages, largest)
    body: list[list[Line]] = []
    first_pages = []
    margins = []
    for number, page in enumerate(pages, 1):
        for paragraph in page:
            if id(paragraph) in in_margins:
                margins.append(_joined(paragraph))
            elif body and _runs_on(body[-1][-1], paragraph[0]):
                body[-1] += paragraph
            else:
                body.append(paragraph)
                first_pages.append(number)
    paragraphs = [
        Paragraph(_joined(lines), number, lines[0].size > largest)
        for lines, number in zip(body, first_pages, strict=True)
    ]
    return paragraphs, "\n\n".join(dict.fromkeys(margins))


def settle_hyphens(text: str) -> tuple[str, list[str]]:
    """Decide which hyphens at the ends of lines belong to their words. Also returns the other readings of those.

    The hyphen that is dropped becomes a soft hyphen, so that the word's parts are indexed too.
    """
    if LINE_END_HYPHEN not in text:
        return text, []
    unbroken = _HYPHENATED.sub(r"\1_", text).lower()
    words = set(_WORD.findall(unbroken))
    compounds = set(_COMPOUND.findall(unbroken))
    other_readings = []

    def settle(match: re.Match[str]) -> str:
        head, tail = match.groups()
        pair = (head.lower(), tail.lower())
        is_one_word = (head + tail).lower() in words
        are_two_words = all(len(part) >= _MIN_WORD_CHARS and part in words for part in pair)
        changes_case = head[-1].islower() and not tail[0].islower()
        if not is_one_word and (pair in compounds or are_two_words or changes_case):
            other_readings.append(head + tail)
            return f"{head}-"
        return f"{head}\xad"

    return _HYPHENATED.sub(settle, text).replace(LINE_END_HYPHEN, "-"), list(dict.fromkeys(other_readings))


def _line_spacing(sheets: list[Sheet]) -> float:
    steps = [_step(above, line) for sheet in sheets for above, line in pairwise(sheet.lines)]
    steps = [step for step in steps if 0.9 < step < 2.5]
    if len(steps) < _MIN_SPACING_SAMPLES:
        return _USUAL_LINE_SPACING
    return statistics.quantiles(steps, n=4)[0]


def _step(above: Line, line: Line) -> float:
    return (above.baseline - line.baseline) / line.size


def _paragraphs(lines: list[Line], spacing: float) -> list[list[Line]]:
    paragraphs = [lines[:1]] if lines else []
    for above, line in pairwise(lines):
        is_next_line = -1 < _step(above, line) < _PARAGRAPH_GAP * spacing
        is_indented = line.left > above.left + 0.8 * line.size and above.text.endswith(_SENTENCE_ENDS)
        is_item = _LIST_MARKER.match(line.text)
        if is_next_line and not is_indented and not is_item and _is_same_size(above, line):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _is_same_size(one: Line, other: Line) -> bool:
    return 1 / _OTHER_SIZE < one.size / other.size < _OTHER_SIZE


def _runs_on(above: Line, line: Line) -> bool:
    """Whether a paragraph goes on at the top of another column or page, or with the rest of a word."""
    if not line.text[0].islower() or above.text.endswith(_SENTENCE_ENDS):
        return False
    return _ends_in_hyphen(above.text) or (_step(above, line) < 0 and _is_same_size(above, line))


def _ends_in_hyphen(text: str) -> bool:
    return text.endswith(LINE_END_HYPHEN) or _HYPHEN_AT_END.fullmatch(text[-2:]) is not None


def _joined(paragraph: list[Line]) -> str:
    pieces = []
    for line, below in pairwise(paragraph):
        if _ends_in_hyphen(line.text) and below.text[0].isalnum():
            pieces.append(line.text[:-1] + LINE_END_HYPHEN)
        else:
            pieces.append(line.text + " ")
    return "".join(pieces) + paragraph[-1].text


def _headers_and_footers(sheets: list[Sheet], pages: list[list[list[Line]]], largest: float) -> set[int]:
    """The ids of the paragraphs that stand near a page's edge, at a height where the pages repeat their text."""
    by_height = defaultdict(list)
    for number, (sheet, page) in enumerate(zip(sheets, pages, strict=True)):
        margin = _MARGIN_SHARE * sheet.height
        for paragraph in page:
            from_bottom = paragraph[0].baseline
            from_top = sheet.height - paragraph[-1].baseline
            if min(from_bottom, from_top) < margin and paragraph[0].size <= largest and len(page) > 1:
                place = round(from_bottom) if from_bottom < margin else -round(from_top)
                by_height[place].append((number, _without_numbers(_joined(paragraph)), paragraph))
    found = set()
    for candidates in by_height.values():
        page_counts = Counter(text for _, text in {(number, text) for number, text, _ in candidates})
        repeated = sum(page_counts[text] > 1 for _, text, _ in candidates)
        if 2 * repeated > len(candidates) and 3 * repeated >= len(sheets):
            found |= {id(paragraph) for _, _, paragraph in candidates}
    return found


def _without_numbers(text: str) -> str:
    return _PAGE_NUMBER.sub("0", text)

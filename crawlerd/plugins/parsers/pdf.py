"""PDF: properties, text, filled forms, bookmarks as headings, and web links. PDFium reads the file."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any, NamedTuple

from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers import markdown
from crawlerd.plugins.parsers.base import ANCHOR_SOURCE_CHARS, ParseError
from crawlerd.plugins.parsers.pdf_forms import add_filled_fields
from crawlerd.plugins.parsers.pdf_layout import (
    LINE_END_HYPHEN,
    Line,
    Paragraph,
    Sheet,
    body_and_margins,
    settle_hyphens,
)
from crawlerd.plugins.parsers.properties import set_properties, tidy
from crawlerd.plugins.urls.rules import max_hrefs_examined
from crawlerd.util.words import as_typed

_MAX_BOOKMARKS = 5000
_MAX_HEADING_CHARS = 500
_MAX_ANCHORS_PER_PAGE = 300  # Finding an anchor takes a pass over all of the page's characters.
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d)?(?:([-+]\d\d)'?(\d\d)?)?")
_LINE = re.compile(f"[^\\n{LINE_END_HYPHEN}]*+[\\n{LINE_END_HYPHEN}]?")
_DIGIT_AFTER_WORD = re.compile(r"\d(?<=[^\W\d]{4}\d)")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_SECTION_NUMBER = re.compile(r"^(?:\w+ )??(?:[\d.]+|[A-Z](?:\.\d*)+) ")
_ARABIC_LETTERS = re.compile("[\u0621-\u064a]{2,}")
# The letters that a font may draw as one glyph: those of Unicode's Arabic ligatures, and the end of the word Allah.
_LIGATURES = {unicodedata.normalize("NFKC", chr(code)) for code in range(0xFC00, 0xFEFD)} | {
    "\u0644\u0644\u0647"
}


class _Bookmark(NamedTuple):
    title: str
    level: int  # From 1.
    page: int  # From 1, or 0 if it is not known.


class PdfParser(Plugin):
    content_types = ("application/pdf",)

    def parse(self, content: Content) -> Parse:
        import pypdfium2  # Only a worker that meets a PDF pays for loading it.

        settings = self.context.settings
        limit = settings.fetch.max_bytes
        parse = Parse()
        sheets = []
        size = 0
        # By URI. Thousands of links may share one long URI, so each is kept once.
        anchors: dict[str, str] = {}
        try:
            with pypdfium2.PdfDocument(content.body) as document:
                _read_properties(pypdfium2.raw, document, parse)
                document.init_forms()
                bookmarks = _bookmarks(document)
                for page in document:
                    text = _PageText(pypdfium2.raw, page)
                    sheet = text.sheet()
                    add_filled_fields(pypdfium2.raw, page, sheet.lines)
                    size += max(text.size, sum(len(line.text) for line in sheet.lines))
                    if size > limit:
                        raise ParseError(f"its text is larger than fetch.max_bytes ({limit} bytes)")
                    sheets.append(sheet)
                    for uri, link in _links(pypdfium2.raw, document, page, settings.urls.max_length):
                        # One too many shows that some were cut.
                        if len(anchors) > max_hrefs_examined(settings.parse.max_outlinks):
                            break
                        if not anchors.get(uri):
                            anchors[uri] = text.anchor(link)
                    page.close()
        except pypdfium2.PdfiumError as error:
            raise ParseError(f"the PDF cannot be read: {error}") from None
        parse.outlinks = [Outlink(uri, anchor) for uri, anchor in anchors.items()]
        body, margins = body_and_margins(sheets)
        parse.text, parse.word_parts = settle_hyphens("\n\n".join(paragraph.text for paragraph in body))
        parse.other_text, _ = settle_hyphens(margins)
        parse.headings = [bookmark.title for bookmark in bookmarks]
        _write_markdown(parse, body, bookmarks)
        return parse


def _write_markdown(parse: Parse, body: list[Paragraph], bookmarks: list[_Bookmark]) -> None:
    """A heading is a paragraph that a bookmark names. A PDF without bookmarks has its large text as headings."""
    levels = {(bookmark.page, _heading_key(bookmark.title)): bookmark.level for bookmark in bookmarks}
    blocks: list[str] = []
    page = 0
    for paragraph, text in zip(body, as_typed(parse.text).split("\n\n"), strict=False):
        if paragraph.page != page:
            page = paragraph.page
            parse.targets.append((2 * len(blocks), f"page={page}"))
        level = 0
        if len(text) <= _MAX_HEADING_CHARS:
            level = levels.pop((page, _heading_key(text)), 0) if bookmarks else int(paragraph.is_large)
        line = markdown.escape(text)
        blocks.append(markdown.heading(min(level, 6), line) if level else markdown.as_line(line))
    parse.markdown = "\n\n".join(blocks)


def _heading_key(text: str) -> str:
    """A bookmark may lack its heading's number, such as "2.1" or "Chapter 2", or have other quotes and spaces."""
    return "".join(filter(str.isalnum, _SECTION_NUMBER.sub("", text))).casefold()


class _PageText:
    """The characters of one page, with their places. PDFium counts characters in UTF-16."""

    def __init__(self, raw: Any, page: Any) -> None:
        self._raw = raw
        self._box = page.get_bbox()
        self._characters = page.get_textpage()
        self._anchors_left = _MAX_ANCHORS_PER_PAGE
        self.size = int(self._characters.count_chars())

    def sheet(self) -> Sheet:
        _, bottom, _, top = self._box
        lines = []
        start = 0
        for text in _LINE.findall(self._characters.get_text_range(errors="replace")):
            if line := self._line(text, start):
                lines.append(line)
            start += _units(text)
        return Sheet(top - bottom, lines)

    def anchor(self, link: Any) -> str:
        area = self._raw.FS_RECTF()
        self._anchors_left -= 1
        if self._anchors_left < 0 or not self._raw.FPDFLink_GetAnnotRect(link, area):
            return ""
        bottom, top = sorted((area.bottom, area.top))
        inset = (top - bottom) / 4  # A link's area often touches the lines above and below.
        text = self._characters.get_text_bounded(area.left + 1, bottom + inset, area.right - 1, top - inset)
        return str(text[:ANCHOR_SOURCE_CHARS].replace("\x02", "").strip())

    def _line(self, text: str, start: int) -> Line | None:
        """None if the line is blank, or lies outside of the page."""
        text = _ARABIC_LETTERS.sub(lambda word: self._with_ligatures_in_order(word, start), text)
        shown = " ".join(_CONTROL.sub("", self._with_marks_apart(text, start)).split())
        if not shown:
            return None
        first = start + len(text) - len(text.lstrip())
        first_x, first_y = self._origin(first)
        last_x, last_y = self._origin(start + _units(text.rstrip()) - 1)
        left, bottom, right, top = self._box
        size = (
            self._font_size(start + _units(text[: len(text) // 2].rstrip()) - 1)
            or self._font_size(first)
            or 1
        )
        is_beside = max(first_x, last_x) < left - size or min(first_x, last_x) > right
        if is_beside or max(first_y, last_y) < bottom - size or min(first_y, last_y) > top:
            return None
        return Line(shown, first_x - left, first_y - bottom, size)

    def _with_ligatures_in_order(self, word: re.Match[str], start: int) -> str:
        """PDFium reverses right-to-left text by letter, and so wrongly also the letters within one glyph."""
        start += _units(word.string[: word.start()])
        glyphs = []
        for _, letters in groupby(enumerate(word[0], start), lambda letter: self._origin(letter[0])):
            glyph = "".join(letter for _, letter in letters)
            is_reversed = glyph not in _LIGATURES and glyph[::-1] in _LIGATURES
            glyphs.append(glyph[::-1] if is_reversed else glyph)
        return "".join(glyphs)

    def _with_marks_apart(self, text: str, start: int) -> str:
        """A raised number after a word is a footnote's mark, and no part of the word."""
        pieces = []
        done = 0
        for digit in _DIGIT_AFTER_WORD.finditer(text):
            piece = text[done : digit.start()]
            start += _units(piece)
            done = digit.start()
            rise = self._origin(start)[1] - self._origin(start - 1)[1]
            is_smaller = self._font_size(start) < self._font_size(start - 1)
            pieces.append(f"{piece} " if rise > 1 and is_smaller else piece)
        return "".join(pieces) + text[done:]

    def _origin(self, at: int) -> tuple[float, float]:
        x = ctypes.c_double()
        y = ctypes.c_double()
        self._raw.FPDFText_GetCharOrigin(self._characters, self._index(at), x, y)
        return x.value, y.value

    def _font_size(self, at: int) -> float:
        index = self._index(at)
        matrix = self._raw.FS_MATRIX()
        self._raw.FPDFText_GetMatrix(self._characters, index, matrix)
        return abs(float(self._raw.FPDFText_GetFontSize(self._characters, index))) * math.hypot(
            matrix.c, matrix.d
        )

    def _index(self, at: int) -> int:
        return int(self._raw.FPDFText_GetCharIndexFromTextIndex(self._characters, at))


def _units(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def _read_properties(raw: Any, document: Any, parse: Parse) -> None:
    language = (ctypes.c_ushort * 64)()
    raw.FPDFCatalog_GetLanguage(document, language, ctypes.sizeof(language))
    set_properties(
        parse,
        title=_property(document, "Title"),
        author=_property(document, "Author"),
        language=bytes(language).decode("utf-16-le", "replace").partition("\0")[0],
        description=_property(document, "Subject"),
        published=_iso_date(_property(document, "CreationDate")),
        modified=_iso_date(_property(document, "ModDate")),
    )


def _property(document: Any, name: str) -> str:
    try:
        return str(document.get_metadata_value(name))
    except UnicodeError:
        return ""


def _iso_date(text: str) -> str:
    """A PDF's date is like D:20240305140700+01'00'. All that follows the year may be absent."""
    match = _DATE.match(text)
    if match is None:
        return ""
    year, month, day, hour, minute, second, zone_hours, zone_minutes = match.groups("")
    clock = ":".join(part or "00" for part in (hour, minute, second))
    return f"{year}-{month or '01'}-{day or '01'}T{clock}{zone_hours or '+00'}:{zone_minutes or '00'}"


def _bookmarks(document: Any) -> list[_Bookmark]:
    bookmarks = []
    for entry in islice(document.get_toc(), _MAX_BOOKMARKS):
        destination = entry.get_dest()
        index = destination.get_index() if destination else None
        with suppress(UnicodeError):
            if title := tidy(entry.get_title()[:_MAX_HEADING_CHARS]):
                bookmarks.append(_Bookmark(title, entry.level + 1, 0 if index is None else index + 1))
    return bookmarks


def _links(raw: Any, document: Any, page: Any, max_length: int) -> Iterator[tuple[str, Any]]:
    position = ctypes.c_int(0)
    link = raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        size = raw.FPDFAction_GetURIPath(document, action, None, 0) if action else 0  # With its final NUL.
        if 1 < size <= max_length + 1:
            buffer = ctypes.create_string_buffer(size)
            raw.FPDFAction_GetURIPath(document, action, buffer, size)
            yield buffer.value.decode(errors="replace"), link

"""A document as paragraphs and tables. Every format fills this model, and text and Markdown are made from it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from crawlerd.model.records import Outlink, Parse
from crawlerd.plugins.parsers.base import ANCHOR_SOURCE_CHARS, anchor_from
from crawlerd.plugins.parsers.office.package import Budget

_ENDS_IN_A_WORD = re.compile(r"[^\W\d]{4}$")  # Anything shorter may be a unit with an exponent, such as km2.
_SPACES = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


class Span(Struct, frozen=True, gc=False):
    text: str  # A newline is a line break.
    href: str = ""


class Style(Struct, frozen=True, gc=False):
    heading_level: int = 0
    list_level: int = 0  # 1 for an item of a list that is within no other.
    numbered: bool = False
    code: bool = False


BODY = Style()
TITLE = Style(heading_level=1)


class Paragraph(Struct, gc=False):
    spans: list[Span]
    style: Style = BODY


Row = dict[int, list[Span]]  # The cells that are not empty, by column.


class Table(Struct, gc=False):
    rows: list[Row]


Block = Paragraph | Table


class _Flow:
    """Blocks that follow each other, such as those of the body or of one cell."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.spans: list[Span] = []  # Of the open paragraph.
        self.style = BODY
        self.floating: list[Block] = []  # What follows the open paragraph.

    def end_paragraph(self) -> None:
        if any(span.text.strip() for span in self.spans):
            self.blocks.append(Paragraph(self.spans, self.style))
        self.blocks += self.floating
        self.spans = []
        self.floating = []


class Document:
    """Owns what has been read of one document. A reader writes text into it, in reading order."""

    def __init__(self, url: str, budget: Budget) -> None:
        self.url = url
        self.budget = budget
        self.parse = Parse()  # Readers set the properties here.
        self.body: list[Block] = []
        self.footnotes: list[Block] = []
        self.other: list[Block] = []  # Headers, footers, comments, and hidden slides and sheets.
        self._flow = _Flow(self.body)
        self._href = ""
        self._anchor_pieces: list[str] = []

    def write(self, text: str | None) -> None:
        if not text:
            return
        if not self._flow.style.code:
            text = one_line(text)
        self._flow.spans.append(Span(text, self._href))
        if self._href:
            self._anchor_pieces.append(text)

    def start_raised(self, text: str) -> None:
        """Call before raised text is written. A footnote mark that was typed by hand is no part of its word."""
        before = "".join([span.text[-4:] for span in self._flow.spans[-4:]])
        if text[:1].isdigit() and _ENDS_IN_A_WORD.search(before):
            self.write(" ")

    def break_line(self) -> None:
        self._flow.spans.append(Span("\n"))
        self._anchor_pieces.append(" ")

    @contextmanager
    def paragraph(self, style: Style | None = None) -> Iterator[None]:
        """Without a style, the paragraph has that of the one around it."""
        flow = self._flow
        outer = flow.style
        flow.end_paragraph()
        flow.style = style or outer
        yield
        flow.end_paragraph()
        flow.style = outer
        self._anchor_pieces.append(" ")

    def add_paragraph(self, text: str, style: Style = BODY) -> None:
        with self.paragraph(style):
            self.write(text)

    def add_table(self, rows: list[Row]) -> None:
        self._flow.end_paragraph()
        if any(rows):
            self._flow.blocks.append(Table([row for row in rows if row]))

    @contextmanager
    def link(self, href: str) -> Iterator[None]:
        """What is written meanwhile is the link's anchor. A link to a place within the document is only text."""
        if not href or href.startswith("#"):
            yield
            return
        outer = self._href
        start = len(self._anchor_pieces)
        self._href = href
        yield
        self._href = outer
        self.add_link(href, anchor_from(self._anchor_pieces[start : start + ANCHOR_SOURCE_CHARS]))

    def add_link(self, href: str, anchor: str = "") -> None:
        self.budget.spend(len(href))
        self.parse.outlinks.append(Outlink(href, anchor.strip()))

    @contextmanager
    def into(self, blocks: list[Block]) -> Iterator[None]:
        """Write into `blocks` meanwhile. The open paragraph goes on afterwards."""
        outer = self._flow
        self._flow = _Flow(blocks)
        yield
        self._flow.end_paragraph()
        self._flow = outer

    @contextmanager
    def floating(self) -> Iterator[None]:
        """For a text box, which may be anchored in the middle of a word. It follows the open paragraph."""
        with self.into(self._flow.floating):
            yield

    @contextmanager
    def cell(self, row: Row, column: int) -> Iterator[None]:
        blocks: list[Block] = []
        with self.into(blocks):
            yield
        spans: list[Span] = []
        for part in _parts(blocks):
            spans += [*part, _SPACE]
        if spans:
            row[column] = spans[:-1]

    def to_parse(self) -> Parse:
        parse = self.parse
        parse.text = "\n\n".join(map(_text_of_block, self.body + self.footnotes))
        parse.other_text = "\n\n".join(dict.fromkeys(map(_text_of_block, self.other)))
        parse.headings = [
            line_of(block.spans)
            for block in self.body
            if isinstance(block, Paragraph) and block.style.heading_level
        ]
        return parse


_SPACE = Span(" ")


def one_line(text: str) -> str:
    """`text` with one space for each run of white space and control characters."""
    return text if text.isprintable() else _SPACES.sub(" ", text)


def line_of(spans: list[Span]) -> str:
    return " ".join("".join([span.text for span in spans]).split())


def code_of(spans: list[Span]) -> str:
    return "".join([span.text for span in spans]).strip("\n").rstrip()


def tidy_lines(text: str) -> list[str]:
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return [line for line in lines if line]


def _parts(blocks: list[Block]) -> Iterator[list[Span]]:
    for block in blocks:
        if isinstance(block, Paragraph):
            yield block.spans
        else:
            for row in block.rows:
                yield from row.values()


def _text_of_block(block: Block) -> str:
    if isinstance(block, Table):
        return "\n".join(["\t".join(map(line_of, row.values())) for row in block.rows])
    if block.style.code:
        return code_of(block.spans)
    return "\n".join(tidy_lines("".join([span.text for span in block.spans])))

"""anydoc's model of a document as plain text and Markdown, in one pass.

anydoc's own Markdown is not used, because it holds raw HTML and links of any scheme.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from textwrap import indent

import anydoc

from crawlerd.model.records import Outlink, Parse
from crawlerd.plugins.parsers import markdown
from crawlerd.plugins.parsers.base import ANCHOR_SOURCE_CHARS
from crawlerd.plugins.parsers.properties import CONTROL
from crawlerd.plugins.parsers.tables import Passage, Row, one_line, table_of
from crawlerd.plugins.urls.normalise import resolve, without_userinfo
from crawlerd.util.words import as_typed

_LINK_SCHEMES = ("http:", "https:", "ftp:", "mailto:", "tel:")
_MAX_HEADING_LEVEL = 6


class Writer:
    """Owns the parse of one document while it is read. Whatever the document's text says, that stays text."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.parse = Parse()
        self.has_relative_links = True
        self._passages: list[Passage] = []
        self._other: dict[str, None] = {}
        self._note_numbers: dict[str | None, int] = {}

    def add_document(self, document: anydoc.Document) -> None:
        notes = document.notes
        self._note_numbers = {note.id: number for number, note in enumerate(notes, 1)}
        self._passages += self._blocks(document.blocks)
        for number, note in enumerate(notes, 1):
            body = _joined(self._blocks(note.blocks), "\n\n")
            gap = " " if body.markdown[:1].isalpha() else "\n\n"
            self._passages.append(Passage(body.text, f"\\[{number}\\]{gap}{body.markdown}"))

    def add_heading(self, text: str) -> None:
        self._passages.append(self._heading(1, one_line(text)))

    def add_paragraph(self, text: str) -> None:
        self._passages.append(_paragraph(one_line(text)))

    def add_table(self, rows: list[Row]) -> None:
        self._passages.append(table_of(rows))

    def set_aside(self, texts: Iterable[str]) -> None:
        """Keep text that is no main content, such as a header, a comment or a hidden slide."""
        self._other |= dict.fromkeys(" ".join(text.split()) for text in texts)

    def link(self, href: str, anchor: Passage) -> Passage:
        """Note an outlink. Returns the anchor, which is a link in the Markdown only if that is safe to follow."""
        if not href or href.startswith("#"):
            return anchor
        self.parse.outlinks.append(Outlink(href, anchor.text.strip()[:ANCHOR_SOURCE_CHARS]))
        words = anchor.markdown.strip()
        with suppress(ValueError):
            url = without_userinfo(resolve(href, self.parse.base or self.url))
            if words and url.startswith((*_LINK_SCHEMES, self.url.partition(":")[0] + ":")):
                _, mark, fragment = href.partition("#")
                link = markdown.link(" ".join(words.split()), url + mark + fragment)
                return Passage(anchor.text, anchor.markdown.replace(words, link, 1))
        return anchor

    def add_missing_links(self, hrefs: Iterable[str]) -> None:
        """For the links that lie outside of the main text, such as on a picture or in a footer."""
        seen = {link.url.partition("#")[0] for link in self.parse.outlinks}
        for href in dict.fromkeys(hrefs):
            if href.partition("#")[0] not in seen:
                self.link(href, Passage("", ""))

    def finish(self) -> Parse:
        self.parse.text, self.parse.markdown = _joined(self._passages, "\n\n")
        self.parse.other_text = "\n\n".join(filter(None, self._other))
        return self.parse

    def _blocks(self, blocks: list[anydoc.Block] | None) -> Iterator[Passage]:
        for block in blocks or ():
            if block.kind == "heading":
                yield self._heading(block.level or 1, _as_one_line(self._inlines(block.content)))
            elif block.kind == "paragraph":
                yield _paragraph(self._inlines(block.content))
            elif block.kind == "code_block":
                code = (block.text or "").strip("\n").rstrip()
                yield Passage(code, markdown.fenced(as_typed(code)))
            elif block.kind == "math":
                yield _formula(block.text or "", "$$")
            elif block.kind == "block_quote":
                quote = _joined(self._blocks(block.blocks), "\n\n")
                yield Passage(quote.text, "> " + quote.markdown.replace("\n", "\n> "))
            elif items := block.list:
                yield _joined(self._items(items), "\n")
            elif table := block.table:
                yield from self._table(table)

    def _heading(self, level: int, line: Passage) -> Passage:
        if line.text:
            self.parse.headings.append(line.text)
        return Passage(line.text, markdown.heading(min(level, _MAX_HEADING_LEVEL), line.markdown))

    def _items(self, items: anydoc.List) -> Iterator[Passage]:
        for number, item in enumerate(items.items, items.start):
            text, body = _joined(self._blocks(item.blocks), "\n\n")
            marker = "- " if items.marker == "bullet" or item.marker_label else f"{number}. "
            if item.marker_label:  # Such as "2.1", for which Markdown has no marker.
                body = f"{_paragraph(one_line(item.marker_label)).markdown} {body}"
            yield Passage(text, marker + indent(body, " " * len(marker)).lstrip())

    def _table(self, table: anydoc.Table) -> Iterator[Passage]:
        rows = ({at: cell for at, slot in enumerate(row) if (cell := slot.cell)} for row in table.grid)
        if table.kind == "layout":
            yield from self._blocks([block for row in rows for cell in row.values() for block in cell.blocks])
        else:
            lines = ({at: self._cell(cell.blocks) for at, cell in row.items()} for row in rows)
            yield table_of([{at: line for at, line in row.items() if line.text} for row in lines])

    def _cell(self, blocks: list[anydoc.Block]) -> Passage:
        """A cell of a Markdown table is one line, so the lists and tables within it lose their marks."""
        parts = []
        for block in blocks:
            if content := block.content:
                parts.append(self._inlines(content))
            elif block.text:
                parts.append(_formula(block.text, "$") if block.kind == "math" else one_line(block.text))
            elif items := block.list:
                parts += [self._cell(item.blocks) for item in items.items]
            elif table := block.table:
                parts += [
                    self._cell(cell.blocks) for row in table.grid for slot in row if (cell := slot.cell)
                ]
            else:
                parts.append(self._cell(block.blocks or []))
        if len(parts) == 1:
            return _as_one_line(parts[0])
        return _as_one_line(
            Passage(" ".join(part.text for part in parts), " ".join(part.markdown for part in parts))
        )

    def _inlines(self, inlines: list[anydoc.Inline] | None, is_in_link: bool = False) -> Passage:
        texts = []
        pieces: list[str] = []
        for kind, group in groupby(inlines or (), attrgetter("kind")):
            if kind == "text":
                parts = [_run_of_text(group)]
            else:
                parts = [self._inline(inline, is_in_link) for inline in group]
            for text, piece in parts:
                texts.append(text)
                if pieces and piece.startswith("[") and pieces[-1].endswith("!"):
                    pieces[-1] = pieces[-1][:-1] + "\\!"  # The mark would make an image of the link.
                if piece:
                    pieces.append(piece)
        return Passage("".join(texts), "".join(pieces))

    def _inline(self, inline: anydoc.Inline, is_in_link: bool) -> Passage:
        match inline.kind:
            case "link" if target := inline.target:
                anchor = self._inlines(inline.content, is_in_link=True)
                if target.kind == "anchor" or (target.kind == "relative" and not self.has_relative_links):
                    return anchor
                link = self.link(target.value, anchor)
                return anchor if is_in_link else link
            case "math":
                return _formula(inline.text or "", "$")
            case "line_break":
                return Passage("\n", "\n")
            case "checkbox":
                return Passage("☒ ", "☒ ") if inline.checked else Passage("☐ ", "☐ ")
            case "note_ref" if inline.note_id in self._note_numbers:
                return Passage("", f"\\[{self._note_numbers[inline.note_id]}\\]")
            case "image":
                self.set_aside([inline.alt or ""])
        return Passage("", "")


def _run_of_text(inlines: Iterable[anydoc.Inline]) -> Passage:
    text = CONTROL.sub(" ", "".join([inline.text or "" for inline in inlines]))
    return Passage(text, markdown.escape(as_typed(text)))


def _joined(passages: Iterable[Passage], markdown_gap: str) -> Passage:
    kept = [passage for passage in passages if passage.text]
    return Passage("\n\n".join(each.text for each in kept), markdown_gap.join(each.markdown for each in kept))


def _as_one_line(passage: Passage) -> Passage:
    return Passage(" ".join(passage.text.split()), " ".join(passage.markdown.split()))


def _paragraph(inlines: Passage) -> Passage:
    return Passage(
        "\n".join(_lines(inlines.text)), "\\\n".join(map(markdown.as_line, _lines(inlines.markdown)))
    )


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _formula(tex: str, delimiter: str) -> Passage:
    """A renderer that knows no TeX must find no tag or link in it. Spaces prevent those, and TeX ignores spaces."""
    tex = " ".join(tex.split())
    inert = tex.replace("<", "< ").replace("](", "] (").replace("`", "'")
    return Passage(tex, tex and delimiter + inert + delimiter)

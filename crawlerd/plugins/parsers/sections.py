"""The reader of a page's stored Markdown: its sections, its headings and its plain text. No I/O.

A section starts at each heading and at each of `Parse.targets`. A long one is cut again between blocks.
Only a block that is too long by itself is cut within, and each piece of it is then a whole table or block of code.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from crawlerd.model.records import Parse
from crawlerd.model.results import Section
from crawlerd.plugins.parsers.markdown import as_line, markdown_of
from crawlerd.plugins.parsers.signatures import digest

SECTION_CHARS = 2000
_MAX_HEADING_CHARS = 300
TERM_LEVEL = 7  # A term ranks below every heading, and lower still the further it is indented.
_LINE = re.compile(
    r"""(?P<margin> [ >]*+ (?P<item>(?:(?:[-*+]|\d{1,9}[.)])[ ][ >]*+)*+) )
        (?: (?P<hashes>\#{1,6})[ ] | (?P<fence>`{3,}+(?!.*`)|~{3,}) )?""",
    re.X,
)
_TABLE_RULE = re.compile(r"[ >]*\|[-:| ]+")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_UNBROKEN = re.compile(r"\\.|(`++).*?(?:\1|$)|\[(?:\\.|[^\\\]])*+\]\(\S*\)")
_ENDINGS = (re.compile(r".*(?:[.!?] |[。！？])"), re.compile(r".* "), re.compile(r".*[^\x00-\x7f]"))
_INLINE = re.compile(
    r"""(?=[\\`$!\]&\[*~_]) (?:  # This test spares most characters all the others.
        \\(?P<escaped>[!-/:-@\[-`{-~])
      | (?P<ticks>`++)(?P<code>.*?)(?<!`)(?P=ticks)(?!`)
      | (?P<tex>\$[^\s$][^$]*(?<![\s\\])\$)
      | (?:!\[(?:\\.|[^\\\]])*+\] | \]) \((?:[^\\()]++|\\.|\([^()]*\))*+\)  # An image, or the end of a link.
      | (?P<entity>&\#?\w+;)
      | [\[*] | ~~ | (?<!\w)_+ | _+(?!\w) )""",
    re.X,
)


@dataclass
class _Block:
    lines: list[str]
    gap: str  # What parts it from the block before.
    indent: int
    column: int  # Where its text starts, after any marks of lists and quotes.
    is_item: bool
    is_code: bool
    level: int  # That of a heading, or else 0.
    fragment: str


class Title(NamedTuple):
    level: int
    text: str
    fragment: str


def sections_of(parse: Parse, above: Sequence[Title] = ()) -> list[Section]:
    """`parse` is a stored one, with its URL and its texts. If it has only an excerpt, `above` is the path to that."""
    sections = []
    seen: Counter[str] = Counter()
    for headings, fragment, blocks in _runs(markdown_of(parse), dict(parse.targets), has_pages(parse), above):
        link = parse.url
        if fragment and "#" not in link:  # A URL that ends in an app's route has no room for a fragment.
            link += "#" + quote(fragment, safe="/:?=&@!$+,;()'~*")
        for markdown in _packed(blocks):
            name = digest(link, *headings, markdown)
            seen[name] += 1
            sections.append(Section(digest(name, str(seen[name])), link, headings, markdown))
    return sections


def has_pages(parse: Parse) -> bool:
    """Whether the targets are the pages of a document, and not titles."""
    return parse.content_type == "application/pdf"


def title_in(line: str, fragment: str) -> Title:
    """`line` is a heading, or a term that is the target `fragment`."""
    block = next(_blocks(line or "#", {0: fragment}))
    return Title(block.level or TERM_LEVEL + block.column, _title_of(block), fragment)


def plain_text(markdown: str) -> str:
    """The text without Markdown's syntax, and with an empty line between blocks."""
    paragraphs = []
    for block in _blocks(markdown, {}):
        if block.is_code:
            paragraphs.append("\n".join(line[block.column :] for line in block.lines[1:-1]))
        elif block.lines[0].startswith("|", block.column):
            rows = (line for line in block.lines if not _TABLE_RULE.fullmatch(line))
            paragraphs += (_plain_line(_CELL_EDGE.sub(" ", row)).replace("\\|", "|") for row in rows)
        else:
            paragraphs.append("\n".join(map(_plain_line, block.lines)))
    return "\n\n".join(filter(str.strip, paragraphs))


def _plain_line(line: str) -> str:
    start = _LINE.match(line)
    assert start is not None
    return "" if line[start.end() :] == "---" else _INLINE.sub(_shown, line[start.end() :]).strip()


def headings_of(markdown: str) -> list[str]:
    """The plain text of each heading. One within a quote or a list is not the page's own."""
    titles = [_title_of(block) for block in _blocks(markdown, {}) if block.level]
    return [title for title in titles if title]


def _blocks(markdown: str, targets: dict[int, str]) -> Iterator[_Block]:
    """Paragraphs, headings, list items, tables and blocks of code."""
    block = None
    fence = ""
    gap = "\n"
    for number, line in enumerate(markdown.split("\n")):
        if block and fence:
            block.lines.append(line)
            if line.lstrip(" >").startswith(fence) and not line.strip(" >" + fence[0]):
                fence = ""
            continue
        if not line.strip():
            gap = "\n\n"
            continue
        start = _LINE.match(line)
        assert start is not None
        column = start.end("margin")
        fence = start["fence"] or ""
        fragment = "" if line.startswith("|", column) and gap == "\n" else targets.get(number, "")
        level = len(start["hashes"] or "") if fragment or not column else 0
        starts_block = gap == "\n\n" or start["item"] or fence or level or fragment
        if block and not (starts_block or block.level or block.is_code):
            block.lines.append(line)
            continue
        if block:
            yield block
        indent = len(line) - len(line.lstrip(" "))
        block = _Block([line], gap, indent, column, bool(start["item"]), bool(fence), level, fragment)
        gap = "\n"
    if block:
        yield block


def _runs(
    markdown: str, targets: dict[int, str], has_pages: bool, above: Sequence[Title]
) -> Iterator[tuple[list[str], str, list[_Block]]]:
    """The blocks between two cuts, each time with their path of headings and the fragment that opens there."""
    path = list(above)
    page = ""  # The fragment of a document's page, which is a place without a title.
    run: list[_Block] = []
    place: tuple[list[str], str] = ([], "")
    for block in _blocks(markdown, targets):
        depth = len(path)
        while path and path[-1].level > TERM_LEVEL + (block.indent if block.is_item else block.column):
            path.pop()  # The term's definition has ended.
        is_page = has_pages and bool(block.fragment)
        page = block.fragment if is_page else page
        if level := block.level or (block.fragment and not is_page and TERM_LEVEL + block.column):
            path = [title for title in path if title.level < level]
            path.append(Title(level, _title_of(block), block.fragment))
        if level or is_page or len(path) != depth or not run:
            if run:
                yield *place, run
            run = []
            named = [title.fragment for title in path if title.fragment]
            place = [title.text for title in path if title.text], page or (named[-1] if named else "")
        run.append(block)
    if run:
        yield *place, run


def _title_of(block: _Block) -> str:
    line = block.lines[0][block.column + block.level :][: 10 * _MAX_HEADING_CHARS]
    return " ".join(_INLINE.sub(_shown, line).split())[:_MAX_HEADING_CHARS]


def _shown(found: re.Match[str]) -> str:
    if found["code"]:
        return found["code"].strip()
    return found["escaped"] or found["tex"] or html.unescape(found["entity"] or "")


def _packed(blocks: list[_Block]) -> Iterator[str]:
    """Each text stands alone, so it loses the indent that it had within a list."""
    text = ""
    indent = 0
    is_only_title = False
    for block in blocks:
        for piece in _pieces(block):
            if text and len(text) + len(piece) > SECTION_CHARS and not is_only_title:
                yield text
                text = ""
            is_only_title = (
                not text and bool(block.level or block.fragment) and len(piece) < _MAX_HEADING_CHARS
            )
            indent = min(indent, block.indent) if text else block.indent
            if indent:
                piece = "\n".join([line.removeprefix(" " * indent) for line in piece.split("\n")])
            text += block.gap + piece if text else piece
    yield text


def _pieces(block: _Block) -> Iterator[str]:
    lines = block.lines
    if sum(map(len, lines)) + len(lines) <= SECTION_CHARS or block.level:
        yield "\n".join(lines)
        return
    head: list[str] = []  # The lines that each piece starts with, and those that it ends with.
    tail: list[str] = []
    if block.is_code and len(lines) > 2:
        head, lines, tail = lines[:1], lines[1:-1], lines[-1:]
    elif len(lines) > 2 and _TABLE_RULE.fullmatch(lines[1]):
        head, lines = lines[:2], lines[2:]
    else:
        lines = [part for line in lines for part in _wrapped(line)]
    # A very wide header must not be repeated for each row.
    room = max(SECTION_CHARS - sum(map(len, head + tail)), SECTION_CHARS // 2, sum(map(len, head)))
    piece: list[str] = []
    chars = 0
    for line in lines:
        if piece and chars + len(line) > room:
            yield "\n".join(head + piece + tail)
            piece = []
            chars = 0
        piece.append(line)
        chars += len(line) + 1
    yield "\n".join(head + piece + tail)


def _wrapped(line: str) -> list[str]:
    """A long line, cut after sentences where it has them, and never within a link or code."""
    parts = []
    start = 0
    while len(line) - start > SECTION_CHARS:
        ahead = _UNBROKEN.sub(lambda found: "x" * len(found[0]), line[start : start + 2 * SECTION_CHARS])
        ends = (ending.match(ahead, SECTION_CHARS // 2, SECTION_CHARS) for ending in _ENDINGS)
        if (end := next(filter(None, ends), None)) is None:
            break
        parts.append(line[start : start + end.end()].rstrip())
        start += end.end()
    parts.append(line[start:])
    return [parts[0], *map(as_line, parts[1:])]

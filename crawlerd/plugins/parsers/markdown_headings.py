"""The headings of a Markdown page, as a reader sees them.

A page may have headings in Markdown and in HTML. So it is made into HTML, and the headings are read from that.
"""

import html
import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from lxml import etree
from lxml.html import defs

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAX_CHARS = 200_000  # markdown-it is pure Python, so only the start of a long page is read.
_MAX_HEADING_CHARS = 2000
_HEADING_ID = re.compile(r"\{#[^{}]*\}$")
_TAG_NAME = re.compile(r"</?(\w+)")
_END_OF_PAGE = re.compile(r"</(?:body|html)\s*>", re.I)  # A browser reads on after these, but lxml does not.
_UNCLOSED_HEADING = re.compile(
    r"""
    <h(?P<level>[1-6])\b
    (?! (?:(?!</?h[1-6]).)*+ </h[1-6] )  # The next tag of a heading is no end tag.
    (?:(?!\n\n|<h[1-6]).)*+              # The rest of its block.
    """,
    re.I | re.S | re.X,
)
_KNOWN_TAGS = defs.tags | {"picture"}


def headings_of(text: str) -> list[str]:
    source = "\n".join(_as_html(text[:_MAX_CHARS]))
    # A heading that lacks its end tag, as in "<h1>Name<h1>", would take in the rest of the page.
    source = _UNCLOSED_HEADING.sub(r"\g<0></h\g<level>>", source)
    page = etree.HTML("<body>" + _END_OF_PAGE.sub("", source))
    for line_break in page.iter("br"):
        line_break.text = " "
    headings = []
    for element in page.iter("h1", "h2", "h3", "h4", "h5", "h6"):
        shown = etree.tostring(element, method="text", encoding="unicode", with_tail=False)
        if words := shown.split():
            headings.append(" ".join(words)[:_MAX_HEADING_CHARS])
    return headings


@cache
def _parsers() -> tuple["MarkdownIt", "MarkdownIt"]:
    """One finds a page's blocks. The other reads the marks within a block, which is slow, and only headings need it."""
    from markdown_it import MarkdownIt

    return MarkdownIt().disable("inline"), MarkdownIt()


def _as_html(text: str) -> Iterator[str]:
    """Code is left out. So are quotes and lists, as a heading within them is not the page's own."""
    block_parser, inline_parser = _parsers()
    references: dict[str, Any] = {}  # The targets of links such as `[text][name]`.
    blocks = block_parser.parse(text, references)
    for at, block in enumerate(blocks):
        if block.level > 0:
            continue
        if block.type == "html_block":
            yield block.content
        elif block.type == "paragraph_open":  # It may lie between the tags of an HTML heading.
            yield html.escape(blocks[at + 1].content) + "\n"
        elif block.type == "heading_open":
            source = _HEADING_ID.sub("", blocks[at + 1].content[:_MAX_HEADING_CHARS])
            (line,) = inline_parser.parseInline(source, references)
            yield f"<h1>{html.escape(''.join(map(_shown, line.children or [])))}</h1>"


def _shown(token: "Token") -> str:
    """What a piece of a heading shows. "Vec<T>" and "__init__" are taken for the names that they usually are."""
    if token.type in ("text", "code_inline"):
        return token.content
    if token.type in ("softbreak", "hardbreak"):
        return " "
    if token.type == "html_inline" and (tag := _TAG_NAME.match(token.content)):
        if tag[1].lower() == "br":
            return " "
        return "" if tag[1] in _KNOWN_TAGS else token.content
    return token.markup if token.markup == "__" else ""

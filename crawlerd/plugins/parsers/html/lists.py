"""Whether a page is a list: most of its text is in entries that each open with a link to another page of the site.

An entry is an item, a row, a line, a term with its description, or a block whose heading is that link.
The answer only labels the page.
"""

import re
from collections.abc import Iterator

from ada_url import join_url
from turbohtml import Element, Text

from crawlerd.plugins.parsers.html.blocks import chars_in
from crawlerd.plugins.parsers.html.tags import BLOCKS, HEADINGS

_OWN_SHARE = 0.4
_MAX_OWN_CHARS = 1000  # A page that opens with this much text of its own is an article, whatever follows.
_MAX_LEAD_CHARS = 60
_CELL_CHARS = 400
_MAX_TERM_NODES = 3  # A link, and the white space around it.
# An entry's link may follow a mark, a number, a date or the first part of a dotted name.
_LEAD = re.compile(r"\W*|.*\d\W*|\S+\.", re.S)
_NESTING = BLOCKS | {"td"}


def is_list(main: Element, url: str) -> bool:
    own = listed = 0
    for chars, is_entry in _parts(main, url):
        if is_entry:
            listed += chars
        else:
            own += chars
        if own > max(_MAX_OWN_CHARS, listed):
            return False
    if listed <= _MAX_LEAD_CHARS and len(main.find_all("a", limit=2)) == 1:
        return False  # One short link is no list.
    return own < _OWN_SHARE * (own + listed)


def _parts(holder: Element, url: str) -> Iterator[tuple[int, bool]]:
    """The length of each entry and of each other text. Headings count for neither."""
    is_described = False  # The last block was a term, so the next one describes it.
    for node in holder:
        if type(node) is Text:
            yield len(node.data.strip()), False
        elif type(node) is not Element:
            continue
        elif node.find("a") is None and node.tag != "a" and not is_described:
            yield (0 if node.tag in HEADINGS else chars_in(node)), False
        elif is_described and _describes(node) and not _is_term(node, url):
            yield chars_in(node), True
            is_described = node.tag == "dd"
        elif (is_described := _is_term(node, url)) or _is_entry(node, url):
            yield chars_in(node), True
        elif next(node.iter_elements(_NESTING), None) is not None:
            yield from _parts(node, url)
        elif node.tag not in HEADINGS:
            yield chars_in(node), False


def _is_term(block: Element, url: str) -> bool:
    """Whether a block is a term that opens with a link, or is nothing but one."""
    if block.tag == "h1" or (block.tag != "dt" and len(block) > _MAX_TERM_NODES):
        return False
    if block.tag == "dt" and block.attr("id"):
        return False  # Links lead to this term, so the page defines it. Its first link may be to a type.
    link = block if block.tag == "a" else block.find("a")
    if link is None or not _opens(link, block, url):
        return False
    return block.tag == "dt" or len(block.text.split(None, _MAX_LEAD_CHARS)) == len(link.text.split())


def _describes(block: Element) -> bool:
    """In a grid, the cell after a link describes its page."""
    return block.tag == "dd" or (
        block.tag == "div" and block.find(list(HEADINGS)) is None and chars_in(block) < _CELL_CHARS
    )


def _is_entry(block: Element, url: str) -> bool:
    if block.tag == "pre":  # In a listing of files, each line is a link.
        return block.find("span") is None and block.text.count("\n") < 2 * len(block.select("a[href]"))
    if block.tag in ("li", "tr", "p"):
        link = next((each for each in block.iter_elements("a") if each.text.strip()), None)
        is_short = block.tag != "p" or (
            link is not None and chars_in(block) < 2 * chars_in(link) + _MAX_LEAD_CHARS
        )
        if link is not None and is_short and block.find(["h1", "table"]) is None and _opens(link, block, url):
            return True
    heading = next(block.iter_elements(HEADINGS), None)
    if heading is None or not _is_term(heading.closest("a") or heading, url):
        return False
    # A minor heading of a word or two is mostly the name of a post's author.
    is_headline = heading.tag in ("h2", "h3") or len(heading.text.split()) > 2
    is_first = len(_text_before(heading, block)) <= _MAX_LEAD_CHARS
    return is_headline and is_first and len(block.find_all(heading.tag, limit=2)) == 1


def _text_before(part: Element, block: Element) -> str:
    """What a block says before one of its parts. The answer ends once it is too long for a lead."""
    text = ""
    for node in block.descendants if part != block else ():
        if node == part or len(text) > _MAX_LEAD_CHARS:
            break
        if type(node) is Text:
            text = f"{text} {node.data.strip()}".strip()
    return text


def _opens(link: Element, block: Element, page_url: str) -> bool:
    """Whether the block opens with this link, and the link leads to another page of the site."""
    if (link.attr("href") or "#")[0] == "#":
        return False
    lead = _text_before(link, block)
    if not link.text.strip() or len(lead) > _MAX_LEAD_CHARS or not _LEAD.fullmatch(lead):
        return False
    try:
        target = join_url(page_url, link.attr("href") or "").partition("#")[0]
    except ValueError:
        return False
    is_on_site = target.split("/")[2:3] == page_url.split("/")[2:3]
    return is_on_site and target not in (page_url, page_url.partition("?")[0])

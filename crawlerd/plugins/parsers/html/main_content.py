"""Dividing a page into its main content and the rest."""

import re
from dataclasses import dataclass

from turbohtml import Document, Element, Text

from crawlerd.plugins.parsers.html.choice import choose
from crawlerd.plugins.parsers.html.comments import comments_in, may_have_comments
from crawlerd.plugins.parsers.html.tags import HEADINGS
from crawlerd.plugins.parsers.html.text import remove_unseen
from crawlerd.plugins.parsers.html.tree import body_of
from crawlerd.settings.schema import Site

# These are no part of what a comment says. An avatar's address may differ with each request.
_BESIDE_COMMENT = """nav, button, form:not(:has(time, article)),
    :is(h2, h3, h4):has(+ form :is(textarea, input:not([type]))),
    img[class*=avatar], [class*=avatar] > img, header img, footer img"""
_BRACKETED = re.compile(r"\[\D{1,40}\]")
_PERMALINK_MARKS = frozenset("¶#§🔗")


@dataclass
class Division:
    """All of a page's body, in three parts."""

    main: Element
    comments: Element
    rest: Element
    readings: list[str]  # The ruby reading of each word that has one.
    is_main_unmatched: bool  # The site names its main content, but the page has no such element with text.


def divide(tree: Document, site: Site | None) -> Division:
    """This takes the tree apart."""
    has_signs_of_comments = may_have_comments(tree)
    rubies = tree.select("ruby")
    body = body_of(tree)
    chosen: list[Element] = []
    dropped: list[Element] = []
    if site is not None:
        if site.main:
            chosen = _outermost(tree.select(site.main), body)
        dropped = [element for selector in site.drop for element in body.select(selector)]
    readings = _join_rubies(rubies)
    remove_unseen(body)
    if not any(_shows_text(element, body) for element in chosen):
        chosen = []
    is_main_unmatched = site is not None and bool(site.main) and not chosen
    _remove_permalinks(body)
    # Nodes move within one tree without being copied, so all parts are made in this tree.
    rest = body.wrap(Element("div"))
    main = Element("div")
    comments = Element("div")
    rest.insert_after(main, comments)
    _move(dropped + _heading_tools(body), rest)
    found = comments_in(body) if has_signs_of_comments else []
    # What a site names as its main content is that, even if it looks like comments.
    found = [block for block in found if not _overlaps(block, set(chosen))]
    _move(found, comments)
    _move(comments.select(_BESIDE_COMMENT) if found else [], rest)
    if chosen:
        left_out = set(dropped)
        _move([element for element in chosen if element not in left_out], main)
    else:
        holder, furniture = choose(body)
        _move(furniture, rest)
        _move([holder], main)
    body.tag = "div"
    return Division(main, comments, rest, readings, is_main_unmatched)


def _shows_text(element: Element, body: Element) -> bool:
    is_in_body = element == body or body in element.ancestors
    return is_in_body and next(element.stripped_strings, None) is not None


def _overlaps(element: Element, chosen: set[Element]) -> bool:
    return any(each == element or each in element.ancestors or element in each.ancestors for each in chosen)


def _outermost(elements: list[Element], body: Element) -> list[Element]:
    """The elements that lie in no other of them. <html> stands for its body."""
    elements = [body if element.tag == "html" else element for element in elements]
    found = dict.fromkeys(elements)
    return [element for element in found if not any(holder in found for holder in element.ancestors)]


def _remove_permalinks(body: Element) -> None:
    """A mark such as "¶" after a heading shows only while the pointer is over it."""
    for link in body.select('a[href^="#"]'):
        is_mark = len(link) == 1 and type(only := link[0]) is Text and only.data.strip() in _PERMALINK_MARKS
        if is_mark and link.closest("pre, code") is None:
            link.extract()


def _join_rubies(rubies: list[Element]) -> list[str]:
    """A word may have a <ruby> for each of its characters. Returns the reading of each whole word."""
    words: list[Element] = []
    for ruby in rubies:
        for container in ruby.select("rtc"):  # It holds a reading, with or without <rt>.
            container.text = container.remove("rp").text
            container.tag = "rt"
        if words and ruby.previous_sibling == words[-1]:
            words[-1].extend(list(ruby))
            ruby.extract()
        else:
            words.append(ruby)
    return ["".join(reading.text for reading in word.iter_elements("rt")) for word in words]


def _heading_tools(body: Element) -> list[Element]:
    """A heading's own words may be followed by an element that holds a link in brackets, such as "[edit]"."""
    tools = []
    for heading in body.iter_elements(HEADINGS):
        last = heading[-1] if len(heading) > 1 else None
        if type(last) is not Element or not _BRACKETED.fullmatch(text := last.text.strip()):
            continue
        link = last.find("a")
        if link is not None and "[" not in link.text and heading.text.strip() != text:
            tools.append(last)
    return tools


def _move(elements: list[Element], target: Element) -> None:
    """No words run together, either where an element was or where it comes."""
    for element in elements:
        element.insert_before(Text(" "))
        holder = Element("div")
        target.append(holder)
        holder.append(element)

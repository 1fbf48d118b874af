"""Dividing a page into its main content and the rest."""

from dataclasses import dataclass

from turbohtml import Document, Element, Text

from crawlerd.plugins.parsers.html.choice import choose
from crawlerd.plugins.parsers.html.furniture import is_edit_link
from crawlerd.plugins.parsers.html.tags import HEADINGS
from crawlerd.plugins.parsers.html.text import remove_unseen
from crawlerd.plugins.parsers.html.tree import body_of
from crawlerd.settings.schema import Site

_PERMALINK_MARKS = frozenset("¶#§🔗")


@dataclass
class Division:
    """All of a page's body, in two parts."""

    main: Element
    rest: Element
    is_main_unmatched: bool  # The site names its main content, but the page has no such element with text.


def main_element(tree: Document, site: Site | None) -> Element | None:
    """The element that holds the main content, with all else taken out of it. This changes the tree."""
    return divide(tree, site).main


def divide(tree: Document, site: Site | None) -> Division:
    """This takes the tree apart."""
    body = body_of(tree)
    chosen: list[Element] = []
    dropped: list[Element] = []
    if site is not None:
        if site.main:
            chosen = _outermost(tree.select(site.main), body)
        dropped = [element for selector in site.drop for element in body.select(selector)]
    remove_unseen(body)
    if not any(_shows_text(element, body) for element in chosen):
        chosen = []
    is_main_unmatched = site is not None and bool(site.main) and not chosen
    _remove_permalinks(body)
    # Nodes move within one tree without being copied, so both parts are made in this tree.
    rest = body.wrap(Element("div"))
    main = Element("div")
    rest.insert_after(main)
    _move(dropped + _edit_links(body), rest)
    if chosen:
        left_out = set(dropped)
        _move([element for element in chosen if element not in left_out], main)
    else:
        holder, furniture = choose(body)
        _move(furniture, rest)
        _move([holder], main)
    body.tag = "div"
    return Division(main, rest, is_main_unmatched)


def _shows_text(element: Element, body: Element) -> bool:
    is_in_body = element == body or body in element.ancestors
    return is_in_body and next(element.stripped_strings, None) is not None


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


def _edit_links(body: Element) -> list[Element]:
    parts = [part for heading in body.iter_elements(HEADINGS) for part in heading if type(part) is Element]
    return [part for part in parts if is_edit_link(part) and part.find("a")]


def _move(elements: list[Element], target: Element) -> None:
    """No words run together, either where an element was or where it comes."""
    for element in elements:
        element.insert_before(Text(" "))
        holder = Element("div")
        target.append(holder)
        holder.append(element)

"""Finding a page's main content."""

from dataclasses import dataclass

from turbohtml import Document, Element

from crawlerd.config import Site
from crawlerd.parsers.html.tree import body_of


@dataclass
class Division:
    """All of a page's body, in two parts."""

    main: Element
    rest: Element
    is_main_unmatched: bool  # The site names its main content, but the page has no such element.


def main_element(tree: Document, site: Site | None) -> Element | None:
    """The element that holds the main content, with all else taken out of it. This changes the tree."""
    return divide(tree, site).main


def divide(tree: Document, site: Site | None) -> Division:
    """This takes the tree apart."""
    body = body_of(tree)
    chosen = _outermost(tree.select(site.main)) if site and site.main else []
    dropped = []
    for selector in site.drop if site else ():
        dropped += body.select(selector)
    main = Element("div", children=chosen or [body.select_one("main") or body])
    rest = Element("div", children=[body_of(tree), *[Element("div", children=[one]) for one in dropped]])
    return Division(main, rest, bool(site and site.main and not chosen))


def _outermost(elements: list[Element]) -> list[Element]:
    found = set(elements)
    return [element for element in elements if found.isdisjoint(element.ancestors)]

"""The links in a tree, each with its anchor text."""

from turbohtml import Element, Node, Text

from crawlerd.model import Outlink
from crawlerd.parsers.base import anchor_from
from crawlerd.parsers.html.text import inner_text

_LINK_TAGS = ("a", "area", "frame", "iframe")


def outlinks_in(root: Node) -> list[Outlink]:
    links = []
    named: set[str] = set()
    for element in root.iter_elements(_LINK_TAGS):
        href = element.attr("href") or _source_of(element)
        if not href or href[0] == "#":
            continue
        href, _, fragment = href.partition("#")
        if fragment and href in named:  # This anchor names a section of a page that has an anchor already.
            continue
        if (rel := element.attr("rel")) and "nofollow" in rel.lower():
            continue
        anchor = _anchor_of(element)
        if anchor:
            named.add(href)
        links.append(Outlink(href, anchor))
    return links


def hrefs_in(root: Node) -> list[str]:
    """Each distinct href, without its fragment."""
    written = [link.attr("href") or link.attr("src") or "" for link in root.iter_elements(_LINK_TAGS)]
    hrefs = dict.fromkeys([href.partition("#")[0] for href in dict.fromkeys(written)])
    return [href for href in hrefs if href]


def _source_of(element: Element) -> str:
    if element.tag == "a":
        return ""
    return element.attr("src") or ""


def _anchor_of(link: Element) -> str:
    if link.tag != "a":
        return link.attr("alt") or link.attr("title") or ""
    if len(link) == 1 and type(only := link[0]) is Text:
        return only.data
    images: list[str] = []
    text = inner_text(link, images)
    return text if text.strip() else anchor_from(images)

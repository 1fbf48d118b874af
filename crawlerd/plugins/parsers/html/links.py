"""The links in a tree, each with its anchor text."""

import re

from turbohtml import Element, Node, Text

from crawlerd.model.records import Outlink
from crawlerd.plugins.parsers.base import anchor_from
from crawlerd.plugins.parsers.html.text import inner_text

_LINK_TAGS = ("a", "area", "frame", "iframe", "embed", "object")
_LEADING_ON = frozenset({"next", "prev", "previous", "sitemap", "feed"})
# Other alternates, such as a page's source or its editor, only repeat the page.
_ALTERNATE_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml", "application/pdf")
_DOCUMENT_TYPES = ("text/", "application/pdf", "application/xhtml", "application/vnd.o", "application/epub")
_MEDIA_NAME = re.compile(
    r"\.(?:svg|png|jpe?g|gif|webp|swf|mp[34]|mov|avi|wmv|wav|ogg|webm|midi?)(?:[?#]|$)", re.I
)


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


def announced_by(link: Element) -> str:
    """The href of a <link> that names another document: a neighbour, a translation, a feed or a sitemap. Else empty."""
    relations = set((link.attr("rel") or "").lower().split())
    if "alternate" in relations and "stylesheet" not in relations:
        is_document = bool(link.attr("hreflang")) or _type_of(link).startswith(_ALTERNATE_TYPES)
    else:
        is_document = not relations.isdisjoint(_LEADING_ON)
    if not is_document or "nofollow" in relations:
        return ""
    return (link.attr("href") or "").partition("#")[0]


def _type_of(element: Element) -> str:
    return (element.attr("type") or "").strip().lower()


def hrefs_in(root: Node) -> list[str]:
    """Each distinct href, without its fragment."""
    written = [link.attr("href") or _source_of(link) for link in root.iter_elements(_LINK_TAGS)]
    hrefs = dict.fromkeys([href.partition("#")[0] for href in dict.fromkeys(written)])
    return [href for href in hrefs if href]


def _source_of(element: Element) -> str:
    if element.tag == "a":
        return element.attr("xlink:href") or ""  # In SVG.
    source = element.attr("data" if element.tag == "object" else "src") or ""
    if element.tag in ("embed", "object"):
        return source if embeds_document(element, source) else ""
    return source


def embeds_document(element: Element, source: str) -> bool:
    """Whether an <embed> or an <object> shows a document, and not a picture or other media."""
    declared = _type_of(element)
    return declared.startswith(_DOCUMENT_TYPES) if declared else not _MEDIA_NAME.search(source)


def _anchor_of(link: Element) -> str:
    if link.tag != "a":
        return link.attr("alt") or link.attr("title") or ""
    if len(link) == 1 and type(only := link[0]) is Text:
        return only.data
    images: list[str] = []
    text = inner_text(link, images)
    return text if text.strip() else anchor_from(images)

"""Sitemaps, sitemap indexes, RSS and Atom; and, as plain text, any other XML."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from html.entities import html5
from typing import Any

from crawlerd.model.records import Content, Outlink, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers.base import text_of
from crawlerd.plugins.parsers.dates import period_start
from crawlerd.plugins.parsers.xml import local_name, parse_xml, refuse_entity_bomb
from crawlerd.plugins.urls.normalise import resolve

# These files are often made by pasting into a template, so they have bare "&"s and HTML's entities.
_AMPERSAND = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)(\w{1,32};)?", re.S
)
_MAX_BASE_CHARS = 2000
_ZONELESS = re.compile(r"[^A-Za-z]*+[A-Za-z].* \d\d?:\d\d(?::\d\d)?")
_FEED_DATES = ("updated", "modified", "pubDate", "date", "published", "issued")
_FEED_TEXTS = ("title", "subtitle", "description", "summary", "content", "encoded")


class SitemapParser(Plugin):
    content_types = (
        "application/xml",
        "text/xml",
        "application/rss+xml",
        "application/atom+xml",
        "application/rdf+xml",
    )

    def parse(self, content: Content) -> Parse:
        refuse_entity_bomb(content.body)
        text = _AMPERSAND.sub(_escaped, text_of(content).lstrip("\ufeff \t\r\n"))
        root = parse_xml(text.encode(), "utf-8", content.url)
        match local_name(root):
            case "urlset":
                return Parse(outlinks=_entries(root, "url"), noindex=True, kind="sitemap")
            case "sitemapindex":
                return Parse(outlinks=_entries(root, "sitemap"), noindex=True, kind="sitemap_index")
            case "rss" | "RDF" | "feed":
                return _feed(root)
            case _:
                return Parse(text=" ".join(" ".join(root.itertext()).split()))


def _escaped(match: re.Match[str]) -> str:
    """Rewrite a bare "&" or an HTML entity as XML. After one undefined entity, libxml2 drops even "&amp;"."""
    return match[1] or html.escape(html5.get(match[2] or "", match[0]))


def _children(element: Any) -> dict[str, str]:
    """The text of the first child of each name. The `<loc>` of an image extension is a grandchild, so is not taken."""
    texts: dict[str, str] = {}
    for child in element:
        if text := "".join(child.itertext()).strip():
            texts.setdefault(local_name(child), text)
    return texts


def _separate(root: Any, *tags: str) -> Iterator[Any]:
    """The elements with these tags, in order, and none inside another.

    An entry that is never closed contains the later ones. Those are taken out of it, or the text of
    the innermost would be read again at every level.
    """
    elements = list(root.iter(*tags))
    for element in reversed(elements):
        parent = element.getparent()
        if parent is not root and next(element.iterancestors(*tags), None) is not None:
            parent.remove(element)
    return iter(elements)


def _entries(root: Any, name: str) -> list[Outlink]:
    links = []
    translations = []
    for element in _separate(root, f"{{*}}{name}"):
        fields = _children(element)
        if url := fields.get("loc") or (element.text or "").strip():
            links.append(Outlink(url, "", _time(fields.get("lastmod", ""))))
        translations += _linked(element, "alternate")
    # The entries come first, in case there are more links than a page may have.
    listed = {link.url for link in links}
    return links + [Outlink(url) for url in translations if url not in listed]


def _linked(parent: Any, *relations: str) -> list[str]:
    """The targets of the Atom or XHTML links in an element that have one of these relations."""
    return [
        _under_xml_base(link, link.get("href").strip())
        for link in parent.iterchildren("{*}link")
        if link.get("href") and link.get("rel", "alternate") in relations
    ]


def _under_xml_base(element: Any, href: str) -> str:
    """Empty if the href is relative to a base that is no URL, or too long."""
    if href.startswith(("http://", "https://")):
        return href
    base = element.base or ""
    if base == element.getroottree().docinfo.URL:
        return href
    with suppress(ValueError):
        if len(base) <= _MAX_BASE_CHARS:
            return resolve(href, base)
    return ""


def _feed(root: Any) -> Parse:
    head = next(root.iter("{*}channel"), root)
    channel = _children(head)
    texts = [channel.get(name, "") for name in _FEED_TEXTS]
    links = []
    for item in _separate(root, "{*}item", "{*}entry"):
        fields = _children(item)
        if url := _item_url(item, fields):
            date = next((fields[name] for name in _FEED_DATES if name in fields), "")
            links.append(Outlink(url.strip(), fields.get("title", ""), _time(date)))
        texts += [fields.get(name, "") for name in _FEED_TEXTS]
    links += map(Outlink, _linked(head, "next", "prev-archive"))  # The feed's other pages (RFC 5005).
    text = html.unescape(re.sub(r"<[^<>]*>", " ", " ".join(texts)))  # Descriptions are escaped HTML.
    return Parse(title=channel.get("title", ""), text=" ".join(text.split()), outlinks=links, kind="feed")


def _item_url(item: Any, fields: dict[str, str]) -> str:
    """Atom's link, or else RSS's, or else a guid that is a permalink."""
    if linked := _linked(item, "alternate"):
        return linked[0]
    if link := fields.get("link"):
        return _under_xml_base(item, link)
    for guid in item.iterchildren("{*}guid"):
        is_permalink = guid.get("isPermaLink", "true").strip().lower() != "false"
        if is_permalink and "://" in fields.get("guid", ""):
            return fields["guid"]
    return ""


def _time(text: str) -> float:
    """0 for a date in the style of RFC 822 that lacks its zone, since that could be wrong by hours."""
    return 0.0 if _ZONELESS.fullmatch(text) else period_start(text)

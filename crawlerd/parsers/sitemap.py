"""Sitemaps, sitemap indexes, RSS and Atom; and, as plain text, any other XML."""

import html
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from html.entities import html5
from typing import Any

from crawlerd.model import Content, Outlink, Parse
from crawlerd.parsers.base import text_of
from crawlerd.parsers.xml import local_name, parse_xml, refuse_entity_bomb
from crawlerd.plugins import Plugin
from crawlerd.protocols.base import http_date

# These files are often made by pasting into a template, so they have bare "&"s and HTML's entities.
_AMPERSAND = re.compile(
    r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)(\w{1,32};)?", re.S
)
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
        root = parse_xml(text.encode(), "utf-8")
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
    for element in _separate(root, f"{{*}}{name}"):
        fields = _children(element)
        if url := fields.get("loc") or (element.text or "").strip():
            links.append(Outlink(url, "", parse_date(fields.get("lastmod", ""))))
    return links


def _feed(root: Any) -> Parse:
    channel = _children(next(root.iter("{*}channel"), root))
    texts = [channel.get(name, "") for name in _FEED_TEXTS]
    links = []
    for item in _separate(root, "{*}item", "{*}entry"):
        fields = _children(item)
        if url := _item_url(item, fields):
            date = next((fields[name] for name in _FEED_DATES if name in fields), "")
            links.append(Outlink(url.strip(), fields.get("title", ""), parse_date(date)))
        texts += [fields.get(name, "") for name in _FEED_TEXTS]
    text = html.unescape(re.sub(r"<[^<>]*>", " ", " ".join(texts)))  # Descriptions are escaped HTML.
    return Parse(title=channel.get("title", ""), text=" ".join(text.split()), outlinks=links, kind="feed")


def _item_url(item: Any, fields: dict[str, str]) -> str:
    """Atom's link, or else RSS's, or else a guid that is a URL."""
    for link in item.iter("{*}link"):
        if link.get("href") and link.get("rel", "alternate") == "alternate":
            return str(link.get("href"))
    guid = fields.get("guid", "")
    return fields.get("link") or (guid if "://" in guid else "")


def parse_date(text: str) -> float:
    """W3C datetime, down to a bare year, or an RFC 822 date with its zone; 0 if it is neither."""
    try:
        date = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
        return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        has_zone = re.search(r"\d ([A-Z]{1,3}|[-+]\d\d:?\d\d)$", text)
        return max(0.0, http_date(text) or 0.0) if has_zone else 0.0

"""Sitemaps, sitemap indexes, RSS and Atom; and, as plain text, any other XML."""

import html
import re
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
    """One undefined entity makes libxml2 drop every later one, even "&amp;"."""
    return match[1] or html.escape(html5.get(match[2] or "", match[0]))


def _children(element: Any) -> dict[str, str]:
    """The first text under each name. Extensions' own URLs lie deeper, and so are passed over."""
    texts: dict[str, str] = {}
    for child in element:
        if text := "".join(child.itertext()).strip():
            texts.setdefault(local_name(child), text)
    return texts


def _entries(root: Any, name: str) -> list[Outlink]:
    links = []
    for element in root.iter(f"{{*}}{name}"):
        fields = _children(element)
        if url := fields.get("loc") or (element.text or "").strip():
            links.append(Outlink(url, "", parse_date(fields.get("lastmod", ""))))
    return links


def _feed(root: Any) -> Parse:
    channel = _children(next(root.iter("{*}channel"), root))
    texts, links = [channel.get(name, "") for name in _FEED_TEXTS], []
    for item in root.iter("{*}item", "{*}entry"):
        fields = _children(item)
        hrefs = (
            link.get("href") for link in item.iter("{*}link") if link.get("rel", "alternate") == "alternate"
        )
        guid = fields.get("guid", "")
        if url := next(filter(None, hrefs), None) or fields.get("link") or (guid if "://" in guid else ""):
            date = next((fields[name] for name in _FEED_DATES if name in fields), "")
            links.append(Outlink(url.strip(), fields.get("title", ""), parse_date(date)))
        texts += [fields.get(name, "") for name in _FEED_TEXTS]
    text = html.unescape(re.sub(r"<[^<>]*>", " ", " ".join(texts)))  # Descriptions are escaped HTML.
    return Parse(title=channel.get("title", ""), text=" ".join(text.split()), outlinks=links, kind="feed")


def parse_date(text: str) -> float:
    """W3C datetime, down to a bare year, or a date with its zone as in mail; 0 if it is neither."""
    try:
        date = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
        return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        has_zone = re.search(r"\d ([A-Z]{1,3}|[-+]\d\d:?\d\d)$", text)
        return max(0.0, http_date(text) or 0.0) if has_zone else 0.0

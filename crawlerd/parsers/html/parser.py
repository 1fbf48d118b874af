"""HTML and XHTML: title, visible text, links and what the page asks of robots."""

from collections.abc import Iterator
from typing import Any

from lxml import etree

from crawlerd.model import Content, Outlink, Parse
from crawlerd.parsers.base import ANCHOR_SOURCE_CHARS, ParseError, anchor_from, text_of
from crawlerd.parsers.directives import obey, refresh_target
from crawlerd.parsers.html.flatten import flattened
from crawlerd.plugins import Context

MAX_TAGS = 1_500_000

_BLOCKS = """address article aside blockquote body br button caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr html img input legend li main menu nav ol
    optgroup option p pre rt section select summary table td text textarea th tr ul""".split()  # noqa: SIM905
_HIDDEN = ["script", "style", "template", "title", "iframe", "noframes", "noembed"]
# Walking the tree in C is several times faster than doing so in Python.
_VISIBLE_TEXT = f"""
<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
  <output method="text" encoding="utf-8"/>
  <template match="/"><variable name="all"><apply-templates/></variable><value-of select="normalize-space($all)"/></template>
  <template match="{"|".join(_HIDDEN)}"/>
  <template match="{"|".join(_BLOCKS)}"><text> </text><apply-templates/><text> </text></template>
</stylesheet>"""


class HtmlParser:
    content_types = ("text/html", "application/xhtml+xml")

    def __init__(self, context: Context) -> None:
        self._robots_names = ("robots", context.settings.agent.name.lower())
        self._metatags = frozenset(name.lower() for name in context.settings.parse.metatags)
        self._visible_text = etree.XSLT(etree.XML(_VISIBLE_TEXT))
        self._parser = etree.HTMLParser(
            encoding="utf-8", remove_comments=True, remove_pis=True, collect_ids=False, huge_tree=True
        )

    def parse(self, content: Content) -> Parse:
        markup = text_of(content).encode()
        if len(markup) > MAX_TAGS and markup.count(b"<") > MAX_TAGS:
            raise ParseError(f"more than {MAX_TAGS:,} tags")
        root = etree.fromstring(markup, self._parser)
        # At 2,048 levels libxml2 stops, and drops the rest of the page.
        if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in self._parser.error_log):
            root = etree.fromstring(flattened(markup, _BLOCK_SET), self._parser)
        if root is None:
            return Parse()
        parse = Parse(text=str(self._visible_text(root)).replace("\xa0", " ").strip())
        named: set[str] = set()
        for top in (root, *root.itersiblings()):  # Whatever follows </html> is a second root.
            for element in top.iter("title", "base", "meta", "link"):
                self._read_head(element, parse)
            parse.outlinks += _links(top, named)
        return parse

    def _read_head(self, element: Any, parse: Parse) -> None:
        if element.tag == "title":
            if not parse.title and next(element.iterancestors("svg"), None) is None:
                parse.title = element.text or ""
        elif element.tag == "base":
            parse.base = parse.base or element.get("href", "")
        elif element.tag == "link":
            if "canonical" in element.get("rel", "").lower().split():
                parse.canonical = parse.canonical or element.get("href", "")
        elif value := element.get("content"):
            name = element.get("name", "").strip().lower()
            if name in self._robots_names:
                obey(value, parse)
            elif name in self._metatags:
                parse.metadata.setdefault(f"metatag.{name}", " ".join(value.split()))
            elif element.get("http-equiv", "").lower() == "refresh" and (href := refresh_target(value)):
                parse.outlinks.append(Outlink(href))


def _links(top: Any, named: set[str]) -> Iterator[Outlink]:
    for element in top.iter("a", "area", "frame", "iframe"):
        href = element.get("href") or (element.get("src") if element.tag != "a" else None)
        if not href or href[0] == "#":
            continue
        href, _, fragment = href.partition("#")
        if fragment and href in named:  # This anchor names a section of a page that has an anchor already.
            continue
        if (rel := element.get("rel")) and "nofollow" in rel.lower():
            continue
        anchor = _anchor(element)
        if anchor:
            named.add(href)
        yield Outlink(href, anchor)


def _anchor(element: Any) -> str:
    if element.tag != "a":
        return str(element.get("alt") or element.get("title") or "")
    if not len(element):
        return str(element.text or "")
    text = _inner_text(element, 0)
    return text if text.strip() else anchor_from(f"{image.get('alt', '')} " for image in element.iter("img"))


def _inner_text(element: Any, depth: int) -> str:
    text: str = element.text or ""
    for child in element:
        tag = child.tag
        if tag not in _HIDDEN and depth < 20:
            inner = _inner_text(child, depth + 1)
            text += f" {inner} " if tag in _BLOCK_SET else inner
        text += child.tail or ""
        if len(text) > ANCHOR_SOURCE_CHARS:
            break
    return text if len(text) <= ANCHOR_SOURCE_CHARS else anchor_from([text])


_BLOCK_SET = frozenset(_BLOCKS)

"""The recent changes as an Atom feed (RFC 4287). Its links are absolute, as many feed readers resolve no others."""

import uuid
from urllib.parse import urlencode

import regex
from lxml import etree
from lxml.builder import ElementMaker

from crawlerd.daemon.web.changes import ShownChange
from crawlerd.daemon.web.render import render
from crawlerd.util.logs import printable

_NAMESPACE = "http://www.w3.org/2005/Atom"
_ATOM = ElementMaker(namespace=_NAMESPACE, nsmap={None: _NAMESPACE})
_NOT_XML = regex.compile("[\ud800-\udfff\ufffe\uffff]")  # `printable` deals with the control characters.
_NEVER = "1970-01-01T00:00:00Z"
_MAX_TITLE_CHARS = 300


def feed(crawl: str, base: str, host: str, rows: list[ShownChange]) -> bytes:
    """`crawl` is any text that sets this crawl apart from others. The newest row comes first.

    `base` is the web page's address as the reader sees it, with a final slash.
    """
    base = _text(base)
    query = f"?{urlencode({'host': host})}" if host else ""
    root = _ATOM.feed(
        _ATOM.id(_id(crawl, host)),
        _ATOM.title(_text(f"Recent changes on {host}" if host else "Recent changes")),
        _ATOM.updated(rows[0].change.at if rows else _NEVER),
        _ATOM.author(_ATOM.name("crawlerd")),
        _ATOM.link(rel="self", type="application/atom+xml", href=f"{base}changes.atom{query}"),
        _ATOM.link(rel="alternate", type="text/html", href=f"{base}changes{query}"),
        *(_entry(row, base) for row in rows),
    )
    body: bytes = etree.tostring(root, encoding="utf-8", xml_declaration=True)
    return body


def _entry(row: ShownChange, base: str) -> etree._Element:
    change = row.change
    title = change.title[:_MAX_TITLE_CHARS] or change.url
    return _ATOM.entry(
        _ATOM.id(_id(change.place, change.kind)),
        _ATOM.title(_text(f"{row.word.capitalize()}: {title}")),
        _ATOM.updated(change.at),
        _ATOM.category(term=row.word),
        _ATOM.link(
            rel="alternate", type="text/html", href=f"{base}page?{urlencode({'url': change.url})}#versions"
        ),
        _ATOM.content(_text(render("entry", row=row, base=base).decode()), type="html"),
    )


def _id(*names: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, ascii(names)).urn


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", printable(text, keep="\n\t"))

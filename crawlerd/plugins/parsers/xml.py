"""XML that was crawled, and so is not trusted: no entity is expanded, and nothing is loaded."""

import re
from collections.abc import Iterator
from typing import IO, Any

from lxml import etree

from crawlerd.plugins.parsers.base import ParseError

_ENTITY_WITH_A_REFERENCE = re.compile(rb"""<!ENTITY\s+(?:%|\S+\s+(?:"[^"]*&\w|'[^']*&\w))""")
_BOMB_SEARCH_BYTES = 1 << 16
_LENIENT = {
    "recover": True,
    "resolve_entities": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}


def refuse_entity_bomb(data: bytes) -> None:
    if _ENTITY_WITH_A_REFERENCE.search(data, 0, _BOMB_SEARCH_BYTES):
        raise ParseError("it declares XML entities in terms of others, as an entity bomb does")


def parse_xml(data: bytes, encoding: str | None = None, url: str | None = None) -> Any:
    """The root element. A mistake in the markup costs a few characters, not the document. `url` is for `xml:base`."""
    refuse_entity_bomb(data)
    parser = etree.XMLParser(encoding=encoding, **_LENIENT)
    try:
        root = etree.fromstring(data, parser, base_url=url)
    except etree.XMLSyntaxError:
        root = None
    if root is None:
        raise ParseError("it is not XML")
    _refuse_if_cut(parser.error_log)
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def streamed(file: IO[bytes], *tags: str) -> Iterator[Any]:
    """The elements with these tags in a large file, which is then closed. Each is emptied when the next is asked for."""
    with file:
        start = file.read(_BOMB_SEARCH_BYTES)
        refuse_entity_bomb(start)
        file.seek(0)
        events = etree.iterparse(file, tag=tags, **_LENIENT)
        try:
            for _, element in events if start else ():
                etree.strip_elements(element, etree.Entity, with_tail=False)
                yield element
                element.clear()
        except etree.XMLSyntaxError:
            raise ParseError("it is not XML") from None
        _refuse_if_cut(events.error_log)


def _refuse_if_cut(errors: Any) -> None:
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in errors):
        raise ParseError("its XML is nested too deeply, or has too large a node or entity")


def local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def attribute(element: Any, name: str) -> str:
    """The attribute with this local name, in any namespace. It is empty if it or the element is absent."""
    if element is not None:
        for key, value in element.items():
            if key.rpartition("}")[2] == name:
                return str(value)
    return ""


def integer(text: str | None, default: int) -> int:
    """A count or an index, which cannot be negative."""
    return int(text) if text and text.isdecimal() and len(text) < 19 else default

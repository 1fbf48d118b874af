"""XML that was crawled, and so is not trusted: no entity is expanded, and nothing is loaded."""

import re
from typing import Any

from lxml import etree

from crawlerd.plugins.parsers.base import ParseError

_ENTITY_WITH_A_REFERENCE = re.compile(rb"""<!ENTITY\s+(?:%|\S+\s+(?:"[^"]*&\w|'[^']*&\w))""")


def refuse_entity_bomb(data: bytes) -> None:
    if _ENTITY_WITH_A_REFERENCE.search(data, 0, 1 << 16):
        raise ParseError("it declares XML entities in terms of others, as an entity bomb does")


def parse_xml(data: bytes, encoding: str | None = None, url: str | None = None) -> Any:
    """The root element. A mistake in the markup costs a few characters, not the document. `url` is for `xml:base`."""
    refuse_entity_bomb(data)
    parser = etree.XMLParser(
        encoding=encoding,
        recover=True,
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(data, parser, base_url=url)
    except etree.XMLSyntaxError:
        root = None
    if root is None:
        raise ParseError("it is not XML")
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise ParseError("its XML is nested too deeply, or has too large a node or entity")
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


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

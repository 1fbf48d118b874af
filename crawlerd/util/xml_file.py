"""XML that an operator wrote. Unlike in a crawled page, a mistake is an error, reported with its line."""

import re
from typing import Any

from lxml import etree

from crawlerd.model.errors import UsageError


def parse_xml_file(text: str, path: str, root_tag: str) -> Any:
    """The root element, without comments. Nothing outside the text is loaded."""
    text = re.sub(r"\r\n?", "\n", text)
    # Drop the XML declaration, but keep its line ends. The text is decoded already, and libxml2 would
    # refuse a declaration that follows a blank line.
    text = re.sub(r"<\?xml\s[^>]*>", lambda found: "\n" * found[0].count("\n"), text, count=1)
    parser = etree.XMLParser(
        resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        problem = re.sub(r", line \d+, column \d+$", "", error.msg)
        hint = "; write & as &amp;" if "EntityRef" in problem else ""
        raise UsageError(f"{path}:{error.lineno or 1}: it is not valid XML: {problem}{hint}") from None
    if root.tag != root_tag:
        raise UsageError(f"{path}:{root.sourceline}: the root element is <{root.tag}>, not <{root_tag}>")
    return root


def child_text(element: Any, tag: str) -> str | None:
    """The text of a child element, without the space around it; None if there is no such child."""
    text: str | None = element.findtext(tag)
    return text and text.strip()

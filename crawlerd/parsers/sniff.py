"""A body's media type. Servers mislabel, so clear signs in the bytes outrank the header."""

import re
from collections.abc import Container

from crawlerd.protocols.base import HEAD_BYTES
from crawlerd.protocols.coding import decode

HTML = "text/html"
TEXT = "text/plain"
XML = "application/xml"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
ODT = "application/vnd.oasis.opendocument.text"
BINARY = "application/octet-stream"

_PROLOGUE = rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!--.*?-->)*+"
_HTML_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html)[\s>]", re.I | re.S)
_HTML_SCRAP = re.compile(
    _PROLOGUE + rb"<(?:a|b|body|br|div|head|title|h[1-6]|meta|p|script|style|table|ul)[\s>/]", re.I | re.S
)
_LIST = re.compile(
    _PROLOGUE + rb"(?:<!doctype[^>]*>\s*)?<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|rdf)[\s>]", re.I | re.S
)
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_UNLABELLED = frozenset(
    {
        "",
        "*/*",
        BINARY,
        "binary/octet-stream",
        "application/unknown",
        "unknown/unknown",
        "application/gzip",
        "application/x-gzip",
    }
)


def media_type(content_type: str, body: bytes, readable: Container[str]) -> str:
    declared = content_type.partition(";")[0].strip().lower()
    head = body[:HEAD_BYTES]
    if head.startswith(b"%PDF-"):
        return "application/pdf"
    if _HTML_PAGE.match(head):
        return HTML
    if head.startswith(b"PK\x03\x04"):
        return _zip_type(declared, body, readable)
    if _LIST.match(head):
        is_declared_as_xml = declared.endswith("xml") and "html" not in declared
        return declared if is_declared_as_xml and declared in readable else XML
    unlabelled = declared in _UNLABELLED or "/" not in declared
    if not unlabelled and declared not in (HTML, TEXT):
        return declared
    if declared in readable and "utf-16" in content_type.lower():
        return declared
    if declared != TEXT and (_HTML_SCRAP.match(head) or b"<html" in head.lower()):
        return HTML
    if _is_binary(head):
        return BINARY
    return TEXT if unlabelled else declared


def _zip_type(declared: str, body: bytes, readable: Container[str]) -> str:
    """The type of a zip file. `body` may be just its start, so only the name of the first member is looked at."""
    if ODT.encode() in body[:100]:
        return ODT
    if declared in readable and declared not in (HTML, TEXT, "application/pdf"):
        return declared
    office = body[30:].startswith((b"[Content_Types].xml", b"_rels/", b"docProps/", b"word/"))
    if office and "openxmlformats" not in declared:  # A spreadsheet begins alike, but is declared as one.
        return DOCX
    if "/" in declared and declared not in readable:
        return declared
    return "application/zip"


def unzipped(body: bytes, max_bytes: int, whole: bool) -> bytes:
    """Unpack a sitemap that is itself a gzip file, such as sitemap.xml.gz. Any other body is left as it is."""
    if body.startswith(b"\x1f\x8b"):
        head = decode(body[:4096], "gzip", HEAD_BYTES, whole=False)
        if _LIST.match(head) or head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"http://", b"https://")):
            return decode(body, "gzip", max_bytes, whole)
    return body


def _is_binary(head: bytes) -> bool:
    """Text may have a few stray control bytes. In compressed or packed data they are about a tenth of all bytes."""
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return not is_utf16 and len(_CONTROL.findall(head)) > 2 + len(head) // 50

"""A body's media type. Servers mislabel, so clear signs in the bytes outrank the header."""

import re
from collections.abc import Container

from crawlerd.protocols.base import HEAD_BYTES

HTML = "text/html"
TEXT = "text/plain"
BINARY = "application/octet-stream"

_PROLOGUE = rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!--.*?-->)*+"
_HTML_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html|head|body|title)[\s>]", re.I | re.S)
_HTML_SCRAP = re.compile(
    _PROLOGUE + rb"<(?:a|b|br|div|h[1-6]|meta|p|script|style|table|ul)[\s>/]", re.I | re.S
)
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_UNLABELLED = frozenset({"", "*/*", BINARY, "binary/octet-stream", "application/unknown", "unknown/unknown"})


def media_type(content_type: str, body: bytes, readable: Container[str]) -> str:
    declared = content_type.partition(";")[0].strip().lower()
    head = body[:HEAD_BYTES]
    if head.startswith(b"%PDF-"):
        return "application/pdf"
    if _HTML_PAGE.match(head):
        return HTML
    unlabelled = declared in _UNLABELLED or "/" not in declared
    if not unlabelled and declared not in (HTML, TEXT):
        return declared
    if declared in readable and "utf-16" in content_type.lower():
        return declared
    if declared != TEXT and _HTML_SCRAP.match(head):
        return HTML
    if _is_binary(head):
        return BINARY
    return TEXT if unlabelled else declared


def _is_binary(head: bytes) -> bool:
    """One stray control byte is a blemish; in compressed or packed data, about a tenth of all bytes are."""
    return (
        not head.startswith((b"\xff\xfe", b"\xfe\xff")) and len(_CONTROL.findall(head)) > 2 + len(head) // 50
    )

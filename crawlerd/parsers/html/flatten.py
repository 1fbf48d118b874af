"""Markup nested deeper than libxml2 will build a tree for, as from a page that never closes its <font> tags."""

from collections.abc import Container, Mapping
from html import escape

from lxml import etree

from crawlerd.parsers.base import ParseError

MAX_NESTING = 10_000
_KEPT_NESTING = 500
_MEANINGFUL = frozenset(
    {"a", "area", "base", "frame", "iframe", "img", "link", "meta", "script", "style", "title"}
)


class _Flattener:
    """A parser target that writes the page again, without the deepest tags that only style it."""

    def __init__(self, blocks: Container[str]) -> None:
        self._blocks = blocks
        self._pieces: list[str] = []
        self._kept: list[bool] = []  # For each open element.
        self._depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self._kept) >= MAX_NESTING:
            raise ParseError(f"tags are nested more than {MAX_NESTING:,} deep")
        kept = self._depth < _KEPT_NESTING * (2 if tag in _MEANINGFUL else 1)
        self._kept.append(kept)
        if kept:
            self._depth += 1
            written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
            self._pieces.append(f"<{tag}{written}>")
        elif tag in self._blocks:
            self._pieces.append(" ")

    def end(self, tag: str) -> None:
        if self._kept and self._kept.pop():
            self._depth -= 1
            self._pieces.append(f"</{tag}>")
        elif tag in self._blocks:
            self._pieces.append(" ")

    def data(self, text: str) -> None:
        self._pieces.append(escape(text))

    def close(self) -> bytes:
        return "".join(self._pieces).encode()


def flattened(markup: bytes, blocks: Container[str]) -> bytes:
    parser = etree.HTMLParser(target=_Flattener(blocks), encoding="utf-8", huge_tree=True)
    return bytes(etree.fromstring(markup, parser))

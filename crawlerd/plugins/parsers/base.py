"""The parser interface, and the choice of a parser for a body."""

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Protocol

from w3lib.encoding import html_to_unicode

from crawlerd.model.errors import describe
from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Context, Kind, load
from crawlerd.plugins.parsers.sniff import media_type, unzipped
from crawlerd.plugins.protocols.base import HEAD_BYTES
from crawlerd.plugins.protocols.coding import CodingError, decode

if TYPE_CHECKING:
    import turbohtml

log = logging.getLogger(__name__)
ANCHOR_SOURCE_CHARS = 1000


class ParseError(Exception):
    """The content cannot be read. The message becomes the record's reason."""


class Parser(Protocol):
    content_types: tuple[str, ...]

    def parse(self, content: Content) -> Parse:
        """Runs in a worker process, under `parse.timeout_s`. Any exception costs this page alone."""


class ParseFilter(Protocol):
    def filter(self, content: Content, tree: "turbohtml.Document", parse: Parse) -> None:
        """Add to the parse of an HTML page, or change it. `parse` has the title and the links, which are still relative.

        The filters run in the order of `parse.filters`, in a worker process. Any exception costs this page alone.
        A filter that changes the tree must have `changes_tree = True`. The next filter then gets a new tree.
        """


def text_of(content: Content) -> str:
    # w3lib panics on a body that ends in "<meta".
    body = content.body + b" " if content.body[-5:].lower() == b"<meta" else content.body
    return html_to_unicode(content.headers.get("content-type"), body, url=content.url)[1]


def anchor_from(pieces: Iterable[str]) -> str:
    """The start of a link's text. Links may be nested, and each must not keep a copy of one large text."""
    text = ""
    for piece in pieces:
        text += piece if text.strip() else piece.lstrip()
        if len(text) >= ANCHOR_SOURCE_CHARS:
            break
    return text[:ANCHOR_SOURCE_CHARS]


class Parsers:
    """Owns the enabled parsers, by media type. Only the thread that made it may call it."""

    def __init__(self, context: Context) -> None:
        self._by_type: dict[str, Parser] = {}
        for parser in reversed(load(Kind.PARSER, context).values()):  # So the first one listed wins.
            self._by_type.update(dict.fromkeys(parser.content_types, parser))

    def parse(self, content: Content) -> Parse:
        if content.content_type not in self._by_type:
            raise ParseError(_no_parser(content.content_type))
        parser = self._by_type[content.content_type]
        parse = parser.parse(content)
        if markdown_of := getattr(
            parser, "markdown", None
        ):  # A parser may give its Markdown by a method too.
            try:
                parse.markdown = str(markdown_of(content))
                parse.targets = []
            except Exception as error:
                log.warning("the plain text of %s stands for its Markdown: %s", content.url, describe(error))
        return parse

    def reads(self, content_type: str) -> bool:
        return content_type in self._by_type

    def type_of(self, headers: Mapping[str, str], body: bytes) -> str:
        return media_type(headers.get("content-type", ""), body, self._by_type)

    def unwanted(self, headers: Mapping[str, str], start: bytes) -> str | None:
        """Why a download that begins like this is not worth finishing, if it is not."""
        try:
            head = decode(start, headers.get("content-encoding", ""), 4 * HEAD_BYTES, whole=False)
            head = unzipped(head, HEAD_BYTES, whole=False)
        except CodingError:
            return None
        if len(head) < HEAD_BYTES:
            return None
        kind = self.type_of(headers, head)
        return None if kind in self._by_type else _no_parser(kind)


def _no_parser(content_type: str) -> str:
    return f"no parser in parse.parsers reads {content_type[:100]}"

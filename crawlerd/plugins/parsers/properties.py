"""The properties that a document file states about itself. One that makes no sense is left out."""

import re
from email.message import Message
from urllib.parse import unquote, urlsplit

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.parsers.dates import period_start
from crawlerd.plugins.parsers.language import language_tag

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def set_properties(
    parse: Parse,
    *,
    title: str | None,
    author: str | None,
    language: str | None,
    description: str | None,
    published: str | None,
    modified: str | None,
) -> None:
    parse.title = tidy(title)
    parse.author = tidy(author)
    parse.description = tidy(description)
    parse.language = language_tag(language or "")
    parse.published_at = period_start(tidy(published))
    parse.modified_at = period_start(tidy(modified))


def file_name(content: Content) -> str:
    """The name under which a browser would save the file."""
    header = Message()
    header["content-disposition"] = content.headers.get("content-disposition", "")
    name = header.get_filename() or unquote(urlsplit(content.url).path)
    return tidy(name.rstrip("/").rpartition("/")[2].encode(errors="replace").decode())


def tidy(text: str | None) -> str:
    """One line, without control characters. Some programs end a property with NUL."""
    return " ".join(CONTROL.sub(" ", text or "").split())

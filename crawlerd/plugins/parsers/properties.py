"""The properties that a document file states about itself. One that makes no sense is left out."""

import re
import time

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.dates import declared_time
from crawlerd.plugins.parsers.language import language_tag

_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")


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
    parse.title = _tidy(title)
    parse.author = _tidy(author)
    parse.description = _tidy(description)
    parse.language = language_tag(language or "")
    parse.published_at = _time(_tidy(published))
    parse.modified_at = _time(_tidy(modified))


def _tidy(text: str | None) -> str:
    return " ".join((text or "").split())


def _time(text: str) -> float:
    if _YEAR_OR_MONTH.fullmatch(text):
        text = f"{text}-01-01"[:10]
    return declared_time(text, time.time())

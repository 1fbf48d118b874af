"""The dates that documents declare, and the date that counts as a page's last change."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from crawlerd.model.records import DAY_S, CrawlDatum, Parse

_MAX_CHARS = 64
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")
_WITH_MONTH_NAME = re.compile(
    r"(?:(\d\d?)(?:st|nd|rd|th|\.)? )?([a-z]{3})[a-z]*\.?,? (?:(\d\d?)[a-z]*,? )?(\d{4})\b"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def declared_time(text: str) -> float:
    """0 if the date cannot be read, or is ambiguous like 01/02/2020. With no zone it is in UTC."""
    try:
        moment = _read(text.strip()[:_MAX_CHARS])
        time_s = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return 0.0
    # Software writes the first day of 1970, or of the year 1, where it has no date.
    return time_s if time_s > DAY_S else 0.0


def period_start(text: str) -> float:
    """As `declared_time`, for the formats that also allow a bare year or month, such as 2024-03."""
    return declared_time(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))


def _read(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper().removesuffix(" UTC"))
    if numbers := _YEAR_FIRST.match(text):
        return datetime(int(numbers[1]), int(numbers[2]), int(numbers[3]), tzinfo=UTC)
    if not text.lower().endswith(("am", "pm")):  # The parser of mail dates would take these for a zone.
        with suppress(ValueError):
            return parsedate_to_datetime(text)
    if words := _WITH_MONTH_NAME.search(text.lower()):
        day = words[1] or words[3] or ""
        return datetime(int(words[4]), _MONTHS.index(words[2]) + 1, int(day), tzinfo=UTC)
    raise ValueError("not a date")


def drop_future_dates(parse: Parse, now: float) -> bool:
    """Returns whether the page had a date that cannot be true yet. The same bytes will then give another parse later."""
    future = [name for name in ("published_at", "modified_at") if getattr(parse, name) > now + DAY_S]
    for name in future:
        setattr(parse, name, 0.0)
    return bool(future)


def last_modified_at(parse: Parse, datum: CrawlDatum) -> float:
    """The date that the page declares, or else the earlier of its Last-Modified and the last change seen.

    Many servers send the time of the request as Last-Modified, so a later one than the crawl's own is not believed.
    """
    if parse.modified_at:
        return parse.modified_at
    header = declared_time(datum.page.last_modified) if datum.page else 0.0
    return min(filter(None, (header, datum.modified_at)), default=0.0)

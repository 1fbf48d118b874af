"""What a response's status and headers mean for the crawl."""

import string
from http import HTTPStatus
from urllib.parse import quote

from crawlerd.model import Page, Result
from crawlerd.protocols.base import Response

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def result_of(status: int) -> Result:
    if status in (200, 201, 203):
        return Result.FETCHED
    if status == 304:
        return Result.NOTMODIFIED
    if status in (301, 308):
        return Result.REDIR_PERM
    if 300 <= status < 400:
        return Result.REDIR_TEMP
    if status in (404, 410):
        return Result.GONE
    if status in (204, 205) or (400 <= status < 500 and status not in (407, 408, 421, 425, 429)):
        return Result.DENIED
    return Result.RETRY


def status_text(status: int) -> str:
    return f"HTTP {status} {_PHRASES.get(status, '')}".strip()


def location_of(response: Response) -> str:
    """Raises ValueError if there is none. Bytes above 127 are sent back as they came."""
    if not (location := response.headers.get("location", "").strip()):
        raise ValueError("it has no Location header")
    return quote(location, safe=string.punctuation + " ", encoding="latin-1", errors="replace")


def validators(response: Response) -> tuple[str, str]:
    """ETag and Last-Modified, where they are safe to send back."""
    etag, modified = (response.headers.get(name, "") for name in ("etag", "last-modified"))
    if modified == response.headers.get("date"):
        modified = ""  # It could change again within that second (RFC 9110, 8.8.2.2).
    etag, modified = (
        v if len(v) <= 200 and v.isascii() and v.isprintable() else "" for v in (etag, modified)
    )
    return etag, modified


def conditions(page: Page | None) -> dict[str, str]:
    headers = {"If-None-Match": page.etag, "If-Modified-Since": page.last_modified} if page else {}
    return {name: value for name, value in headers.items() if value}

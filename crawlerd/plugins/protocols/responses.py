"""What a response's status and headers mean for the crawl."""

import re
import string
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from urllib.parse import quote

from msgspec.structs import replace

from crawlerd.model.records import Page, Result
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.urls.normalise import resolve, without_userinfo

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_PASSING_CLIENT_ERRORS = (407, 408, 421, 425, 429)
_MAX_VALIDATOR_CHARS = 200
_MAX_KEPT_HEADER_CHARS = 5000  # A canonical link of the default `urls.max_length` fits.
_CANONICAL_LINK = re.compile(r"""<([^<>]*)>[^,<]*;\s*rel="?canonical\b""", re.I)
_RESTRICTION = re.compile(
    r"\b(noindex|nofollow|none|nosnippet|max-snippet\s*:\s*0+|unavailable_after)\b", re.I
)
# The headers that say what to do with a page, whatever its body.
DIRECTIVE_HEADERS = ("x-robots-tag", "link", "refresh")
# The headers that say how to read a body. A 304 has none, so it does not change them (RFC 9111, section 3.2).
BODY_HEADERS = ("content-type", "content-encoding")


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
    if status in (204, 205) or (400 <= status < 500 and status not in _PASSING_CLIENT_ERRORS):
        return Result.DENIED
    return Result.RETRY


def status_text(status: int) -> str:
    return f"HTTP {status} {_PHRASES.get(status, '')}".strip()


def location_of(response: Response) -> str:
    """Raises ValueError if there is none. Bytes above 127 are sent back as they came."""
    if not (location := response.headers.get("location", "").strip()):
        raise ValueError("it has no Location header")
    return quote(location, safe=string.punctuation + " ", encoding="latin-1", errors="replace")


def redirect_target(url: str, response: Response) -> str:
    """The web address that the answer for `url` redirects to, or ""."""
    if not 300 <= response.status < 400 or response.status == 304:
        return ""
    try:
        target = without_userinfo(resolve(location_of(response), url))
    except ValueError:
        return ""
    return target if target.startswith(("http://", "https://")) else ""


def canonical_of(headers: Mapping[str, str]) -> str:
    """The target of a Link header with rel=canonical, or ""."""
    found = _CANONICAL_LINK.search(headers.get("link", ""))
    return found[1] if found else ""


def validators(response: Response, earlier: Page | None = None) -> tuple[str, str]:
    """ETag and Last-Modified, where they are safe to send back. One that is absent stays as in `earlier`."""
    etag = response.headers.get("etag", earlier.etag if earlier else "")
    modified = response.headers.get("last-modified", earlier.last_modified if earlier else "")
    if modified == response.headers.get("date"):
        modified = ""  # The page could change again within that second (RFC 9110, section 8.8.2.2).
    return _if_sendable(etag), _if_sendable(modified)


def _if_sendable(value: str) -> str:
    is_sendable = len(value) <= _MAX_VALIDATOR_CHARS and value.isascii() and value.isprintable()
    return value if is_sendable else ""


def conditions(page: Page | None) -> dict[str, str]:
    """The headers that ask for a page only if it has changed."""
    if page is None or page.is_shell or page.dom_digest:  # A 304 says nothing of what a page's scripts load.
        return {}
    # A 304 cannot say that a header has been removed. So while X-Robots-Tag restricts a page, it is fetched whole.
    if page.text_digest and _RESTRICTION.search(directives_of(page).get("x-robots-tag", "")):
        return {}
    headers = {"If-None-Match": page.etag, "If-Modified-Since": page.last_modified}
    return {name: value for name, value in headers.items() if value}


def kept_headers(headers: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """Those of the named headers that are present, cut to what a record keeps of them in `Page.headers`."""
    kept = {name: headers[name] for name in names if name in headers}
    if "link" in kept:
        canonical = canonical_of(kept)
        kept["link"] = f"<{canonical}>; rel=canonical" if canonical else ""
    return {name: value[:_MAX_KEPT_HEADER_CHARS] for name, value in kept.items()}


def directives_of(page: Page) -> dict[str, str]:
    return {name: value for name, value in page.headers or () if value and name in DIRECTIVE_HEADERS}


def with_present_headers(stored: Response, page: Page) -> Response:
    """A page's stored response, with its headers as later 304s and unchanged bodies have left them."""
    if page.headers is None:
        return stored
    present = dict(page.headers)
    replaced = DIRECTIVE_HEADERS + BODY_HEADERS
    others = {name: value for name, value in stored.headers.items() if name not in replaced}
    return replace(stored, headers=others | present)

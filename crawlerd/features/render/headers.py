"""Which headers pass between the browser and a server. No I/O."""

import re
from collections.abc import Mapping

from crawlerd.features.render.wire import Resource

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# The client sets these itself, or they would make a GET something else than a request for a whole body.
_NOT_TO_SERVER = re.compile(
    r"host|cookie|user-agent|accept-(encoding|language)|connection|keep-alive|upgrade.*|te|expect|range"
    r"|transfer-encoding|content-length|(if|sec|proxy)-.*|.*method.*"
)
# These describe the transfer, or would have the browser do something by itself.
_NOT_TO_BROWSER = re.compile(
    r"content-(encoding|length|disposition)|transfer-encoding|set-cookie|refresh|alt-svc|nel|report-to"
    r"|reporting-endpoints|speculation-rules|(www|proxy)-authenticate|clear-site-data|(accept|critical)-ch"
    r"|cross-origin-(opener|embedder)-policy|strict-transport-security"
)
_MAX_REQUEST_HEADERS = 40
_MAX_VALUE_CHARS = 8192
_CHARSET_SEARCH_BYTES = 1024


def _passing(headers: Mapping[str, str], withheld: re.Pattern[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in headers.items()
        if _NAME.fullmatch(name)
        and not withheld.fullmatch(name)
        and len(value) <= _MAX_VALUE_CHARS
        and value.isprintable()
    }


def for_server(headers: Mapping[str, str]) -> dict[str, str]:
    """The names are spelt as the client spells its own, so that a configured header replaces a script's."""
    passing = list(_passing(headers, _NOT_TO_SERVER).items())[:_MAX_REQUEST_HEADERS]
    return {name.title(): value for name, value in passing if value.isascii()}


def for_browser(headers: Mapping[str, str]) -> dict[str, str]:
    return _passing(headers, _NOT_TO_BROWSER)


def as_document(headers: Mapping[str, str], body: bytes) -> Resource:
    """The page as the parser has taken it: as HTML whatever its label, and as UTF-8 if it names no encoding."""
    label, _, parameters = headers.get("content-type", "").partition(";")
    kind = "application/xhtml+xml" if "xhtml" in label.lower() else "text/html"
    names_encoding = "charset" in parameters.lower() or b"charset" in body[:_CHARSET_SEARCH_BYTES].lower()
    if not names_encoding and _is_utf8(body):
        parameters = "charset=utf-8"
    return Resource(200, for_browser({**headers, "content-type": f"{kind};{parameters}"}), body)


def _is_utf8(body: bytes) -> bool:
    try:
        body.decode()
    except UnicodeDecodeError:
        return False
    return True

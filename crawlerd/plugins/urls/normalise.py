"""From a link as written to the one spelling that the crawl uses.

Default normalisation never changes which resource a URL names (RFC 3986, section 6.2.2), apart from
dropping `urls.drop_parameters`.
"""

import re
import string
from collections.abc import Callable
from typing import Protocol

from ada_url import join_url, normalize_url

from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.plugins.urls.tracking import name_matcher, names_session, without_parameters

_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
_FINAL_DOT = re.compile(r"(?<=[^./])\.(?=(:\d+)?$)")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")


class UrlNormaliser(Protocol):
    def normalise(self, url: str) -> str:
        """Another spelling of an absolute URL. The next normaliser gets the result."""


def resolve(href: str, base: str | None = None) -> str:
    """Parse as a browser does (WHATWG URL), and drop the fragment. Raises ValueError."""
    url: str = normalize_url(href) if base is None else join_url(base, href)
    return url.partition("#")[0]


def without_userinfo(url: str) -> str:
    """`url` without a user name and password, which must never be stored or shown."""
    return re.sub(r"^([^/?#]*//)[^/?#]*@", r"\1", url) if "@" in url else url


def tidy_escapes(text: str) -> str:
    """Escapes in upper case, and none for a character that never needs one."""
    if "%" not in text:
        return text
    # After a stray "%", decoding could spell a new escape: "%%32%30" is not "%20".
    return _ESCAPE.sub(_upper if _STRAY_PERCENT.search(text) else _decode_unreserved, text)


def _upper(escape: re.Match[str]) -> str:
    return escape[0].upper()


def _decode_unreserved(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if character in _UNRESERVED else escape[0].upper()


class BasicNormaliser:
    def __init__(self, context: Context) -> None:
        self._is_dropped = name_matcher(context.settings.urls.drop_parameters)

    def normalise(self, url: str) -> str:
        return self._normalise(url, self._is_dropped)

    def normalise_asset(self, url: str) -> str:
        """A replay asks for an asset as its page spells it. But a session id would make a new asset of each visit."""
        return self._normalise(url, lambda name, value: names_session(name) and self._is_dropped(name, value))

    def _normalise(self, url: str, is_dropped: Callable[[str, str], bool]) -> str:
        if "./" in url or ".:" in url:
            origin = origin_of(url)
            url = _FINAL_DOT.sub("", origin) + url[len(origin) :]
        url = tidy_escapes(url)
        if "=" in url and url.startswith("http"):
            return without_parameters(url, is_dropped)
        return url

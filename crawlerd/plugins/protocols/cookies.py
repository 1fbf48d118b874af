"""Cookies by RFC 6265, in memory. The section numbers here are that RFC's."""

import math
import re
import time
from collections import OrderedDict
from collections.abc import Container, Iterable
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

from crawlerd.plugins.urls.parts import domain_of, host_of, is_address, origin_of, path_of, public_suffixes

MAX_DOMAINS = 100
MAX_COOKIES_PER_DOMAIN = 50
MAX_BYTES = 6000  # For a domain, and for a request. Servers commonly refuse a header of over 8 KB.
# A user's session has room for all that a browser keeps for one site: 180 cookies of 4 KB, or more small ones.
_MAX_SESSION_COOKIES = 1000
_MAX_SESSION_BYTES = 750_000
_MAX_DATE_CHARS = 100
_DATE_TOKEN = re.compile(r"[0-9A-Za-z:]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# A token is the first of these parts that it fits and that is still missing (section 5.1.1).
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)"),
    "day": re.compile(r"\d\d?(?!\d)"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)"),
}


class _Cookie(NamedTuple):
    pair: str
    path: str
    is_host_only: bool
    is_secure: bool
    expires_at: float
    number: int  # Cookies are numbered in the order in which they were first set.


# By name, path and, for a private origin, the Domain attribute. The cookie that was set last is at the end.
_Cookies = dict[tuple[str, str, str], _Cookie]


class CookieJar:
    """The cookies of the domains that were used most lately. For the event loop only."""

    def __init__(
        self,
        private_origins: Container[str] = (),
        max_bytes: int = MAX_BYTES,
        max_cookies: int = MAX_COOKIES_PER_DOMAIN,
    ) -> None:
        """The cookies of `private_origins` may stand for credentials, so each such origin has them to itself."""
        self._private_origins = private_origins
        self._domains: OrderedDict[str, _Cookies] = OrderedDict()  # A private origin counts as a domain.
        self._max_bytes = max_bytes
        self._max_cookies = max_cookies
        self._numbers = count()

    def copy(self) -> "CookieJar":
        jar = CookieJar(self._private_origins, self._max_bytes, self._max_cookies)
        jar._numbers = self._numbers
        for domain, cookies in self._domains.items():
            jar._domains[domain] = cookies.copy()
        return jar

    def is_empty(self) -> bool:
        return not any(self._domains.values())

    def names(self) -> set[str]:
        return {name for cookies in self._domains.values() for name, _, _ in cookies}

    def header(self, url: str) -> str:
        """Section 5.4."""
        if not self._domains:
            return ""
        path = path_of(url).partition("?")[0]
        is_secure = url.startswith("https:")
        now = time.time()
        chosen = []
        room_bytes = self._max_bytes
        own, *parents = self._domains_of(url)
        for domain in filter(self._domains.__contains__, (own, *parents)):
            self._domains.move_to_end(domain)
            for cookie in self._domains[domain].values():
                may_go = (domain == own or not cookie.is_host_only) and (is_secure or not cookie.is_secure)
                if may_go and cookie.expires_at > now and _is_within(path, cookie.path):
                    room_bytes -= len(cookie.pair.encode())
                    if room_bytes >= 0:
                        chosen.append(cookie)
        chosen.sort(key=lambda cookie: (-len(cookie.path), cookie.number))
        return "; ".join(cookie.pair for cookie in chosen)

    def _domains_of(self, url: str) -> list[str]:
        """The URL's own domain, and then those above it."""
        if (origin := origin_of(url)) in self._private_origins:
            return [origin]
        host = host_of(url)
        if is_address(host):
            return [host]
        labels = host.split(".")
        return [".".join(labels[start:]) for start in range(len(labels))]

    def update(self, url: str, headers: Iterable[str]) -> None:
        """Sections 5.2 and 5.3. Past a limit, the oldest cookies or domains are dropped."""
        for header in headers:
            self._set(url, header)
        while len(self._domains) > MAX_DOMAINS:
            self._domains.popitem(last=False)

    def _set(self, url: str, header: str) -> None:
        first, *rest = header.split(";")
        name, equals, value = (part.strip(" \t") for part in first.partition("="))
        pair = f"{name}={value}"
        attributes = _attributes(rest)
        path = attributes.get("path", "")
        if not path.startswith("/"):
            path = path_of(url).partition("?")[0].rpartition("/")[0] or "/"
        if not (name and equals and pair.isprintable()) or len(pair.encode()) + len(path) > self._max_bytes:
            return
        host = host_of(url)
        domain = attributes.get("domain", "").removeprefix(".").lower()
        key = (name, path, "")
        if domain and origin_of(url) in self._private_origins:
            if not f".{host}".endswith(f".{domain}"):
                return
            # The cookie stays with this origin, but does not replace one of the same name for another domain.
            key = (name, path, "" if is_address(host) else domain)
            domain = ""
        elif domain and not _may_share(host, domain):
            if domain != host:
                return
            domain = ""
        cookies = self._domains.setdefault(domain or self._domains_of(url)[0], {})
        earlier = cookies.pop(key, None)
        number = earlier.number if earlier else next(self._numbers)
        is_secure = "secure" in attributes
        cookies[key] = _Cookie(pair, path, not domain, is_secure, _expiry(attributes), number)
        _trim(cookies, self._max_bytes, self._max_cookies)


def session_jar(origin: str) -> CookieJar:
    """An empty jar for a user's session, whose cookies go to no other origin."""
    return CookieJar({origin}, _MAX_SESSION_BYTES, _MAX_SESSION_COOKIES)


def _attributes(parts: list[str]) -> dict[str, str]:
    """The last valid value of each attribute."""
    attributes = {}
    for part in parts:
        name, _, value = (piece.strip() for piece in part.partition("="))
        match name.lower():
            case "max-age" if not re.fullmatch(r"-?[0-9]+", value):
                continue
            case "expires" if _date(value) is None:
                continue
            case "domain" if not value:
                continue
        attributes[name.lower()] = value
    return attributes


def _may_share(host: str, domain: str) -> bool:
    """Whether the domain is the host or lies above it, within the host's registered domain."""
    if is_address(host) or not f".{host}".endswith(f".{domain}"):
        return False
    return len(domain) >= len(domain_of(host)) and public_suffixes().is_private(domain)


def _is_within(path: str, folder: str) -> bool:
    """Section 5.1.4."""
    return path == folder or path.startswith(folder if folder.endswith("/") else folder + "/")


def _trim(cookies: _Cookies, max_bytes: int, max_cookies: int) -> None:
    now = time.time()
    for key in [key for key, cookie in cookies.items() if cookie.expires_at <= now]:
        del cookies[key]
    size = sum(len(cookie.pair) + len(cookie.path) for cookie in cookies.values())
    while len(cookies) > max_cookies or size > max_bytes:
        oldest = cookies.pop(next(iter(cookies)))
        size -= len(oldest.pair) + len(oldest.path)


def _expiry(attributes: dict[str, str]) -> float:
    if "max-age" in attributes:
        return time.time() + float(attributes["max-age"])
    date = _date(attributes.get("expires", ""))
    return math.inf if date is None else date


def _date(text: str) -> float | None:
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text[:_MAX_DATE_CHARS].lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year = int(found["year"][0])
    if year < 100:
        year += 1900 if year >= 70 else 2000
    month = _MONTHS.index(found["month"][0]) + 1
    hour, minute, second = map(int, found["time"].groups())
    try:
        return datetime(year, month, int(found["day"][0]), hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None

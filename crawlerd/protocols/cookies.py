"""Cookies, in memory. Each host sees only those that it set itself, whatever their Domain says."""

import re
import time
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from crawlerd.protocols.base import http_date
from crawlerd.urls.parts import host_of, path_of

MAX_HOSTS = 10_000
MAX_COOKIES_PER_HOST = 50
MAX_BYTES_PER_HOST = 6000  # Servers commonly refuse a header of over 8 KB.


class _Cookie(NamedTuple):
    pair: str
    secure: bool
    expires: float


class CookieJar:
    """The cookies of the hosts that were used most lately. For the event loop only."""

    def __init__(self) -> None:
        self._hosts: OrderedDict[str, dict[tuple[str, str], _Cookie]] = OrderedDict()  # By name and path.

    def header(self, url: str) -> str:
        if not self._hosts or (cookies := self._hosts.get(host_of(url))) is None:
            return ""
        self._hosts.move_to_end(host_of(url))
        path = path_of(url).partition("?")[0] + "/"
        secure = url.startswith("https:")
        now = time.time()
        return "; ".join(
            cookie.pair
            for (_, folder), cookie in cookies.items()
            if path.startswith(folder) and cookie.expires > now and (secure or not cookie.secure)
        )

    def update(self, url: str, headers: Iterable[str]) -> None:
        """RFC 6265, section 5.2. Past a limit, the oldest cookies or hosts are dropped."""
        cookies = self._hosts.setdefault(host_of(url), {})
        for header in headers:
            pair, *rest = (part.strip() for part in header.split(";"))
            attributes = {
                name.strip().lower(): value.strip() for name, _, value in (a.partition("=") for a in rest)
            }
            path = attributes.get("path", "")[:200]
            if not path.startswith("/"):
                path = path_of(url).partition("?")[0].rpartition("/")[0][:200]
            key = pair.partition("=")[0].strip(), path.rstrip("/") + "/"
            cookies.pop(key, None)
            if "=" in pair and pair.isascii() and pair.isprintable() and len(pair) <= MAX_BYTES_PER_HOST:
                cookies[key] = _Cookie(pair, "secure" in attributes, _expiry(attributes))
        while (
            len(cookies) > MAX_COOKIES_PER_HOST
            or sum(len(c.pair) for c in cookies.values()) > MAX_BYTES_PER_HOST
        ):
            del cookies[next(iter(cookies))]
        if len(self._hosts) > MAX_HOSTS:
            self._hosts.popitem(last=False)


def _expiry(attributes: dict[str, str]) -> float:
    if re.fullmatch(r"-?[0-9]{1,12}", attributes.get("max-age", "")):
        return time.time() + int(attributes["max-age"])
    date = http_date(attributes.get("expires", ""))
    return float("inf") if date is None else date

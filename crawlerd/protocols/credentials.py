"""Credentials, as the headers for each origin. A redirect is a new request, so they reach no other origin."""

import base64
from collections.abc import Iterable

from crawlerd.config import Credential
from crawlerd.errors import UsageError
from crawlerd.urls.normalise import resolve, without_userinfo
from crawlerd.urls.parts import origin_of, path_of


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def headers_by_origin(credentials: Iterable[Credential]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for credential in credentials:
        headers = found.setdefault(_origin(credential.origin), {})
        headers.update(credential.headers)
        if credential.username is not None:
            headers["Authorization"] = basic(credential.username, credential.password or "")
        elif credential.bearer is not None:
            headers["Authorization"] = f"Bearer {credential.bearer}"
    return found


def _origin(text: str) -> str:
    try:
        url = resolve(text)
    except ValueError:
        url = ""
    if not url.startswith(("http://", "https://")) or path_of(url) != "/" or "@" in url:
        shown = without_userinfo(text if "//" in text else text.rpartition("@")[2])
        raise UsageError(
            f"fetch.credentials: the origin {shown!r} must be just like https://HOST or https://HOST:PORT"
        )
    return origin_of(url)

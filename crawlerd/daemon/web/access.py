"""Who may see the web page. It shows whatever was crawled."""

import hmac
import ipaddress
import re
from base64 import b64decode
from pathlib import Path

from aiohttp import web

from crawlerd.model.errors import UsageError
from crawlerd.settings.schema import Settings, Web
from crawlerd.store.privacy import read_privacy

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9.-]+))(?::\d{1,5})?", re.I | re.A)


def check_private_pages(settings: Settings, directory: Path) -> None:
    """Raises if pages that need credentials would be served without a password, even on loopback."""
    is_open = settings.web.listen and not (settings.web.password or settings.web.public)
    if is_open and (settings.fetch.credentials or read_privacy(directory).has_had_credentials):
        raise UsageError(
            f"web.listen: every user of this machine could read pages that are fetched with credentials at "
            f"{settings.web.listen}; set web.password, or web.public = true"
        )


def check_access(settings: Web, host: str, authorization: str) -> None:
    """Takes a request's two headers, and raises its refusal."""
    # A site in the operator's browser can point its own name at 127.0.0.1, but cannot change this header.
    if settings.is_loopback() and not _names_loopback(host):
        raise web.HTTPForbidden(text="The Host header must be localhost or a loopback address.\n")
    if settings.password is not None and not hmac.compare_digest(
        _password_in(authorization), settings.password.encode()
    ):
        raise web.HTTPUnauthorized(
            text="Give web.password, with any user name.\n",
            headers={"WWW-Authenticate": 'Basic realm="crawlerd", charset="UTF-8"'},
        )


def _names_loopback(host: str) -> bool:
    """With any port, because a tunnel may have its own."""
    if not (match := _HOST.fullmatch(host)):
        return False
    name = (match["v6"] or match["name"]).lower()
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _password_in(authorization: str) -> bytes:
    """RFC 7617. Empty if there is none, which no setting can be."""
    scheme, _, encoded = authorization.partition(" ")
    try:
        return b64decode(encoded).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""

"""Credentials, as the headers for each origin. A redirect is a new request, so they reach no other origin."""

import base64
from collections.abc import Iterable, Sequence

from crawlerd.model.errors import UsageError
from crawlerd.plugins.protocols.base import FetchError, Trouble
from crawlerd.plugins.protocols.secrets import reveal
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.parts import origin_of, path_of
from crawlerd.settings.schema import Credential, Login, Secret


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class CredentialHeaders:
    """The headers for each origin that has credentials. Secrets are read once, when this is made."""

    def __init__(self, credentials: Sequence[Credential]) -> None:
        """Raises UsageError for a wrong setting, but not for a missing secret, which most commands do not need."""
        origins_with_logins(credentials)
        self.origins: dict[str, dict[str, str]] = {}
        self._missing: dict[str, str] = {}
        for credential in credentials:
            origin = credential_origin(credential.origin)
            headers = self.origins.setdefault(origin, {})
            try:
                headers.update(_headers_of(credential))
            except UsageError as error:
                self._missing[origin] = str(error)

    def of(self, origin: str) -> dict[str, str]:
        """Raises FetchError if one of the origin's secrets could not be read."""
        if origin in self._missing:
            raise FetchError(Trouble.MISCONFIGURED, self._missing[origin])
        return self.origins.get(origin, {})


def _headers_of(credential: Credential) -> dict[str, str]:
    headers = {name: _header_value(value, f"headers.{name}") for name, value in credential.headers.items()}
    if credential.username is not None:
        password = reveal(credential.password or "", "fetch.credentials.password")
        headers["Authorization"] = basic(credential.username, password)
    elif credential.bearer is not None:
        headers["Authorization"] = f"Bearer {_header_value(credential.bearer, 'bearer')}"
    return headers


def _header_value(secret: str | Secret, name: str) -> str:
    value = reveal(secret, f"fetch.credentials.{name}")
    if not (value.isascii() and value.isprintable()):
        raise UsageError(f"fetch.credentials.{name}: a header must be one line of ASCII")
    return value


def origins_with_logins(credentials: Iterable[Credential]) -> dict[str, Credential]:
    """The entries that have a login or a cookies_file. Raises UsageError."""
    found: dict[str, Credential] = {}
    for credential in credentials:
        if credential.has_session:
            origin = credential_origin(credential.origin)
            if origin in found:
                raise UsageError(f"fetch.credentials: {origin} has two logins, and only one could apply")
            if credential.login is not None:
                login_url(origin, credential.login)
            found[origin] = credential
    return found


def login_url(origin: str, login: Login) -> str:
    """`login.url` may be a path. Raises UsageError unless it lies in the origin."""
    try:
        url = resolve(login.url.strip(), origin + "/")
    except ValueError:
        url = ""
    if not url.startswith(origin + "/"):
        raise UsageError(
            f"fetch.credentials: login.url must start with its origin, {origin}, since secrets go nowhere else; "
            "for a single sign-on, give cookies_file"
        )
    return url


def credential_origin(text: str) -> str:
    try:
        url = resolve(text)
    except ValueError:
        url = ""
    if not url.startswith(("http://", "https://")) or path_of(url) != "/" or "@" in url:
        shown = text.rpartition("@")[2]
        raise UsageError(
            f"fetch.credentials: the origin {shown!r} must be just like https://HOST or https://HOST:PORT"
        )
    return origin_of(url)

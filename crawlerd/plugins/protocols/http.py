"""HTTP and HTTPS: one request, with no redirect followed and the body left as it was sent."""

import os
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version

import aiohttp
from yarl import URL

from crawlerd.model.errors import describe
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import (
    HEAD_BYTES,
    WEB_SCHEMES,
    FetchError,
    Request,
    Response,
    Trouble,
    archived_response,
)
from crawlerd.plugins.protocols.coding import ACCEPT_ENCODING
from crawlerd.plugins.protocols.connections import Connections
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.credentials import CredentialHeaders
from crawlerd.plugins.protocols.download import SpoolError
from crawlerd.plugins.protocols.framing import FramedResponse
from crawlerd.plugins.protocols.heads import Field
from crawlerd.plugins.protocols.issuers import Issuers
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.util.timeouts import RunningTimeout

_MAX_ERROR_BODY_BYTES = 64 * 1024
_ISSUER_NOT_FOUND = (2, 20, 21)  # The codes of OpenSSL for a chain that lacks a link.


class HttpProtocol:
    """Owns the connections, the credentials, and the cookies that those earn. For the event loop only."""

    schemes: tuple[str, ...] = WEB_SCHEMES
    networked = True

    def __init__(self, context: Context) -> None:
        agent = context.settings.agent
        contact = f" (+{agent.contact})" if agent.contact else ""
        headers = {
            "User-Agent": f"{agent.name}/{version('crawlerd')}{contact}",
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": ACCEPT_ENCODING,
        }
        if context.settings.fetch.assets:  # The crawl is an archive, and pywb cannot replay zstd.
            headers["Accept-Encoding"] = ACCEPT_ENCODING.removesuffix(", zstd")
        if languages := context.settings.fetch.languages:
            headers["Accept-Language"] = _accept_language(languages)
        self._connections = Connections(context.settings, headers)
        self._issuers = Issuers(context.settings.fetch.ca_file)
        self._credentials = CredentialHeaders(context.settings.fetch.credentials)
        self._jars: dict[str, CookieJar] = {}
        if context.settings.fetch.cookies:
            self._jars = {origin: CookieJar({origin}) for origin in self._credentials.origins}
        self._proxied = bool(context.settings.fetch.proxy)
        self._socks_errors = _socks_errors(context.settings.fetch.proxy)
        self._timeout_s = context.settings.fetch.timeout_s

    async def fetch(self, request: Request) -> Response:
        answer = None
        try:
            async with RunningTimeout(self._timeout_s) as timeout:
                answer = await self._send(request)
                if answer.status == 407:
                    raise FetchError(Trouble.MISCONFIGURED, "the proxy wants other credentials (HTTP 407)")
                status_line, fields = _head_of(answer)
                response = archived_response(answer.status, status_line, fields)
                if len(request.addresses) == 1 and not self._proxied:
                    response.address = request.addresses[0]
                if "set-cookie" in response.headers and (jar := self._jar_for(request)) is not None:
                    jar.update(request.url, _set_cookies(fields))
                response.latency_s = timeout.elapsed_s()
                await _read_body(answer, request, response)
                return response
        except TimeoutError:
            trouble = Trouble.UNREACHABLE if answer is None else Trouble.BROKEN
            what = "no answer" if answer is None else "the response did not end"
            raise FetchError(trouble, f"{what} within fetch.timeout_s ({self._timeout_s:g} s)") from None
        except (FetchError, SpoolError):
            raise
        except self._socks_errors as error:
            raise FetchError(Trouble.UNREACHABLE, f"fetch.proxy failed: {describe(error)}") from None
        except Exception as error:
            raise _explain(error) from None
        finally:
            if answer is not None:
                if answer.connection is not None and answer.connection.transport is not None:
                    answer.connection.transport.abort()  # Unread bytes must not meet the next request.
                answer.close()

    async def _send(self, request: Request) -> aiohttp.ClientResponse:
        origin = origin_of(request.url)
        tls = self._issuers.context(origin)
        try:
            return await self._connections.session(request).request(
                request.method,
                URL(request.url, encoded=True),
                headers=self._headers(request),
                data=request.body,
                allow_redirects=False,
                ssl=tls or True,  # True stands for the session's own context.
            )
        except aiohttp.ClientConnectorCertificateError as error:
            if getattr(error.certificate_error, "verify_code", None) not in _ISSUER_NOT_FOUND:
                raise
            leaf = b""
            with suppress(aiohttp.ClientError, OSError):  # The first error says more.
                leaf = await self._connections.unverified_certificate(request)
            raise self._issuers.missing(origin, tls, leaf, str(_explain(error))) from None

    def identifies(self, url: str) -> bool:
        """Whether a request for the URL would carry credentials."""
        return bool(self._credentials.origins) and origin_of(url) in self._credentials.origins

    def _jar_for(self, request: Request) -> CookieJar | None:
        if request.anonymous:
            return None
        return request.cookies or self._jars.get(origin_of(request.url))

    def _headers(self, request: Request) -> dict[str, str]:
        headers = request.headers
        if request.anonymous:
            return headers
        jar = self._jar_for(request)
        if jar is not None and (cookies := jar.header(request.url)):
            headers = headers | {"Cookie": cookies}
        if self._credentials.origins:
            headers = headers | self._credentials.of(origin_of(request.url))
        return headers

    async def close(self) -> None:
        await self._connections.close()


def _accept_language(languages: Sequence[str]) -> str:
    """Each language weighs less than the one before. Any other is welcome too, or a server might answer 406."""
    first, *others = dict.fromkeys([*languages, "*"])
    step = 0.1 if len(others) < 10 else 0.01
    return ",".join([first, *(f"{tag};q={1 - step * place:.2g}" for place, tag in enumerate(others, 1))])


def _socks_errors(proxy: str | None) -> tuple[type[Exception], ...]:
    if proxy is None or not proxy.startswith("socks"):
        return ()
    import aiohttp_socks  # Only a crawl with such a proxy pays for loading it.

    return aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError


def _head_of(answer: aiohttp.ClientResponse) -> tuple[bytes, Sequence[Field]]:
    """The status line and the headers."""
    if isinstance(answer, FramedResponse) and answer.head is not None:
        return answer.head.status_line, answer.head.fields
    major, minor = answer.version or (1, 1)
    phrase = (answer.reason or "").encode("utf-8", "surrogateescape")
    return b"HTTP/%d.%d %d %s" % (major, minor, answer.status, phrase), answer.raw_headers


def _set_cookies(fields: Sequence[Field]) -> list[str]:
    return [value.decode(errors="surrogateescape") for name, value in fields if name.lower() == b"set-cookie"]


async def _read_body(answer: aiohttp.ClientResponse, request: Request, response: Response) -> None:
    is_success = 200 <= response.status < 300
    limit = request.max_bytes if is_success else min(request.max_bytes, _MAX_ERROR_BODY_BYTES)
    unwanted = request.unwanted if is_success else None
    # A page that is too large is useless, so its download ends early. The start of a robots.txt still counts.
    is_declared_too_large = request.unwanted is not None and (answer.content_length or 0) > limit
    download = request.download
    start = b""  # The body so far, until `unwanted` has judged it.
    while not response.cut and not answer.content.at_eof():
        piece = await answer.content.readany()
        size = download.size + len(piece)
        if unwanted is not None and not answer.content.at_eof():
            start += piece
            if size >= HEAD_BYTES:
                response.cut = unwanted(response.headers, start) or ""
                unwanted = None
                start = b""
        if size > limit or (is_declared_too_large and size >= HEAD_BYTES):
            response.cut = response.cut or f"larger than fetch.max_bytes ({limit} bytes)"
        await download.write(piece[: limit - download.size])
    response.body = await download.finish()


def _explain(error: Exception) -> FetchError:
    match error:
        case aiohttp.ClientHttpProxyError():
            return FetchError(Trouble.UNREACHABLE, f"the proxy answered HTTP {error.status}")
        case aiohttp.ClientProxyConnectionError():
            return FetchError(Trouble.UNREACHABLE, f"cannot connect to fetch.proxy: {error.strerror}")
        case aiohttp.ClientConnectorCertificateError():
            problem = getattr(error.certificate_error, "verify_message", error.certificate_error)
            reason = f"certificate not trusted: {problem} (for a private CA, set fetch.ca_file)"
            return FetchError(Trouble.MISCONFIGURED, reason)
        case aiohttp.ClientSSLError():
            problem = getattr(error.os_error, "reason", error.os_error)
            return FetchError(Trouble.MISCONFIGURED, f"TLS handshake failed: {problem}")
        case aiohttp.ClientConnectorError():
            problem = os.strerror(error.errno) if error.errno else describe(error.os_error)
            return FetchError(Trouble.UNREACHABLE, f"cannot connect to port {error.port}: {problem}")
        case aiohttp.ClientPayloadError():
            return FetchError(Trouble.BROKEN, "the body ended before its stated length")
        case aiohttp.ClientResponseError():
            return FetchError(Trouble.BROKEN, f"not valid HTTP: {' '.join(error.message.split())[:100]}")
        case _:
            return FetchError(Trouble.BROKEN, describe(error))

"""HTTP and HTTPS: one request, with no redirect followed and the body left as it was sent."""

import asyncio
import os
import time
from importlib.metadata import version

import aiohttp
from yarl import URL

from crawlerd.errors import describe
from crawlerd.plugins import Context
from crawlerd.protocols.base import (
    HEAD_BYTES,
    SMALL_BODY_BYTES,
    FetchError,
    Request,
    Response,
    Trouble,
    archived_response,
)
from crawlerd.protocols.coding import ACCEPT_ENCODING
from crawlerd.protocols.connections import Connections
from crawlerd.protocols.cookies import CookieJar
from crawlerd.protocols.credentials import headers_by_origin
from crawlerd.urls.parts import origin_of

_MAX_ERROR_BODY_BYTES = 64 * 1024


class HttpProtocol:
    schemes: tuple[str, ...] = ("http", "https")
    networked = True

    def __init__(self, context: Context) -> None:
        agent = context.settings.agent
        contact = f" (+{agent.contact})" if agent.contact else ""
        headers = {
            "User-Agent": f"{agent.name}/{version('crawlerd')}{contact}",
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": ACCEPT_ENCODING,
        }
        self._connections = Connections(context.settings, headers)
        self._credentials = headers_by_origin(context.settings.fetch.credentials)
        self._cookies = CookieJar() if context.settings.fetch.cookies else None
        self._proxied = bool(context.settings.fetch.proxy)
        self._timeout_s = context.settings.fetch.timeout_s

    async def fetch(self, request: Request) -> Response:
        answer, started = None, time.monotonic()
        try:
            async with asyncio.timeout(self._timeout_s) as deadline:
                session = self._connections.session(request)
                url = URL(request.url, encoded=True)
                answer = await session.get(url, headers=self._headers(request), allow_redirects=False)
                if answer.status == 407:
                    raise FetchError(Trouble.MISCONFIGURED, "the proxy wants other credentials (HTTP 407)")
                response = _begin(answer)
                if len(request.addresses) == 1 and not self._proxied:
                    response.address = request.addresses[0]
                if self._cookies is not None and "set-cookie" in response.headers:
                    self._cookies.update(request.url, answer.headers.getall("Set-Cookie"))
                response.latency_s = time.monotonic() - started
                await _read_body(answer, request, response, deadline)
                return response
        except TimeoutError:
            trouble = Trouble.UNREACHABLE if answer is None else Trouble.BROKEN
            what = "no answer" if answer is None else "the response did not end"
            raise FetchError(trouble, f"{what} within fetch.timeout_s ({self._timeout_s:g} s)") from None
        except FetchError:
            raise
        except Exception as error:
            raise _explain(error) from None
        finally:
            if answer is not None:
                if answer.connection is not None and answer.connection.transport is not None:
                    answer.connection.transport.abort()  # Unread bytes must not meet the next request.
                answer.close()

    def _headers(self, request: Request) -> dict[str, str]:
        headers = request.headers
        if self._cookies is not None and (cookies := self._cookies.header(request.url)):
            headers = headers | {"Cookie": cookies}
        return headers | self._credentials.get(origin_of(request.url), {}) if self._credentials else headers

    async def close(self) -> None:
        await self._connections.close()


def _begin(answer: aiohttp.ClientResponse) -> Response:
    major, minor = answer.version or (1, 1)
    phrase = (answer.reason or "").encode("utf-8", "surrogateescape")
    status_line = b"HTTP/%d.%d %d %s" % (major, minor, answer.status, phrase)
    return archived_response(answer.status, status_line, answer.raw_headers)


async def _read_body(
    answer: aiohttp.ClientResponse, request: Request, response: Response, deadline: asyncio.Timeout
) -> None:
    success = 200 <= response.status < 300
    limit = request.max_bytes if success else min(request.max_bytes, _MAX_ERROR_BODY_BYTES)
    unwanted = request.unwanted if success else None
    reserve = request.reserve
    declared = answer.content_length or 0
    chunks: list[bytes] = []
    size = 0
    while not answer.content.at_eof():
        chunks.append(await answer.content.readany())
        size += len(chunks[-1])
        if unwanted and size >= HEAD_BYTES and not answer.content.at_eof():
            response.cut = unwanted(response.headers, b"".join(chunks)) or ""
            unwanted = None
        if not response.cut and (
            size > limit or (request.unwanted and size >= HEAD_BYTES and declared > limit)
        ):
            response.cut = f"larger than fetch.max_bytes ({limit} bytes)"
        if response.cut:
            break
        if reserve and size > SMALL_BODY_BYTES:
            loop = asyncio.get_running_loop()
            left_s = (deadline.when() or 0) - loop.time()
            deadline.reschedule(None)  # Waiting for our own memory is not the server's fault.
            await reserve(size)
            deadline.reschedule(loop.time() + left_s)
    response.body = b"".join(chunks)[:limit]


def _explain(error: Exception) -> FetchError:
    match error:
        case aiohttp.ClientHttpProxyError():
            return FetchError(Trouble.UNREACHABLE, f"the proxy answered HTTP {error.status}")
        case aiohttp.ClientProxyConnectionError():
            return FetchError(Trouble.UNREACHABLE, f"cannot connect to fetch.proxy: {error.strerror}")
        case _ if "socks" in type(error).__module__:
            return FetchError(Trouble.UNREACHABLE, f"fetch.proxy failed: {describe(error)}")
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

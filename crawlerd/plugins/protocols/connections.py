"""aiohttp sessions that dial only checked addresses, never retry, and keep few idle sockets."""

import asyncio
import resource
import socket
import ssl
import time
from collections import Counter, OrderedDict
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from crawlerd.plugins.protocols.base import FetchError, Request, Trouble
from crawlerd.plugins.protocols.certificates import verifying_context
from crawlerd.plugins.protocols.framing import FramedResponse
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.settings.schema import Settings

KEEP_ALIVE_S = 10.0
_READ_AHEAD_BYTES = 64 * 1024  # aiohttp stops reading a socket when twice this much is unread.
_MAX_IDLE = 8192
_allowed: ContextVar[tuple[str, ...]] = ContextVar("allowed")


class _CheckedAddresses(AbstractResolver):
    """Answers with what the policy has passed, so a second DNS answer cannot differ from the first."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in _allowed.get()
        ]

    async def close(self) -> None:
        return


def _checked_socket(info: aiohttp.AddrInfoType) -> socket.socket:
    """Check each address again as it is dialled, because an IP literal does not pass through the resolver."""
    family, kind, proto, _, address = info
    if address[0] not in _allowed.get():
        raise PermissionError(f"{address[0]} has not passed the address policy")
    return socket.socket(family, kind, proto)


async def _no_silent_retry(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would repeat the request at once on these errors, ahead of the host's delay."""
    try:
        return await send(request)
    except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError):
        raise
    except ssl.SSLCertVerificationError as error:  # The connector for SOCKS does not wrap this.
        raise aiohttp.ClientConnectorCertificateError(request.connection_key, error) from None
    except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError):
        raise FetchError(Trouble.HUNG_UP, "the server closed the connection without answering") from None


class Connections:
    """Owns two sessions: one keeps its connections alive, and one closes each. For the event loop only."""

    def __init__(self, settings: Settings, headers: dict[str, str]) -> None:
        self._headers = headers
        self._per_address = settings.fetch.per_ip
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._max_idle = min(_MAX_IDLE, open_files // 8) // settings.fetch.per_host
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._kept: OrderedDict[str, tuple[float, str]] = OrderedDict()  # Origin: last use, address.
        self._kept_at: Counter[str] = Counter()
        self._proxy = URL(settings.fetch.proxy) if settings.fetch.proxy else None
        # The system's certificates are slow to load, and many commands make no request. A wrong file fails at once.
        self._tls = cache(partial(verifying_context, "fetch.ca_file", settings.fetch.ca_file))
        if settings.fetch.ca_file:
            self._tls()

    def session(self, request: Request) -> aiohttp.ClientSession:
        """The session for this request. The calling task must make the request: it carries the allowed addresses."""
        _allowed.set(request.addresses)
        keep = self._may_keep(request)
        if keep not in self._sessions:
            self._sessions[keep] = self._open(keep)
        return self._sessions[keep]

    async def unverified_certificate(self, request: Request) -> bytes:
        """The server's own certificate, from a handshake after which nothing is sent."""
        connector = self.session(request).connector
        assert connector is not None
        probe = aiohttp.ClientRequest(
            "GET",
            URL(request.url, encoded=True),
            loop=asyncio.get_running_loop(),
            proxy=self._proxy if self._proxy and self._proxy.scheme == "http" else None,
            ssl=False,
        )
        connection = await connector.connect(probe, [], aiohttp.ClientTimeout())
        try:
            tls = connection.transport.get_extra_info("ssl_object") if connection.transport else None
            return tls.getpeercert(binary_form=True) if tls else b""
        finally:
            connection.close()

    def _may_keep(self, request: Request) -> bool:
        """Whether the request's connection may stay open afterwards. If so, it is counted as kept."""
        now = time.monotonic()
        origin = origin_of(request.url)
        address = request.addresses[0]
        kept = self._kept
        # aiohttp sweeps idle connections once a period, so one can last for two.
        while kept and next(iter(kept.values()))[0] < now - 2 * KEEP_ALIVE_S:
            _, (_, left) = kept.popitem(last=False)
            self._kept_at[left] -= 1
            if not self._kept_at[left]:
                del self._kept_at[left]
        is_full = len(kept) >= self._max_idle or self._kept_at[address] >= self._per_address
        if origin in kept:
            address = kept.pop(origin)[1]
        elif request.last_for_now or is_full:
            return False
        else:
            self._kept_at[address] += 1
        kept[origin] = now, address
        return True

    def _open(self, keep: bool) -> aiohttp.ClientSession:
        options: dict[str, Any] = {"limit": 0, "ssl": self._tls(), "force_close": not keep}
        options["keepalive_timeout"] = KEEP_ALIVE_S if keep else None
        proxy = self._proxy
        if proxy is None:
            connector = aiohttp.TCPConnector(
                resolver=_CheckedAddresses(), use_dns_cache=False, socket_factory=_checked_socket, **options
            )
        elif proxy.scheme == "http":
            connector = aiohttp.TCPConnector(resolver=aiohttp.ThreadedResolver(), **options)
        else:
            from aiohttp_socks import ProxyConnector

            socks = str(proxy).replace("socks5h:", "socks5:", 1)
            proxy = None  # The connector speaks to the proxy, so the session must not.
            connector = ProxyConnector.from_url(socks, rdns=True, **options)
        return aiohttp.ClientSession(
            connector=connector,
            proxy=proxy,
            headers=self._headers,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            read_bufsize=_READ_AHEAD_BYTES,
            response_class=FramedResponse,
            middlewares=(_no_silent_retry,),
        )

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

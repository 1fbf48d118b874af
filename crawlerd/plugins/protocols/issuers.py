"""Fetching the intermediate certificates that a server fails to send, as browsers do."""

import asyncio
import ssl
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlerd.model.errors import UsageError
from crawlerd.plugins.protocols.base import FetchError, Trouble
from crawlerd.plugins.protocols.certificates import Intermediates, issuer_address, with_intermediates

MAX_DOWNLOAD_BYTES = 64 * 1024
MAX_TRIES = 3  # For one origin within `RETRY_S`. Each try adds one link to its chain.
RETRY_S = 600.0
_KEEP_S = 86_400.0
_DOWNLOAD_TIMEOUT_S = 60.0  # This includes the waits that politeness asks for.
_MAX_CHAINS = 64  # Each has a context with all the system's authorities.
_MAX_ORIGINS = 10_000

Get = Callable[[str], Awaitable[bytes]]  # Downloads a URL politely. Raises FetchError.
_Addresses = tuple[str, ...]  # Where a chain's missing links lie, from the leaf's issuer upwards.


class MissingIssuer(FetchError):
    """A certificate's issuer is unknown, but can be fetched. After `mend`, the request is worth repeating."""

    def __init__(self, reason: str, mend: Callable[[Get], Awaitable[None]]) -> None:
        super().__init__(Trouble.MISCONFIGURED, reason)
        self.mend = mend  # Raises FetchError.


@dataclass
class _Chain:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    intermediates: Intermediates | None = None
    failure: str = ""
    expires_at: float = 0.0


class _Origin(NamedTuple):
    addresses: _Addresses = ()
    tries: int = 0
    tries_end_at: float = 0.0


class Issuers:
    """Owns the downloaded certificates. Each serves only the origins that name it. For the event loop only."""

    def __init__(self, ca_file: str | None) -> None:
        self._ca_file = ca_file
        self._chains: OrderedDict[_Addresses, _Chain] = OrderedDict()
        self._origins: OrderedDict[str, _Origin] = OrderedDict()

    def context(self, origin: str) -> ssl.SSLContext | None:
        """None if the origin needs no certificate but its own."""
        known = self._origins.get(origin)
        if known is None or (intermediates := self._intermediates(known.addresses)) is None:
            return None
        self._origins.move_to_end(origin)
        self._chains.move_to_end(known.addresses)
        return intermediates.context

    def _intermediates(self, addresses: _Addresses) -> Intermediates | None:
        chain = self._chains.get(addresses)
        return chain.intermediates if chain and chain.expires_at > time.monotonic() else None

    def missing(self, origin: str, used: ssl.SSLContext | None, leaf: bytes, reason: str) -> FetchError:
        """The error for a handshake that found no issuer: a `MissingIssuer` if a download might help."""
        if self.context(origin) not in (None, used):  # Another request has lengthened the chain meanwhile.
            return MissingIssuer(reason, lambda get: asyncio.sleep(0))
        now = time.monotonic()
        known = self._origins.get(origin, _Origin())
        if known.tries_end_at < now:
            known = _Origin(known.addresses, 0, now + RETRY_S)
        addresses: _Addresses = (issuer_address([leaf]),)
        below: tuple[bytes, ...] = ()
        if known.addresses[:1] == addresses and (tried := self._intermediates(known.addresses)):
            below = tried.certificates
            addresses = (*known.addresses, issuer_address(below[-1:]))
        if not addresses[-1] or known.tries >= MAX_TRIES or len(addresses) > MAX_TRIES:
            return FetchError(Trouble.MISCONFIGURED, reason)

        async def mend(get: Get) -> None:
            if failure := await self._download(addresses, below, get):
                raise FetchError(Trouble.MISCONFIGURED, f"{reason}; {failure}")
            self._origins[origin] = _Origin(addresses, known.tries + 1, known.tries_end_at)
            if len(self._origins) > _MAX_ORIGINS:
                self._origins.popitem(last=False)

        return MissingIssuer(reason, mend)

    async def _download(self, addresses: _Addresses, below: tuple[bytes, ...], get: Get) -> str:
        """Returns why the chain's last link cannot be had, or "". Origins that need it at once share one request."""
        chain = self._chains.setdefault(addresses, _Chain())
        if len(self._chains) > _MAX_CHAINS:
            self._chains.popitem(last=False)
        problem = f"its issuer's certificate cannot be had from {addresses[-1]!a}"
        try:
            async with asyncio.timeout(_DOWNLOAD_TIMEOUT_S), chain.lock:
                if chain.expires_at <= time.monotonic():
                    await self._fill(chain, addresses[-1], below, get)
        except TimeoutError:
            return f"{problem} in time"
        return f"{problem}: {chain.failure}" if chain.failure else ""

    async def _fill(self, chain: _Chain, address: str, below: tuple[bytes, ...], get: Get) -> None:
        try:
            download = await get(address)
            chain.intermediates = await asyncio.to_thread(with_intermediates, self._ca_file, below, download)
            chain.failure = ""
        except (FetchError, ValueError, UsageError) as error:
            chain.intermediates = None
            chain.failure = str(error)
        chain.expires_at = time.monotonic() + (RETRY_S if chain.failure else _KEEP_S)

"""From a URL to the addresses that may be dialled for it."""

import asyncio
import socket
import time
from collections import OrderedDict
from collections.abc import Sequence

import aiodns

from crawlerd.plugins.protocols.addresses import LOCALHOST, AddressPolicy
from crawlerd.plugins.protocols.base import FetchError, Trouble
from crawlerd.plugins.urls.parts import host_of, is_address, port_of

KEEP_S = 300.0
_MAX_NAMES = 100_000
# A DNS client keeps every answer for up to an hour, without a limit on their number. So each serves only this long.
CLIENT_SERVES_S = 60.0
_NO_SUCH_NAME = (aiodns.error.ARES_ENOTFOUND, aiodns.error.ARES_ENODATA, aiodns.error.ARES_EBADNAME)


class Resolver:
    """Owns the DNS client and its cache. For the event loop only."""

    def __init__(self, policy: AddressPolicy, nameservers: Sequence[str], trust_proxy: bool = False) -> None:
        self._policy = policy
        self._trust_proxy = trust_proxy
        self._nameservers = list(nameservers) or None
        # The last client takes new look-ups. The one before it stays open, so that its look-ups can finish.
        self._clients: list[aiodns.DNSResolver] = []
        self._renew_at = 0.0
        self._answers: OrderedDict[str, tuple[float, tuple[str, ...]]] = OrderedDict()

    async def addresses(self, url: str) -> tuple[str, ...]:
        """Raises FetchError if the host has none, or none that the policy allows."""
        host, port = host_of(url), port_of(url)
        # The proxy resolves names under its own policy, so the name stands for an address.
        if self._trust_proxy:
            return (host,)
        expires, found = self._answers.get(host, (0.0, ()))
        if expires < time.monotonic():
            found = await self._look_up(host)
            self._remember(host, found)
        allowed = tuple(address for address in found if not self._policy.refusal(address, port))
        if not allowed:
            raise FetchError(Trouble.FORBIDDEN, f"address policy: {self._policy.refusal(found[0], port)}")
        return allowed

    def _remember(self, host: str, found: tuple[str, ...]) -> None:
        """The answers stay in the order in which they expire."""
        answers = self._answers
        now = time.monotonic()
        answers.pop(host, None)
        while answers and (len(answers) >= _MAX_NAMES or next(iter(answers.values()))[0] < now):
            answers.popitem(last=False)
        answers[host] = now + KEEP_S, found

    async def _look_up(self, host: str) -> tuple[str, ...]:
        if is_address(host):
            return (host.strip("[]"),)
        if host == "localhost" or host.endswith(".localhost"):  # RFC 6761, section 6.3.
            return LOCALHOST
        if time.monotonic() >= self._renew_at:
            await self._renew_client()
        client = self._clients[-1]
        try:
            answer = await client.getaddrinfo(host, family=socket.AF_UNSPEC, type=socket.SOCK_STREAM)
        except aiodns.error.DNSError as error:
            if error.args[0] in _NO_SUCH_NAME:
                raise FetchError(Trouble.MISCONFIGURED, f"DNS knows no host named {host}") from None
            raise FetchError(Trouble.UNREACHABLE, f"DNS look-up of {host} failed: {error.args[-1]}") from None
        if not answer.nodes:
            raise FetchError(Trouble.MISCONFIGURED, f"DNS has no address for {host}")
        return tuple(dict.fromkeys(node.addr[0].decode() for node in answer.nodes))

    async def _renew_client(self) -> None:
        client = aiodns.DNSResolver(self._nameservers, asyncio.get_running_loop(), timeout=3, tries=2)
        self._clients.append(client)
        self._renew_at = time.monotonic() + CLIENT_SERVES_S
        if len(self._clients) > 2:
            await self._clients.pop(0).close()

    async def close(self) -> None:
        while self._clients:
            await self._clients.pop().close()

"""The address policy: a page or a DNS answer must never lead the crawler into a private network."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from crawlerd.plugins.urls.parts import host_of, is_address, port_of

LOCALHOST = ("127.0.0.1", "::1")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not every Python knows that these are not public: protocol assignments, documentation, and Azure's platform service.
_NOT_PUBLIC = [ip_network(block) for block in ("192.0.0.0/24", "3fff::/20", "168.63.129.16/32")]


@lru_cache(maxsize=8192)
def _plain(text: str) -> IPv4Address | IPv6Address:
    """The address that packets really go to: ::ffff:127.0.0.1 is 127.0.0.1."""
    address = ip_address(text)
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


@lru_cache(maxsize=8192)
def is_public(text: str) -> bool:
    address = _plain(text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(str(IPv4Address(int(address) & 0xFFFFFFFF)))
        if address.sixtofour:
            return is_public(str(address.sixtofour))
        if address not in _GLOBAL_UNICAST:
            return False
    return (
        address.is_global and not address.is_multicast and not any(address in block for block in _NOT_PUBLIC)
    )


def grants_of(seed: str) -> list[str]:
    """The private addresses, each with its port, that a seed names outright."""
    host = host_of(seed)
    if host != "localhost" and not is_address(host):
        return []
    named = LOCALHOST if host == "localhost" else (host.strip("[]"),)
    return [f"{_plain(address)} {port_of(seed)}" for address in named if not is_public(address)]


class AddressPolicy:
    """Judges an address and port. The event loop calls it, while the update thread adds to `grants`."""

    def __init__(self, allow_networks: Iterable[str], grants: set[str]) -> None:
        self._networks = [ip_network(block, strict=False) for block in allow_networks]
        self._grants = grants  # Grows as seeds are injected.

    def refusal(self, address: str, port: int) -> str | None:
        if f"{address} {port}" in self._grants or is_public(address):
            return None
        plain = _plain(address)
        if f"{plain} {port}" in self._grants or any(plain in network for network in self._networks):
            return None
        return (
            f"{plain} is not a public address, and no seed names it with port {port}; "
            f'to allow it, add "{plain}/{plain.max_prefixlen}" to fetch.allow_networks'
        )

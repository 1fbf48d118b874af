"""Pieces of a URL that is already normalised, so has a path, no user name and no fragment."""

import ipaddress
from functools import cache, lru_cache
from typing import Any


def origin_of(url: str) -> str:
    return url[: url.find("/", url.find("://") + 3)]


def host_of(url: str) -> str:
    """The host name without its port; an IPv6 address keeps its brackets."""
    authority = url.split("/", 3)[2]
    return authority.rpartition(":")[0] if ":" in authority and authority[-1] != "]" else authority


def port_of(url: str) -> int:
    port = url.split("/", 3)[2][len(host_of(url)) + 1 :]
    if port:
        return int(port)
    return 443 if url.startswith("https:") else 80


def path_of(url: str) -> str:
    """Path and query."""
    return url[len(origin_of(url)) :]


@lru_cache(maxsize=4096)
def is_address(host: str) -> bool:
    if not host or not (host[-1].isdigit() or host[-1] == "]"):
        return False
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


@cache
def public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # Reading the list is slow, and few commands need it.

    return PublicSuffixList()


@lru_cache(maxsize=16_384)
def domain_of(host: str) -> str:
    """The registered domain, or the host itself if it is an address or has none."""
    if is_address(host) or "." not in host:
        return host
    return public_suffixes().privatesuffix(host) or host

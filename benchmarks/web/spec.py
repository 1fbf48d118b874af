"""What a generated web is like, and how its hosts and pages are spelt. Both are numbered from 0."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

MAX_HOSTS = 100_000
NETWORK = IPv4Network("127.64.0.0/15")
DOMAIN = "web.test"  # RFC 6761 reserves .test.
ROBOTS, UNKNOWN = -1, -2  # In place of a page's number.
SECTIONS = ("news", "articles", "guides", "archive", "products", "people", "events", "reference")
_FIRST_ADDRESS = int(NETWORK.network_address) + 1
_NAME = re.compile(rf"site(0|[1-9][0-9]*)\.{re.escape(DOMAIN)}")


@dataclass(frozen=True, slots=True)
class Spec:
    hosts: int = 100
    pages_per_host: int = 1_000_000  # Make it small for a web that a crawl can finish.
    latency_s: tuple[float, float] = (0.0, 0.0)  # Each host has a steady one in this range.
    error_share: float = 0.0  # A quarter are lasting 404s; 500s, 503s and resets strike requests at random.
    names: bool = False  # URLs have host names in place of addresses.
    tls: bool = False  # Implies `names`.
    changing_share: float = 0.0  # Of pages. Each gets new text and some new links once a period.
    change_period_s: float = 60.0
    outage_share: float = 0.0  # Of hosts. Once a period, each answers only 503s or only resets.
    outage_period_s: float = 60.0
    outage_s: float = 10.0

    def __post_init__(self) -> None:
        if not 1 <= self.hosts <= MAX_HOSTS or not 1 <= self.pages_per_host < 2**31:
            raise ValueError(f"a web has 1 to {MAX_HOSTS:,} hosts, each with 1 to 2**31 - 1 pages")
        if min(self.change_period_s, self.outage_period_s) <= 0:
            raise ValueError("a period must be above 0")

    @property
    def named(self) -> bool:
        return self.names or self.tls

    def origin(self, host: int, port: int) -> str:
        name = f"site{host}.{DOMAIN}" if self.named else address_of(host)
        return f"{'https' if self.tls else 'http'}://{name}:{port}"


def address_of(host: int) -> IPv4Address:
    return IPv4Address(_FIRST_ADDRESS + host)


def host_at(packed_address: bytes) -> int:
    """Out of range if the address is no host's."""
    return int.from_bytes(packed_address) - _FIRST_ADDRESS


def host_named(name: str) -> int | None:
    match = _NAME.fullmatch(name)
    return int(match[1]) if match else None


def path_of(page: int) -> str:
    return f"/{SECTIONS[page % len(SECTIONS)]}/page-{page}.html" if page else "/"


def page_at(path: str) -> int:
    digits = path.rpartition("-")[2].removesuffix(".html")
    page = int(digits) if digits.isdecimal() and len(digits) < 11 else 0
    if path == path_of(page) and page < 2**31:
        return page
    return ROBOTS if path == "/robots.txt" else UNKNOWN

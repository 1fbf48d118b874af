"""Which shard a URL belongs to: a hash of its registered domain, or of its address."""

import hashlib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from crawlerd.plugins.urls.parts import host_of, is_address


class Partition:
    """Maps hosts to shards. Any thread may call it.

    It uses the crawl's own copy of the Public Suffix List, so that no upgrade moves a host to another shard.
    """

    def __init__(self, count: int, suffix_file: Path) -> None:
        self.count = count
        self._suffix_file = suffix_file
        self.shard_of_host = lru_cache(maxsize=50_000)(self._shard_of_host)

    @cached_property
    def _suffixes(self) -> Any:
        from publicsuffixlist import PublicSuffixList

        return PublicSuffixList(self._suffix_file.read_bytes())

    def _shard_of_host(self, host: str) -> int:
        host = host.removesuffix(".")
        domain = host if is_address(host) else self._suffixes.privatesuffix(host) or host
        return int.from_bytes(hashlib.sha256(domain.encode()).digest()[:8]) % self.count

    def shard_of(self, url: str) -> int:
        return self.shard_of_host(host_of(url))


def installed_suffixes() -> bytes:
    from publicsuffixlist import PSLFILE

    return Path(PSLFILE).read_bytes()

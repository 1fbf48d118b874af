"""URLs that the operator has ruled out while the crawl runs: one URL, a host, or a pattern."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from crawlerd.plugins.urls.parts import host_of


class Ban(Struct, frozen=True):
    kind: Literal["url", "host", "pattern"]
    value: str
    erases: bool = False  # A purge. Otherwise what is stored stays, as with `scope.exclude`.
    # The name of the purge that this one came with, if it did. They are lifted together.
    duplicate_of: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind} {self.value}"

    def __str__(self) -> str:
        return f"{'purged' if self.erases else 'excluded'} by {self.kind} {self.value}"


class Bans:
    """A fixed set of bans. Any thread may call it."""

    def __init__(self, bans: Iterable[Ban]) -> None:
        from crawlerd.plugins.urls.patterns import (
            Pattern,  # It is slow to import, and every command imports `Ban`.
        )

        self.all = list(bans)
        self._exact = {ban.value: ban for ban in self.all if ban.kind != "pattern"}
        self._patterns = [
            (Pattern(ban.value, "the pattern"), ban) for ban in self.all if ban.kind == "pattern"
        ]
        self._patterns.sort(key=lambda pair: not pair[1].erases)

    def __bool__(self) -> bool:
        return bool(self.all)

    def match(self, url: str) -> Ban | None:
        """A ban that covers the URL; one that erases, if there is one."""
        found = [ban for key in (url, host_of(url)) if (ban := self._exact.get(key))]
        for pattern, ban in self._patterns:
            try:
                if pattern.search(url):
                    found.append(ban)
                    break
            except TimeoutError:  # The URL is then excluded, but not erased: the pattern may not match.
                found.append(Ban("pattern", ban.value))
        return max(found, key=lambda ban: ban.erases, default=None)

    def erases(self, url: str) -> bool:
        return bool(self.all and (ban := self.match(url)) and ban.erases)

"""The sites that a `crawl` command has named, which get its budget of pages before the crawl's other sites."""

from collections.abc import Iterable

from crawlerd.plugins.urls.parts import domain_of, host_of
from crawlerd.plugins.urls.scope import Scope, marks


class NamedSites:
    """A site is what `scope.mode` makes it, except that in the mode "host" each port is a site of its own."""

    def __init__(self, mode: str, urls: Iterable[str]) -> None:
        self._mode = mode
        self._marks: set[str] = set()
        self._domains: set[str] = set()
        self._scope = Scope("domain" if mode == "domain" else "prefix", self._marks.__contains__)
        for url in urls:
            self.add(marks(url).values())

    def add(self, scope_marks: Iterable[str]) -> None:
        """Take in the site that these marks of the scope stand for."""
        for mark in scope_marks:
            if not mark.startswith("p"):
                continue
            root = mark[: mark.index("/") + 1]
            domain = domain_of(host_of(f"http://{root[1:]}"))
            self._domains.add(domain)
            self._marks.update((mark if self._mode == "prefix" else root, f"d{domain}"))
        self._scope.widened()

    def may_have_host(self, host: str) -> bool:
        return domain_of(host) in self._domains

    def __contains__(self, url: str) -> bool:
        return url in self._scope

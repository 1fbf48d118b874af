"""Which URLs belong to the crawl, given its seeds.

A mark is a host, a domain or a path prefix, after the first letter of the `scope.mode` that it serves.
A URL is in scope if its mark for the present mode is stored. Each seed stores a mark for every mode, so
the mode can change at any time. The marks stay on disk, because there may be millions.
"""

from collections.abc import Callable
from functools import lru_cache

from crawlerd.urls.parts import domain_of, host_of


def marks(seed: str) -> dict[str, str]:
    """A seed's mark for each mode."""
    host = host_of(seed)
    folder, _, name = _place(seed).rpartition("/")
    # "/docs" means the folder "/docs/", while "/docs/intro.html" means "/docs/".
    prefix = f"{folder}/{name}/" if name and "." not in name else f"{folder}/"
    return {"host": "h" + host.removeprefix("www."), "domain": "d" + domain_of(host), "prefix": "p" + prefix}


def _place(url: str) -> str:
    """Host, port and path: the same for HTTP and HTTPS, with and without "www."."""
    return url.partition("://")[2].partition("?")[0].removeprefix("www.")


class Scope:
    """Owns a cache of the stored marks. Only the thread that made it may call it."""

    def __init__(self, mode: str, is_marked: Callable[[str], bool]) -> None:
        self.mode = mode
        self._is_marked = lru_cache(maxsize=100_000)(is_marked)

    def goes_by(self, mark: str) -> bool:
        """Whether the mark is of the kind that the present mode uses."""
        return mark[0] == self.mode[0]

    def widened(self) -> None:
        """Call after adding marks."""
        self._is_marked.cache_clear()

    def __contains__(self, url: str) -> bool:
        match self.mode:
            case "host":
                return self._is_marked("h" + host_of(url).removeprefix("www."))
            case "domain":
                return self._is_marked("d" + domain_of(host_of(url)))
            case "prefix":
                prefix = "p"
                for name in _place(url).split("/"):
                    prefix += f"{name}/"
                    if self._is_marked(prefix):
                        return True
                return False
            case _:
                return True

    def refusal(self, url: str) -> str | None:
        if url in self:
            return None
        return f'out of scope: no seed has its {self.mode} (scope.mode = "{self.mode}")'

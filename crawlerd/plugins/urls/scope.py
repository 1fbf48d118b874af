"""Which URLs belong to the crawl, given its seeds.

A mark is a host, a domain or a path prefix, after the first letter of the `scope.mode` that it serves.
A URL is in scope if its mark for the present mode is stored. Each seed stores a mark for every mode, so
the mode can change at any time. The marks stay on disk, because there may be millions.

A seed that has moved to a path on another host stores that path, and its host, after the letter "m". Those marks
count in the modes "host" and "domain", in which the host's own mark would take in too much.
"""

from collections.abc import Callable
from functools import lru_cache

from crawlerd.plugins.urls.parts import domain_of, host_of

_MOVED = "m"


def marks(seed: str) -> dict[str, str]:
    """A seed's mark for each mode."""
    host = host_of(seed)
    folder, _, name = _place(seed).rpartition("/")
    # "/docs" means the folder "/docs/", while "/docs/intro.html" means "/docs/".
    prefix = f"{folder}/{name}/" if name and "." not in name else f"{folder}/"
    return {"host": "h" + host.removeprefix("www."), "domain": "d" + domain_of(host), "prefix": "p" + prefix}


def marks_after_move(target: str) -> list[str]:
    """The marks of the URL that a seed has moved to."""
    by_mode = marks(target)
    prefix = by_mode["prefix"][1:]
    if prefix.count("/") == 1:  # The target is in the root folder.
        return list(by_mode.values())
    return [by_mode["prefix"], _MOVED + prefix, _MOVED + by_mode["host"][1:]]


def _place(url: str) -> str:
    """Host, port and path: the same for HTTP and HTTPS, with and without "www."."""
    return url.partition("://")[2].partition("#")[0].partition("?")[0].removeprefix("www.")


class Scope:
    """Owns a cache of the stored marks. Only the thread that made it may call it."""

    def __init__(self, mode: str, is_marked: Callable[[str], bool]) -> None:
        self.mode = mode
        self._is_marked = lru_cache(maxsize=32_768)(is_marked)

    def goes_by(self, mark: str) -> bool:
        """Whether the mark is of the kind that the present mode uses."""
        return mark[0] == self.mode[0] or (mark[0] == _MOVED and self.mode in ("host", "domain"))

    def widened(self) -> None:
        """Call after adding or dropping marks."""
        self._is_marked.cache_clear()

    def __contains__(self, url: str) -> bool:
        match self.mode:
            case "host":
                return self._is_marked("h" + host_of(url).removeprefix("www.")) or self._is_under_moved_seed(
                    url
                )
            case "domain":
                return self._is_marked("d" + domain_of(host_of(url))) or self._is_under_moved_seed(url)
            case "prefix":
                return self._has_marked_folder("p", url)
            case _:
                return True

    def _has_marked_folder(self, letter: str, url: str) -> bool:
        mark = letter
        for name in _place(url).split("/"):
            mark += f"{name}/"
            if self._is_marked(mark):
                return True
        return False

    def _has_moved_seed(self, url: str) -> bool:
        return self._is_marked(_MOVED + host_of(url).removeprefix("www."))

    def _is_under_moved_seed(self, url: str) -> bool:
        return self._has_moved_seed(url) and self._has_marked_folder(_MOVED, url)

    def refusal(self, url: str) -> str | None:
        if url in self:
            return None
        if self.goes_by(_MOVED) and self._has_moved_seed(url):
            return f'out of scope: a seed moved to its host, but to another path (scope.mode = "{self.mode}")'
        return f'out of scope: no seed has its {self.mode} (scope.mode = "{self.mode}")'

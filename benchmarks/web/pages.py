"""The pages of a generated web. Each is a pure function of its host, its number and its version.

A page links to its two children in a binary tree, so the front page leads to all of a host. Its other
links choose pages by Zipf's law, and the three that leave the host choose hosts in the same way.
"""

import struct
from collections.abc import Iterable
from functools import cache, cached_property
from hashlib import blake2b

from benchmarks.web.prose import Prose
from benchmarks.web.spec import Spec, path_of

Page = tuple[int, int]  # Host and number.
_LINKS, _EXTERNAL_LINKS, _CHANGING_LINKS = 20, 3, 4
_PIECES = 4096
_DRAWS = struct.Struct("<32H")
_LEAD = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{0}</title></head>\n'
    "<body><h1>{0}</h1><p>Page h{1}p{2}, version {3}.</p>\n"
)


def _draws(purpose: bytes, host: int, page: int, version: int = 0) -> tuple[int, ...]:
    return _DRAWS.unpack(blake2b(b"%s %d %d %d" % (purpose, host, page, version)).digest())


def chance(purpose: bytes, host: int, page: int = 0) -> float:
    """A fixed number from 0 up to 1."""
    return int.from_bytes(blake2b(b"%s %d %d" % (purpose, host, page), digest_size=4).digest()) / 2**32


def _zipf_table(count: int) -> list[int]:
    """For each 16-bit draw, a number below `count`."""
    return [int((count + 1) ** (draw / 65536)) - 1 for draw in range(65536)]


class Pages:
    def __init__(self, spec: Spec, port: int) -> None:
        self._spec = spec
        self.origin = cache(lambda host: spec.origin(host, port))
        self._hosts, self._pages = _zipf_table(spec.hosts), _zipf_table(spec.pages_per_host)
        self._paths = {page: path_of(page) for page in self._pages}

    @cached_property
    def _pieces(self) -> tuple[list[str], list[str]]:
        prose = Prose()
        paragraphs = [f'<p>{prose.paragraph()} <a href="' for _ in range(_PIECES)]
        return paragraphs, [prose.phrase(2, 5) for _ in range(_PIECES)]

    def url(self, host: int, page: int = 0) -> str:
        return self.origin(host) + path_of(page)

    def exists(self, host: int, page: int) -> bool:
        """A front page always does."""
        if not 0 < page < self._spec.pages_per_host:
            return page == 0
        return chance(b"missing", host, page) >= self._spec.error_share / 4

    def version(self, host: int, page: int, age_s: float) -> int:
        """`age_s` is the time since the web started."""
        share = self._spec.changing_share
        if not share or (draw := chance(b"changes", host, page)) >= share:
            return 0
        return int(age_s / self._spec.change_period_s + draw / share)

    def links(self, host: int, page: int, version: int = 0) -> list[Page]:
        draws, pages, count = _draws(b"links", host, page), self._pages, self._spec.pages_per_host
        if version:
            draws = _draws(b"links", host, page, version)[:_CHANGING_LINKS] + draws[_CHANGING_LINKS:]
        links = [(host, pages[draw]) for draw in draws[: _LINKS - _EXTERNAL_LINKS - 2]]
        links += [(host, (2 * page + 1) % count), (host, (2 * page + 2) % count)]
        return links + [(self._hosts[draws[-1 - n]], pages[draws[-5 - n]]) for n in range(_EXTERNAL_LINKS)]

    def body(self, host: int, page: int, version: int = 0) -> bytes:
        """The word `h<host>p<page>` is on this page alone. Three in four anchors are their target's title."""
        (paragraphs, titles), paths = self._pieces, self._paths
        parts = [_LEAD.format(titles[(host * 31 + page) % _PIECES], host, page, version)]
        draws = _draws(b"text", host, page, version)
        for draw, (to_host, to_page) in zip(draws, self.links(host, page, version), strict=False):
            origin = "" if to_host == host else self.origin(to_host)
            path = paths.get(to_page) or path_of(to_page)
            anchor = titles[(to_host * 31 + to_page if draw >> 14 else draw) % _PIECES]
            parts.append(f'{paragraphs[draw % _PIECES]}{origin}{path}">{anchor}</a></p>\n')
        parts.append("</body></html>\n")
        return "".join(parts).encode()

    def reachable(self, seed_hosts: Iterable[int]) -> set[Page]:
        """In a small web, the pages that a crawl of these hosts should get, if no page changes."""
        hosts = set(seed_hosts)
        found = {(host, 0) for host in hosts}
        todo = list(found)
        while todo:
            for link in self.links(*todo.pop()):
                if link[0] in hosts and link not in found and self.exists(*link):
                    found.add(link)
                    todo.append(link)
        return found

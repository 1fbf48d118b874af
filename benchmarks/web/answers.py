"""What a host answers, and how slowly. There is no I/O here."""

from functools import cache
from http import HTTPStatus
from random import Random

from benchmarks.web.log import RESET
from benchmarks.web.pages import Pages, chance
from benchmarks.web.spec import ROBOTS, Spec

_ROBOTS_TXT = b"User-agent: *\nDisallow: /private/\nDisallow: /search\n"
_PAGE = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n"
    b'ETag: "v%d"\r\nContent-Length: %d\r\n\r\n%s'
)
_NOT_MODIFIED = b'HTTP/1.1 304 Not Modified\r\nETag: "v%d"\r\n\r\n'


class Answers:
    def __init__(self, spec: Spec, port: int) -> None:
        self._spec, self._pages, self._random = spec, Pages(spec, port), Random(0)
        self._pages.body(0, 0)  # Makes the text now, so that no request waits for it.

    def latency_s(self, host: int) -> float:
        least, most = self._spec.latency_s
        return least + (most - least) * chance(b"latency", host) if most else 0.0

    def answer(self, host: int, page: int, head: bytes, age_s: float) -> tuple[int, int, bytes]:
        """The status, the page's version, and the bytes to send."""
        status = self._failure(host, page, age_s)
        if status is not None:
            return status, 0, b"" if status == RESET else _plain(status)
        if page == ROBOTS:
            return 200, 0, _plain(200, _ROBOTS_TXT)
        version = self._pages.version(host, page, age_s)
        if b'\r\nif-none-match: "v%d"' % version in head.lower():
            return 304, version, _NOT_MODIFIED % version
        body = self._pages.body(host, page, version)
        return 200, version, _PAGE % (version, len(body), body)

    def _failure(self, host: int, page: int, age_s: float) -> int | None:
        spec = self._spec
        if spec.outage_share and (draw := chance(b"outage", host)) < spec.outage_share:
            phase_s = (age_s + spec.outage_period_s * draw / spec.outage_share) % spec.outage_period_s
            if phase_s < spec.outage_s:
                return 503 if host % 2 else RESET
        if self._random.random() < spec.error_share * 3 / 4:
            return self._random.choice((500, 503, RESET))
        return None if page == ROBOTS or self._pages.exists(host, page) else 404


@cache
def _plain(status: int, body: bytes = b"") -> bytes:
    phrase = HTTPStatus(status).phrase.encode()
    body = body or phrase
    head = b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n"
    return head % (status, phrase, len(body)) + body

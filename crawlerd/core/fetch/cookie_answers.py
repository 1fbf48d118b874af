"""Asking for a URL with other cookies, and comparing the answers."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from posixpath import commonpath
from typing import NamedTuple

from msgspec.structs import replace

from crawlerd.core.fetch.requester import Exchange, Requester, Terms
from crawlerd.core.fetch.robots_cache import Refused
from crawlerd.core.messages import ParseTask, Process
from crawlerd.model.records import SUCCESSES, CrawlDatum, Result
from crawlerd.plugins.protocols.base import FetchError, Request
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.download import LARGE_BODY_BYTES, Download
from crawlerd.plugins.protocols.responses import redirect_target, result_of
from crawlerd.plugins.urls.parts import origin_of, path_of
from crawlerd.store.segments import restore_text

_MAX_REDIRECTS = 5
_NOTICE_WORDS = 30
_MAX_NEIGHBOURS = 3
_WORD = re.compile(r"\b[^\W\d]+\b")  # Times and ids have digits.


class Answer(NamedTuple):
    exchange: Exchange
    result: Result
    place: tuple[int, str]  # The status, and a redirect's target without its query.
    words: frozenset[str] | None  # None unless it is a small HTML page.
    links: tuple[str, ...] = ()
    noindex: bool = False

    def may_be_refusal(self, is_suspect: bool) -> bool:
        if self.words is None:
            return self.result not in SUCCESSES
        # A site's forms and tools are short too, but say noindex. A notice that does so is known when it repeats.
        return is_suspect or (len(self.words) < _NOTICE_WORDS and not self.noindex)

    def improves_on(self, other: "Answer") -> bool:
        """Whether this is another answer, and no error. A page may change a third of its words by itself."""
        if self.result is Result.RETRY:
            return False
        if self.words is None or other.words is None:
            return self.place != other.place or self.words != other.words
        return 3 * len(self.words & other.words) < 2 * len(self.words | other.words)

    def is_fuller_than(self, other: "Answer") -> bool:
        """Between two HTML pages this is only a hint, since a translation may be much longer."""
        if other.words is None:
            return self.place[0] != other.place[0]
        if self.words is None:
            return self.result is Result.FETCHED
        return len(self.words) > 2 * len(other.words)


@dataclass(frozen=True, slots=True)
class Asker:
    """For the event loop only."""

    requester: Requester
    process: Process
    refusal: Callable[[str], Awaitable[str | None]]  # Why a URL is no part of the crawl.

    async def ask(self, request: Request, cookies: CookieJar, terms: Terms) -> Answer:
        """The request goes without its conditions, since a 304 cannot be compared."""
        headers = {name: value for name, value in request.headers.items() if not name.startswith("If-")}
        return await self.read(
            await self.requester.send(replace(request, cookies=cookies, headers=headers), terms)
        )

    async def collect(self, url: str, goal: str, cookies: CookieJar, terms: Terms) -> None:
        """Take the cookies of the URL and its redirects, as far as the crawl may go, but stop short of `goal`."""
        with suppress(Refused, FetchError):
            for _ in range(_MAX_REDIRECTS):
                if url in ("", goal) or await self.refusal(url) or self.requester.identifies(url):
                    return
                request = Request(url, (), LARGE_BODY_BYTES, cookies=cookies)
                url = redirect_target(url, await self.requester.get(terms.slot, request))

    async def neighbour_like(self, first: Answer, parent: str, cookies: CookieJar, terms: Terms) -> str:
        """Another URL that gives a new visitor the same answer, or "". The parent's most similar links are tried."""
        request = first.exchange.request
        links = (await self.ask_aside(request, parent, cookies, terms) or first).links
        others = [url for url in dict.fromkeys(links) if url not in (request.url, parent)]
        others.sort(key=lambda url: -len(commonpath([f"/{url}", f"/{request.url}"])))
        for url in others[:_MAX_NEIGHBOURS]:
            with suppress(FetchError):
                answer = await self.ask_aside(request, url, CookieJar(), terms)
                if answer and answer.words == first.words:
                    return url
        return ""

    async def ask_aside(self, like: Request, url: str, cookies: CookieJar, terms: Terms) -> Answer | None:
        """Ask for another URL of the origin, only to compare. None if the crawl may not go there."""
        if not url.startswith(origin_of(like.url) + "/"):
            return None
        if await self.refusal(url) or self.requester.identifies(url):
            return None
        request = replace(like, url=url, max_bytes=LARGE_BODY_BYTES, download=Download())
        try:
            return await self.ask(request, cookies, Terms(terms.slot, terms.host))
        except Refused:
            return None

    async def read(self, exchange: Exchange) -> Answer:
        request, response, _ = exchange
        result = result_of(response.status)
        place = response.status, redirect_target(request.url, response).partition("?")[0]
        is_html = "html" in response.headers.get("content-type", "html").lower()
        if (
            result is not Result.FETCHED
            or not is_html
            or request.download.spooled is not None
            or response.cut
        ):
            return Answer(exchange, result, place, None)
        report = await self.process(ParseTask(request.url, CrawlDatum(), 0.0, 0.0, response, stored=True))
        words: set[str] = set()
        if report.parse is not None:
            restore_text(report.parse, report.parse_text)
            words.update(_WORD.findall(f"{report.parse.title} {report.parse.text}"))
        # A notice may repeat what was asked for.
        words.difference_update(_WORD.findall(path_of(request.url)))
        links = tuple(link.url for link in report.parse.outlinks) if report.parse else ()
        noindex = report.parse is not None and report.parse.noindex
        return Answer(exchange, result, place, frozenset(words), links, noindex)

"""Cookies without credentials. What a URL gives must not depend on which URLs came before it.

So each visit starts as a new visitor, and its cookies end with it. A site with a *cookie wall* turns such a visitor
away with a redirect, a 403 or a notice. The visit then takes the cookies that the site offers, and asks again. If
the site's front page is behind the wall too, later visits start with the cookies that opened that page.
"""

import dataclasses
import re
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from crawlerd.crawl.fetch.client import PATIENCE_S
from crawlerd.crawl.fetch.requester import Exchange, Requester, Terms
from crawlerd.crawl.fetch.robots_cache import Refused
from crawlerd.crawl.messages import REVISITED_AT, ParseTask, Process
from crawlerd.model.records import CrawlDatum, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import FetchError, Request
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.download import LARGE_BODY_BYTES
from crawlerd.plugins.protocols.responses import redirect_target, result_of
from crawlerd.plugins.urls.parts import origin_of, path_of
from crawlerd.store.segments import restore_text

_MAX_SITES = 10_000
_MAX_FALSE_SIGNS = 20  # For one site.
_FALSE_SIGN_KEEPS_S = 3600.0
_MAX_TRIES = 3  # A wall may hand out its cookies one by one.
_MAX_REDIRECTS = 5
_SAME_PAGE_SHARE = 2 / 3  # Two answers are the same page if they share this much of their words.
_DENYING = (401, 403)
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(slots=True)
class _Site:
    """What this run has learnt about one origin."""

    sets_cookies: bool = False
    has_wall: bool = False
    # The cookies that later visits start with. None means that the front page has still to be asked.
    front_cookies: CookieJar | None = None
    # The kinds of answer that looked like a wall, but stayed the same with cookies. Each has its time.
    false_signs: dict[int, float] = field(default_factory=dict)


class _Reading(NamedTuple):
    target: str  # Where the answer sends a browser, or "".
    words: frozenset[str] = frozenset()


class CookieWalls:
    """Owns what is known of the origins that were visited most lately. For the event loop only."""

    def __init__(
        self,
        context: Context,
        requester: Requester,
        process: Process,
        refusal: Callable[[str], Awaitable[str | None]],
    ) -> None:
        self._now = context.now
        self._requester = requester
        self._process = process
        self._refusal = refusal
        self._sites: OrderedDict[str, _Site] = OrderedDict()

    async def get(self, request: Request, terms: Terms, datum: CrawlDatum, is_guess: bool) -> Exchange:
        """As `Visitor.get`. The request of the result has the visit's cookies."""
        url = request.url
        site = self._site(origin_of(url))
        cookies = CookieJar()
        # A server may keep choices such as a language in its session. A URL with a query may make such a choice.
        if site.has_wall and "?" not in url:
            if site.front_cookies is None and not is_guess:
                await self._requester.check(request, terms)
                terms = dataclasses.replace(terms, has_queue=False)
                await self._enter_by_front_page(site, url, terms)
            if site.front_cookies is not None:
                cookies = site.front_cookies.copy()
        request = replace(request, cookies=cookies)
        if is_guess:
            return await self._requester.send(request, terms)
        has_front_cookies = not cookies.is_empty()
        return await self._visit(site, request, cookies, terms, datum, has_front_cookies)

    def _site(self, origin: str) -> _Site:
        if origin not in self._sites:
            self._sites[origin] = _Site()
            if len(self._sites) > _MAX_SITES:
                self._sites.popitem(last=False)
        self._sites.move_to_end(origin)
        return self._sites[origin]

    async def _enter_by_front_page(self, site: _Site, url: str, terms: Terms) -> None:
        """Afterwards the site has front cookies, though perhaps none in the jar, or `url` is its front page."""
        front_page = await self._front_page(url)
        if front_page == url:
            return
        site.front_cookies = CookieJar()
        if front_page:
            cookies = CookieJar()
            request = Request(front_page, (), LARGE_BODY_BYTES, cookies=cookies)
            with suppress(Refused, FetchError):
                await self._visit(site, request, cookies, Terms(terms.slot, terms.host), CrawlDatum(), False)

    async def _front_page(self, url: str) -> str:
        """The highest folder above the URL that the crawl may visit, or ""."""
        folder = origin_of(url)
        for name in path_of(url).partition("?")[0].split("/")[:-1]:
            folder += name + "/"
            if not await self._refusal(folder):
                return folder
        return ""

    async def _visit(
        self,
        site: _Site,
        request: Request,
        cookies: CookieJar,
        terms: Terms,
        datum: CrawlDatum,
        has_front_cookies: bool,
    ) -> Exchange:
        """Ask for the URL, and ask again for as long as new cookies change the answer."""
        url = request.url
        sent = cookies.copy()
        answer = await self._requester.send(request, terms)
        if has_front_cookies and _is_turned_away(answer):
            # The cookies have expired, or this redirect has made a choice in the server's session.
            site.front_cookies = None
        for _ in range(_MAX_TRIES):
            site.sets_cookies |= "set-cookie" in answer.response.headers
            if terms.host.delay_s > PATIENCE_S or not _may_be_wall(site, answer, datum):
                break
            sign = _sign_of(answer, sent, cookies)
            if self._is_false_sign(site, sign, answer, datum):
                break
            terms = dataclasses.replace(terms, has_queue=False, first_attempt=False)
            await self._collect_cookies(answer, sent, cookies, terms)
            if cookies.header(url) == sent.header(url):
                self._note_false_sign(site, sign)
                break
            sent = cookies.copy()
            again = await self._requester.send(request, terms)
            if await self._differ(answer, again):
                answer = again
                if result_of(again.response.status) is Result.RETRY:
                    break
                site.has_wall = True
                if url == await self._front_page(url):
                    site.front_cookies = sent
                elif has_front_cookies:
                    site.front_cookies = None
                continue
            again.discard()
            if not _is_turned_away(answer) or cookies.names(url) <= sent.names(url):
                self._note_false_sign(site, sign)
                break
        return answer

    def _is_false_sign(self, site: _Site, sign: int, answer: Exchange, datum: CrawlDatum) -> bool:
        """Without this memory, a site that sets a cookie with each page would get each request twice."""
        if REVISITED_AT in datum.state or (answer.response.status in _DENYING and site.sets_cookies):
            return False
        if site.has_wall and _is_turned_away(answer):
            return False
        return sign in site.false_signs and abs(self._now() - site.false_signs[sign]) < _FALSE_SIGN_KEEPS_S

    def _note_false_sign(self, site: _Site, sign: int) -> None:
        site.false_signs.pop(sign, None)
        site.false_signs[sign] = self._now()
        if len(site.false_signs) > _MAX_FALSE_SIGNS:
            del site.false_signs[next(iter(site.false_signs))]

    async def _collect_cookies(
        self, answer: Exchange, sent: CookieJar, cookies: CookieJar, terms: Terms
    ) -> None:
        """Go where the answer leads. A denial that offers no cookie leads to the front page."""
        url = answer.request.url
        has_new_cookie = cookies.header(url) != sent.header(url)
        if answer.response.status in _DENYING:
            target = "" if has_new_cookie else await self._front_page(url)
        elif answer.response.status == 200 and has_new_cookie:
            target = ""
        else:
            target = (await self._read(answer)).target
        seen = {"", url}
        with suppress(Refused, FetchError):
            while target not in seen and len(seen) <= _MAX_REDIRECTS + 1:
                seen.add(target)
                if await self._refusal(target) or self._requester.identifies(target):
                    return
                request = Request(target, (), LARGE_BODY_BYTES, cookies=cookies)
                target = redirect_target(target, await self._requester.get(terms.slot, request))

    async def _differ(self, first: Exchange, second: Exchange) -> bool:
        if first.response.status != second.response.status:
            return True
        if first.response.status == 200 and not _is_small_page(second):
            return True
        before = await self._read(first)
        after = await self._read(second)
        if before.target == first.request.url:
            return after.target != before.target
        # The query of a redirect may be new each time.
        if before.target.partition("?")[0] != after.target.partition("?")[0]:
            return True
        return len(before.words & after.words) < _SAME_PAGE_SHARE * len(before.words | after.words)

    async def _read(self, answer: Exchange) -> _Reading:
        url = answer.request.url
        if answer.response.status != 200:
            return _Reading(redirect_target(url, answer.response))
        task = ParseTask(url, CrawlDatum(), self._now(), 0.0, answer.response, stored=True)
        report = await self._process(task)
        if report.parse is None:
            return _Reading(report.outcome.location)
        restore_text(report.parse, report.parse_text)
        return _Reading("", frozenset(_WORD.findall(f"{report.parse.title} {report.parse.text}")))


def _is_turned_away(answer: Exchange) -> bool:
    status = answer.response.status
    return status in _DENYING or result_of(status) in (Result.REDIR_TEMP, Result.REDIR_PERM)


def _is_small_page(answer: Exchange) -> bool:
    response = answer.response
    is_whole = answer.request.download.spooled is None and not response.cut
    return is_whole and "html" in response.headers.get("content-type", "html").lower()


def _may_be_wall(site: _Site, answer: Exchange, datum: CrawlDatum) -> bool:
    response = answer.response
    sets_cookie = "set-cookie" in response.headers
    is_in_loop = REVISITED_AT in datum.state  # See crawl/update/redirects.py.
    if response.status == 200:
        return (sets_cookie or is_in_loop) and _is_small_page(answer)
    if not _is_turned_away(answer) or answer.request.download.spooled is not None:
        return False
    if site.has_wall or is_in_loop:
        return True
    if response.status in _DENYING:
        return site.sets_cookies or datum.live
    if result_of(response.status) is Result.REDIR_PERM:
        return sets_cookie and redirect_target(answer.request.url, response) == answer.request.url
    return site.sets_cookies or datum.live or datum.seed


def _sign_of(answer: Exchange, sent: CookieJar, cookies: CookieJar) -> int:
    """Answers are of one kind if they have the same status, target and names of cookies, and a like size."""
    url = answer.request.url
    target = redirect_target(url, answer.response)
    if target != url:
        target = target.partition("?")[0]
    size_class = len(answer.response.body).bit_length()
    return hash((answer.response.status, target, size_class, sent.names(url), cookies.names(url)))

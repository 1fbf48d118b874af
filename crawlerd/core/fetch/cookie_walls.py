"""Cookies without credentials. What a URL gives must not depend on which URLs came before it.

So each URL is requested as by a new visitor, with no cookies. On a site that sets cookies, the answer may be the
refusal of a *cookie wall* if it is no page, is short, or was another URL's answer too. The URL is then requested
again, with all the site's cookies. If those let it in, a new visitor gets the cookies of just one page, the *entrance*,
and that visitor's answer counts. So no choice that another page has made, in a cookie or a session, reaches the URL.
"""

import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from crawlerd.core.fetch.client import PATIENCE_S
from crawlerd.core.fetch.cookie_answers import Answer, Asker
from crawlerd.core.fetch.requester import Exchange, Requester, Terms
from crawlerd.core.fetch.robots_cache import Refused
from crawlerd.core.messages import REVISITED_AT, Process
from crawlerd.model.records import CrawlDatum, Result
from crawlerd.plugins.protocols.base import FetchError, Request
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.responses import redirect_target, result_of
from crawlerd.plugins.urls.parts import domain_of, host_of, origin_of

Entrances = dict[str, bool]  # Pages that set cookies. True marks a seed, whose cookies any visitor has.
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MAX_REMEMBERED = 10_000  # Of sites, of pages and of answers.
_MAX_ENTRANCES = 5  # Of a site, and on the way to a page.
_SESSION_S = 600.0  # Servers forget a session.
_OWN = ""  # As an entrance: the URL's own answer, and where that redirects.


@dataclass(slots=True)
class _Site:
    since: float
    names: set[str] = field(default_factory=set)
    entrances: Entrances = field(default_factory=dict)  # The first page to set a cookie of each name.
    has_wall: bool = False
    is_tested: bool = False  # Whether an answer was compared since the latest of those pages.
    # All its cookies, as one visitor has collected them.
    cookies: CookieJar = field(default_factory=CookieJar)
    passed: set[str] = field(default_factory=set)  # The URLs that this visitor has requested.
    first_cookies: CookieJar = field(default_factory=CookieJar)  # What each visit starts with.


@dataclass(slots=True)
class _Seen:
    """An answer that new visitors get."""

    url: str  # The first that gave it.
    is_refusal: bool = False
    entrance: str | None = None  # The way past it, if one entrance is enough.


class CookieWalls:
    """Owns what is known of the sites and pages that were visited most lately. For the event loop only."""

    def __init__(
        self,
        requester: Requester,
        process: Process,
        refusal: Callable[[str], Awaitable[str | None]],
        cookie_pages: Callable[[str], Awaitable[Entrances]],
        now: Callable[[], float],
    ) -> None:
        self._requester = requester
        self._asker = Asker(requester, process, refusal)
        self._cookie_pages = cookie_pages
        self._now = now
        self._sites: dict[str, _Site] = {}  # By domain.
        self._ways: dict[str, Entrances] = {}  # The entrances on the way from a seed to each page.
        self._seen: dict[int, _Seen] = {}

    async def get(self, request: Request, terms: Terms, datum: CrawlDatum, is_guess: bool) -> Exchange:
        """As `Visitor.get`. The request of the result has the visit's cookies."""
        url = request.url
        domain = domain_of(host_of(url))
        site = _remember(self._sites, domain, self._sites.get(domain) or _Site(self._now()))
        if is_guess or terms.host.delay_s > PATIENCE_S:  # There will be no second request.
            return await self._requester.send(replace(request, cookies=site.cookies), terms)
        if abs(self._now() - site.since) > _SESSION_S:
            site = self._sites[domain] = _Site(
                self._now(), site.names, site.entrances, site.has_wall, site.is_tested
            )
        cookies = site.first_cookies.copy()
        exchange = await self._requester.send(replace(request, cookies=cookies), terms)

        way = await self._way_to(datum.parent)
        entrances = {page: is_seed for page, is_seed in (way | site.entrances).items() if page != url}
        sets_cookie = "set-cookie" in exchange.response.headers
        _remember(self._ways, url, _few_of(way | {url: datum.seed}) if sets_cookie else way)
        is_new_entrance = not cookies.names() <= site.names and len(site.entrances) < _MAX_ENTRANCES
        if is_new_entrance:
            site.names |= cookies.names()
            site.entrances[url] = datum.seed
            site.is_tested = False
        tries_own = is_new_entrance or _may_lead_to_cookie(exchange, datum)
        if not (entrances or tries_own or site.has_wall):
            return exchange

        first = await self._asker.read(exchange)
        key = hash((origin_of(url), first.place, first.words))
        seen = _remember(self._seen, key, self._seen.get(key) or _Seen(url))
        if not first.may_be_refusal(is_suspect=seen.url != url or not site.is_tested):
            return exchange
        terms = dataclasses.replace(terms, has_queue=False, first_attempt=False)
        try:
            if seen.entrance is not None or tries_own:
                answer = await self._enter_by(seen.entrance or _OWN, first, terms)
                if answer is not None:
                    return _let_in(site, seen, seen.entrance or _OWN, first, answer)
            if not entrances:
                return exchange
            return await self._try_all_cookies(site, seen, entrances, datum.parent, first, terms)
        except (Refused, FetchError):
            if first.result is Result.RETRY:
                return exchange
            raise

    async def _way_to(self, url: str) -> Entrances:
        if url and url not in self._ways:
            return _remember(self._ways, url, _few_of(await self._cookie_pages(url)))
        return self._ways.get(url, {})

    async def _try_all_cookies(
        self, site: _Site, seen: _Seen, entrances: Entrances, parent: str, first: Answer, terms: Terms
    ) -> Exchange:
        request = first.exchange.request
        for entrance in entrances:
            if entrance not in site.passed:
                await self._asker.collect(entrance, request.url, site.cookies, terms)
                site.passed.add(entrance)
        site.is_tested = True
        with_all = await self._asker.ask(request, site.cookies, terms)
        site.passed.add(request.url)
        if not with_all.improves_on(first):
            return first.exchange
        if seen.is_refusal and seen.entrance is None:
            return with_all.exchange
        is_refusal = seen.is_refusal or await self._is_wall(site, seen, parent, first, with_all, terms)
        for entrance, is_seed in ({_OWN: True} | entrances).items():
            answer = await self._enter_by(entrance, first, terms) if is_seed or is_refusal else None
            if answer and (is_seed or answer.is_fuller_than(first) or not answer.improves_on(with_all)):
                with_all.exchange.discard()
                return _let_in(site, seen, entrance, first, answer)
        seen.is_refusal = is_refusal
        seen.entrance = None
        return with_all.exchange if is_refusal else first.exchange

    async def _is_wall(
        self, site: _Site, seen: _Seen, parent: str, first: Answer, with_all: Answer, terms: Terms
    ) -> bool:
        """An HTML page is a refusal only if another URL gives it too, and cookies tell the two URLs apart."""
        request = first.exchange.request
        is_fuller = with_all.is_fuller_than(first)
        if is_fuller and (first.words is None or with_all.words is None):
            return True
        url = seen.url if seen.url != request.url else ""
        if is_fuller and not url:
            url = await self._asker.neighbour_like(first, parent, site.cookies, terms)
        other = await self._asker.ask_aside(request, url, site.cookies, terms)
        if other is None:
            return False
        return other.words != with_all.words if is_fuller else other.improves_on(with_all)

    async def _enter_by(self, entrance: str, first: Answer, terms: Terms) -> Answer | None:
        """The visitor who got the first answer passes the entrance, and asks again. None if that changes nothing."""
        request, response, _ = first.exchange
        cookies = (request.cookies or CookieJar()).copy()
        await self._asker.collect(
            entrance or redirect_target(request.url, response), request.url, cookies, terms
        )
        if not cookies.header(request.url):
            return None
        answer = await self._asker.ask(request, cookies, terms)
        return answer if answer.improves_on(first) else None


def _let_in(site: _Site, seen: _Seen, entrance: str, first: Answer, answer: Answer) -> Exchange:
    site.has_wall = True
    seen.is_refusal = True
    seen.entrance = entrance
    if first.result is Result.RETRY:  # More such errors would slow the host down.
        site.first_cookies = answer.exchange.request.cookies or site.first_cookies
    return answer.exchange


def _may_lead_to_cookie(exchange: Exchange, datum: CrawlDatum) -> bool:
    """Other redirects are left to the crawl, which finds their loops. See core/update/redirects.py."""
    url = exchange.request.url
    if REVISITED_AT in datum.state or redirect_target(url, exchange.response) == url:
        return True
    return result_of(exchange.response.status) is Result.REDIR_TEMP and (datum.seed or datum.live)


def _few_of(way: Entrances) -> Entrances:
    """The first, and the nearest."""
    pages = list(way.items())
    return dict(pages[:1] + pages[1 - _MAX_ENTRANCES :])


def _remember(memory: dict[_Key, _Value], key: _Key, value: _Value) -> _Value:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > _MAX_REMEMBERED:
        del memory[next(iter(memory))]
    return value

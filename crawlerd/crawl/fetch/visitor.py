"""Getting a URL's true answer: with its origin's login, with its credentials, or as a new visitor."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from crawlerd.crawl.fetch.cookie_walls import CookieWalls
from crawlerd.crawl.fetch.requester import Exchange, Requester, Terms
from crawlerd.crawl.fetch.robots_cache import Refused, Verdict
from crawlerd.crawl.messages import Process
from crawlerd.features.login.logins import Login, Rejection, logins_by_origin
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Request
from crawlerd.plugins.urls.actions import ACTS
from crawlerd.plugins.urls.parts import origin_of


class Visitor:
    """Owns the logins, and what is known of cookie walls. For the event loop only."""

    def __init__(
        self,
        context: Context,
        requester: Requester,
        process: Process,
        refusal: Callable[[str], Awaitable[str | None]],
    ) -> None:
        """`refusal` says why a URL is no part of the crawl."""
        self.requester = requester
        self._logins = logins_by_origin(context, requester, process)
        self._walls = CookieWalls(context, requester, process, refusal)
        self._uses_cookies = context.settings.fetch.cookies

    async def get(
        self, request: Request, terms: Terms, datum: CrawlDatum, is_guess: bool = False
    ) -> tuple[Exchange, Rejection | None]:
        """The answer, and why it must not be stored, if so. Raises as `Requester.send` does.

        `datum` is the URL's record. The URL of a guess may well not exist, so its first answer is final.
        If `request.cookies` has a jar, the request goes on with that visit, unless its origin has credentials.
        """
        if not request.anonymous:
            login = self._logins.get(origin_of(request.url)) if self._logins else None
            if login is not None:
                return await self._get_signed_in(
                    login, replace(request, cookies=None), terms, datum, is_guess
                )
            if not self._uses_cookies or self.requester.identifies(request.url):
                request = replace(request, cookies=None)
            elif request.cookies is None:
                return await self._walls.get(request, terms, datum, is_guess), None
        return await self.requester.send(request, terms), None

    async def _get_signed_in(
        self, login: Login, request: Request, terms: Terms, datum: CrawlDatum, is_guess: bool
    ) -> tuple[Exchange, Rejection | None]:
        if not terms.is_named and login.is_login_page(request.url):
            raise Refused(Verdict.ACTS, ACTS)
        while True:
            if not login.is_open:
                await self._sign_in(login, request, terms)
            else:
                exchange = await self.requester.send(request, terms)
                if is_guess:
                    return exchange, None
                rejection = await login.judge(
                    terms.slot, terms.host, exchange.request, exchange.response, datum
                )
                if rejection is None:
                    return exchange, None
                exchange.discard()
                if rejection.result is not None:
                    return exchange, rejection
            if terms.has_queue:
                raise Refused(Verdict.ASK_AGAIN, "a sign-in comes first")

    async def _sign_in(self, login: Login, request: Request, terms: Terms) -> None:
        """Open a session, but only for a request that may be made. Raises Refused if there is none afterwards."""
        try:
            await self.requester.check(request, terms)
        except Refused as refused:
            if refused.verdict is not Verdict.DOWN:
                raise
        else:
            await login.open(terms.slot, terms.host)
        if not login.is_open:
            raise Refused(Verdict.NO_SESSION, terms.host.origin(origin_of(request.url)).stored.reason)

"""Getting a URL's true answer: within its origin's session, with its credentials, or as a new visitor."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from crawlerd.core.fetch.cookie_walls import CookieWalls, Entrances
from crawlerd.core.fetch.requester import Exchange, Requester, Terms
from crawlerd.core.messages import Process
from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Request
from crawlerd.plugins.urls.parts import origin_of


@dataclass(frozen=True, slots=True)
class Rejection:
    """An answer must not be stored. The visit has this outcome in its place."""

    result: Result
    reason: str
    cause: Reason = Reason.OTHER
    wait_s: float = 0.0


class AroundRequest(Protocol):
    """What makes all requests to one origin, with whatever must come before and after each. For the event loop."""

    async def get(
        self, request: Request, terms: Terms, datum: CrawlDatum, is_guess: bool
    ) -> tuple[Exchange, Rejection | None]:
        """As `Visitor.get`."""


async def _no_pages(url: str) -> Entrances:
    return {}


class Visitor:
    """Owns what is known of cookie walls. For the event loop only."""

    def __init__(
        self,
        context: Context,
        requester: Requester,
        process: Process,
        refusal: Callable[[str], Awaitable[str | None]],
        around: Mapping[str, AroundRequest] | None = None,
        cookie_pages: Callable[[str], Awaitable[Entrances]] = _no_pages,
    ) -> None:
        """`refusal` says why a URL is no part of the crawl. `around` is by origin."""
        self.requester = requester
        self._around = around
        self._walls = CookieWalls(requester, process, refusal, cookie_pages, context.now)
        self._uses_cookies = context.settings.fetch.cookies

    async def get(
        self, request: Request, terms: Terms, datum: CrawlDatum, is_guess: bool = False
    ) -> tuple[Exchange, Rejection | None]:
        """The answer, and why it must not be stored, if so. Raises as `Requester.send` does.

        `datum` is the URL's record. The URL of a guess may well not exist, so its first answer is final.
        If `request.cookies` has a jar, the request goes on with that visit, unless its origin has credentials.
        """
        if not request.anonymous:
            if self._around and (around := self._around.get(origin_of(request.url))):
                return await around.get(replace(request, cookies=None), terms, datum, is_guess)
            if not self._uses_cookies or self.requester.identifies(request.url):
                request = replace(request, cookies=None)
            elif request.cookies is None:
                return await self._walls.get(request, terms, datum, is_guess), None
        return await self.requester.send(request, terms), None

"""A session's own requests. Like any other, each passes the address policy, robots.txt and its host's gate."""

import asyncio
import io
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from crawlerd.config import MIB
from crawlerd.fetch.client import PoliteClient
from crawlerd.fetch.host import LiveHost
from crawlerd.fetch.limits import RequestSlot
from crawlerd.fetch.login.answers import Answer, shown
from crawlerd.fetch.robots_cache import RobotsCache, Verdict
from crawlerd.messages import ParseTask, VisitReport
from crawlerd.model import CrawlDatum
from crawlerd.parsers.login import LoginQuery, LoginSigns
from crawlerd.protocols.base import FetchError, Request, Response, Trouble
from crawlerd.protocols.cookies import CookieJar

MAX_BYTES = 2 * MIB  # A larger answer is neither a login page nor a refusal.
Process = Callable[[ParseTask], Awaitable[VisitReport]]  # Has a parse worker do the task.


class LoginError(Exception):
    """There is no session, and the operator must do something about it. The text says what."""


class Disallowed(LoginError):
    """By robots.txt."""


class Unavailable(LoginError):
    """The server cannot be asked now, which may pass."""


@dataclass(frozen=True, slots=True)
class Posting:
    body: bytes
    headers: dict[str, str]
    on_sending: Callable[[], None]  # Called when the request has passed every gate.


@dataclass(frozen=True, slots=True)
class Requests:
    """Makes requests to one host, during one visit and with that visit's slot. For the event loop only."""

    client: PoliteClient
    robots_cache: RobotsCache
    process: Process
    query: LoginQuery
    slot: RequestSlot
    host: LiveHost

    async def get(self, url: str, cookies: CookieJar) -> Answer:
        """Follows no redirect. Raises LoginError."""
        request = Request(url, await self.addresses(url), MAX_BYTES, cookies=cookies)
        try:
            return await self._send(request, lambda: None)
        except FetchError as error:
            if error.trouble is not Trouble.HUNG_UP:
                raise Unavailable(f"{shown(url)}: {error}") from None
        try:  # The server had closed a kept-alive connection.
            return await self._send(Request(url, request.addresses, MAX_BYTES, cookies=cookies), lambda: None)
        except FetchError as error:
            raise Unavailable(f"{shown(url)}: {error}") from None

    async def post(self, url: str, cookies: CookieJar, posting: Posting) -> Answer:
        """Never repeats the request. Raises LoginError."""
        addresses = await self.addresses(url)
        request = Request(
            url, addresses, MAX_BYTES, posting.headers, method="POST", body=posting.body, cookies=cookies
        )
        try:
            return await self._send(request, posting.on_sending)
        except FetchError as error:
            raise Unavailable(f"{shown(url)}: {error}") from None

    async def addresses(self, url: str) -> tuple[str, ...]:
        """Raises LoginError unless the URL may be requested."""
        clearance = await self.robots_cache.clear(self.slot, self.host, url)
        if clearance.verdict is Verdict.ASK_AGAIN:
            clearance = await self.robots_cache.clear(self.slot, self.host, url)
        if clearance.verdict is Verdict.DISALLOWED:
            raise Disallowed(
                f"signing in needs {shown(url)}, which robots.txt bans ({clearance.reason}); allow it there for this "
                "crawler and run `crawlerd recrawl`, or sign in with a browser and give cookies_file"
            )
        if clearance.verdict is not Verdict.ALLOWED:
            raise Unavailable(clearance.reason or "robots.txt is being fetched")
        return clearance.addresses

    async def read(self, url: str, response: Response, spooled: io.FileIO | None = None) -> Answer:
        """Have a parse worker look at a response. `spooled` has its body, if that went to disk."""
        content_type = response.headers.get("content-type", "html").lower()
        body = response.body
        if spooled is not None and "html" in content_type:
            body = await asyncio.to_thread(os.pread, spooled.fileno(), MAX_BYTES + 1, 0)
        if "html" not in content_type or not 0 < len(body) <= MAX_BYTES:
            return Answer(url, response, LoginSigns())
        task = ParseTask(url, CrawlDatum(), 0.0, 0.0, replace(response, body=body), login=self.query)
        report = await self.process(task)
        return Answer(url, response, report.login or LoginSigns())

    async def _send(self, request: Request, on_sending: Callable[[], None]) -> Answer:
        def is_wanted() -> bool:
            if self.host.is_paused:
                return False
            on_sending()
            return True

        answer = await self.client.fetch(self.slot, self.host, request, False, is_wanted)
        if answer is None:
            raise Unavailable("the host is paused, or has asked for a wait")
        return await self.read(request.url, answer[0])

"""A session's own requests. A request that fails or is refused raises a `LoginError`."""

import asyncio
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec import msgpack
from msgspec.structs import replace

from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.fetch.limits import RequestSlot
from crawlerd.core.fetch.requester import Requester, Terms
from crawlerd.core.fetch.robots_cache import Refused, Verdict
from crawlerd.core.messages import Inspection, Process
from crawlerd.features.login.answers import Answer, shown
from crawlerd.features.login.signs import LoginQuery, LoginSigns
from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.protocols.base import FetchError, Request, Response
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.settings.schema import MIB

MAX_BYTES = 2 * MIB  # A larger answer is neither a login page nor a refusal.
_READER = "crawlerd.features.login.html:inspect"  # The daemon must not load turbohtml.


class LoginError(Exception):
    """There is no session, and the operator must do something about it. The text says what."""


class Disallowed(LoginError):
    """By robots.txt, or because the URL acts."""


class Unavailable(LoginError):
    """The server cannot be asked now, which may pass."""


@dataclass(frozen=True, slots=True)
class Posting:
    action: str  # The form's own target, which the operator has chosen with the form.
    body: bytes
    headers: dict[str, str]
    on_sending: Callable[[], None]  # Called when the request has passed every gate.


@dataclass(frozen=True, slots=True)
class Requests:
    """Makes requests to one host, during one visit and with that visit's slot. For the event loop only."""

    requester: Requester
    process: Process
    query: LoginQuery
    slot: RequestSlot
    host: LiveHost

    async def get(self, url: str, cookies: CookieJar) -> Answer:
        """Follows no redirect. Raises LoginError."""
        request = Request(url, (), MAX_BYTES, cookies=cookies)
        return await self._send(request, Terms(self.slot, self.host, is_named=url == self.query.url))

    async def post(self, url: str, cookies: CookieJar, posting: Posting) -> Answer:
        """Never repeats a request that was sent. Raises LoginError."""

        def is_wanted() -> bool:
            posting.on_sending()
            return True

        request = Request(
            url, (), MAX_BYTES, posting.headers, method="POST", body=posting.body, cookies=cookies
        )
        terms = Terms(self.slot, self.host, is_named=url == posting.action, is_wanted=is_wanted)
        return await self._send(request, terms)

    async def check_action(self, url: str) -> None:
        """Raises LoginError unless the login form may be sent to this URL."""
        with _as_login_error(url):
            await self.requester.check(
                Request(url, (), MAX_BYTES), Terms(self.slot, self.host, is_named=True)
            )

    async def read(self, url: str, response: Response, spooled: io.FileIO | None = None) -> Answer:
        """Have a parse worker look at a response. `spooled` has its body, if that went to disk."""
        content_type = response.headers.get("content-type", "html").lower()
        body = response.body
        if spooled is not None and "html" in content_type:
            body = await asyncio.to_thread(os.pread, spooled.fileno(), MAX_BYTES + 1, 0)
        if "html" not in content_type or not 0 < len(body) <= MAX_BYTES:
            return Answer(url, response, LoginSigns(), self.query)
        response = replace(response, body=body)
        task = Inspection(
            url, CrawlDatum(), 0.0, 0.0, response, function=_READER, argument=msgpack.encode(self.query)
        )
        signs = (await self.process(task)).result
        return Answer(
            url, response, msgpack.decode(signs, type=LoginSigns) if signs else LoginSigns(), self.query
        )

    async def _send(self, request: Request, terms: Terms) -> Answer:
        with _as_login_error(request.url):
            exchange = await self.requester.send(request, terms)
        return await self.read(request.url, exchange.response)


@contextmanager
def _as_login_error(url: str) -> Iterator[None]:
    try:
        yield
    except FetchError as error:
        raise Unavailable(f"{shown(url)}: {error}") from None
    except Refused as refused:
        if refused.verdict is Verdict.DISALLOWED:
            raise Disallowed(
                f"signing in needs {shown(url)}, which robots.txt bans ({refused}); allow it there for this "
                "crawler and run `crawlerd recrawl`, give the site a [[sites]] entry with obey_robots_txt = false, "
                "or sign in with a browser and give cookies_file"
            ) from None
        if refused.verdict is Verdict.ACTS:
            raise Disallowed(f"signing in needs {shown(url)}, but {refused}") from None
        raise Unavailable(str(refused)) from None

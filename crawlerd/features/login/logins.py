"""The login of each origin that has one: it keeps a session open, and judges each answer before that is parsed.

An answer that a stranger might have got is believed only once the session is known to be open. Otherwise the
answer is dropped unstored, a new session is opened, and the URL is requested again.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from msgspec.structs import replace

from crawlerd.core.fetch.host import LiveHost
from crawlerd.core.fetch.limits import RequestSlot
from crawlerd.core.fetch.requester import Exchange, Requester, Terms
from crawlerd.core.fetch.robots_cache import Refused, Verdict
from crawlerd.core.fetch.visitor import Rejection
from crawlerd.core.messages import Process
from crawlerd.features.login.answers import REFUSALS, Answer, shown
from crawlerd.features.login.requests import LoginError, Requests, Unavailable
from crawlerd.features.login.session import Session
from crawlerd.features.login.signs import LoginQuery
from crawlerd.features.login.sources import CookieFile, FormLogin, Source
from crawlerd.features.login.states import LoginStates
from crawlerd.features.login.urls import is_same_page, signs_in
from crawlerd.model.errors import describe
from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.protocols.base import Request
from crawlerd.plugins.protocols.credentials import login_url, origins_with_logins
from crawlerd.plugins.urls.actions import ACTS
from crawlerd.settings.schema import Credential

log = logging.getLogger(__name__)
_WAIT_S = 120.0  # For a URL whose origin has no session. `crawl` does not wait so long.
_WAITS_FOR_SERVER_S = (2.0, 8.0, _WAIT_S, 600.0, 1800.0)
_WAITS_FOR_OPERATOR_S = (_WAIT_S, _WAIT_S, 300.0, 600.0)
_MAX_SESSIONS_FOR_A_URL = 2
_MAX_COUNTED_URLS = 1000
_CANNOT_SIGN_IN = "cannot sign in: "
_CLOSED_TO_USER = "closed to the signed-in user: "


class _AskAgain(Exception):
    """The answer is dropped, because its session has ended."""


class Login:
    """The `AroundRequest` of one origin, whose session it owns. For the event loop only."""

    def __init__(
        self,
        origin: str,
        page_url: str,
        source: Source,
        states: LoginStates,
        requester: Requester,
        requests: Callable[[RequestSlot, LiveHost], Requests],
    ) -> None:
        self._origin = origin
        self._page_url = page_url  # Of the login form; empty if there is none.
        self._source = source
        self._states = states
        self._requester = requester
        self._requests = requests
        self._session: Session | None = None
        self._lock = asyncio.Lock()  # One visit at a time opens or tests the session.
        self._failures = 0  # Attempts in a row to open or test a session.
        self._trouble = ""
        self._sessions_ended: Counter[str] = Counter()  # By the URL whose answer showed the end.

    async def get(
        self, request: Request, terms: Terms, datum: CrawlDatum, is_guess: bool
    ) -> tuple[Exchange, Rejection | None]:
        # Some sites start a new session for whoever asks for the login page.
        is_login_page = self._page_url and is_same_page(request.url, self._page_url) and signs_in(request.url)
        if is_login_page and not terms.is_named:
            raise Refused(Verdict.ACTS, ACTS)
        while True:
            if self._session is None:
                await self._sign_in(request, terms)
            else:
                exchange = await self._requester.send(request, terms)
                try:
                    rejection = None if is_guess else await self.judge(exchange, terms, datum)
                except _AskAgain:
                    exchange.discard()
                else:
                    if rejection is not None:
                        exchange.discard()
                    return exchange, rejection
            if terms.has_queue:
                raise Refused(Verdict.ASK_AGAIN, "a sign-in comes first")

    async def _sign_in(self, request: Request, terms: Terms) -> None:
        """Open a session, but only for a request that may be made. Raises Refused if there is none afterwards."""
        try:
            await self._requester.check(request, terms)
        except Refused as refused:
            if refused.verdict is not Verdict.DOWN:
                raise
        else:
            async with self._alone(terms.slot):
                if self._session is None and not terms.host.origin(self._origin).wait_s():
                    await self._open(terms)
        if self._session is None:
            raise Refused(Verdict.NO_SESSION, terms.host.origin(self._origin).stored.reason)

    async def _open(self, terms: Terms) -> None:
        """Afterwards there is a session, or the origin waits and has a reason."""
        try:
            session = await self._source.open(self._requests(terms.slot, terms.host))
            await self._set_trouble("")
        except (LoginError, OSError) as error:
            await self._wait(terms.host, error)
            return
        self._failures = 0
        self._session = session
        self._requester.sessions[self._origin] = session.cookies

    async def judge(self, exchange: Exchange, terms: Terms, datum: CrawlDatum) -> Rejection | None:
        """None if the response is the site's true answer to the signed-in user. Raises _AskAgain."""
        request, response, _ = exchange
        requests = self._requests(terms.slot, terms.host)
        try:
            answer = await requests.read(request.url, response, request.download.spooled)
            session = self._session
            if session is None or request.cookies is not session.cookies:
                raise _AskAgain  # Another visit has found meanwhile that the request's session had ended.
            rejection = None
            if session.doubts(answer):
                async with self._alone(terms.slot):
                    if session is not self._session:
                        raise _AskAgain
                    rejection = await self._settle_doubt(requests, session, answer, datum)
        except Unavailable as error:
            return Rejection(Result.RETRY, f"cannot tell whether the session has ended: {error}")
        except (LoginError, OSError) as error:
            await self._set_trouble(_text_of(error))
            return Rejection(Result.DEFERRED, _CANNOT_SIGN_IN + _text_of(error), Reason.NO_SESSION, _WAIT_S)
        self._sessions_ended.pop(answer.url, None)
        session.note(answer)
        return rejection

    async def _settle_doubt(
        self, requests: Requests, session: Session, answer: Answer, datum: CrawlDatum
    ) -> Rejection | None:
        had_worked = session.has_worked
        is_open = await session.is_open(requests, answer)
        if session.has_worked and not had_worked:
            await self._source.has_worked()
            await self._set_trouble("")
        if is_open is False:
            return self._end(answer)
        is_refused = answer.look in REFUSALS
        if is_open is None and datum.cause is not Reason.CLOSED:
            if is_refused or not session.needs_proof:
                self._session = None
                await self._source.has_failed(f"{shown(answer.url)}: {answer.described()}")
                raise _AskAgain
            if datum.live:  # A site may take a wrong password without a word, and then hide its pages.
                return Rejection(Result.RETRY, "nothing shows that the login has worked")
        if is_refused:
            return Rejection(Result.DENIED, _CLOSED_TO_USER + answer.described(), Reason.CLOSED)
        return None

    def _end(self, answer: Answer) -> Rejection:
        """Raises _AskAgain, unless the URL keeps ending sessions."""
        log.info("the session at %s has ended", self._origin)
        self._session = None
        if len(self._sessions_ended) >= _MAX_COUNTED_URLS:
            self._sessions_ended.clear()
        self._sessions_ended[answer.url] += 1
        if self._sessions_ended[answer.url] <= _MAX_SESSIONS_FOR_A_URL:
            raise _AskAgain
        return Rejection(
            Result.DENIED, _CLOSED_TO_USER + "each request for it ends the session", Reason.CLOSED
        )

    async def _wait(self, host: LiveHost, error: Exception) -> None:
        waits_s = _WAITS_FOR_SERVER_S if isinstance(error, Unavailable) else _WAITS_FOR_OPERATOR_S
        wait_s = waits_s[min(self._failures, len(waits_s) - 1)]
        self._failures += 1
        host.origin(self._origin).robots_postponed(
            wait_s, _CANNOT_SIGN_IN + _text_of(error), Reason.NO_SESSION
        )
        await self._set_trouble(_text_of(error))

    async def _set_trouble(self, trouble: str) -> None:
        """Log why there is no session, and store it for `status`."""
        if trouble and trouble != self._trouble:
            log.warning("cannot sign in to %s: %s", self._origin, trouble)
        self._trouble = trouble

        def store() -> None:
            self._states.put(self._origin, replace(self._states.get(self._origin), trouble=trouble))

        try:
            await asyncio.to_thread(store)
        except OSError as error:
            log.warning("cannot store how the login to %s stands: %s", self._origin, describe(error))

    @asynccontextmanager
    async def _alone(self, slot: RequestSlot) -> AsyncIterator[None]:
        """The visit that has the lock may need a slot, so those that wait for the lock lend theirs."""
        is_mine = False
        try:
            async with slot.lent():
                is_mine = await self._lock.acquire()
            yield
        finally:
            if is_mine:
                self._lock.release()


def _text_of(error: Exception) -> str:
    return str(error) if isinstance(error, LoginError) else f"the tries cannot be counted: {describe(error)}"


def logins_by_origin(context: Context, requester: Requester, process: Process) -> dict[str, Login]:
    states = LoginStates(context.directory)
    logins = {}
    for origin, credential in origins_with_logins(context.settings.fetch.credentials).items():
        source, query = _source_for(origin, credential, states)
        requests = partial(Requests, requester, process, query)
        logins[origin] = Login(origin, query.url, source, states, requester, requests)
    return logins


def _source_for(origin: str, credential: Credential, states: LoginStates) -> tuple[Source, LoginQuery]:
    signed_out = credential.signed_out or ""
    login = credential.login
    if login is None:
        return CookieFile(origin, credential.cookies_file or ""), LoginQuery(signed_out_text=signed_out)
    query = LoginQuery(login_url(origin, login), tuple(login.fields), signed_out)
    return FormLogin(origin, login.fields, states), query

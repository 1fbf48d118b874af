"""The login of each origin that has one: it keeps a session open, and judges each answer before that is parsed.

An answer that a stranger might have got is believed only once the session is known to be open. Otherwise the
answer is dropped unstored, a new session is opened, and the URL is requested again.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from crawlerd.crawl.fetch.host import LiveHost
from crawlerd.crawl.fetch.limits import RequestSlot
from crawlerd.crawl.fetch.requester import Requester
from crawlerd.crawl.messages import Process
from crawlerd.features.login.answers import CANNOT_SIGN_IN, CLOSED_TO_USER, Answer, Look, shown
from crawlerd.features.login.requests import LoginError, Requests, Unavailable
from crawlerd.features.login.session import Session
from crawlerd.features.login.sources import CookieFile, FormLogin, Source
from crawlerd.features.login.states import LoginStates
from crawlerd.model.errors import describe
from crawlerd.model.reasons import Reason
from crawlerd.model.records import CrawlDatum, Result
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.login import LoginQuery
from crawlerd.plugins.protocols.base import Request, Response
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.credentials import login_url, origins_with_logins
from crawlerd.plugins.urls.sign_in import is_same_page, signs_in
from crawlerd.settings.schema import Credential

log = logging.getLogger(__name__)
WAIT_S = 120.0  # For a URL whose origin has no session. `crawl` does not wait so long.
_WAITS_FOR_SERVER_S = (2.0, 8.0, WAIT_S, 600.0, 1800.0)
_WAITS_FOR_OPERATOR_S = (WAIT_S, WAIT_S, 300.0, 600.0)
_MAX_SESSIONS_FOR_A_URL = 2
_MAX_COUNTED_URLS = 1000
_BLIND_GAP_S = 600.0


@dataclass(frozen=True, slots=True)
class Rejection:
    """An answer must not be stored. With no `result`, its URL is to be requested again."""

    result: Result | None = None
    reason: str = ""
    cause: Reason = Reason.OTHER


class Login:
    """Owns one origin's session. For the event loop only."""

    def __init__(
        self,
        origin: str,
        page_url: str,
        source: Source,
        states: LoginStates,
        sessions: dict[str, CookieJar],
        requests: Callable[[RequestSlot, LiveHost], Requests],
        now: Callable[[], float],
    ) -> None:
        self._origin = origin
        self._page_url = page_url  # Of the login form; empty if there is none.
        self._source = source
        self._states = states
        self._sessions = sessions  # The requester's, by origin.
        self._requests = requests
        self._now = now
        self._session: Session | None = None
        self._lock = asyncio.Lock()  # One visit at a time opens or tests the session.
        self._failures = 0  # Attempts in a row to open or test a session.
        self._trouble = ""
        self._has_told_source = False  # Whether the source knows that the present session has worked.
        self._sessions_ended: Counter[str] = Counter()  # By the URL whose answer showed the end.
        self._blind_at = 0.0  # When a session was last given up with no witness to its end.

    @property
    def is_open(self) -> bool:
        return self._session is not None

    def is_login_page(self, url: str) -> bool:
        """Some sites start a new session for whoever asks for that page, so links to it are not followed."""
        return bool(self._page_url) and is_same_page(url, self._page_url) and signs_in(url)

    async def open(self, slot: RequestSlot, host: LiveHost) -> None:
        """Afterwards there is a session, or the origin waits and has a reason."""
        async with self._alone(slot):
            if self._session is not None or host.origin(self._origin).wait_s():
                return
            try:
                session = await self._source.open(self._requests(slot, host))
                await self._set_trouble("")
            except (LoginError, OSError) as error:
                await self._wait(host, error)
                return
            if not session.has_worked:
                session.consider(self._origin + "/")
            self._failures = 0
            self._has_told_source = False
            self._session = session
            self._sessions[self._origin] = session.cookies

    async def judge(
        self,
        slot: RequestSlot,
        host: LiveHost,
        request: Request,
        response: Response,
        datum: CrawlDatum,
    ) -> Rejection | None:
        """None if the response is the site's true answer to the signed-in user. `datum` is its URL's record."""
        requests = self._requests(slot, host)
        answer = await requests.read(request.url, response, request.download.spooled)
        session = self._session
        if session is None or request.cookies is not session.cookies:
            return Rejection()  # Another visit has found meanwhile that the request's session had ended.
        try:
            if not _is_doubtful(session, answer, datum):
                await self._accept(requests, session, answer)
                return None
            async with self._alone(slot):
                if session is not self._session:
                    return Rejection()
                return await self._settle_doubt(requests, session, answer, datum)
        except Unavailable as error:
            return Rejection(Result.RETRY, f"cannot tell whether the session has ended: {error}")
        except (LoginError, OSError) as error:
            await self._set_trouble(_text_of(error))
            return Rejection(Result.DEFERRED, CANNOT_SIGN_IN + _text_of(error), Reason.NO_SESSION)

    async def _settle_doubt(
        self, requests: Requests, session: Session, answer: Answer, datum: CrawlDatum
    ) -> Rejection | None:
        look = session.habits.look_of(answer)
        if (look is Look.SHORT and not session.has_worked) or (look is Look.PLAIN and session.needs_proof):
            session.consider(answer.url)
        is_open = await session.is_open(requests)
        if is_open is None and await session.is_recognised(requests, answer):
            is_open = True
        await self._tell_source(session)
        if is_open is False:
            return self._end(answer)
        # With no witness, only an answer that asks for a sign-in counts against the session.
        was_closed = datum.cause is Reason.CLOSED
        if is_open is None and look in (Look.REFUSED, Look.INVITES) and not was_closed:
            if not session.has_worked:
                self._session = None
                await self._source.has_failed(f"{shown(answer.url)}: {answer.described()}")
                return Rejection()
            if abs(self._now() - self._blind_at) > _BLIND_GAP_S:
                self._blind_at = self._now()
                return self._end(answer)
        self._sessions_ended.pop(answer.url, None)
        if look is Look.REFUSED or (look is Look.INVITES and is_open is None and was_closed):
            return Rejection(Result.DENIED, CLOSED_TO_USER + answer.described(), Reason.CLOSED)
        if not session.has_worked and datum.live:
            return await self._keep_stored_page(session, answer)
        return None

    async def _keep_stored_page(self, session: Session, answer: Answer) -> Rejection:
        """A site may take a wrong password without a word, and then hide its pages."""
        if not session.pages:
            await self._source.may_have_failed(f"{shown(answer.url)}: {answer.described()}")
        return Rejection(Result.RETRY, f"{answer.described()}, and nothing shows that the login has worked")

    async def _accept(self, requests: Requests, session: Session, answer: Answer) -> None:
        session.note_page(answer)
        self._sessions_ended.pop(answer.url, None)
        if answer.response.status in (200, 304):
            session.pages += 1
            await self._source.may_have_worked()
            if session.should_ask_as_stranger():
                async with self._alone(requests.slot):
                    await session.ask_as_stranger(requests, answer.url)
        if session is self._session:
            await self._tell_source(session)

    async def _tell_source(self, session: Session) -> None:
        if session.has_worked and not self._has_told_source:
            self._has_told_source = True
            await self._source.has_worked()
            await self._set_trouble("")

    def _end(self, answer: Answer) -> Rejection:
        log.info("the session at %s has ended", self._origin)
        self._session = None
        if len(self._sessions_ended) >= _MAX_COUNTED_URLS:
            self._sessions_ended.clear()
        self._sessions_ended[answer.url] += 1
        if self._sessions_ended[answer.url] <= _MAX_SESSIONS_FOR_A_URL:
            return Rejection()
        del self._sessions_ended[answer.url]
        return Rejection(
            Result.DENIED, CLOSED_TO_USER + "each request for it ends the session", Reason.CLOSED
        )

    async def _wait(self, host: LiveHost, error: Exception) -> None:
        waits_s = _WAITS_FOR_SERVER_S if isinstance(error, Unavailable) else _WAITS_FOR_OPERATOR_S
        wait_s = waits_s[min(self._failures, len(waits_s) - 1)]
        self._failures += 1
        host.origin(self._origin).robots_postponed(
            wait_s, CANNOT_SIGN_IN + _text_of(error), Reason.NO_SESSION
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


def _is_doubtful(session: Session, answer: Answer, datum: CrawlDatum) -> bool:
    if session.is_known_refusal(answer):
        return True
    look = session.habits.look_of(answer)
    if session.needs_proof and datum.live and look in (Look.PLAIN, Look.SHORT):
        return answer.is_html and answer.response.status != 304
    if look is Look.SHORT:
        may_hide_page = datum.live and answer.signs.offers_sign_in and not session.has_worked
        return session.shows_sign_out or may_hide_page
    return look in (Look.REFUSED, Look.INVITES, Look.ABSENT)


def _text_of(error: Exception) -> str:
    return str(error) if isinstance(error, LoginError) else f"the tries cannot be counted: {describe(error)}"


def logins_by_origin(context: Context, requester: Requester, process: Process) -> dict[str, Login]:
    states = LoginStates(context.directory)
    logins = {}
    for origin, credential in origins_with_logins(context.settings.fetch.credentials).items():
        source, query = _source_for(origin, credential, states)
        requests = partial(Requests, requester, process, query)
        logins[origin] = Login(origin, query.url, source, states, requester.sessions, requests, context.now)
    return logins


def _source_for(origin: str, credential: Credential, states: LoginStates) -> tuple[Source, LoginQuery]:
    signed_out = credential.signed_out or ""
    login = credential.login
    if login is None:
        return CookieFile(origin, credential.cookies_file or ""), LoginQuery(signed_out_text=signed_out)
    query = LoginQuery(login_url(origin, login), tuple(login.fields), signed_out)
    return FormLogin(origin, login.fields, states), query

"""One session, and the test of whether it is still open.

A refusal may mean that the session has ended, or that the page is closed to this user. To tell which, the session
asks again for its *proof*: a URL that answers it in another way than a stranger. So a closed page costs one more
request, and no sign-in.
"""

from collections import deque
from contextlib import suppress
from typing import NamedTuple

from crawlerd.features.login.answers import DOUBTFUL, Answer, Look, shown
from crawlerd.features.login.requests import Disallowed, Requests, Unavailable
from crawlerd.plugins.protocols.cookies import CookieJar, session_jar
from crawlerd.plugins.protocols.responses import status_text
from crawlerd.plugins.urls.actions import acts
from crawlerd.plugins.urls.parts import origin_of

_MAX_PAGES = 3


class _Proof(NamedTuple):
    url: str
    own: Look
    strangers: Look


class Session:
    """Owns a jar of cookies, and what has been learnt with it. For the event loop only."""

    def __init__(self, cookies: CookieJar, needs_proof: bool = False) -> None:
        """`needs_proof` says that the sign-in has ended on a page that offers another."""
        self.cookies = cookies
        self.needs_proof = needs_proof
        self.has_worked = False  # It has had an answer that a stranger does not get.
        self._proof: _Proof | None = None
        self._pages: deque[str] = deque(maxlen=_MAX_PAGES)  # The latest that it has had.

    def doubts(self, answer: Answer) -> bool:
        if self._proof is None:
            return answer.look in DOUBTFUL or (self.needs_proof and answer.look is not Look.FAILED)
        links_for_everyone = self._proof.own is Look.INVITES
        return answer.look in DOUBTFUL and not (answer.look is Look.INVITES and links_for_everyone)

    def note(self, answer: Answer) -> None:
        if answer.look is Look.PAGE and not acts(answer.url):
            self._pages.append(answer.url)

    async def is_open(self, requests: Requests, doubted: Answer) -> bool | None:
        """None if no URL is known that could tell. Raises LoginError."""
        if (proof := self._proof) is not None:
            with suppress(Disallowed):
                look = await _look(requests, proof.url, self.cookies)
                return look is proof.own or look not in (*DOUBTFUL, proof.strangers)
            self._proof = None
        while self._pages:
            url = self._pages.pop()
            with suppress(Disallowed):
                look = await _look(requests, url, self.cookies)
                if look in DOUBTFUL:
                    self.has_worked = True  # The session had this page before.
                    return False
                if await self._proves(requests, url, look):
                    return True
        with suppress(Disallowed):
            if await self._proves(requests, doubted.url, doubted.look):
                return True
            front_page = origin_of(doubted.url) + "/"
            if doubted.look is Look.REFUSED and doubted.url != front_page:
                look = await _look(requests, front_page, self.cookies)
                return await self._proves(requests, front_page, look) or None
        return None

    async def _proves(self, requests: Requests, url: str, own: Look) -> bool:
        if own is Look.REFUSED or acts(url):
            return False
        strangers = await _look(requests, url, session_jar(origin_of(url)))
        if strangers is own or strangers is Look.PAGE:
            return False
        self._proof = _Proof(url, own, strangers)
        self.has_worked = True
        return True


async def _look(requests: Requests, url: str, cookies: CookieJar) -> Look:
    answer = await requests.get(url, cookies)
    if answer.look is Look.FAILED:
        raise Unavailable(f"{shown(url)} answers {status_text(answer.response.status)}")
    return answer.look

"""One session, and the test of whether it is still open.

A refusal may mean that the session has ended, or that the page is closed to this user. To tell which, the session
asks again for a *witness*: a page that it has had, and that a stranger does not get. So a closed page costs one
more request, and no sign-in.

Not every refusal looks like one. So the session also asks for one of its first pages as a stranger, and from then
on doubts any answer that is the same as the stranger's.
"""

from collections import deque
from contextlib import suppress

from crawlerd.features.login.answers import PAGES, Answer, Habits, Look, Notice, shown
from crawlerd.features.login.requests import Disallowed, LoginError, Requests, Unavailable
from crawlerd.plugins.protocols.cookies import CookieJar, session_jar
from crawlerd.plugins.protocols.responses import status_text
from crawlerd.plugins.urls.actions import acts
from crawlerd.plugins.urls.parts import origin_of

_MAX_CANDIDATES = 3
_MIN_REFUSAL_CHARS = 12  # Of the words that set a long refusal apart from the page.
_FIRST_PAGES = 32  # Each of these is tried as a stranger while a session needs proof.


class Session:
    """Owns a jar of cookies, and what has been learnt with it. For the event loop only."""

    def __init__(self, cookies: CookieJar, habits: Habits) -> None:
        self.cookies = cookies
        self.habits = habits
        self.has_worked = False  # It has had a page that a stranger does not get.
        self.shows_sign_out = False  # Some of its pages offer to sign out.
        # A URL, with how its page looked.
        self._witness: tuple[str, Look] | None = None
        self._candidates: deque[tuple[str, Look]] = deque(maxlen=_MAX_CANDIDATES)
        self.pages = 0  # How many of the crawl's own requests have got a page.
        self._knows_strangers = False  # Whether a page was seen to differ for a stranger.
        self._refusal: Notice | None = None  # What the stranger got in its place.
        self._refusal_words: frozenset[str] = frozenset()  # If that was long: its words that the page lacks.

    @property
    def needs_proof(self) -> bool:
        """The sign-in has ended on a page that offers another, and nothing has shown since that it worked."""
        return not self.habits.sign_in_tells and not self.has_worked

    def is_known_refusal(self, answer: Answer) -> bool:
        if 2 * len(self._refusal_words & answer.signs.words) > len(self._refusal_words):
            return True
        return self._refusal is not None and answer.notice == self._refusal

    def should_ask_as_stranger(self) -> bool:
        """While the pages turn out to be public, only the 1st, 2nd, 4th, 8th and so on are tried."""
        if self.needs_proof and self.pages <= _FIRST_PAGES:
            return True
        return not self._knows_strangers and self.pages.bit_count() == 1

    async def ask_as_stranger(self, requests: Requests, url: str) -> None:
        """Learn how the site refuses this page, if it does."""
        if not acts(url):
            with suppress(LoginError):
                await self._try_as_witness(requests, url, Look.ABSENT)

    def note_page(self, answer: Answer, can_be_repeated: bool = True) -> None:
        """The answer was no refusal."""
        look = self.habits.look_of(answer)
        if look is Look.SIGNED_IN:
            self.has_worked = True
            self.shows_sign_out = True
        if look not in PAGES or not can_be_repeated or answer.response.status not in (200, 304):
            return
        if look is not Look.SIGNED_IN:
            self._candidates.append((answer.url, look))
        elif (self._witness is None or self._witness[1] is not Look.SIGNED_IN) and not acts(answer.url):
            self._witness = answer.url, look

    def consider(self, url: str) -> None:
        """Try this URL as a witness, although the session has not had its page."""
        self._candidates.append((url, Look.ABSENT))

    async def is_open(self, requests: Requests) -> bool | None:
        """None if no page is known that could tell. Raises LoginError."""
        if self._witness is not None:
            url, before = self._witness
            try:
                answer = await self._ask(requests, url, self.cookies)
                return _is_as_good(self.habits.look_of(answer), before) and not self.is_known_refusal(answer)
            except Disallowed:
                self._witness = None
        while self._candidates:
            url, before = self._candidates.pop()
            try:
                if (
                    not acts(url)
                    and (is_open := await self._try_as_witness(requests, url, before)) is not None
                ):
                    return is_open
            except Disallowed:
                continue
        return None

    async def is_recognised(self, requests: Requests, answer: Answer) -> bool:
        """Whether the answer forbids a page to a known user, where a stranger is asked to sign in."""
        if answer.response.status != 403 or acts(answer.url):
            return False
        strangers = await self._ask(requests, answer.url, session_jar(origin_of(answer.url)))
        if strangers.response.status == 403 or self.habits.look_of(strangers) is not Look.REFUSED:
            return False
        self.has_worked = True
        return True

    async def _try_as_witness(self, requests: Requests, url: str, before: Look) -> bool | None:
        own = await self._ask(requests, url, self.cookies)
        look = self.habits.look_of(own)
        if look not in PAGES:
            if before not in PAGES:
                return None
            self.has_worked = True  # The session had this page before.
            return False
        strangers = await self._ask(requests, url, session_jar(origin_of(url)))
        is_refused = not _is_as_good(self.habits.look_of(strangers), look)
        if not is_refused and not await self._is_bare_refusal(requests, strangers, own):
            words = await self._words_of_long_refusal(requests, strangers, own)
            if not words:
                return None
            self._refusal_words = words
        self.has_worked = True
        self._knows_strangers = True
        self._refusal = strangers.notice if strangers.notice != own.notice else None
        self._witness = url, look
        return True

    async def _is_bare_refusal(self, requests: Requests, strangers: Answer, own: Answer) -> bool:
        """Whether strangers get a notice in place of the page. A short page that keeps changing is none."""
        if own.response.status != 200 or not own.is_html or strangers.notice in (None, own.notice):
            return False
        again = await self._ask(requests, own.url, session_jar(origin_of(own.url)))
        return again.notice == strangers.notice

    async def _words_of_long_refusal(
        self, requests: Requests, strangers: Answer, own: Answer
    ) -> frozenset[str]:
        """Where every page offers a sign-in, only the words that strangers alone keep getting tell of a refusal."""
        if self.habits.sign_in_tells or own.response.status != 200:
            return frozenset()
        words = strangers.signs.words - own.signs.words
        if words:
            again = await self._ask(requests, own.url, session_jar(origin_of(own.url)))
            words &= again.signs.words
        return words if sum(map(len, words)) >= _MIN_REFUSAL_CHARS else frozenset()

    async def _ask(self, requests: Requests, url: str, cookies: CookieJar) -> Answer:
        answer = await requests.get(url, cookies)
        if self.habits.look_of(answer) is Look.FAILED:
            raise Unavailable(f"{shown(url)} answers {status_text(answer.response.status)}")
        return answer


def _is_as_good(look: Look, before: Look) -> bool:
    if before is Look.SIGNED_IN:
        return look is Look.SIGNED_IN
    return look in PAGES

"""Where a session comes from: a login form, or a cookies.txt.

A form is sent at most `MAX_TRIES` times in a row without giving a session, so that no account is locked. Each try
is on disk before it is sent. The count starts again when the credentials change, or on `crawlerd host --resume`.
"""

import asyncio
import hashlib
import logging
from typing import Protocol

import msgspec
from msgspec.structs import replace

from crawlerd.features.login.answers import REFUSALS, Look, shown
from crawlerd.features.login.cookie_file import jar_from
from crawlerd.features.login.form import filled_in, find_form, send_form
from crawlerd.features.login.requests import LoginError, Requests, Unavailable
from crawlerd.features.login.session import Session
from crawlerd.features.login.states import MAX_TRIES, LoginState, LoginStates
from crawlerd.model.errors import UsageError
from crawlerd.plugins.protocols.cookies import session_jar
from crawlerd.plugins.protocols.responses import status_text
from crawlerd.plugins.protocols.secrets import reveal
from crawlerd.plugins.urls.parts import host_of
from crawlerd.settings.file import read_text
from crawlerd.settings.schema import Secret

log = logging.getLogger(__name__)
_NOT_JUDGED = (429, 502, 503, 504)  # With these, no program has looked at the password.
_MAX_COOKIE_REFUSALS = 3
_UNPROVEN = "it still offers a sign-in, and no answer differs from a stranger's; if it works, give signed_out"


class Source(Protocol):
    async def open(self, requests: Requests) -> Session:
        """Raises LoginError."""

    async def has_worked(self) -> None:
        """The latest session has been seen to open a page."""

    async def has_failed(self, how: str) -> None:
        """The latest session was refused, and has never been seen to work. Raises LoginError if the URL must wait."""


class FormLogin:
    """Owns the count of tries of one origin. For the event loop only."""

    def __init__(self, origin: str, fields: dict[str, str | Secret], states: LoginStates) -> None:
        self._origin = origin
        self._fields = fields
        self._states = states
        self._state = LoginState()
        self._is_try_counted = False  # Whether the count includes the try that gave the latest session.

    async def open(self, requests: Requests) -> Session:
        values, mark = await asyncio.to_thread(self._read_secrets, requests.query.url)
        self._state = await asyncio.to_thread(self._states.get, self._origin)
        if self._state.mark not in (mark, ""):
            self._state = LoginState()
        self._state = replace(self._state, mark=mark)
        while self._state.tries < MAX_TRIES:
            if session := await self._try(requests, values):
                return session
        raise LoginError(
            f"the login failed twice ({self._state.refusal}), and is not tried again, so that the account is not "
            f"locked; correct login.fields, or run `crawlerd host {host_of(self._origin + '/')} --resume`"
        )

    async def has_worked(self) -> None:
        self._is_try_counted = False
        await self._store(0, "")

    async def has_failed(self, how: str) -> None:
        tries = self._state.tries if self._is_try_counted else self._state.tries + 1
        self._is_try_counted = True
        await self._store(tries, f"after signing in, {how}")

    async def _try(self, requests: Requests, values: dict[str, str]) -> Session | None:
        # A jar of its own keeps late answers to the old session from changing the cookie that the form's token is for.
        cookies = session_jar(self._origin)
        requests, page, form = await find_form(requests, cookies, values)
        cookies_before = cookies.header(form.action)
        tries = self._state.tries
        sent = asyncio.Event()
        await self._store(tries + 1, "the last try had no answer")
        try:
            posting = filled_in(page.url, form, values, sent.set)
            answer, is_from_get = await send_form(requests, cookies, posting)
        finally:
            if not sent.is_set():
                await self._store(tries, "")
        look = answer.look
        status = answer.response.status
        if look is Look.FAILED:
            if status in _NOT_JUDGED and not is_from_get:
                await self._store(tries, "")
            raise Unavailable(f"{shown(answer.url)} answers {status_text(status)}")
        # If the new page links to the form, the site offers a sign-in to everyone, or the password is wrong.
        needs_proof = look is Look.INVITES
        may_have_worked = is_from_get and cookies.header(form.action) != cookies_before
        if look in REFUSALS or (needs_proof and not may_have_worked) or (status >= 400 and not is_from_get):
            await self._store(tries + 1, answer.described())
            return None
        session = Session(cookies, needs_proof)
        if is_from_get:
            session.note(answer)
        self._is_try_counted = needs_proof
        if needs_proof:
            await self._store(tries + 1, _UNPROVEN)
        else:  # Such a try is counted only once a page is refused.
            shows_user = answer.signs.offers_sign_out and not page.signs.offers_sign_out
            await self._store(0 if shows_user else tries, "")
        log.info("signed in to %s", self._origin)
        return session

    async def _store(self, tries: int, how: str) -> None:
        self._state = LoginState(tries, self._state.mark, how)
        await asyncio.to_thread(self._states.put, self._origin, self._state if tries else LoginState())

    def _read_secrets(self, url: str) -> tuple[dict[str, str], str]:
        """The fields' values, and their mark. One password in 256 has the same mark, so a mark confirms no guess."""
        try:
            values = {name: reveal(value, f"login.fields.{name}") for name, value in self._fields.items()}
        except UsageError as error:
            raise LoginError(str(error)) from None
        secret = repr(sorted(values.items())).encode()
        check_byte = hashlib.scrypt(secret, salt=b"crawlerd login", n=1 << 13, r=8, p=1, dklen=1)
        public = hashlib.sha256(msgspec.json.encode([url, sorted(values)]))
        return values, f"{public.hexdigest()[:12]}-{check_byte.hex()}"


class CookieFile:
    """Reads the file again for each session, so that a new export takes effect. For the event loop only."""

    def __init__(self, origin: str, path: str) -> None:
        self._origin = origin
        self._path = path
        self._digest = b""
        # Of the file's present content. The first may be of pages that are closed to its user.
        self._refusals = 0
        self._trouble = ""

    async def open(self, requests: Requests) -> Session:
        try:
            text = await asyncio.to_thread(read_text, self._path, "cookies_file")
            cookies = await asyncio.to_thread(jar_from, text, self._origin)
        except UsageError as error:
            raise LoginError(str(error)) from None
        except ValueError as error:
            raise LoginError(
                f"{self._path}: {error}; sign in with a browser, and export them again"
            ) from None
        digest = hashlib.sha256(text.encode()).digest()
        if digest != self._digest:
            self._digest = digest
            self._refusals = 0
        if self._refusals >= _MAX_COOKIE_REFUSALS:
            raise LoginError(self._trouble)
        return Session(cookies)

    async def has_worked(self) -> None:
        self._refusals = 0

    async def has_failed(self, how: str) -> None:
        self._refusals += 1
        self._trouble = f"the cookies in {self._path} give no session ({how}); sign in with a browser, and export them again"
        raise LoginError(self._trouble)

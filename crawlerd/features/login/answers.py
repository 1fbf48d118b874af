"""What an answer says about the session that its request carried. No I/O."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from crawlerd.plugins.parsers.login import LoginQuery, LoginSigns
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.protocols.responses import location_of, status_text
from crawlerd.plugins.urls.normalise import resolve, without_userinfo
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.plugins.urls.sign_in import is_identity_provider, is_same_page, signs_in

# A record's reason starts with one of these, by which `report` knows it.
CANNOT_SIGN_IN = "cannot sign in: "
CLOSED_TO_USER = "closed to the signed-in user: "
_MAX_NOTICE_BYTES = 400


def shown(url: str) -> str:
    """For a message. A URL that a login passes through may have a ticket or a session id in its parameters."""
    return re.split(r"[?;]", url)[0]


class Look(Enum):
    """How an answer looks. Only a second request can tell whether a session has really ended."""

    SIGNED_IN = auto()  # It offers to sign out.
    PLAIN = auto()  # It shows nothing either way.
    SHORT = auto()  # A plain page that is as short as a notice.
    ABSENT = auto()  # Missing, or moved for now. Some sites answer strangers so.
    INVITES = auto()  # A page that offers to sign in.
    REFUSED = auto()  # 401, 403, the login form, or a redirect to that.
    FAILED = auto()  # The server's own trouble.


PAGES = (Look.SIGNED_IN, Look.PLAIN, Look.SHORT)
Notice = tuple[int, str | bytes]  # A status, and the little that comes with it: a target, a text or a body.


@dataclass(frozen=True, slots=True)
class Answer:
    url: str
    response: Response
    signs: LoginSigns

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.response.status < 400 and self.response.status != 304

    @property
    def target(self) -> str:
        """Where the answer sends a browser, or ""."""
        if not self.is_redirect:
            return self.signs.refresh if self.signs.is_short else ""
        try:
            return without_userinfo(resolve(location_of(self.response), self.url))
        except ValueError:
            return ""

    @property
    def is_html(self) -> bool:
        return "html" in self.response.headers.get("content-type", "html").lower()

    @property
    def notice(self) -> Notice | None:
        """None if the answer says too much to be a bare refusal."""
        status = self.response.status
        body = self.response.body
        if self.is_redirect:
            return status, shown(self.target)
        if self.signs.is_short:
            return status, self.signs.short_text
        if not body or (not self.is_html and len(body) <= _MAX_NOTICE_BYTES):
            return status, body
        return None

    def described(self) -> str:
        """A refusal, in words."""
        if self.target:
            return f"it redirects to {shown(self.target)}"
        if self.response.status >= 300:
            return f"it answers {status_text(self.response.status)}"
        return "it shows the login form" if self.signs.form else "it asks for a sign-in"


@dataclass
class Habits:
    """Which signs mean something on one site. Some sites show everyone both links, and hide one with a script."""

    query: LoginQuery
    sign_out_tells: bool = True
    sign_in_tells: bool = True

    def look_of(self, answer: Answer) -> Look:
        status = answer.response.status
        signs = answer.signs
        if status >= 500 or status in (408, 429):
            return Look.FAILED
        if status in (401, 403) or signs.has_signed_out_text or self._leads_to_login(answer):
            return Look.REFUSED
        if signs.offers_sign_out and self.sign_out_tells and status < 300:
            return Look.SIGNED_IN
        if signs.offers_sign_out and self.sign_out_tells:
            return Look.PLAIN
        if status in (301, 304, 308):
            return Look.PLAIN
        if answer.is_redirect:
            return Look.ABSENT
        if self.query.signed_out_text:  # The operator has said how a refusal looks.
            return Look.PLAIN if status < 300 else Look.ABSENT
        if signs.form is not None:
            return Look.REFUSED
        if signs.offers_sign_in and self.sign_in_tells:
            return Look.INVITES
        if status >= 400:
            return Look.ABSENT
        return Look.SHORT if signs.is_short else Look.PLAIN

    def _leads_to_login(self, answer: Answer) -> bool:
        target = answer.target
        if not target.startswith(("http://", "https://")):
            return False
        if self.query.url and is_same_page(target, self.query.url):
            return True
        # A page about signing in, such as a manual's, may only be gaining or losing a slash.
        if signs_in(target) and target.rstrip("/") != answer.url.rstrip("/"):
            return True
        return origin_of(target) != origin_of(answer.url) and is_identity_provider(target)

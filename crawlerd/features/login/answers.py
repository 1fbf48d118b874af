"""What an answer says about the session that its request carried. No I/O."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from crawlerd.features.login.signs import LoginQuery, LoginSigns
from crawlerd.features.login.urls import is_identity_provider, leads_to_form
from crawlerd.plugins.protocols.base import Response
from crawlerd.plugins.protocols.responses import redirect_target, status_text
from crawlerd.plugins.urls.parts import origin_of


def shown(url: str) -> str:
    """For a message. A URL that a login passes through may have a ticket or a session id in its parameters."""
    return re.split(r"[?;]", url)[0]


class Look(Enum):
    """How an answer looks. Only a second request can tell whether a session has really ended."""

    PAGE = auto()
    ABSENT = auto()  # Missing or moved.
    INVITES = auto()  # It links to the login form.
    FORBIDDEN = auto()  # 403.
    REFUSED = auto()  # 401, the login form, a redirect to that, or the text of `signed_out`.
    FAILED = auto()  # The server's own trouble.


REFUSALS = (Look.FORBIDDEN, Look.REFUSED)
DOUBTFUL = (Look.INVITES, *REFUSALS)


@dataclass(frozen=True, slots=True)
class Answer:
    url: str
    response: Response
    signs: LoginSigns
    query: LoginQuery

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.response.status < 400 and self.response.status != 304

    @property
    def target(self) -> str:
        """Where the answer sends a browser, or ""."""
        return redirect_target(self.url, self.response) if self.is_redirect else self.signs.refresh

    @property
    def look(self) -> Look:
        status = self.response.status
        signs = self.signs
        if status >= 500 or status in (408, 429):
            return Look.FAILED
        if status == 403:
            return Look.FORBIDDEN
        if status == 401 or signs.has_signed_out_text or self._redirects_to_form():
            return Look.REFUSED
        if not self.query.signed_out_text:  # Otherwise the operator has said how a refusal looks.
            if signs.form is not None and not signs.offers_sign_out:
                return Look.REFUSED
            if signs.form is not None or signs.links_to_form:
                return Look.INVITES
        return Look.ABSENT if self.is_redirect or status >= 400 else Look.PAGE

    def described(self) -> str:
        """A refusal, in words."""
        if self.target:
            return f"it redirects to {shown(self.target)}"
        if self.response.status >= 300:
            return f"it answers {status_text(self.response.status)}"
        return "it shows the login form" if self.signs.form else "it asks for a sign-in"

    def _redirects_to_form(self) -> bool:
        target = self.target
        # A page about signing in, such as a manual's, may only be gaining or losing a slash.
        if not target.startswith(("http://", "https://")) or target.rstrip("/") == self.url.rstrip("/"):
            return False
        is_elsewhere = origin_of(target) != origin_of(self.url)
        return leads_to_form(target, self.query.url) or (is_elsewhere and is_identity_provider(target))

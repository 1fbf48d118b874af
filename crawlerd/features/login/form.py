"""Finding a login form, filling it in and sending it. The filled form goes only to the origin that it is for."""

import dataclasses
import secrets
from collections.abc import Callable
from urllib.parse import urlencode

from msgspec.structs import replace

from crawlerd.features.login.answers import Answer, shown
from crawlerd.features.login.requests import Disallowed, LoginError, Posting, Requests, Unavailable
from crawlerd.features.login.signs import Form
from crawlerd.plugins.protocols.cookies import CookieJar
from crawlerd.plugins.protocols.responses import status_text
from crawlerd.plugins.urls.parts import origin_of

_MAX_REDIRECTS = 8
_KEEPING_THE_METHOD = (307, 308)


async def find_form(
    requests: Requests, cookies: CookieJar, values: dict[str, str]
) -> tuple[Requests, Answer, Form]:
    """The form that takes the password, its page, and requests that know that form. Raises LoginError.

    If a form before it asks only for the user's name, that one is sent.
    """
    page = await requests.get(requests.query.url, cookies)
    origin = origin_of(page.url)
    for _ in range(_MAX_REDIRECTS):
        if page.signs.form or page.signs.first_step or not page.target:
            break
        if not _lies_in(page.target, origin):
            raise LoginError(f"{requests.query.url} redirects to {_elsewhere(page.target, origin)}")
        page = await requests.get(page.target, cookies)
    if (step := page.signs.first_step) and step.method == "POST":
        await _check(requests, page, step)
        rest = tuple(name for name in values if name not in step.names)
        requests = dataclasses.replace(requests, query=replace(requests.query, fields=rest))
        page, _ = await send_form(requests, cookies, filled_in(page.url, step, values, lambda: None))
        if page.target and not _lies_in(page.target, origin):
            raise LoginError(f"{shown(page.url)} redirects to {_elsewhere(page.target, origin)}")
    if page.signs.form is None:
        raise _why_no_form(page, requests.query.fields)
    await _check(requests, page, page.signs.form)
    return requests, page, page.signs.form


async def _check(requests: Requests, page: Answer, form: Form) -> None:
    """Raises LoginError unless the form can be sent."""
    origin = origin_of(page.url)
    if not _lies_in(form.action, origin):
        raise LoginError(f"the form at {shown(page.url)} is sent to {_elsewhere(form.action, origin)}")
    if form.method != "POST":
        raise LoginError(
            f"the form at {shown(page.url)} is not sent by POST, so it needs a script or would put the password "
            "into a URL; sign in with a browser and give cookies_file"
        )
    await requests.check_action(form.action)


async def send_form(requests: Requests, cookies: CookieJar, posting: Posting) -> tuple[Answer, bool]:
    """The last answer on the origin that the form leads to, and whether a GET gave it. Raises LoginError."""
    action = posting.action
    origin = origin_of(action)
    answer = await requests.post(action, cookies, posting)
    is_posted = True
    for _ in range(_MAX_REDIRECTS):
        target = answer.target
        is_posted_again = is_posted and answer.response.status in _KEEPING_THE_METHOD
        if is_posted_again and not _lies_in(target, origin):
            raise LoginError(f"{shown(action)} passes the form on to {_elsewhere(target, origin)}")
        if not _lies_in(target, origin):
            break
        try:
            if is_posted_again:
                answer = await requests.post(target, cookies, posting)
            else:
                answer = await requests.get(target, cookies)
        except Disallowed:  # The session may well be open, although its first page is banned or acts.
            break
        is_posted = is_posted_again
    return answer, not is_posted


def filled_in(page_url: str, form: Form, values: dict[str, str], on_sending: Callable[[], None]) -> Posting:
    values = {name: value for name, value in values.items() if name in form.names}
    entries = [(name, value) for name, value in form.entries if name not in values]
    entries += values.items()
    if values.keys().isdisjoint(form.buttons):  # Otherwise the settings have chosen a button.
        entries += form.button
    encoded = [(_encoded(name, form.encoding), _encoded(value, form.encoding)) for name, value in entries]
    # Defences against cross-site requests ask for these two.
    headers = {"Origin": origin_of(page_url), "Referer": page_url}
    if not form.is_multipart:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        return Posting(form.action, urlencode(encoded).encode(), headers, on_sending)
    boundary = secrets.token_hex(16).encode()
    headers["Content-Type"] = f"multipart/form-data; boundary={boundary.decode()}"
    parts = [
        b'--%s\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
        % (boundary, _quotable(name), value)
        for name, value in encoded
    ]
    return Posting(form.action, b"".join(parts) + b"--%s--\r\n" % boundary, headers, on_sending)


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding, "xmlcharrefreplace")
    except LookupError:  # Python knows a few of the web's encodings by no such name.
        return text.encode(errors="xmlcharrefreplace")


def _quotable(name: bytes) -> bytes:
    return name.replace(b'"', b"%22").replace(b"\r", b"%0D").replace(b"\n", b"%0A")


def _lies_in(url: str, origin: str) -> bool:
    return url.startswith(origin + "/")


def _elsewhere(url: str, origin: str) -> str:
    """Another origin's name, and what to do about it."""
    other = origin_of(url) if url.startswith(("http://", "https://")) else "no web address"
    if other == origin.replace("http:", "https:", 1):
        advice = "use https in the seeds, in origin and in login.url"
    else:
        advice = "for a single sign-on, sign in with a browser and give cookies_file"
    return f"{other}, and secrets go only to {origin}; {advice}"


def _why_no_form(page: Answer, wanted: tuple[str, ...]) -> LoginError:
    status = page.response.status
    if status >= 500 or status == 429:
        return Unavailable(f"{shown(page.url)} answers {status_text(status)}")
    if page.is_redirect:
        return LoginError(f"the redirects of {shown(page.url)} lead to no page")
    forms = [", ".join(map(_printable, names)) for names in page.signs.field_names if names]
    if status >= 400:
        return LoginError(f"{shown(page.url)} answers {status_text(status)}; check login.url")
    if not forms:
        return LoginError(
            f"{shown(page.url)} has no form; check login.url, or if a script makes the form, "
            "sign in with a browser and give cookies_file"
        )
    has = " and ".join(f"({names})" for names in forms)
    return LoginError(
        f"{shown(page.url)} has no form with the fields {', '.join(wanted)}; its forms have {has}"
    )


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)

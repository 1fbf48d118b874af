"""Whether a URL leads to signing in or out."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

_IN = r"(?:log|sign)[ _-]?(?:in|on)|anmelden|einloggen|connexion|se connecter|iniciar sesi[oó]n"
_OUT = r"(?:log|sign)[ _-]?(?:out|off)|abmelden|ausloggen|d[eé]connexion|cerrar[ _-]sesi[oó]n"
# A verb may follow a word of the program's, as in "UserLogin" or "wp-login.php", but not any word, as in "plugin".
_AS_NAME = r"(?:.*[:_.-])?(?:user|do|account)?(?:{})(?:\.(?:php|aspx?|jsp|do|action|cgi|html?))?"
_NAMES_IN = re.compile(_AS_NAME.format(_IN), re.I)
_NAMES_OUT = re.compile(_AS_NAME.format(_OUT), re.I)
_IDENTITY_PROVIDER = re.compile(
    r"\b(?:sso|saml2?|oauth2?|oidc|openid|authorize|auth|idp|samlrequest)\b", re.I
)
# These parameters choose what a program shows. Others, such as `next`, only say where it goes afterwards.
_CHOOSING_PARAMETER = re.compile(r"\w*action|act|do|op|cmd|task|mode|view|page|title|r|route", re.I)
_MAX_NAME_CHARS = 80


def leads_to_form(url: str, login_url: str) -> bool:
    """`login_url` is empty if the settings name no form."""
    return signs_in(url) or (bool(login_url) and is_same_page(url, login_url) and not signs_out(url))


def signs_out(url: str) -> bool:
    return any(map(_NAMES_OUT.fullmatch, _names_in(url)))


def signs_in(url: str) -> bool:
    return any(map(_NAMES_IN.fullmatch, _names_in(url))) and not signs_out(url)


def is_identity_provider(url: str) -> bool:
    """Whether a redirect to this URL is likely to start a single sign-on."""
    parts = urlsplit(url)
    names = " ".join(name for name, _ in parse_qsl(parts.query))
    return _IDENTITY_PROVIDER.search(f"{parts.netloc} {parts.path} {names}") is not None


def is_same_page(url: str, login_url: str) -> bool:
    """Whether `url` is the login page, perhaps with more parameters. A front page is more than a login page."""
    parts = urlsplit(url)
    login = urlsplit(login_url)
    if parts[:2] != login[:2] or parts.path.rstrip("/") != login.path.rstrip("/"):
        return False
    if not login.query:
        return login.path != "/"
    return set(parse_qsl(login.query)) <= set(parse_qsl(parts.query))


def _names_in(url: str) -> list[str]:
    """The end of the path, and the values that choose a page."""
    parts = urlsplit(url)
    values = [value for name, value in parse_qsl(parts.query) if _CHOOSING_PARAMETER.fullmatch(name)]
    routes = [unquote(parts.path).partition(";")[0], *values]
    return [route.rstrip("/").rpartition("/")[2][-_MAX_NAME_CHARS:] for route in routes]

"""A cookies.txt, as curl and browsers' extensions export it.

Each line has a domain, whether its subdomains count, a path, whether the cookie needs https, its expiry in Unix
time (0 for none), its name and its value. No error repeats a line, since a line holds a secret.
"""

import re
import time

from crawlerd.plugins.protocols.cookies import CookieJar, session_jar
from crawlerd.plugins.urls.parts import host_of

_LINE = re.compile(
    r"(?:#HttpOnly_)?(?P<domain>[^#\s]\S*)\s+(?P<subdomains>true|false)\s+(?P<path>/[^\t;]*?)\s+"
    r"(?P<secure>true|false)\s+(?:(?P<expiry>-?\d{1,20}(?:\.\d*)?)\s+)?"
    r"(?P<name>[^\s;=][^\t;=]*(?=\t)|[^\s;=]+)(?:\s+(?P<value>.*))?",
    re.I,
)


def jar_from(text: str, origin: str) -> CookieJar:
    """A jar with the file's cookies for this origin, and no others. Raises ValueError if there is none."""
    lines = [
        found for line in text.removeprefix("\ufeff").splitlines() if (found := _LINE.fullmatch(line.strip()))
    ]
    if not lines:
        raise ValueError("it has no line in the Netscape format of a cookies.txt")
    host = host_of(origin + "/")
    own = [line for line in lines if _covers(line, origin)]
    if not own:
        raise ValueError(f"it has no cookie for {host}")
    fresh = [line for line in own if not 0 < float(line["expiry"] or 0) <= time.time()]
    if not fresh:
        raise ValueError(f"its cookies for {host} have expired")
    sendable = [line for line in fresh if origin.startswith("https:") or line["secure"].lower() == "false"]
    if not sendable:
        raise ValueError(f"its cookies for {host} are for https only, and the origin is {origin}")
    jar = session_jar(origin)
    jar.update(origin + "/", map(_set_cookie, sendable))
    return jar


def _set_cookie(line: re.Match[str]) -> str:
    """The header that would set the line's cookie."""
    header = f"{line['name']}={line['value'] or ''}; Path={line['path']}"
    is_shared = _has_subdomains(line) and ":" not in line["domain"]
    return f"{header}; Domain={line['domain']}" if is_shared else header


def _has_subdomains(line: re.Match[str]) -> bool:
    return line["domain"].startswith(".") or line["subdomains"].lower() == "true"


def _covers(line: re.Match[str], origin: str) -> bool:
    host = host_of(origin + "/")
    domain = line["domain"].lower()
    if domain in (host, host.strip("[]"), origin.partition("://")[2]):  # wget writes the port too.
        return True
    return _has_subdomains(line) and f".{host}".endswith("." + domain.removeprefix("."))

"""The filters of a query, such as `host:` and `date:`, from their typed values. These are pure functions."""

import re
from datetime import UTC, datetime, timedelta

from crawlerd.plugins.parsers import sniff
from crawlerd.plugins.urls.normalise import resolve
from crawlerd.plugins.urls.parts import host_of
from crawlerd.search.query.steps import Clause, Period, Tag, UrlPattern

NAMES = ("host", "site", "url", "type", "tag", "lang", "date", "after", "before")
EVERY_PAGE = UrlPattern("[a-z].*")
_MAX_URL_CHARS = 400  # tantivy limits the size of a regular expression.
_DATE = re.compile(r"([0-9]{4})(?:-([0-9]{1,2})(?:-([0-9]{1,2}))?)?")
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8})*")
_AUTHORITY = re.compile(r"(?:(?P<scheme>[^/:]+)://)?[^/?#]*?(?::(?P<port>[0-9]+))?(?:[/?#]|$)")
_DEFAULT_PORTS = {80: "http", 443: "https"}
# The file name endings that are no half of their media type, as `pdf` and `html` are.
_MEDIA_TYPES = {
    "docx": sniff.DOCX,
    "pptx": sniff.PPTX,
    "xlsx": sniff.XLSX,
    "doc": sniff.DOC,
    "ppt": sniff.PPT,
    "xls": sniff.XLS,
    "odt": sniff.ODT,
    "odp": sniff.ODP,
    "ods": sniff.ODS,
    "epub": sniff.EPUB,
    "txt": sniff.TEXT,
    "htm": sniff.HTML,
    "xhtml": "application/xhtml+xml",
    "md": "text/markdown",
    "rss": "application/rss+xml",
    "atom": "application/atom+xml",
}


def parse_filter(name: str, value: str) -> Clause:
    """Raises ValueError, with a message for the user."""
    match name:
        case "host" | "site":
            return _place(value.removeprefix("*").removeprefix("."), is_url=False)
        case "url" if value.startswith("/"):
            return _path_on_any_host(value)
        case "url":
            return _place(value, is_url=True)
        case "type":
            short = value.lower().removeprefix(".")
            return Tag("type", _MEDIA_TYPES.get(short, short))
        case "tag":
            return Tag("tag", value.lower())
        case "lang":
            tag = value.lower().replace("_", "-")
            if not _LANGUAGE.fullmatch(tag):
                raise ValueError(f"{value!r} is not a language tag, such as en or pt-BR")
            return Tag("lang", tag)
        case "after":
            return Period(_period(value).start, None)
        case "before":
            return Period(None, _period(value).start)
        case "date" if ".." in value and value != "..":
            first, _, last = value.partition("..")
            return Period(_period(first).start if first else None, _period(last).end if last else None)
        case "date":
            return _period(value)
    raise ValueError(f"there is no filter {name!r} (there are {', '.join(NAMES)})")


def _period(text: str) -> Period:
    """A whole year, month or day, in UTC."""
    try:
        if not (found := _DATE.fullmatch(text)):
            raise ValueError
        year, month, day = found.groups()
        start = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
        if day:
            end = start + timedelta(days=1)
        elif month:
            end = (start + timedelta(days=31)).replace(day=1)
        else:
            end = start.replace(year=start.year + 1)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date, such as 2024, 2024-03 or 2024-03-31") from None
    return Period(int(start.timestamp()), int(end.timestamp()))


def _place(text: str, is_url: bool) -> Clause:
    """A host stands for its subdomains too, and a URL does not. Without a port, either stands for every port."""
    try:
        if text.startswith("/"):
            raise ValueError
        url = resolve(text if "://" in text else f"http://{text}")
        host = host_of(url)
    except (ValueError, IndexError):
        raise ValueError(f"{text!r} is not a {'URL' if is_url else 'host name'}") from None
    path = _path_of(url)
    typed = _AUTHORITY.match(text)
    port = int(typed["port"]) if typed and typed["port"] else None
    if not is_url and port is None and path == "/":
        return Tag("site", host)
    name = _escaped(host) if is_url else rf"([!-.0-~]*\.)?{_escaped(host)}"
    scheme = _escaped(url.partition(":")[0]) if is_url and "://" in text else "[a-z0-9]+"
    origin = f"{scheme}://{name}:{port}" if port is not None else f"{scheme}://{name}(:[0-9]+)?"
    if port in _DEFAULT_PORTS:  # A stored URL does not name its scheme's own port.
        origin = f"({origin}|{_DEFAULT_PORTS[port]}://{name})"
    return UrlPattern(f"{origin}{_escaped(path)}.*")


def _path_on_any_host(text: str) -> Clause:
    path = _path_of(resolve(f"http://host{text}"))
    return UrlPattern(f"[a-z0-9]+://[!-.0-~]+{_escaped(path)}.*")


def _path_of(url: str) -> str:
    """With the query string."""
    if len(url) > _MAX_URL_CHARS:
        raise ValueError(f"a URL in a filter may have {_MAX_URL_CHARS} characters")
    return "/" + url.split("/", 3)[3].partition("#")[0]


def _escaped(text: str) -> str:
    """For Rust's regular expressions."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)

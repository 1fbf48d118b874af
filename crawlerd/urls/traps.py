"""Crawler traps: the shapes of URL that a site can make without end. These functions keep no state.

A URL is refused for its shape alone only if no real site has that shape. Any other suspect shape puts the
URL in a family, such as the pages of one calendar. A page is "barren" if it only repeats another page of
its site. `update/trap_budgets.py` holds a family back once it has had too many barren pages.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from crawlerd.urls.parts import domain_of, host_of, origin_of, path_of

MAX_SEGMENT_REPEATS = 3
MAX_SHORT_SEGMENT_REPEATS = 7
MAX_SEGMENTS = 40
MAX_PARAMETERS = 24
CHAIN_DEPTH = 100

_DATE = re.compile(
    r"(?<![0-9])[0-9]{4}[-/_](?:0?[1-9]|1[0-2])(?![0-9])|=(?:19|2[0-9])[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?![0-9])"
    r"|[?&;](?:year|month|week|day|date)=|calendar",
    re.I,
)
_SESSION = re.compile(r"(?<=[?&;])(?:\w*sessi?o?n?_?id|sid(?==\w{16})|sess|cfid|cftoken)=[^&;/]{6,}", re.I)
_TOKEN = re.compile(r"(?<=[=/(])(?=[a-z]*[0-9])[0-9a-z]{16,}(?![\w.-])", re.I)
_DAY_YEAR_OR_ID = re.compile(
    r"(?<![\w.,])(?:[0-3]?[0-9]|[12][0-9]{3}|(?=[\w-]*[0-9])[\w-]{12,})(?!\w|[.,][0-9])"
)
_WORD = re.compile(r"[^\W_]+")
_DIGITS = re.compile("[0-9]+")


class Family(NamedTuple):
    """URLs of one suspect shape, which share a budget."""

    key: str
    what: str  # For the reason that a person reads.
    allowance: float  # How many barren pages it may have, in units of `traps.budget`.
    limit: float = 0  # How many pages it may have, barren or not, in the same units; 0 for any number.
    exact: bool = False  # Its shape is so common that only a page with the very same text is barren.


def absurdity(url: str) -> str | None:
    """Why no real site would have this URL; None if one might."""
    path, _, query = path_of(url).partition("?")
    if path.count("/") > MAX_SEGMENTS:
        return f"its path has more than {MAX_SEGMENTS} parts"
    if path.count("/") > MAX_SEGMENT_REPEATS:
        # Real sites repeat numbers, as in /01/01/, and short names, as in the hashed folders /a/a/a/a/.
        names = Counter(name for name in path.split("/") if not name.isdigit())
        names[""] -= 1  # What precedes the first slash is no segment.
        name, count = names.most_common(1)[0]
        if count > (MAX_SHORT_SEGMENT_REPEATS if len(name) <= 2 else MAX_SEGMENT_REPEATS):
            return f"/{name[:40]}/ repeats in its path"
    if query.count("&") >= MAX_PARAMETERS:
        return f"it has more than {MAX_PARAMETERS} query parameters"
    return None


def parameters(url: str) -> list[str]:
    """The query's name=value pairs, if there are enough to be a combination of search filters; else none."""
    pairs = url.partition("?")[2].split("&")
    return pairs if len(pairs) >= 3 else []


def families(url: str, depth: int = 1, parent: str = "") -> list[Family]:
    """The families that a URL belongs to. `parent` is the page that links to it."""
    found = []
    origin = origin_of(url)
    path = path_of(url)
    if date := _DATE.search(path):
        found.append(
            Family(f"date {origin}{_DIGITS.sub('0', path[: date.start()])}", "an endless calendar", 1)
        )
    if len(path) > 10 and _SESSION.search(path):
        found.append(
            Family(f"session {origin}{_SESSION.sub('', path)}", "one page under many session ids", 0.025, 0.1)
        )
    elif len(path) > 16 and _TOKEN.search(path):
        found.append(
            Family(f"token {origin}{_TOKEN.sub('', path)}", "one page under many ids", 0.1, exact=True)
        )
    if parameters(url):
        found.append(
            Family(f"query {url.partition('?')[0]}", "endless combinations of query parameters", 1, 50)
        )
    if "?" in path:
        found.append(Family(f"same {url.partition('?')[0]}", "one page under many queries", 1, exact=True))
    if depth > CHAIN_DEPTH and (shape := _DIGITS.sub("0", url)) == _DIGITS.sub("0", parent):
        found.append(Family(f"chain {shape}", "an endless chain of numbered pages", 2))
    return found


def subdomain_family(url: str) -> Family | None:
    """The family of all subdomains of the URL's domain. Only the first page of each host counts towards it."""
    host = host_of(url)
    domain = domain_of(host)
    if domain == host.removeprefix("www."):
        return None
    return Family(f"hosts {domain}", "wildcard subdomains", 0.25, 50)


def trap_digest(url: str, text: str, targets: Iterable[str], every_target: bool = False) -> str:
    """A digest of a page's words and links. A page is barren if another of its site had the same digest.

    The digest leaves out what a trap varies: dates, ids, words from the page's own URL, and (unless
    `every_target` is given) links to more URLs of a suspect shape.
    """
    domain = domain_of(host_of(url))
    shape = _DIGITS.sub("0", url)
    place, _, query = url.partition("?")
    echoes = {*_WORD.findall(query), *_WORD.findall(host_of(url).removesuffix(domain))}
    numbers = [int(number) for number in _DIGITS.findall(path_of(url)) if len(number) < 12]
    echoes.update(str(number + step) for number in numbers for step in range(-10, 11))  # A row of page links.
    words = [word for word in _WORD.findall(_DAY_YEAR_OR_ID.sub(" ", text)) if word not in echoes]

    def is_elsewhere(target: str) -> bool:
        suspect = any(not family.exact for family in families(target))
        return not suspect and _DIGITS.sub("0", target) != shape and target.partition("?")[0] != place

    elsewhere = [path_of(target) for target in targets if every_target or is_elsewhere(target)]
    return hashlib.sha256(" ".join([domain, *words, *elsewhere]).encode()).hexdigest()[:20]

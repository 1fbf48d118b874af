"""The shapes of URL that a site can make without end. Pure.

A shape alone convicts only where no real site has it. Otherwise it names a family, which is held
back once its pages have shown that they bring nothing new.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from crawlerd.urls.parts import domain_of, host_of, origin_of, path_of

MAX_SEGMENT_REPEATS = 3
MAX_SEGMENTS = 40
MAX_PARAMETERS = 24
CHAIN_DEPTH = 100

_DATE = re.compile(
    r"(?<![0-9])[0-9]{4}[-/_](?:0?[1-9]|1[0-2])(?![0-9])|=(?:19|2[0-9])[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?![0-9])"
    r"|[?&;](?:year|month|week|day|date)=|calendar",
    re.I,
)
_TOKEN = re.compile(
    r"(?<=[?&;])(?:\w*sess\w*|sid|cfid|cftoken)=([^&;/]{6,})|(?<=[=/(])(?=[a-z]*[0-9])([0-9a-z]{16,})(?![\w.-])",
    re.I,
)
_SMALL_NUMBER = re.compile(r"(?<![0-9])(?<![0-9][.,])[0-9]{1,4}(?![0-9]|[.,][0-9])")
_DIGITS = re.compile("[0-9]+")


class Family(NamedTuple):
    key: str
    what: str  # For the reason that a person reads.
    allowance: float  # How many barren pages it may have, in units of `traps.budget`.


def absurdity(url: str) -> str | None:
    path, _, query = path_of(url).partition("?")
    if path.count("/") > MAX_SEGMENTS:
        return f"its path has more than {MAX_SEGMENTS} parts"
    if path.count("/") > MAX_SEGMENT_REPEATS:
        # Hashed folders such as /0/0/0/0/ and dates such as /01/01/ repeat honestly.
        names = Counter(name for name in path.split("/") if not name.isdigit())
        name, count = max(names.items(), key=lambda item: item[1] - (item[0] == ""))
        if count - (name == "") > MAX_SEGMENT_REPEATS + (len(name) <= 2) * 4:
            return f"/{name[:40]}/ repeats in its path"
    if query.count("&") >= MAX_PARAMETERS:
        return f"it has more than {MAX_PARAMETERS} query parameters"
    return None


def parameters(url: str) -> list[str]:
    """Its name=value pairs, if it has enough of them to be a combination of filters."""
    pairs = url.partition("?")[2].split("&")
    return pairs if len(pairs) >= 3 else []


def families(url: str, depth: int = 1, parent: str = "") -> list[Family]:
    found, origin, path = [], origin_of(url), path_of(url)
    if date := _DATE.search(path):
        found.append(
            Family(f"date {origin}{_DIGITS.sub('0', path[: date.start()])}", "an endless calendar", 1)
        )
    if len(path) > 10 and _TOKEN.search(path):
        found.append(
            Family(f"token {origin}{_TOKEN.sub('', path)}", "one page under many session ids", 0.025)
        )
    if parameters(url):
        found.append(Family(f"query {url.partition('?')[0]}", "endless combinations of query parameters", 1))
    if depth > CHAIN_DEPTH and (shape := _DIGITS.sub("0", url)) == _DIGITS.sub("0", parent):
        found.append(Family(f"chain {shape}", "an endless chain of numbered pages", 2))
    return found


def subdomain_family(url: str) -> Family | None:
    """Only the first page of each host counts towards it."""
    host = host_of(url)
    domain = domain_of(host)
    return (
        None
        if domain == host.removeprefix("www.")
        else Family(f"hosts {domain}", "wildcard subdomains", 0.25)
    )


def gist(url: str, text: str, targets: Iterable[str]) -> str:
    """A digest of what a page says, less dates and echoes of its own URL, and of where else it leads.

    A page is barren if another of its site had the same gist.
    """
    domain, shape = domain_of(host_of(url)), _DIGITS.sub("0", url)
    echoes = {
        *re.findall(r"[^\W_]+", url.partition("?")[2]),
        *re.findall(r"[^\W_]+", host_of(url).removesuffix(domain)),
    }
    echoes.update(
        word for token in _TOKEN.finditer(path_of(url)) for word in re.findall(r"[^\W_]+", token[0])
    )
    words = [word for word in re.findall(r"[^\W_]+", _SMALL_NUMBER.sub(" ", text)) if word not in echoes]
    elsewhere = [
        path_of(t)
        for t in targets
        if _DIGITS.sub("0", t) != shape and not families(t) and t.partition("?")[0] != url.partition("?")[0]
    ]
    return hashlib.sha256(" ".join([domain, *words, *elsewhere]).encode()).hexdigest()[:20]

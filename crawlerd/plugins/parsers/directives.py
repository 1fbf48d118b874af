"""What a page asks of robots, in a meta tag or an X-Robots-Tag header."""

import re
from itertools import islice

from crawlerd.model.records import Outlink, Parse
from crawlerd.plugins.parsers.dates import declared_time

# These take a value after a colon; any other word before a colon names an agent.
_WITH_VALUE = frozenset({"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"})
_MAX_SNIPPET = re.compile(r"\bmax-snippet\s*+:\s*+0*(\d{1,9})(?![\w.])", re.I | re.A)
# The date ends before the next directive.
_UNAVAILABLE_AFTER = re.compile(
    r"\bunavailable_after\s*+:\s*+(.{1,64}?)(?=[\s,]+(?:no(?!v)|max-|index|follow|all|unavail)|;|\s*\Z)",
    re.I | re.S,
)
_MAX_DATES = 10
# What comes before the URL, by the HTML standard. A browser ignores a value that does not start with a number.
_REFRESH = re.compile(
    r"\s*+(?=[\d.])(?P<seconds>\d*+)[\d.]*+(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?", re.I | re.A
)


def obey(directives: str, parse: Parse) -> None:
    words = re.split(r"[\s,;]+", re.sub(r"[\w-]+\s*:\s*[\w-]*", "", directives.lower()))
    parse.noindex = parse.noindex or "noindex" in words or "none" in words
    parse.nofollow = parse.nofollow or "nofollow" in words or "none" in words
    parse.nosnippet = parse.nosnippet or "nosnippet" in words
    for chars in map(int, _MAX_SNIPPET.findall(directives)):
        parse.nosnippet = parse.nosnippet or chars == 0
        parse.max_snippet_chars = min(chars, parse.max_snippet_chars or chars)
    for found in islice(_UNAVAILABLE_AFTER.finditer(directives), _MAX_DATES):
        if time_s := _time_at_start(found[1]):
            parse.unavailable_at = min(time_s, parse.unavailable_at or time_s)


def _time_at_start(text: str) -> float:
    """0 if there is no date. A date may hold two commas, and another directive may follow a comma."""
    parts = text.split(",")
    times = (declared_time(",".join(parts[:count])) for count in (3, 2, 1))
    return next(filter(None, times), 0.0)


def obey_header(header: str, agent: str, parse: Parse) -> None:
    """Each line is one header. "otherbot: noindex, nofollow" is for that agent alone."""
    for line in header.lower().split("\n"):
        ours = True
        items = []
        for item in line.split(","):
            if (named := re.match(r"\s*([a-z][\w-]*)\s*:", item)) and named[1] not in _WITH_VALUE:
                ours = named[1] == agent.lower()
                item = item[named.end() :]
            if ours:
                items.append(item)
        obey(",".join(items), parse)


def obey_refresh(value: str, parse: Parse) -> None:
    """A Refresh header or meta tag, such as "0; url=/new", is a link. Without a delay it is also a redirect."""
    found = _REFRESH.match(value)
    if not found:
        return
    href = value[found.end() :]
    if href.startswith(("'", '"')):
        href = href[1:].partition(href[0])[0]
    if href := href.strip():
        parse.outlinks.append(Outlink(href))
        if not found["seconds"].strip("0"):
            parse.redirect = parse.redirect or href

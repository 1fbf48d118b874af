"""What a page asks of robots, in a meta tag or an X-Robots-Tag header."""

import re

from crawlerd.model import Outlink, Parse

# These take a value after a colon; any other word before a colon names an agent.
_WITH_VALUE = frozenset({"unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"})
# What comes before the URL, by the HTML standard. A browser ignores a value that does not start with a number.
_REFRESH = re.compile(
    r"\s*+(?=[\d.])(?P<seconds>\d*+)[\d.]*+(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?", re.I | re.A
)


def obey(directives: str, parse: Parse) -> None:
    words = re.split(r"[\s,;]+", re.sub(r"[\w-]+\s*:\s*[\w-]*", "", directives.lower()))
    parse.noindex = parse.noindex or "noindex" in words or "none" in words
    parse.nofollow = parse.nofollow or "nofollow" in words or "none" in words


def obey_header(header: str, agent: str, parse: Parse) -> None:
    """Each line is one header. "otherbot: noindex, nofollow" is for that agent alone."""
    for line in header.lower().split("\n"):
        ours = True
        for item in line.split(","):
            if (named := re.match(r"\s*([a-z][\w-]*)\s*:", item)) and named[1] not in _WITH_VALUE:
                ours = named[1] == agent.lower()
                item = item[named.end() :]
            if ours:
                obey(item, parse)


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

"""Templates into HTML. Every value is escaped, and no template marks one as safe: crawled text stays text."""

import time
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawlerd.features.login import status as logins
from crawlerd.operations.health import STATE_WORDS, STATUS_WORDS, time_in_words
from crawlerd.plugins.urls.parts import host_of
from crawlerd.util.logs import printable

# A kind of `report` that is not here is shown by its name.
_KIND_WORDS = {
    "acts": "Links that act",
    "address": "On a private address",
    "denied": "Refused by the server",
    "empty": "Without text",
    "held": "Held back",
    **logins.LABELS,
    "needs_javascript": "Needs JavaScript",
    "nofollow": "Links not followed",
    "noindex": "Asks not to be indexed",
    "paused": "On a paused host",
    "redirect": "Redirects out of the crawl",
    "retrying": "Failing URLs",
    "robots": "Banned by robots.txt",
    "stale": "Could not be fetched again",
    "untried": "Not tried yet",
}


def pieces(text: str, highlights: Iterable[tuple[int, int]]) -> Iterator[tuple[str, bool]]:
    """The text in order, each piece with whether it is highlighted. Highlights may overlap."""
    done = 0
    for start, end in sorted(highlights):
        if end > done:
            yield text[done : max(start, done)], False
            yield text[max(start, done) : end], True
            done = end
    yield text[done:], False


def direction(text: str) -> str:
    """The direction of most of the letters.

    HTML's `dir="auto"` goes by the first letter, and so misreads an Arabic sentence that starts with a Latin name.
    """
    classes = Counter(map(unicodedata.bidirectional, text))
    return "rtl" if classes["R"] + classes["AL"] > classes["L"] else "ltr"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def _from_now(moment: str, past: str = "") -> str:
    """An RFC 3339 time as "in 5 s" or "3 min ago". `past` stands for any time that has gone by."""
    seconds = datetime.fromisoformat(moment).timestamp() - time.time()
    if seconds >= 1:
        return f"in {time_in_words(seconds)}"
    return past or f"{time_in_words(max(0.0, -seconds))} ago"


def _without_controls(value: Any) -> Any:
    """Escapes control characters, which could disguise a URL. `Markup` comes from a macro, and is clean already."""
    return (
        printable(value, keep="\n\t") if isinstance(value, str) and not isinstance(value, Markup) else value
    )


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_without_controls,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "number": _number,
    "short": _short,
    "duration": time_in_words,
    "from_now": _from_now,
    "counted": lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
    "kind_words": lambda kind: _KIND_WORDS.get(kind) or kind.replace("_", " ").capitalize(),
    "host": host_of,
    "direction": direction,
}
_TEMPLATES.tests["web_url"] = lambda url: url.startswith(("http://", "https://"))
_TEMPLATES.globals |= {
    "pieces": pieces,
    "state_words": STATE_WORDS,
    "status_words": lambda name: STATUS_WORDS.get(name, (name, "")),
    "query": lambda **values: "?" + urlencode(values),
}


def render(template: str, search_only: bool = False, **values: Any) -> bytes:
    """A `search_only` page links to nothing but search."""
    return (
        _TEMPLATES.get_template(f"{template}.html")
        .render(values, search_only=search_only)
        .encode(errors="replace")
    )

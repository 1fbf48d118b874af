"""Templates into HTML. Every value is escaped, and no template marks one as safe: crawled text stays text."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from crawlerd.logs import printable
from crawlerd.urls.parts import host_of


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


def _duration(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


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
    "duration": _duration,
    "host": host_of,
    "direction": direction,
}
_TEMPLATES.tests["web_url"] = lambda url: url.startswith(("http://", "https://"))
_TEMPLATES.globals |= {"pieces": pieces, "query": lambda **values: "?" + urlencode(values)}


def render(template: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(f"{template}.html").render(values).encode(errors="replace")

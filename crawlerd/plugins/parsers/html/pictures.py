"""A page's pictures: its images, videos, sounds and frames, and whatever else it shows besides text."""

import re
from collections.abc import Iterator

from turbohtml import Document, Element

from crawlerd.plugins.parsers.html.addresses import Addresses
from crawlerd.plugins.parsers.html.assets import hrefs_in_srcset
from crawlerd.plugins.parsers.signatures import digest
from crawlerd.plugins.urls.parts import origin_of

_MEDIA_TAGS = frozenset("img source video audio iframe frame embed object image".split())  # noqa: SIM905
_TAGS = _MEDIA_TAGS | {"svg", "style"}
_OTHER_HOLDERS = '[style*="url("], [data-src], [data-bg]'
_ADDRESS_ATTRIBUTES = frozenset({"src", "srcset", "srcdoc", "poster", "data", "href", "xlink:href"})
_CSS_URL = re.compile(r"""url\(\s*("[^"]*|'[^']*|[^)]*)""")
_MAX_KEPT_CHARS = 300  # A longer address, such as a `data:` URL, is kept as its digest.


def pictures_in(tree: Document) -> list[str]:
    """Each distinct address, as it is written. A drawing within the page has its digest as a fragment."""
    elements = [*tree.iter_elements(_TAGS), *tree.select(_OTHER_HOLDERS)]
    return list(dict.fromkeys([address for element in elements for address in _shown_by(element) if address]))


def _shown_by(element: Element) -> Iterator[str]:
    if element.tag == "svg":
        yield "#" + digest(element.html)
    elif element.tag == "style":
        yield from _urls_in_css(element.text)
    else:
        is_media = element.tag in _MEDIA_TAGS
        for name in element.attrs:
            if name == "style":
                yield from _urls_in_css((element.attr(name) or "").strip())
            elif name.endswith("srcset"):
                yield from hrefs_in_srcset((element.attr(name) or "").strip())
            # Each script that loads pictures late has a `data-` attribute of its own.
            elif name.startswith("data-") or (is_media and name in _ADDRESS_ATTRIBUTES):
                yield (element.attr(name) or "").strip()


def _urls_in_css(css: str) -> list[str]:
    """Reading a page's styles token by token, as for assets, can take longer than parsing the page."""
    return [url.strip("\"' ") for url in _CSS_URL.findall(css)]


def comparable(pictures: list[str], url: str, base: str) -> list[str]:
    """The addresses in a form that the copies of a page share, even on another host."""
    addresses = Addresses(url, base)
    origin = origin_of(url)
    resolved = [each if each[0] == "#" else addresses.absolute(each) or each for each in pictures]
    local = [each.removeprefix(origin) for each in resolved]
    return [each if len(each) <= _MAX_KEPT_CHARS else digest(each) for each in local]

"""The JSON-LD of a page: its entities, and which of them stand for the page itself."""

import json
import re
from collections.abc import Iterable, Iterator
from html import unescape
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from crawlerd.plugins.urls.normalise import resolve

if TYPE_CHECKING:  # The daemon loads this module too, but only a worker should load turbohtml.
    from turbohtml import Element

Entity = dict[str, Any]
_MAX_ENTITIES = 1000
_MAX_LIST_DEPTH = 4
# Numbers stay as they are written, so that a price of 19.90 keeps its zero.
_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=str)
_START = re.compile(r"[\[{]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# The types of schema.org that describe a part of a page, or its site or its makers.
_BESIDE_THE_PAGE = frozenset(
    """Answer BreadcrumbList Comment Corporation ImageObject ItemList ListItem NewsMediaOrganization Organization
    Person SiteNavigationElement UserComments WebSite WPFooter WPHeader WPSideBar""".split()  # noqa: SIM905
)
_ARTICLE_ENDINGS = ("Article", "Posting", "Report", "Recipe", "Question")
# schema.org has hundreds of kinds of organisation and place, so what a page can be is the shorter list.
_PAGE_ENDINGS = (
    *_ARTICLE_ENDINGS,
    *(
        "Page",
        "Product",
        "ProductGroup",
        "Event",
        "Book",
        "Course",
        "Dataset",
        "HowTo",
        "Application",
        "Work",
        "Object",
    ),
)
_KEYS_OF_A_WORK = frozenset(
    {"headline", "author", "datePublished", "dateModified", "inLanguage", "offers", "mainEntityOfPage"}
)
_OFTEN_EMBEDDED = frozenset({"AudioObject", "Review", "VideoObject"})


class JsonLd:
    """The entities at the top of a page's scripts, in lists and in `@graph`. A broken script is skipped."""

    def __init__(self, scripts: Iterable["Element"]) -> None:
        self.entities: list[Entity] = []
        for script in scripts:
            media_type = (script.attr("type") or "").partition(";")[0].strip().lower()
            if media_type == "application/ld+json":
                self.entities += _entities_in(script.text)
        del self.entities[_MAX_ENTITIES:]
        # The fullest description of an entity wins over a mere mention.
        by_size = sorted(self.entities, key=len)
        self._by_id = {each["@id"]: each for each in by_size if isinstance(each.get("@id"), str)}

    def values(self, entity: Any, key: str) -> list[Any]:
        """An entity's values for a key, with each reference to another entity replaced by that entity."""
        if not isinstance(entity, dict):
            return []
        return [self._referred_to(value) for value in _items(entity.get(key))]

    def _referred_to(self, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("@id"), str):
            full = self._by_id.get(value["@id"], value)
            return full if len(full) > len(value) else value
        return value

    def not_elsewhere(self, urls: list[str]) -> list[Entity]:
        """The entities that name no other page as theirs. `urls` are the page's URL and its other names."""
        places = {_place(url, urls[0]) for url in urls}
        main = [value for each in self.entities for value in self.values(each, "mainEntity")]
        found = {}
        for entity in self.entities + main[:_MAX_ENTITIES]:
            if isinstance(entity, dict):
                named = {_place(url, urls[0]) for url in _urls_of(entity)}
                if not named or named & places:
                    found[id(entity)] = entity
        return list(found.values())

    def sole(self) -> list[Entity]:
        """The one entity that is not about the site, if there is just one. Its URL may be that of a variant."""
        things = [each for each in self.entities if not _types_of(each) & _BESIDE_THE_PAGE]
        return things if len(things) == 1 else []

    def of_the_page(self, urls: list[str]) -> list[Entity]:
        """The entities that describe the page itself, with an article ahead of the page that holds it."""
        own = [each for each in self.not_elsewhere(urls) if _may_be_page(each)]
        articles = [each for each in own if any(kind.endswith(_ARTICLE_ENDINGS) for kind in _types_of(each))]
        article_ids = set(map(id, articles))
        others = [each for each in own if id(each) not in article_ids]
        if len({text_in(each.get("headline") or each.get("name")) for each in articles}) > 1:
            # The page lists several articles. Only one that names the page as its own is more than a teaser.
            articles = [each for each in articles if _urls_of(each)]
        if len(own) > 1 or not (own and _urls_of(own[0])):
            others = [each for each in others if not _types_of(each) & _OFTEN_EMBEDDED]
        return articles + others


def text_in(value: Any) -> str:
    """A plain value as text. Sites often escape JSON-LD as if it were HTML."""
    if isinstance(value, dict):
        value = value.get("@value")
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str):
        return ""
    text = _SURROGATE.sub("\ufffd", value)
    return re.sub(r"&#?\w{1,32};", lambda reference: unescape(reference[0]), text)


def _entities_in(script: str) -> Iterator[Entity]:
    # Old templates wrap the JSON in a comment or in CDATA, and some end it with a semicolon.
    script = script.replace("<![CDATA[", "", 1)
    start = _START.search(script)
    try:
        data = _DECODER.raw_decode(script, start.start())[0] if start else None
    except (ValueError, RecursionError):
        return
    for top in _items(data):
        if isinstance(top, dict):
            members = _items(top.pop("@graph", None))
            if top.keys() - {"@context"}:
                yield top
            yield from (member for member in members if isinstance(member, dict))


def _items(value: Any, depth: int = 0) -> list[Any]:
    """JSON-LD may have a list wherever it may have a value."""
    if not isinstance(value, list):
        return [] if value is None else [value]
    if depth == _MAX_LIST_DEPTH:
        return []
    return [item for each in value for item in _items(each, depth + 1)]


def _types_of(entity: Entity) -> set[str]:
    return {text_in(kind).rpartition("/")[2].rpartition(":")[2] for kind in _items(entity.get("@type"))}


def _may_be_page(entity: Entity) -> bool:
    types = _types_of(entity)
    is_work = any(kind.endswith(_PAGE_ENDINGS) for kind in types) or not _KEYS_OF_A_WORK.isdisjoint(entity)
    return is_work and not types & _BESIDE_THE_PAGE


def _urls_of(entity: Entity) -> list[str]:
    """The URLs that an entity gives for its page. An `@id` may be any name, so it counts only as a web address."""
    urls = _items(entity.get("url"))
    for page in _items(entity.get("mainEntityOfPage")):
        urls.append(page.get("@id") or page.get("url") if isinstance(page, dict) else page)
    urls.append(entity.get("@id") if text_in(entity.get("@id")).startswith("http") else None)
    return [text for text in map(text_in, urls) if "/" in text]


def _place(url: str, base: str) -> str:
    """What two spellings of a page's URL have in common: the path and the query."""
    try:
        path, _, query = resolve(url, base).partition("://")[2].partition("/")[2].partition("?")
    except ValueError:
        return url
    return unquote(f"{path.rstrip('/')}?{query}").lower()


def page_urls(url: str, *other_names: str) -> list[str]:
    """What `JsonLd` takes as `urls`. A query that only tracks the visitor is not in the page's own name for itself."""
    return [url, url.partition("?")[0], *filter(None, other_names)]

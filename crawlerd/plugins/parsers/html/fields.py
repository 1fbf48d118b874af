"""The parse filter `fields`: the values that `[[sites]]` asks for, by CSS selector or JSON-LD path."""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from crawlerd.model.errors import UsageError
from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.html.addresses import Addresses
from crawlerd.plugins.parsers.html.content import check_selector
from crawlerd.plugins.parsers.html.json_ld import JsonLd, page_urls, text_in
from crawlerd.plugins.parsers.html.tags import UNSEEN

if TYPE_CHECKING:  # The daemon loads this module too, but only a worker should load turbohtml.
    from turbohtml import Document, Element

MAX_VALUES = 100
MAX_VALUE_CHARS = 10_000
MAX_FIELD_CHARS = 20_000
_MAX_MATCHES = 1000  # Those that are looked at, since some may be empty.
_JSON_LD = re.compile(r"json-?ld\s*:", re.I)
_KEY = re.compile(r"@?[\w:-]+")
_ATTRIBUTE = re.compile(r"(.*)@\s*([\w:.-]+)", re.S)
_URL_ATTRIBUTES = frozenset({"action", "cite", "data", "data-src", "formaction", "href", "poster", "src"})


class _Page:
    """One page, with what its fields have in common worked out once."""

    def __init__(self, content: Content, tree: "Document", parse: Parse) -> None:
        self.tree = tree
        self.urls = page_urls(content.url, parse.canonical)
        self.addresses = Addresses(content.url, parse.base)

    @cached_property
    def json_ld(self) -> JsonLd:
        return JsonLd(self.tree.iter_elements("script"))


@dataclass(frozen=True)
class _Selector:
    css: str
    attribute: str

    def texts(self, page: _Page) -> Iterator[str]:
        for element in page.tree.select(self.css)[:_MAX_MATCHES]:
            if not self.attribute:
                yield _text_of(element)
            elif self.attribute in _URL_ATTRIBUTES:
                yield page.addresses.absolute(element.attr(self.attribute) or "")
            else:
                yield element.attr(self.attribute) or ""


@dataclass(frozen=True)
class _Path:
    keys: tuple[str, ...]

    def texts(self, page: _Page) -> Iterable[str]:
        """The page's own entities are asked first, so that a related product does not add its price."""
        json_ld = page.json_ld
        for entities in (json_ld.of_the_page(page.urls), json_ld.not_elsewhere(page.urls), json_ld.sole()):
            values: list[Any] = entities
            for key in self.keys:
                found = (value for each in values for value in json_ld.values(each, key))
                values = list(islice(found, _MAX_MATCHES))
            if texts := list(filter(None, map(text_in, values))):
                return dict.fromkeys(texts)  # Sites often describe one thing in several scripts.
        return ()


class FieldsFilter:
    def __init__(self, context: Context) -> None:
        self._settings = context.settings
        # By a site's URL: each field's name, the name of its setting, and its rule.
        self._fields: dict[str, list[tuple[str, str, _Selector | _Path]]] = {}
        for number, site in enumerate(context.settings.sites):
            self._fields[site.url] = []
            for name, text in site.fields.items():
                setting = f"sites[{number}].fields.{name}"
                self._fields[site.url].append((name, setting, _rule(text.strip(), setting)))

    def filter(self, content: Content, tree: "Document", parse: Parse) -> None:
        site = self._settings.site_for(content.url)
        if site is None:
            return
        page = _Page(content, tree, parse)
        for name, setting, rule in self._fields[site.url]:
            if values := _bounded(rule.texts(page)):
                parse.fields[name] = values[0] if len(values) == 1 else values
            else:
                parse.unmatched.append(setting)


def _rule(text: str, setting: str) -> _Selector | _Path:
    if prefix := _JSON_LD.match(text):
        keys = tuple(text[prefix.end() :].strip().split("."))
        if not all(_KEY.fullmatch(key) and not key.isdigit() for key in keys):
            raise UsageError(f"{setting}: {text!r} is not a path of keys, like json-ld:offers.price")
        return _Path(keys)
    parts = _ATTRIBUTE.fullmatch(text)
    rule = _Selector(parts[1], parts[2].lower()) if parts else _Selector(text, "")
    check_selector(rule.css, setting)
    return rule


def _text_of(element: "Element") -> str:
    from crawlerd.plugins.parsers.html.text import take_text

    if element.tag == "meta":
        return element.attr("content") or ""
    return element.text if element.tag in UNSEEN else take_text(deepcopy(element))


def _bounded(texts: Iterable[str]) -> list[str]:
    values: list[str] = []
    room_chars = MAX_FIELD_CHARS
    for text in texts:
        if value := " ".join(text.split(None, MAX_VALUE_CHARS))[:MAX_VALUE_CHARS]:
            room_chars -= len(value)
            if room_chars < 0 or len(values) == MAX_VALUES:
                break
            values.append(value)
    return values

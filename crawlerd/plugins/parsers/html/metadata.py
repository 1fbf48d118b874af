"""The parse filter `metadata`: what a page declares about itself, in meta tags, JSON-LD and its byline."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from crawlerd.model.records import Content, Parse
from crawlerd.plugins.loading import Plugin
from crawlerd.plugins.parsers.dates import declared_time
from crawlerd.plugins.parsers.html.json_ld import JsonLd, page_urls, text_in
from crawlerd.plugins.parsers.language import language_tag

if TYPE_CHECKING:  # The daemon loads this module too, but only a worker should load turbohtml.
    from turbohtml import Document, Element

MAX_AUTHORS = 20
_MAX_MICRODATA = 100
# Where each fact is looked for, in order. A name is that of a meta tag, unless it has one of these prefixes.
_JSON_LD = "json-ld:"
_MICRODATA = "itemprop:"
_BYLINE = "byline:"
_LANGUAGE = ("content-language", "dc.language", "language", "og:locale", "json-ld:inLanguage")
_DESCRIPTION = (
    "description",
    "og:description",
    "dc.description",
    "twitter:description",
    "json-ld:description",
)
_AUTHOR = (
    "json-ld:author",
    "citation_author",
    "author",
    "article:author",
    "dc.creator",
    "json-ld:creator",
    "itemprop:author",
    "byline:author",
)
_PUBLISHED = (
    *("json-ld:datePublished", "article:published_time", "citation_publication_date", "citation_date"),
    *("dc.issued", "dc.date.issued", "dc.created", "dc.date.created", "dc.date", "itemprop:datepublished"),
    *("date", "pubdate", "json-ld:dateCreated", "json-ld:uploadDate", "byline:published"),
)
_MODIFIED = (
    *("json-ld:dateModified", "article:modified_time", "og:updated_time", "dc.modified", "dc.date.modified"),
    *("itemprop:datemodified", "last-modified", "byline:modified"),
)
# A date or an author within one of these is that of a comment or of another page.
_PARTS = "article, main, [role=main], body, aside, nav, li:not(header li, footer li), tr, [id*=comment], [class^=comment]"
# Elsewhere, a <time> is a date that the text speaks of.
_DATELINE = """header *, article footer *, h1 + time, h1 + * > time,
    [pubdate], [class*=date], [class*=date] > *, [class*=publish], [class*=meta] *"""
_MARKS = ("time[datetime]", "a[rel~=author]")
_TITLES = ("article h1", "main h1", "article:only-of-type h2", "h1")
_CHANGED = re.compile("updated|modified")
_DUBLIN_CORE = re.compile(r"^dc(?:terms)?[.:]")
_NOT_A_NAME = re.compile(r"https?:|www\.|/|\W*$")


class MetadataFilter(Plugin):
    def filter(self, content: Content, tree: "Document", parse: Parse) -> None:
        declared = _Declarations(tree, content.url, parse.canonical)
        parse.title = parse.title.strip() or _first(declared.texts(["og:title"]))
        parse.language = _first(map(language_tag, _languages(tree, declared)))
        parse.description = _first(declared.texts(_DESCRIPTION))
        parse.author = _first(map(_author_line, declared.groups(_AUTHOR)))
        parse.published_at = _first_time(declared.texts(_PUBLISHED))
        parse.modified_at = _first_time(declared.texts(_MODIFIED))


class _Declarations:
    """One page's meta tags, and the JSON-LD entities that describe it."""

    def __init__(self, tree: "Document", url: str, canonical: str) -> None:
        self._tree = tree
        self._tags: dict[str, list[Element]] = {}
        scripts = []
        for element in tree.iter_elements(("meta", "script", "time")):
            if element.tag == "script":
                scripts.append(element)
                continue
            for name in _names_of(element):
                self._tags.setdefault(name, []).append(element)
        self._json_ld = JsonLd(scripts)
        self._entities = []
        if self._json_ld.entities:
            self._entities = self._json_ld.of_the_page(page_urls(url, canonical, *self._meta("og:url")[:1]))

    def groups(self, sources: Iterable[str]) -> Iterator[list[str]]:
        """The values of one source after another. Each entity is a source of its own."""
        for source in sources:
            if source in self._tags:
                yield self._meta(source)
            elif source.startswith(_BYLINE):
                yield self._byline.get(source.removeprefix(_BYLINE), [])
            elif source.startswith(_JSON_LD):
                for entity in self._entities:
                    values = self._json_ld.values(entity, source.removeprefix(_JSON_LD))
                    yield [self._name_or_text(value) for value in values]

    def texts(self, sources: Iterable[str]) -> Iterator[str]:
        return (text.strip() for group in self.groups(sources) for text in group)

    @cached_property
    def _byline(self) -> dict[str, list[str]]:
        """The dates and authors that are marked up in the post that has the page's title."""
        marks = [mark for each in _MARKS for mark in self._tree.select(each)[:_MAX_MICRODATA]]
        titles = [title for selector in _TITLES for title in self._tree.select(selector)] if marks else []
        if not titles:
            return {}
        post = titles[0].closest(_PARTS)
        found: dict[str, list[str]] = {}
        for mark in marks:
            if mark.closest(_PARTS) != post:
                continue
            if mark.tag == "a":
                found.setdefault("author", []).append(mark.text)
            elif mark.matches(_DATELINE):
                names = mark.attr("class") or ""
                is_change = _CHANGED.search(names) and "publish" not in names
                found.setdefault("modified" if is_change else "published", []).append(
                    mark.attr("datetime") or ""
                )
        return found

    def _name_or_text(self, value: object) -> str:
        names = self._json_ld.values(value, "name")
        return text_in(names[0] if names else value)

    def _meta(self, name: str) -> list[str]:
        tags = self._tags.get(name, [])
        if name.startswith(_MICRODATA):
            tags = [tag for tag in tags[:_MAX_MICRODATA] if not _is_of_a_part(tag)]
            if len(tags) > 1:  # The page lists several things, and none is known to be its own.
                return []
        return [tag.attr("content") or tag.attr("datetime") or "" for tag in tags]


def _names_of(meta: "Element") -> Iterator[str]:
    for attribute in ("name", "property", "http-equiv"):
        if name := meta.attr(attribute):
            name = name.strip().lower()
            yield _DUBLIN_CORE.sub("dc.", name) if name.startswith("dc") else name
    if name := meta.attr("itemprop"):
        yield _MICRODATA + name.lower()


def _is_of_a_part(meta: "Element") -> bool:
    """Whether microdata belongs to something on the page, such as a comment or a teaser."""
    parts = "aside, [itemtype$=Comment], [itemtype$=Answer], [itemtype$=Review], [itemtype$=Object], [itemtype$=ListItem]"
    return meta.closest(parts) is not None


def _languages(tree: "Document", declared: _Declarations) -> Iterator[str]:
    if root := tree.root:
        yield root.attr("lang") or root.attr("xml:lang") or ""
    yield from declared.texts(_LANGUAGE)


def _author_line(names: list[str]) -> str:
    """Some sites give the address of a profile in place of a name."""
    tidy = (" ".join(name.split()).strip(", ").removeprefix("By ") for name in names[:MAX_AUTHORS])
    return ", ".join(dict.fromkeys(name for name in tidy if not _NOT_A_NAME.match(name)))


def _first(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")


def _first_time(texts: Iterable[str]) -> float:
    return next(filter(None, map(declared_time, texts)), 0.0)

"""The assets that a page names: the styles, scripts, images and fonts that a browser loads to show it."""

import re
from collections.abc import Iterator

import msgspec
from turbohtml import Document, Element

from crawlerd.model.records import Content
from crawlerd.plugins.parsers.assets import MAX_GUESSES, guesses_in, hrefs_in_css, imports_in
from crawlerd.plugins.parsers.html.links import embeds_document
from crawlerd.plugins.parsers.html.tree import parse_tree

# By tag, the attributes that hold one URL. Scripts that load images late keep theirs in `data-src`.
_URL_ATTRIBUTES = {
    "img": ("src", "data-src"),
    "script": ("src", "href", "xlink:href"),
    "video": ("poster",),
    "track": ("src",),
    **dict.fromkeys(("image", "use", "feImage"), ("href", "xlink:href")),
    **dict.fromkeys(("body", "table", "tr", "td", "th"), ("background",)),
}
_SRCSET_ATTRIBUTES = {
    "img": ("srcset", "data-srcset"),
    "source": ("srcset", "data-srcset"),
    "link": ("imagesrcset",),
}
_LOADED_RELATIONS = frozenset(
    {"stylesheet", "preload", "modulepreload", "manifest", "icon", "mask-icon"}
    | {"apple-touch-icon", "apple-touch-icon-precomposed"}
)
# A candidate's URL may hold commas. Unless it ends with one, its descriptors follow (HTML, section 4.8.4.3.10).
_CANDIDATE = re.compile(r"[\s,]*+(\S++)(?:(?<!,)[^,]*+)?", re.A)
_TEMPLATE = re.compile(rb"<template", re.I)
_PLACEHOLDER = re.compile(r"\{\{|\$\{|\[\[|<%")


class _ImportMap(msgspec.Struct):
    imports: dict[str, str] = {}
    scopes: dict[str, dict[str, str]] = {}


def assets_of_page(content: Content, tree: Document) -> tuple[list[str], list[str]]:
    """As `assets_in`, and also those in the page's templates, which `tree` lacks."""
    if not _TEMPLATE.search(content.body):
        return assets_in(tree)
    hrefs, guesses = assets_in(parse_tree(content, templates=True))
    return [href for href in hrefs if not _PLACEHOLDER.search(href)], guesses


def assets_in(tree: Document) -> tuple[list[str], list[str]]:
    """The hrefs of the assets, and those that are guessed from the page's own scripts."""
    hrefs: list[str] = []
    guesses: list[str] = []
    for element in tree.iter_elements():
        hrefs += _named_by(element)
        if (
            element.tag == "script"
            and len(guesses) < MAX_GUESSES
            and _type_of(element) != "application/ld+json"
        ):
            guesses += guesses_in(element.text)
    return hrefs, guesses[:MAX_GUESSES]


def _named_by(element: Element) -> Iterator[str]:
    tag = element.tag
    for name in _URL_ATTRIBUTES.get(tag, ()):
        yield element.attr(name) or ""
    for name in _SRCSET_ATTRIBUTES.get(tag, ()):
        yield from hrefs_in_srcset(element.attr(name) or "")
    if style := element.attr("style"):
        yield from hrefs_in_css(style)
    match tag:
        case "link" if not _LOADED_RELATIONS.isdisjoint((element.attr("rel") or "").lower().split()):
            yield element.attr("href") or ""
        case "style":
            yield from hrefs_in_css(element.text)
        case "script" if _type_of(element) == "module":
            yield from imports_in(element.text)
        case "script" if _type_of(element) == "importmap":
            yield from _mapped_modules(element.text)
        case "input" if _type_of(element) == "image":
            yield element.attr("src") or ""
        case "embed" | "object":
            source = element.attr("data" if tag == "object" else "src") or ""
            if not embeds_document(element, source):  # A document is a link.
                yield source


def hrefs_in_srcset(srcset: str) -> list[str]:
    return [found[1].rstrip(",") for found in _CANDIDATE.finditer(srcset.rstrip(", \t\n\r\f"))]


def _type_of(element: Element) -> str:
    return (element.attr("type") or "").strip().lower()


def _mapped_modules(text: str) -> list[str]:
    try:
        mapping = msgspec.json.decode(text, type=_ImportMap)
    except (msgspec.MsgspecError, RecursionError):
        return []
    tables = [mapping.imports, *mapping.scopes.values()]
    return [href for table in tables for href in table.values() if not href.endswith("/")]

"""What an element's tag, role and names say of its purpose. Furniture is what a site repeats around its content."""

import re
from enum import Enum, auto
from functools import lru_cache

from turbohtml import Element


class Purpose(Enum):
    CONTENT = auto()
    FURNITURE = auto()
    # A name is weaker evidence than a tag: "page-sidebar" may be a sidebar, or a page that has one.
    LIKELY_FURNITURE = auto()
    COMMENTS = auto()
    HEADER = auto()  # Of the site, or of the content: its place tells which.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TAGS = _words("nav aside footer dialog search select button textarea svg")
_LIKELY_TAGS = _words("noscript figcaption")
_ROLES = _words("navigation banner contentinfo complementary search dialog alertdialog menu menubar toolbar")
_CONTENT_ROLES = _words("main note tab tabpanel doc-footnote doc-endnotes")
_NAMES = _words(
    """nav navbar navigation navheader menu menubar toolbar topbar sidebar breadcrumb breadcrumbs crumbs
    pager pagination skip jump prev previous next masthead copyright lastmod noprint linenos linenumbers
    share sharing social related recommended recommendations popular trending
    newsletter subscribe subscription signup login cookie cookies consent modal popup overlay
    ad ads advert advertisement sponsored promo byline author bio meta tags caption credit
    cta sr gallery slideshow timestamp"""
)
_NAME_ENDINGS = ("footer", "menu", "nav")
_COMMENT_NAMES = _words("comment comments commentlist")
_NOTE_NAMES = _words("note footnote footnotes admonition callout topic tip warning")
# These describe a state or a subject, as "has-sidebar" and "tag-social" do, or are a style written as a class.
_NOT_A_NAME = re.compile(r"(?:has|with|without|no|not|is|tag|category)[-_]|.*[\[:]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_MAX_NAMES_CHARS = 300
_MAX_ID_WORDS = 2


def purpose_of(element: Element, tag: str) -> Purpose:
    if role := element.attr("role"):
        if role in _ROLES:
            return Purpose.FURNITURE
        if role in _CONTENT_ROLES:
            return Purpose.CONTENT
    classes = element.attr("class") or ""
    if tag in _TAGS:
        is_note = tag == "aside" and bool(_NOTE_NAMES & _words_in(classes) or element.find("pre"))
        opens_section = tag == "button" and element.attr("aria-controls") is not None
        return Purpose.CONTENT if is_note or opens_section else Purpose.FURNITURE
    if tag == "a" and element.attr("rel") in ("prev", "next"):
        return Purpose.FURNITURE
    if tag in _LIKELY_TAGS:
        return Purpose.LIKELY_FURNITURE
    return _purpose_by_names(tag, classes[:_MAX_NAMES_CHARS], (element.attr("id") or "")[:_MAX_NAMES_CHARS])


def is_edit_link(element: Element) -> bool:
    return any(word.startswith("edit") for word in _words_in(element.attr("class") or ""))


@lru_cache(maxsize=4096)
def _purpose_by_names(tag: str, classes: str, identifier: str) -> Purpose:
    names = classes.split()
    # A section's id, or a long one, is often made from a heading, and so may have any word.
    is_section = tag == "section" or "sect" in classes
    if identifier and not is_section and len(_WORD.findall(identifier)) <= _MAX_ID_WORDS:
        names.append(identifier)
    purposes = list(map(_purpose_by_name, names))
    if Purpose.LIKELY_FURNITURE in purposes:
        return Purpose.LIKELY_FURNITURE
    if tag == "header" or identifier == "header":
        return Purpose.HEADER
    return Purpose.COMMENTS if Purpose.COMMENTS in purposes else Purpose.CONTENT


@lru_cache(maxsize=16384)
def _purpose_by_name(name: str) -> Purpose:
    if _NOT_A_NAME.match(name):
        return Purpose.CONTENT
    purpose = Purpose.CONTENT
    for word in map(str.lower, _WORD.findall(name)):
        if word in _NAMES or word.endswith(_NAME_ENDINGS):
            return Purpose.LIKELY_FURNITURE
        if word in _COMMENT_NAMES:
            purpose = Purpose.COMMENTS
    return purpose


def _words_in(names: str) -> set[str]:
    kept = [name for name in names.split() if not _NOT_A_NAME.match(name)]
    return {word.lower() for word in _WORD.findall(" ".join(kept))}

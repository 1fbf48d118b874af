"""What an element's tag, role and names say of its purpose. Furniture is what a site repeats around its content."""

import re
from enum import Enum, auto
from functools import lru_cache
from itertools import islice

from turbohtml import Element

from crawlerd.plugins.parsers.html.tags import HEADINGS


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
_CONTENT_ROLES = _words("main note tab tablist tabpanel doc-footnote doc-endnotes")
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
_SECTION_NAME = re.compile(r"accordion|collapsible|faq|\bpane\b")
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
        opens_section = tag == "button" and _opens_section(element, classes)
        return Purpose.CONTENT if is_note or opens_section else Purpose.FURNITURE
    if tag == "a" and element.attr("rel") in ("prev", "next"):
        return Purpose.FURNITURE
    if tag in _LIKELY_TAGS:
        return Purpose.LIKELY_FURNITURE
    classes = classes[:_MAX_NAMES_CHARS]
    identifier = (element.attr("id") or "")[:_MAX_NAMES_CHARS]
    purpose = _purpose_by_names(tag, classes, identifier)
    if identifier and purpose is Purpose.LIKELY_FURNITURE and _is_named_after_heading(element, identifier):
        return _purpose_by_names(tag, classes, "")
    return purpose


def _is_named_after_heading(element: Element, identifier: str) -> bool:
    """Whether this is a section about a subject such as "Login": a heading like its id, then a paragraph or code."""
    parts = list(islice((child for child in element if type(child) is Element), 2))
    if len(parts) < 2 or parts[0].tag not in HEADINGS or parts[1].tag not in ("p", "pre"):
        return False
    has_same_words = _words_in(parts[0].text[:_MAX_NAMES_CHARS]) == _words_in(identifier)
    return has_same_words and element.find(["form", "input"]) is None


def _opens_section(button: Element, classes: str) -> bool:
    """Such a button holds the section's title, such as the question in a list of answers."""
    if button.attr("aria-controls") is not None or _SECTION_NAME.search(classes):
        return True
    return isinstance(button.parent, Element) and button.parent.tag in HEADINGS


def is_edit_link(element: Element) -> bool:
    return any(word.startswith("edit") for word in _words_in(element.attr("class") or ""))


@lru_cache(maxsize=4096)
def _purpose_by_names(tag: str, classes: str, identifier: str) -> Purpose:
    names = classes.split()
    # A section's id, or a long one, is often made from a heading, and so may have any word.
    is_section = tag == "section" or "sect" in classes
    if identifier and not is_section and len(_WORD.findall(identifier)) <= _MAX_ID_WORDS:
        is_pane = _SECTION_NAME.search(classes) is not None  # Its id is made from its label.
        if not is_pane:
            names.append(identifier)
    purposes = list(map(_purpose_by_name, names))
    if Purpose.LIKELY_FURNITURE in purposes:
        return Purpose.LIKELY_FURNITURE
    if tag == "header" or identifier == "header":
        return Purpose.HEADER
    if Purpose.COMMENTS in purposes and tag != "span":  # A <span> of that name is a comment in code.
        return Purpose.COMMENTS
    return Purpose.CONTENT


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

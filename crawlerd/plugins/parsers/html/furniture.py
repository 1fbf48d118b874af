"""What an element's tag, role and names say of its purpose. Furniture is what a site repeats around its content."""

import re
from functools import lru_cache

from turbohtml import Element

from crawlerd.plugins.parsers.html.tags import HEADINGS

_LANDMARK_TAGS = frozenset({"nav", "footer", "dialog", "search"})
_LANDMARK_ROLES = frozenset(
    {
        "navigation",
        "banner",
        "contentinfo",
        "complementary",
        "search",
        "dialog",
        "alertdialog",
        "menu",
        "toolbar",
    }
)
_CONTROLS = frozenset({"select", "textarea", "svg", "button", "label"})


class _Names:
    """Words of a class or an id. A word may have any start before one of the `endings`."""

    def __init__(self, words: str, endings: str) -> None:
        self._word = re.compile(rf"{words}|\w*(?:{endings})")
        self._anywhere = re.compile(f"{words}|{endings}")
        self._are_in = lru_cache(maxsize=8192)(self._search)

    def are_in(self, names: str | None) -> bool:
        return self._are_in(names[:_MAX_NAMES_CHARS]) if names else False

    def _search(self, names: str) -> bool:
        # Splitting into words is slow, and one search rules out most names.
        return bool(self._anywhere.search(names.lower())) and any(map(self._word.fullmatch, words_in(names)))


# These are the names that pages without landmarks use in their place.
_LANDMARK_NAMES = _Names(
    "breadcrumbs?|consent|masthead|modal|pager|pagination", endings="nav|navbar|navigation|sidebar|footer"
)
# These name what such pages put in and around a long article.
_EXTRA_NAMES = _Names(
    "ads?|advert|advertisement|author|byline|credit|date|dateline|latest|meta|newsletter|print|promo"
    "|recent|related|share|sharing|slideshow|social|tags|timestamp",
    endings="gallery",
)
# These describe a state or a subject, as "has-sidebar" does, or are a style written as a class.
_NOT_A_NAME = re.compile(r"(?:has|with|without|no|not|is|tag|category)[-_]|.*[\[:]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_MAX_NAMES_CHARS = 300


def is_furniture(element: Element, tag: str) -> bool:
    """Whether this is a landmark other than the content, or a control of a form."""
    if role := element.attr("role"):
        if role in _LANDMARK_ROLES:
            return True
        if role.startswith("tab"):
            return False
    if tag in _CONTROLS:
        return not _labels_text(element, tag)
    if element.attr("itemtype") and "display:none" in (element.attr("style") or "").replace(" ", ""):
        return True  # This is a copy of the content for machines.
    if element.attr("itemprop") and element.closest("span.hidden, span[hidden]") is not None:
        return True  # So is this. A hidden block may be a tab's panel, but a hidden <span> is none.
    if tag == "td":  # A cell may hold the numbers of the lines of code beside it.
        return "lineno" in (element.attr("class") or "")
    if tag == "footer":  # In a quotation or a figure, a footer names the source.
        return element.closest("blockquote, figure") is None
    return tag in _LANDMARK_TAGS


def _labels_text(control: Element, tag: str) -> bool:
    """Whether a control opens a section, and so holds its title, such as the question in a list of answers."""
    if tag != "button" and tag != "label":
        return False
    if (
        control.attr("aria-controls")
        or control.attr("aria-expanded")
        or control.closest("h2, h3, h4, h5, h6, dt")
    ):
        return True
    if control.text.rstrip().endswith(("?", "？")):
        return True
    following = next((node for node in control.next_siblings if type(node) is Element), None)
    return following is not None and following.tag in ("div", "p", "section") and bool(following.text.strip())


def is_named_as_landmark(element: Element) -> bool:
    if _LANDMARK_NAMES.are_in(element.attr("class")):
        return True
    if not _LANDMARK_NAMES.are_in(element.attr("id")):
        return False
    # A section about "Pagination" takes its id from its heading, and a tab's panel from its label.
    first = next((node for node in element if type(node) is Element), None)
    if first is not None and first.tag in HEADINGS:
        return words_in(first.text) != words_in(element.attr("id") or "")
    return "tab" not in words_in(element.attr("class") or "")


def is_named_as_extra(element: Element) -> bool:
    return _EXTRA_NAMES.are_in(element.attr("class"))


def kind_of(element: Element) -> list[str]:
    """What like blocks share: the tag and the first class. Further classes often tell of a state, such as "odd"."""
    return [element.tag, *(element.attr("class") or "").split(None, 1)[:1]]


def words_in(names: str) -> frozenset[str]:
    """The words in a class or an id, such as "page" and "footer" in "pageFooter"."""
    kept = [name for name in names[:_MAX_NAMES_CHARS].split() if not _NOT_A_NAME.match(name)]
    return frozenset(word.lower() for word in _WORD.findall(" ".join(kept)))

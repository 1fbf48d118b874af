"""A page as nested blocks, each with the amount and kind of its text. One pass measures them all."""

import re
import weakref
from collections.abc import Iterator

from turbohtml import Element, Text

from crawlerd.plugins.parsers.html.furniture import Purpose, purpose_of
from crawlerd.plugins.parsers.html.tags import HEADINGS

PROSE_CHARS = 40  # A run of text is prose if it has this length outside its links.
_TEASER_CHARS = 400  # An item with a link and less prose than this only advertises another page.
_TEASER_LINK_CHARS = 20
_INLINE = frozenset("a abbr b br cite code em font i img kbd small span strong sub sup time tt u var".split())  # noqa: SIM905
# These are measured whole. Nothing within them is judged.
_WHOLE = HEADINGS | {"p", "pre", "a", "code"}
_FURNITURE_TAGS = ("h1", "nav", "footer", "form", "button", "svg", "article", "figcaption")
_NEVER_FURNITURE = HEADINGS | {"pre", "dt", "dd"}
_FIRST_TEXT = (*HEADINGS, "p", "li", "img")
_LISTS = frozenset({"ul", "ol", "dl"})
_ITEMS = frozenset({"li", "article"})
_CONTENT = Purpose.CONTENT  # Reading a member of an Enum is slow, and this one is read for each element.
_WORD_CHARACTER = re.compile(r"\w")


class Block:
    """An element, and the characters in it. The counts leave out the blocks within it that are not content."""

    __slots__ = (
        "__weakref__",
        "children",
        "element",
        "has_data",
        "has_title",
        "is_section",
        "linked",
        "loose",
        "parent",
        "plain",
        "prose",
        "purpose",
        "tag",
    )

    def __init__(self, element: Element, tag: str, purpose: Purpose, parent: "Block | None") -> None:
        self.element = element
        self.tag = tag
        self.purpose = purpose
        # A cycle would keep the page's whole tree in memory until the garbage collector next runs.
        self.parent = None if parent is None else weakref.ref(parent)
        self.children: list[Block] = []
        self.linked = 0  # Characters within links.
        self.plain = 0  # All other characters.
        self.prose = 0  # The plain characters that are in long runs.
        self.loose = 0  # The plain characters that are in no child.
        self.is_section = False  # It opens with a heading, and was measured whole.
        self.has_title = tag == "h1"
        self.has_data = tag == "pre"  # Code, or a table with headers.

    def content(self) -> list["Block"]:
        return [child for child in self.children if child.purpose is _CONTENT]

    def add(self, part: "Block") -> None:
        self.linked += part.linked
        self.plain += part.plain
        self.prose += part.prose
        self.has_title |= part.has_title
        self.has_data |= part.has_data

    def lineage(self) -> Iterator["Block"]:
        """This block, and then each that holds it."""
        block: Block | None = self
        while block is not None:
            yield block
            block = None if block.parent is None else block.parent()


class Survey:
    """Owns the blocks of one element. Only the thread that made it may call it."""

    def __init__(self, element: Element) -> None:
        # The blocks that are not content. What they hold is measured only on request.
        self.set_aside: list[Block] = []
        self.comments_are_content = False
        self._has_one_title = len(element.find_all("h1", limit=2)) == 1
        self.root = Block(element, element.tag, _CONTENT, None)
        self.measure(self.root)

    def restore(self, block: Block) -> None:
        """Make a measured block content after all, and with it the blocks that hold it."""
        restored: list[Block] = []
        for holder in block.lineage():
            if restored:
                holder.add(restored[-1])
            if holder.purpose is not _CONTENT:
                holder.purpose = _CONTENT
                restored.append(holder)

    def measure(self, block: Block) -> None:
        """The tree is at most 512 deep, so Python's stack has room for one call at each level."""
        if block.tag in _WHOLE:
            _measure_whole(block)
            return
        elements = []
        loose = 0
        for node in block.element:
            if type(node) is Element:
                elements.append(node)
            elif type(node) is Text and (data := node.data.strip()) and _WORD_CHARACTER.search(data):
                loose += len(data)
        is_sentence = loose > 0
        for element in elements:
            tag = element.tag
            if is_sentence and tag in _INLINE:
                if tag == "a":
                    block.linked += chars_in(element)
                    continue
                if tag != "font" and tag != "span":  # Those two often hold whole parts of a page.
                    loose += chars_in(element)
                    continue
                purpose = _CONTENT
            elif tag != "img" and not len(element):
                continue
            else:
                purpose = self._purpose(element, tag)
            child = Block(element, tag, purpose, block)
            block.children.append(child)
            if purpose is not _CONTENT:
                self.set_aside.append(child)
                continue
            if tag in _WHOLE or (tag == "ul" and element.attr("role") == "tablist"):
                _measure_whole(child)
            elif next(element.stripped_strings, None) is None:
                continue
            elif tag in _LISTS and _is_plain_list(element, tag):
                _measure_run(child)
            elif element is not elements[-1] and _is_plain_section(element, tag):
                _measure_run(child)
                child.is_section = True
            elif tag == "table" and _is_data_table(element):
                child.plain = child.prose = chars_in(element)
                child.has_data = True
            else:
                self.measure(child)
            block.add(child)
        block.loose = loose
        block.plain += loose
        if loose >= PROSE_CHARS:
            block.prose += loose
        if block.tag in _ITEMS and block.linked > _TEASER_LINK_CHARS and block.prose < _TEASER_CHARS:
            block.prose = 0

    def _purpose(self, element: Element, tag: str) -> Purpose:
        if tag in _NEVER_FURNITURE:
            return _CONTENT
        purpose = purpose_of(element, tag)
        if purpose is _CONTENT:
            return purpose
        if purpose is Purpose.FURNITURE and element.find(["h1", "article"]):  # Its end tag may be missing.
            return Purpose.LIKELY_FURNITURE
        if purpose is Purpose.HEADER:
            is_of_a_part = element.closest("article, main, section, [role=main]") is not None
            if is_of_a_part or (self._has_one_title and element.find("h1")):
                return _CONTENT
            return Purpose.LIKELY_FURNITURE
        if purpose is Purpose.COMMENTS and self.comments_are_content:
            return _CONTENT
        return purpose


def _measure_whole(block: Block) -> None:
    element = block.element
    chars = chars_in(element)
    if block.tag == "a":
        block.has_title = element.find("h1") is not None
        block.linked = chars if element.attr("href") else 0
    elif block.tag != "pre":
        for link in element.iter_elements("a"):
            if block.linked < chars and (link.attr("href") or "#")[0] != "#":
                block.linked += chars_in(link)
    block.plain = max(0, chars - block.linked)
    if block.tag == "pre" or (block.plain >= PROSE_CHARS and block.tag not in HEADINGS):
        block.prose = block.plain


def _measure_run(block: Block) -> None:
    """Measure a list or a section in turbohtml, which is many times faster than a visit to each of its parts."""
    element = block.element
    chars = chars_in(element)
    links = element.select('a[href]:not([href^="#"], a a)')
    block.linked = min(chars, _count("".join([link.text for link in links])))
    block.plain = chars - block.linked
    links_are_headlines = len(links) > 1 and block.linked > _TEASER_LINK_CHARS * len(links)
    is_teasers = block.tag == "ul" and links_are_headlines and block.plain < _TEASER_CHARS * len(links)
    if block.plain >= max(PROSE_CHARS, block.linked) and not is_teasers:
        block.prose = block.plain
    block.has_data = element.find(["pre", "th"]) is not None


def _is_plain_list(element: Element, tag: str) -> bool:
    """A list whose items are text, and not cards or comments."""
    return tag == "dl" or element.select_one("div[class], li[id], h1, article, figure") is None


def _is_plain_section(element: Element, tag: str) -> bool:
    """A section of a document: it starts with a heading and has no sign of furniture."""
    if tag != "section" and "sect" not in (element.attr("class") or ""):
        return False
    first = next(element.iter_elements(_FIRST_TEXT), None)
    if first is None or first.tag not in HEADINGS:
        return False
    return next(element.iter_elements(_FURNITURE_TAGS), None) is None


def _is_data_table(table: Element) -> bool:
    return table.find("table") is None and table.find("th") is not None


def chars_in(element: Element) -> int:
    return _count(element.text.strip())


def _count(text: str) -> int:
    """The markup's indentation is not text."""
    if "  " in text or "\t" in text:
        return len(text) - 2 * text.count("  ") - text.count("\t")
    return len(text)

"""A page as nested blocks, each with the amount and kind of its text. One pass measures them all."""

import re

from turbohtml import Element, Text

from crawlerd.plugins.parsers.html.furniture import is_furniture, is_named_as_landmark
from crawlerd.plugins.parsers.html.tags import HEADINGS

PROSE_CHARS = 40  # A run of text is prose if it has this length outside its links.
_TEASER_CHARS = 400  # A link to another page may come with this much text about that page.
_HEADLINE_CHARS = 20
_FORM_CHARS = 400  # A form has less prose than this. Some frameworks wrap the whole page in <form>.
_DOUBT = 4  # The prose in a block that looks like a landmark counts this many times less.
_INLINE = frozenset("a abbr b br cite code em font i img kbd small span strong sub sup time tt u var".split())  # noqa: SIM905
# These are measured whole. Nothing within them is judged.
_WHOLE = HEADINGS | {"p", "pre", "a", "code"}
_NOT_IN_PLAIN_SECTION = ("h1", "nav", "footer", "form", "button", "svg", "article")
_FIRST_TEXT = (*HEADINGS, "p", "li", "img")
_LISTS = frozenset({"ul", "ol", "dl"})
_SUBHEADING = "h2, h3, h4, h5"
_LINKED_HEADING = f":is({_SUBHEADING}) a[href]:not([href*='#']), a :is({_SUBHEADING})"
_WORD_CHARACTER = re.compile(r"\w")


class Block:
    """An element, and the characters in it. Landmarks and forms are not measured."""

    __slots__ = (
        "children", "element", "has_data", "has_sentence", "has_title", "is_doubtful", "is_section", "is_whole",
        "linked", "loose", "plain", "prose", "tag",
    )  # fmt: skip

    def __init__(self, element: Element, tag: str) -> None:
        self.element = element
        self.tag = tag
        self.children: list[Block] = []  # Those with text.
        self.linked = 0  # Characters within links and teasers, and a few for each piece of furniture.
        self.plain = 0  # All other characters.
        self.prose = 0  # The plain characters that are in long runs.
        self.loose = 0  # The plain characters that are in no child.
        self.is_whole = True  # It was measured whole, and so has no children.
        self.is_section = False  # It is whole, and opens with a heading.
        self.is_doubtful = False  # It looks like a landmark, but may hold content.
        self.has_title = tag == "h1"
        self.has_data = tag == "pre"  # Code, definitions, or a table with headers.
        self.has_sentence = False

    def add(self, part: "Block") -> None:
        self.children.append(part)
        self.linked += part.linked // _DOUBT if part.is_doubtful else part.linked
        self.plain += part.plain
        self.prose += part.prose
        self.has_title |= part.has_title
        self.has_data |= part.has_data
        self.has_sentence |= part.has_sentence and not part.is_doubtful


class Survey:
    """Owns the blocks of one element. Only the thread that made it may call it."""

    def __init__(self, element: Element, trusts_names: bool) -> None:
        self._trusts_names = trusts_names
        self.furniture: list[Element] = []  # Landmarks and forms.
        self.root = Block(element, element.tag)
        self._measure(self.root)

    def _measure(self, block: Block) -> None:
        """The tree is at most 512 deep, so Python's stack has room for one call at each level."""
        block.is_whole = False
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
            if not len(element):
                continue
            child = Block(element, tag)
            if tag in _WHOLE:
                _measure_whole(child)
            elif (is_landmark := is_furniture(element, tag)) and element.find(["h1", "main"]) is None:
                self.furniture.append(element)
                block.linked += min(PROSE_CHARS, chars_in(element))  # So a heading above a menu goes with it.
                continue
            elif next(element.stripped_strings, None) is None:
                continue
            elif not _measure_at_once(child, is_last=element is elements[-1] and block.tag != "li"):
                self._measure(child)
                # A landmark that holds a title may only lack its end tag.
                child.is_doubtful = is_landmark or tag == "noscript"
            if tag == "form" and _is_only_form(child):
                self.furniture.append(element)
                continue
            if self._trusts_names and not is_sentence:
                child.is_doubtful |= self._looks_like_landmark(child)
            if child.has_title and child.prose > _FORM_CHARS and not is_furniture(element, tag):
                child.is_doubtful = False
            if child.is_doubtful:
                child.prose //= _DOUBT
            if child.plain or child.linked:
                block.add(child)
        block.loose = loose
        block.plain += loose
        if loose and not block.has_sentence:
            block.has_sentence = _has_sentence(block.element.text.strip())
        if loose >= PROSE_CHARS:
            block.prose += loose
        if block.linked > _HEADLINE_CHARS and 0 < block.plain < _TEASER_CHARS and _is_teaser(block):
            block.linked += block.plain
            block.plain = block.prose = 0
            block.has_sentence = False

    def _looks_like_landmark(self, block: Block) -> bool:
        element = block.element
        if block.tag == "aside":  # Beside the title or paragraphs, it is a note.
            return not element.matches("h1 ~ *, p ~ *, article *, :has(+ p)") or is_named_as_landmark(element)
        if block.tag == "header" or element.attr("id") == "header":
            has_only_title = block.has_title and len(self.root.element.find_all("h1", limit=2)) == 1
            return not has_only_title and element.closest("article, section") is None
        return is_named_as_landmark(element) and element.select_one("[role=tab]") is None


def _is_only_form(form: Block) -> bool:
    """A form may also hold content, such as a table of results. Then its controls are a small part of its text."""
    if form.has_title:
        return False
    if form.prose < _FORM_CHARS and not form.has_data:
        return True
    return 2 * sum(map(chars_in, form.element.select("select, label"))) > chars_in(form.element)


def _is_teaser(block: Block) -> bool:
    """Whether a short block is about another page: it is an item with a link, or its heading is a link."""
    if block.has_title or block.has_data:
        return False
    if block.tag == "li" or block.tag == "article":
        first = block
        while first.children and not first.loose:
            first = first.children[0]
        if first.linked > max(_HEADLINE_CHARS, first.plain):
            return True
    if not (block.element.select_one(_SUBHEADING) or block.element.closest(_SUBHEADING)):
        return False  # The next search is much slower.
    headline = block.element.select_one(_LINKED_HEADING)
    return headline is not None and chars_in(headline) > _HEADLINE_CHARS


def _measure_whole(block: Block) -> None:
    element = block.element
    text = element.text.strip()
    chars = _count(text)
    if block.tag == "a":
        block.has_title = element.find("h1") is not None
        block.linked = chars if element.attr("href") else 0
    elif block.tag != "pre":
        for link in element.iter_elements("a"):
            if block.linked < chars and (link.attr("href") or "#")[0] != "#":
                block.linked += chars_in(link)
    block.plain = max(0, chars - block.linked)
    block.has_sentence = block.plain > 1 and _has_sentence(text)
    if block.tag == "pre" or (block.plain >= PROSE_CHARS and block.tag not in HEADINGS):
        block.prose = block.plain


def _measure_at_once(block: Block, is_last: bool) -> bool:
    """Measure a plain table, list or section in turbohtml, which is many times faster than a visit to each part.

    Returns False for any other block.
    """
    element = block.element
    if block.tag == "table" and element.find("table") is None and element.find("th") is not None:
        block.plain = block.prose = chars_in(element)
        block.has_data = True
        return True
    if not (block.tag in _LISTS and _is_plain_list(element, block.tag)):
        block.is_section = not is_last and _is_plain_section(element, block.tag)
        if not block.is_section:
            return False
    text = element.text.strip()
    chars = _count(text)
    links = element.select('a[href]:not([href^="#"], a a)')
    block.linked = min(chars, _count("".join([link.text for link in links])))
    block.plain = chars - block.linked
    if block.plain >= max(PROSE_CHARS, block.linked):
        block.prose = block.plain
    block.has_data = element.find(["pre", "th", "dd"]) is not None
    block.has_sentence = block.plain > block.linked and _has_sentence(text)
    return True


def _is_plain_list(element: Element, tag: str) -> bool:
    """A list whose items are text, and not cards."""
    return tag == "dl" or element.select_one("div[class], h1, h2, h3, h4, article, figure") is None


def _is_plain_section(element: Element, tag: str) -> bool:
    """A section of a document: it starts with a heading and has no sign of furniture."""
    if tag != "section" and "sect" not in (element.attr("class") or ""):
        return False
    first = next(element.iter_elements(_FIRST_TEXT), None)
    if first is None or first.tag not in HEADINGS:
        return False
    return next(element.iter_elements(_NOT_IN_PLAIN_SECTION), None) is None


def _has_sentence(text: str) -> bool:
    return text.endswith((".", "!", "?", "。")) or ". " in text


def chars_in(element: Element) -> int:
    return _count(element.text.strip())


def _count(text: str) -> int:
    """The markup's indentation is not text."""
    tabs = text.count("\t") if "\t" in text else 0  # Searching is many times faster than counting.
    return len(text) - 2 * text.count("  ") - tabs

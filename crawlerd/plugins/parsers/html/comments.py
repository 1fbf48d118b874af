"""The comments and replies on a page: what others have added below its own text.

A comment is a block that says it is one, by microdata or its role. A name says so only together with a byline,
further entries or a form. Or it is a block with a byline and a text, which has a permalink or is one of
a run of such blocks. Where no text of the page's own comes before them, as in a forum's thread, the posts are the
main content.
"""

import re
from itertools import islice

from turbohtml import Document, Element, Text

from crawlerd.plugins.parsers.html.blocks import PROSE_CHARS, chars_in
from crawlerd.plugins.parsers.html.furniture import kind_of
from crawlerd.plugins.parsers.html.tags import HEADINGS

_AUTHOR = "[class*=author], [class*=user]"
_BYLINE = f"time, {_AUTHOR}"
_DECLARED = "[role=comment], [itemtype$=Comment]"
_PART_OF_COMMENT = f"{_BYLINE}, form, [class*=avatar], [class*=omment]:not(code *)"
_CANDIDATES = f"{_BYLINE}, {_DECLARED}, [id*=omment], [class*=omment], [class*=repl]"
# A document has an index of its tags, so these are found many times faster. Most pages match none.
_SIGNS = (
    "time",
    *(f"{tag}:is({_CANDIDATES})" for tag in ("div", "section", "article", "aside", "ol", "ul", "li")),
    *(f"{tag}[class]:is({_AUTHOR})" for tag in ("a", "span")),
)
# With another prefix, as in "has-comments", "recent-comments" or "doc-comment", the name means something else.
_NAME = re.compile(
    r"""(?<!\S) (?:(?:post|article|entry|story|user)[-_]?)? (?:comments?|reply|replies)
    (?:[-_:]?(?:\d+|area|body|container|list|section|thread|wrap|wrapper))? (?!\S)""",
    re.I | re.X,
)
_HOLDERS = frozenset({"div", "section", "article", "aside", "ol", "ul", "li", "dl", "table"})
_TEXTS = frozenset({"p", "div", "blockquote", "section"})
_MAX_CANDIDATES = 5000
_MAX_BYLINE_DEPTH = 8
_MAX_NODES_BEFORE = 2000
_OPENING_CHARS = 100  # Less text than this above a run of posts may be only a notice of the forum's.


def may_have_comments(tree: Document) -> bool:
    return any(map(tree.select, _SIGNS))


def comments_in(body: Element) -> list[Element]:
    """The blocks that hold the comments, in the page's order. None lies within another."""
    found: list[Element] = []
    judged: set[Element] = set()
    is_named = False
    for element in body.select(_CANDIDATES)[:_MAX_CANDIDATES]:
        says_so = _says_comment(element)
        if not (says_so or element.matches(_BYLINE)) or (found and found[-1] in element.ancestors):
            continue
        block = element if says_so else _post_around(element, judged)
        if block is not None and _is_of_this_page(block):
            while found and block in found[-1].ancestors:
                found.pop()
            found.append(block)
            is_named = is_named or says_so or any(map(_is_named, block.select("[class*=omment]")))
    comments = [block for block in found if chars_in(block) > sum(map(chars_in, block.select("a, button")))]
    if not comments:
        return []
    if is_named:
        return comments if _follows_text(comments[0], 1) else []
    return comments if _follows_text(comments[0], _OPENING_CHARS) else []


def _says_comment(element: Element) -> bool:
    """A name alone is too little, since a manual may have a section about comments."""
    if element.tag in _HOLDERS and element.matches(_DECLARED):
        return True
    if not _is_named(element):
        return False
    parts = element.select(f":is({_CANDIDATES}, [class*=avatar], form):not(pre *)")
    return any(part.matches(_PART_OF_COMMENT) or _is_named(part) for part in parts) or _is_repeated(element)


def _is_named(element: Element) -> bool:
    names = f"{element.attr('id') or ''} {element.attr('class') or ''}"
    return element.tag in _HOLDERS and _NAME.search(names) is not None


def _is_repeated(entry: Element) -> bool:
    """Whether a neighbour has the same name, but for its number."""

    def name_of(element: Element) -> tuple[list[str], str]:
        return kind_of(element), (element.attr("id") or "").rstrip("0123456789")

    for side in (entry.previous_siblings, entry.next_siblings):
        # A rule may part two entries.
        neighbours = islice((node for node in side if type(node) is Element), 2)
        if any(name_of(other) == name_of(entry) for other in neighbours):
            return True
    return False


def _post_around(byline: Element, judged: set[Element]) -> Element | None:
    """The nearest block that has a text beside this byline, and is a post. No block is judged twice."""
    inner = byline
    for block in islice(byline.ancestors, _MAX_BYLINE_DEPTH):
        if not isinstance(block, Element) or block in judged or block.find("h1") is not None:
            return None
        judged.add(block)
        texts = (part for part in block if type(part) is Element and part.tag in _TEXTS and part != inner)
        has_text = block.tag in _HOLDERS and any(part.text.strip() for part in texts)
        if has_text and (_has_permalink(block) or _is_in_run(block)):
            return block
        inner = block
    return None


def _has_permalink(block: Element) -> bool:
    return (block.attr("id") or "")[-1:].isdigit() and bool(_fragments_linked(block) & _ids_in(block))


def _is_in_run(block: Element) -> bool:
    """Whether this block and a neighbour of its kind are signed and dated, as a list of events is not."""
    for side in (block.previous_siblings, block.next_siblings):
        other = next((node for node in side if type(node) is Element), None)
        if other is not None and kind_of(other) == kind_of(block):
            return _is_signed(block) and _is_signed(other)
    return False


def _is_signed(block: Element) -> bool:
    """A block with a title of its own is a teaser or a section."""
    if block.find("time") is None or block.find(list(HEADINGS)) is not None:
        return False
    has_author = block.tag == "article" or block.select_one(_AUTHOR) is not None
    return has_author and chars_in(block) > 2 * sum(map(chars_in, block.select("a")))


def _is_of_this_page(block: Element) -> bool:
    """A list of the site's latest comments lies in a sidebar, or links to comments that it does not hold."""
    if block.find(["h1", "main"]) is not None or block.closest("pre, code, nav, footer, aside *") is not None:
        return False
    numbered = {fragment for fragment in _fragments_linked(block) if fragment[-1:].isdigit()}
    is_anchored = bool(block.attr("id")) and len(numbered) == 1
    return not numbered or is_anchored or bool(numbered & _ids_in(block))


def _fragments_linked(block: Element) -> set[str]:
    return {(link.attr("href") or "").partition("#")[2] for link in block.select("a[href*='#']")}


def _ids_in(block: Element) -> set[str | None]:
    return {each.attr("id") or each.attr("name") for each in (block, *block.select("[id], a[name]"))}


def _follows_text(comment: Element, needed_chars: int) -> bool:
    """Whether this much text, in paragraphs or tables, lies between the page's title and the comment."""
    chars = 0
    kind = kind_of(comment)
    for node in islice(comment.preceding, _MAX_NODES_BEFORE):
        if (
            type(node) is Element
            and len(kind) > 1
            and kind_of(node) == kind
            and node.find("time") is not None
        ):
            return False  # The opening post is of the same kind.
        if type(node) is not Text or not (text := node.data.strip()) or not isinstance(node.parent, Element):
            continue
        if node.parent.closest("h1") is not None:
            break
        is_prose = len(text) >= PROSE_CHARS or node.parent.closest("p, pre, th") is not None
        if is_prose and node.parent.closest("a, nav, form, noscript") is None:
            chars += len(text)
    return chars >= needed_chars

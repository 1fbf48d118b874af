"""The automatic choice of a page's main content.

The content is the page's <main>. On a page that declares none, it is the smallest block that has the title and
most of the prose, and names such as "sidebar" stand for landmarks. Within the content, a block goes only if it is
a landmark, a form, links that the text does not introduce, or a line that signs or dates the text.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise, takewhile
from operator import is_not

from turbohtml import Element

from crawlerd.plugins.parsers.html.blocks import Block, Survey
from crawlerd.plugins.parsers.html.furniture import is_named_as_extra, is_named_as_landmark
from crawlerd.plugins.parsers.html.tags import HEADINGS

_MAX_MAINS = 8
_NOTE_CHARS = 160  # A byline, a pager or a date is no longer than this.
_LONG_CHARS = 1000
_ARTICLE_CHARS = 2000
_CORE_SHARE = 0.7
_LIST_RATIO = (
    6  # Links are the content of a page that has this many characters in them for each in its prose.
)
_HEADLINE_WORDS = 6
_HEADLINE_CHARS = 20
_LINKED_RATIO = 1.5
_PLAIN_RATIO = 5  # Plain text has this many characters outside links for each within them.
_TEXT_FLOW = HEADINGS | {"p", "pre", "ul", "ol", "dl", "li", "blockquote"}
_PARTS_OF_A_WHOLE = HEADINGS | {"li", "dt", "dd", "tbody", "tr", "td", "th", "span"}
_PAGER = re.compile(r"\W*(?:prev|previous|next|older|newer|back to)\b|\s*[«‹←]|.*[»›→]\s*$", re.I)
_OFFER = re.compile(
    r"^mailto:|^tel:|\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|epub|csv|zip|t?gz|xz|bz2|exe|msi|dmg)(?:$|[?#])", re.I
)
_DATE_NOTE = re.compile(
    r"\b(?:(?:last|zuletzt|letzte|derni[èe]re|[úu]ltima)\W+(?:\w+\W+)?"
    r"(?:modif|updat|edit|chang|revi|ge[äa]nd|änder|bearbeit|aktual|mise|actual)|generated (?:on|at|by)\b|最終更新)"
    r".*(?:\d{4}|\d[-/.:]\d|\d.* ago\b)",
    re.I | re.S,
)


def choose(body: Element) -> tuple[Element, list[Element]]:
    """The element that holds the main content, and the elements within it that are no part of that."""
    declared = _declared_main(body)
    survey = Survey(declared or body, trusts_names=declared is None)
    root = survey.root
    path = _path_to_prose(root)
    prose = path[-1].prose
    offers_links = _is_archive(path[-1]) or (prose < _ARTICLE_CHARS and root.linked > _LIST_RATIO * prose)
    left_out = _take(root, lambda block: block.is_doubtful and block not in path)
    if not offers_links:
        if declared is None:
            left_out += _outside_content(path)
        left_out += _beside_text(path) + _teasers(root)
    if prose > _LONG_CHARS:
        left_out += _take(root, lambda block: block not in path and _is_extra(block, declared is None))
    left_out += _before_text(root, offers_links) + _after_text(root, offers_links)
    if _has_text_left(root, set(left_out)):
        return root.element, survey.furniture + [block.element for block in left_out]
    # All of this page looks like furniture, so that is what it is for.
    return root.element, survey.furniture if root.plain or left_out else []


def _take(block: Block, goes: Callable[[Block], bool], among: list[Block] | None = None) -> list[Block]:
    """Take out of this block the outermost parts that `goes` is true of. `among` limits that to some children."""
    taken = []
    for part in block.children if among is None else among:
        if goes(part):
            taken.append(part)
        elif part.children:
            taken += _take(part, goes)
    _remove(block, taken)
    return taken


def _remove(block: Block, parts: list[Block]) -> None:
    if gone := set(parts):
        block.children = [part for part in block.children if part not in gone]


def _has_text_left(root: Block, left_out: set[Block]) -> bool:
    waiting = [root]
    while waiting:
        block = waiting.pop()
        if block.is_whole or block.loose:
            return True
        waiting += [part for part in block.children if part not in left_out]
    return False


def _declared_main(body: Element) -> Element | None:
    """The page's own <main>, unless that is nearly empty while much text lies outside it."""
    declared = body.select("main, [role=main]")[:_MAX_MAINS]
    if not declared:
        return None
    main = declared[0]
    if len(declared) > 1:
        main = max(declared, key=lambda element: (element.find("h1") is not None, len(element.text)))
    chars = 0
    for text in main.stripped_strings:
        chars += len(text)
        if chars > _NOTE_CHARS:
            return main
    in_paragraphs = sum(len(paragraph.text) for paragraph in body.select("p:not(p p)"))
    return main if chars and in_paragraphs < _LONG_CHARS else None


def _path_to_prose(root: Block) -> list[Block]:
    """The blocks that each hold most of the prose, from the outermost to the one whose parts form one text."""
    path = [root]
    while (parts := path[-1].children) and path[-1].loose < _NOTE_CHARS:
        largest = max(parts, key=lambda part: part.prose)
        if largest.prose <= _CORE_SHARE * sum(part.prose for part in parts) or largest.tag in _TEXT_FLOW:
            break
        if not largest.has_title and any(part.tag == "p" and part.prose for part in parts):
            break
        path.append(largest)
    return path


def _is_archive(block: Block) -> bool:
    """Whether a block's prose is in several articles, none of which has the page's title."""
    articles = [part for part in block.children if part.tag == "article" and not part.has_title]
    return len(articles) > 1 and sum(part.prose for part in articles) > _CORE_SHARE * block.prose


def _others(block: Block, inner: Block) -> list[Block]:
    """The parts of a block that are not of the kind of `inner`, as further sections or a thread's posts are."""
    kind = (inner.tag, inner.element.attr("class"))
    if not kind[1] and inner.tag not in ("section", "tr"):
        return [part for part in block.children if part is not inner]
    return [part for part in block.children if (part.tag, part.element.attr("class")) != kind]


def _outside_content(path: list[Block]) -> list[Block]:
    """Take out what lies around the block with the title and the prose. A second column of plain text stays."""
    titled = [block for block in path if block.has_title] or path
    outside = []
    for block, inner in pairwise(titled):
        parts = [part for part in _others(block, inner) if not part.has_data]
        if inner is titled[-1]:
            parts = [
                part for part in parts if _has_many_links(part) or part.element.find(["input", "button"])
            ]
        _remove(block, parts)
        outside += parts
    return outside


def _beside_text(path: list[Block]) -> list[Block]:
    """Take out the byline above the prose, and the links beside it. Around a long text, fewer links are enough."""
    is_long = path[-1].prose > _LONG_CHARS
    found = []
    for block, inner in pairwise(path):
        above = set(takewhile(partial(is_not, inner), block.children))
        others = _others(block, inner)
        found += _take(block, _is_byline, [part for part in others if part in above])
        below = [part for part in others if part not in above]
        found += _take(block, _is_trailer if is_long else _is_mostly_links, below)
    return found


def _is_byline(block: Block) -> bool:
    """A sentence above the text is its summary, whatever links it has."""
    if block.has_sentence or not _may_go(block):
        return False
    if block.plain > _NOTE_CHARS or block.element.find(list(HEADINGS)) is not None:
        return _is_mostly_links(block)
    return _has_many_links(block) or block.element.select_one("time, [rel=author]") is not None


def _is_trailer(block: Block) -> bool:
    if block.tag == "aside" and is_named_as_landmark(block.element):
        return True
    if block.has_sentence and len(block.element.find_all("a", limit=2)) < 2:
        return False
    return _may_go(block) and _has_many_links(block) and not _offers_files(block)


def _is_extra(block: Block, trusts_names: bool) -> bool:
    """Whether a block on a page with a long text is named as no part of the text."""
    if block.has_title or block.has_data:
        return False
    if not _is_named_as_furniture(block.element):
        return False
    is_sign_up = block.plain < 2 * _NOTE_CHARS and block.element.find(["form", "textarea"]) is not None
    return trusts_names or is_sign_up or _has_many_links(block)


def _is_named_as_furniture(element: Element) -> bool:
    return is_named_as_extra(element) or is_named_as_landmark(element)


def _may_go(block: Block) -> bool:
    if block.tag == "header" and _opens_with_heading(block, even_linked=True):  # It holds an article's title.
        return False
    return not (block.has_title or block.has_data or block.tag in _PARTS_OF_A_WHOLE)


def _teasers(block: Block) -> list[Block]:
    """Take out the blocks within a text that are mostly headlines of other pages."""
    found = []
    for previous, part in zip([None, *block.children], block.children, strict=False):
        if part.linked < _HEADLINE_CHARS or _introduces(previous):
            continue
        if not _is_mostly_links(part):
            found += _teasers(part) if part.tag not in ("dt", "dd", "li") else []
        elif _is_teaser(part):
            found.append(part)
    _remove(block, found)
    return found


def _is_teaser(block: Block) -> bool:
    """Links with pictures or to comments are teasers. Under a heading of their own, plain links are references."""
    element = block.element
    if element.select_one("img, article, a[href*='#comment']") is not None or _is_named_as_furniture(element):
        return True
    has_headlines = len(element.text.split()) >= _HEADLINE_WORDS * max(1, len(element.find_all("a")))
    return has_headlines and not _opens_with_heading(block)


def _before_text(root: Block, offers_links: bool) -> list[Block]:
    """Links before the title are a menu or a breadcrumb. Without <h1>, a heading or prose stands for the title."""
    found: list[Block] = []
    waiting = root.children[::-1]
    while waiting:
        block = waiting.pop()
        has_heading = block.tag in HEADINGS or block.element.find(list(HEADINGS)) is not None
        is_start = block.has_title if root.has_title else has_heading
        if block.linked and not (is_start or block.prose or block.has_sentence):
            found.append(block)
        elif block.children and not block.loose:
            waiting += block.children[::-1]
        elif is_start or block.prose:
            is_the_list = not root.has_title and sum(part.linked for part in found) > _NOTE_CHARS > root.prose
            return [] if offers_links and (is_the_list or not is_start) else found
    return []


def _after_text(root: Block, offers_links: bool) -> list[Block]:
    """The date of the last change, and the links that end a page with nothing to introduce them."""
    found = []
    parts = list(root.children)
    while parts:
        last = parts.pop()
        if last.tag == "aside" or (last.has_title and not last.children):
            break
        if not (parts and _introduces(parts[-1])) and _is_closing(last, offers_links):
            found.append(last)
        elif last.loose or last.tag in _TEXT_FLOW or (last.tag == "table" and not last.has_title):
            break
        else:
            parts = list(last.children)
    return found


def _is_closing(block: Block, offers_links: bool) -> bool:
    if (
        block.plain + block.linked > _NOTE_CHARS
        or block.has_title
        or block.has_data
        or _opens_with_heading(block)
    ):
        return False
    if block.children and block.plain and not block.loose:  # Its own last part is judged first.
        return False
    text = " ".join(block.element.text.split())[: 2 * _NOTE_CHARS]
    if _DATE_NOTE.search(text) and not text.endswith((":", "?")):
        return True
    if block.linked <= block.plain or block.has_sentence or _offers_files(block):
        return False
    return bool(_PAGER.match(text)) or (not offers_links and len(block.element.find_all("a", limit=2)) > 1)


def _introduces(block: Block | None) -> bool:
    if block is None:
        return False
    if block.tag in HEADINGS:
        return not block.has_title
    return block.tag == "p" and block.element.text.rstrip().endswith(":")


def _opens_with_heading(block: Block, even_linked: bool = False) -> bool:
    while block.children:
        block = block.children[0]
    return block.is_section or (block.tag in HEADINGS and (even_linked or not block.linked))


def _has_many_links(block: Block) -> bool:
    return _PLAIN_RATIO * block.linked > block.plain


def _is_mostly_links(block: Block) -> bool:
    if block.linked <= _LINKED_RATIO * block.plain or block.has_sentence:
        return False
    return _may_go(block) and not _offers_files(block)


def _offers_files(block: Block) -> bool:
    """Downloads and addresses to write to are content, even with nothing to introduce them."""
    hrefs = [link.attr("href") or "" for link in block.element.iter_elements("a", include_self=True)]
    return bool(hrefs) and all(map(_OFFER.search, hrefs))

"""The automatic choice of a page's main content. docs/content.md describes the steps."""

import re

from turbohtml import Element

from crawlerd.plugins.parsers.html.blocks import Block, Survey, chars_in
from crawlerd.plugins.parsers.html.furniture import Purpose
from crawlerd.plugins.parsers.html.tags import HEADINGS

_MAX_MAINS = 8
_MAX_WRAPPERS = 64
_SHORT_CHARS = 250  # Less text than this may be only a caption or a note.
_LONG_CHARS = 1000
_ARTICLE_CHARS = 2000
_RESTORED_CHARS = 400
_RESTORED_RATIO = 2
_CORE_SHARE = 0.7
_LOOSE_CHARS = 100
_LIST_RATIO = 6  # A page is a list if it has this many characters in links for each in its prose.
_LINKED_SHARE = 0.6
_HEADLINE_CHARS = 30
_HEADLINE_WORDS = 6
_LEAD_CHARS = 150
_NOTE_CHARS = 160
_SEPARATOR_CHARS = 3
_TEXT_FLOW = HEADINGS | {"p", "pre", "ul", "ol", "dl", "li", "blockquote"}
_PARTS_OF_A_WHOLE = HEADINGS | {"li", "dt", "dd", "tbody", "tr", "td", "th", "span"}
_PAGER = re.compile(r"\W*(?:prev|previous|next|older|newer|back to)\b|\s*[«‹←]|.*[»›→]\s*$", re.I)
_PRICE = re.compile(r"[$£¥€₹₩₽]\s?\d|\d\s?[$£¥€₹₩₽円]|\d[.,]\d\d\s?[A-Z]{3}\b|\b[A-Z]{3}\s?\d+[.,]\d\d\b")
_DOWNLOAD = re.compile(
    r"\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|epub|csv|zip|t?gz|xz|bz2|exe|msi|dmg)(?:$|[?#])", re.I
)
_DATE_NOTE = re.compile(
    r"\b(?:(?:last|zuletzt|letzte|derni[èe]re|[úu]ltima)\W+(?:\w+\W+)?"
    r"(?:modif|updat|edit|chang|revi|ge[äa]nd|änder|bearbeit|aktual|mise|actual)|generated (?:on|at|by)\b|最終更新)"
    r".*(?:\d{4}|\d[-/.:]\d|\d.* ago\b)",
    re.I | re.S,
)


def choose(body: Element) -> tuple[Element, list[Element]]:
    """The element that holds the main content, and the elements within it that are no part of that."""
    survey = Survey(_declared_main(body) or body)
    root = survey.root
    _restore_mistaken_wrapper(survey)
    is_thread = _restore_thread(survey)
    furniture = [block for block in survey.set_aside if block.purpose is not Purpose.CONTENT]
    if root.plain + root.linked == 0:  # All of this page looks like furniture, so that is what it is for.
        return root.element, []
    core, beside_core = (root, []) if is_thread else _narrow(root)
    is_list = core.prose < _ARTICLE_CHARS and root.linked > _LIST_RATIO * core.prose
    left_out = [] if is_list else _leave_out(beside_core + _teasers(core))
    left_out += _leave_out(_before_title(root) if root.has_title else _before_text(root, is_list))
    left_out += _leave_out(_after_text(root, is_list))
    if _has_text_left(root):
        furniture += left_out
    return root.element, [block.element for block in furniture]


def _leave_out(blocks: list[Block]) -> list[Block]:
    for block in blocks:
        block.purpose = Purpose.FURNITURE
    return blocks


def _has_text_left(root: Block) -> bool:
    waiting = [root]
    while waiting:
        block = waiting.pop()
        if block.loose or not block.children:
            return True
        waiting += _with_text(block)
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
        if chars >= _SHORT_CHARS:
            return main
    in_paragraphs = sum(len(paragraph.text) for paragraph in body.select("p:not(p p)"))
    return main if chars and in_paragraphs < _LONG_CHARS else None


def _restore_mistaken_wrapper(survey: Survey) -> None:
    """A block is no furniture, whatever its name, if it has far more text than the rest of the page."""
    root = survey.root
    needed_chars = _RESTORED_RATIO * root.plain
    measured: list[Block] = []
    for block in survey.set_aside:  # Measuring a block adds those that are set aside within it.
        if block.purpose is Purpose.LIKELY_FURNITURE and chars_in(block.element) > needed_chars:
            survey.measure(block)
            measured.append(block)
            if len(measured) == _MAX_WRAPPERS:
                break
    largest = max(measured, key=lambda block: block.plain, default=None)
    if largest is None or largest.plain <= needed_chars:
        return
    if largest.plain > _RESTORED_CHARS or largest.has_title or root.plain + root.linked == 0:
        survey.restore(largest)


def _restore_thread(survey: Survey) -> bool:
    """Comments are the content of a page that has little else. Returns whether this is such a page."""
    prose = survey.root.prose
    if prose >= _SHORT_CHARS:
        return False
    comments = [
        block for block in survey.set_aside if block.purpose is Purpose.COMMENTS and _is_in_content(block)
    ]
    survey.comments_are_content = True
    for block in comments:
        survey.measure(block)
    if sum(block.prose for block in comments) <= prose:
        return False
    for block in comments:
        survey.restore(block)
    return True


def _is_in_content(block: Block) -> bool:
    return all(holder is block or holder.purpose is Purpose.CONTENT for holder in block.lineage())


def _narrow(root: Block) -> tuple[Block, list[Block]]:
    """The smallest block that has most of the prose, and the blocks around it that can go."""
    core = root
    beside: list[Block] = []
    while parts := core.content():
        largest = max(parts, key=lambda part: part.prose)
        if largest.prose <= _CORE_SHARE * root.prose or _is_one_text(core, parts, largest):
            break
        at = parts.index(largest)
        beside += _beside_lead(parts[:at])
        beside += [part for part in parts[at + 1 :] if not (part.has_title or _has_facts(part))]
        core = largest
    return core, beside


def _beside_lead(parts: list[Block]) -> list[Block]:
    """What can go of the blocks before the core. The title stays, as does a summary or a thread's question."""
    beside = []
    is_after_title = False
    for part in parts:
        if part.has_title:
            is_after_title = True
            beside += _beside_title(part)
            continue
        is_summary = is_after_title and part.prose >= _LEAD_CHARS
        is_section = not part.linked and _opens_with_heading(part)
        is_price = is_after_title and _is_price(part)
        if not (_has_facts(part) or is_summary or is_section or is_price):
            beside.append(part)
    return beside


def _has_facts(block: Block) -> bool:
    """Code and tables stay, though they have little prose. A table without headers must have no links."""
    if block.has_data:
        return True
    return not block.linked and block.element.select_one("td + td, dt + dd") is not None


def _is_price(block: Block) -> bool:
    is_brief = block.linked < block.plain <= _NOTE_CHARS
    return is_brief and _PRICE.search(block.element.text) is not None


def _is_one_text(block: Block, parts: list[Block], largest: Block) -> bool:
    """Whether the parts belong together, as paragraphs do, or sections of one kind."""
    if largest.tag in _TEXT_FLOW or block.loose > _LOOSE_CHARS:
        return True
    if largest.has_data and any(part.tag in HEADINGS or part.is_section for part in parts):
        return True
    classes = largest.element.attr("class")
    has_kind = bool(classes) or largest.tag in ("section", "tr")
    for part in parts:
        if part.tag == "p" and part.prose:
            return True
        is_twin = part is not largest and part.tag == largest.tag and part.element.attr("class") == classes
        if has_kind and is_twin and part.plain:
            return True
    return False


def _beside_title(block: Block) -> list[Block]:
    """What shares a block with the title, if that has links, as a byline or a menu does."""
    beside = []
    while block.linked and (parts := block.content()):
        beside += [part for part in parts if not (part.has_title or _has_facts(part) or _is_price(part))]
        titled = [part for part in parts if part.has_title]
        if len(titled) != 1:
            break
        block = titled[0]
    return beside


def _teasers(core: Block) -> list[Block]:
    """The blocks within a text that are mostly headlines of other pages."""
    found = []
    waiting = [core]
    while waiting:
        previous = None
        for part in waiting.pop().content():
            if part.linked >= _HEADLINE_CHARS and not _introduces(previous):
                if not _is_mostly_links(part) or part.tag in _PARTS_OF_A_WHOLE:
                    waiting.append(part)
                elif _is_teaser(part):
                    found.append(part)
            previous = part
    return found


def _is_teaser(block: Block) -> bool:
    """Links with pictures are teasers. Under a heading of their own, plain links are references."""
    if block.element.find(["img", "article"]) is not None:
        return True
    has_headlines = len(block.element.text.split()) >= _HEADLINE_WORDS * _count_links(block)
    return has_headlines and not _opens_with_heading(block)


def _before_title(root: Block) -> list[Block]:
    """Links that come before the title are a menu or a breadcrumb, even if no name says so."""
    found: list[Block] = []
    block = root
    while block.has_title and not block.loose:
        titled = None
        for part in block.content():
            if part.has_title:
                titled = part
                break
            if part.prose:
                return found
            if part.linked:
                found.append(part)
        if titled is None:
            break
        block = titled
    return found


def _before_text(root: Block, is_list: bool) -> list[Block]:
    """On a page without <h1>, the links before the first heading or the first prose are a menu."""
    found: list[Block] = []
    waiting = _with_text(root)[::-1]
    while waiting:
        block = waiting.pop()
        if block.tag in HEADINGS or block.is_section:
            return found
        if _is_only_links(block) and next(block.element.iter_elements(HEADINGS), None) is None:
            found.append(block)
        elif block.children and not block.loose:
            waiting += _with_text(block)[::-1]
        else:
            return found if block.prose and not is_list else []
    return []


def _after_text(root: Block, is_list: bool) -> list[Block]:
    """The date of the last change, and the links that end a page with nothing to introduce them."""
    found = []
    parts = _with_text(root)
    while parts:
        last = parts.pop()
        is_note = last.tag == "aside"  # Any other kind of <aside> has been left out by now.
        if is_note or (last.has_title and not last.children):
            break
        if not (parts and _introduces(parts[-1])) and _is_closing(last, is_list):
            found.append(last)
        elif last.loose or last.tag in _TEXT_FLOW or (last.tag == "table" and not last.has_title):
            break
        else:
            parts = _with_text(last)
    return found


def _with_text(block: Block) -> list[Block]:
    return [part for part in block.content() if part.plain or part.linked]


def _is_closing(block: Block, is_list: bool) -> bool:
    if block.plain + block.linked > _NOTE_CHARS:
        return False
    if block.has_title or block.has_data or block.tag in HEADINGS or _opens_with_heading(block):
        return False
    if block.children and block.plain and not block.loose:  # Its own last part is judged first.
        return False
    text = " ".join(block.element.text.split())[: 2 * _NOTE_CHARS]
    if _DATE_NOTE.search(text) and not text.endswith((":", "?")):
        return True
    is_sentence = block.plain > 0 and text.endswith(".")
    if not block.linked or block.prose or is_sentence:
        return False
    if _PAGER.match(text):
        return True
    return not is_list and _is_only_links(block) and not _offers_files(block)


def _offers_files(block: Block) -> bool:
    """Links to downloads are content, even with nothing to introduce them."""
    return all(_DOWNLOAD.search(link.attr("href") or "") for link in block.element.iter_elements("a"))


def _is_only_links(block: Block) -> bool:
    """Whether a block has several links, and no more than marks between them."""
    if block.prose or not block.linked:
        return False
    links = _count_links(block)
    return links > 1 and block.plain <= _SEPARATOR_CHARS * links


def _introduces(block: Block | None) -> bool:
    if block is None:
        return False
    if block.tag in HEADINGS:
        return not block.has_title
    return block.tag == "p" and block.element.text.rstrip().endswith(":")


def _opens_with_heading(block: Block) -> bool:
    while parts := _with_text(block):
        block = parts[0]
    return block.is_section or (block.tag in HEADINGS and not block.linked)


def _is_mostly_links(block: Block) -> bool:
    return (
        block.linked > _LINKED_SHARE * (block.linked + block.plain)
        and not block.has_title
        and not block.has_data
    )


def _count_links(block: Block) -> int:
    return sum(1 for _ in block.element.iter_elements("a", include_self=True))

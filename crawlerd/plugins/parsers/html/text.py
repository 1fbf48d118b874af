"""The text of an element, with an empty line between paragraphs."""

import re
from collections.abc import Iterable, Iterator

from turbohtml import Element, Node, Text

from crawlerd.plugins.parsers.base import ANCHOR_SOURCE_CHARS
from crawlerd.plugins.parsers.html.tags import BLOCKS, HEADINGS, SPACED, UNSEEN

# turbohtml's `to_text` is several times faster than a walk in Python. But it pads tables, numbers and indents
# lists, and knows only some blocks. So all blocks but these few first become a plain <div>.
_PLAIN_BLOCKS = frozenset("div p pre li dd dt dl section h1 h2 h3 h4 h5 h6".split())  # noqa: SIM905
_OTHER_BLOCKS = BLOCKS - _PLAIN_BLOCKS
_SKIPPED = UNSEEN | {"rt", "rtc", "rp"}  # A ruby reading stands above its word, and would split it.
_NEEDING_WORK = _SKIPPED | SPACED | _OTHER_BLOCKS | {"pre", "sup", "wbr"}
_UNWRAPPED = "to-unwrap"
_NOT_INLINE = _PLAIN_BLOCKS | {_UNWRAPPED}
_SEPARATORS = BLOCKS | SPACED | {"br"}
_ZERO_WIDTH_SPACE = "\u200b"
_INNER_DEPTH = 20
_UNREAD_INPUTS = frozenset({"hidden", "password", "submit", "reset", "button", "image", "checkbox", "radio"})
_EMPTY_LINES = re.compile(r"\n[ \n]+\n")


def remove_unseen(root: Node) -> None:
    for element in list(root.iter_elements(UNSEEN)):
        element.extract()


def take_text(root: Element) -> str:
    """The text that a reader sees. Preformatted text keeps its lines. This changes the tags in the element."""
    marked: dict[str, list[Element]] = {}  # By tag. One walk finds them all, since each walk is costly.
    for element in root.iter_elements(_NEEDING_WORK):
        marked.setdefault(element.tag, []).append(element)

    def tagged(tags: Iterable[str]) -> list[Element]:
        return [element for tag in tags if tag in marked for element in marked[tag]]

    for element in tagged(_SKIPPED):
        element.extract()
    for code in tagged(["pre"]):
        if code.closest("pre pre") is None:
            _spell_out_lines(code)
    for element in tagged(["sup"]):
        if inner_text(element)[:1].isdigit():  # A footnote's mark or an exponent is no part of the word.
            element.insert_before(Text(" "))
    for element in tagged(["wbr"]):
        element.insert_before(Text(_ZERO_WIDTH_SPACE))
    for element in tagged(SPACED):
        element.insert_before(Text(" "))
        if element.tag != "td":  # Only another cell can follow a cell.
            element.insert_after(Text(" "))
    for element in tagged(_OTHER_BLOCKS):
        element.tag = "div"
    if root.tag in _OTHER_BLOCKS:
        root.tag = "div"
    # `to_text` does not end a block that lies in an inline element, such as a heading in a link.
    is_wrapped = False
    for parent in {block.parent for block in root.iter_elements(_PLAIN_BLOCKS)}:
        while isinstance(parent, Element) and parent.tag not in _NOT_INLINE:
            parent.tag = _UNWRAPPED
            is_wrapped = True
            parent = parent.parent
    if is_wrapped:
        root.strip_tags(_UNWRAPPED)
    return _EMPTY_LINES.sub("\n\n", root.to_text().replace("\xa0", " ")).strip()


def inner_text(element: Element, images: list[str] | None = None, depth: int = 0) -> str:
    """The start of the text of a link or a heading. The alternative text of each image is added to `images`.

    Such elements may be nested, so each reads only a limited length and depth.
    """
    text = ""
    for child in element:
        if type(child) is Text:
            text += child.data
        elif type(child) is Element and depth < _INNER_DEPTH and (tag := child.tag) not in _SKIPPED:
            if tag == "img" and images is not None:
                images.append(f"{child.attr('alt') or ''} ")
            inner = inner_text(child, images, depth + 1)
            text += f" {inner} " if tag in _SEPARATORS else inner
        if len(text) > ANCHOR_SOURCE_CHARS:
            text = text.lstrip()
            if len(text) > ANCHOR_SOURCE_CHARS:
                return text[:ANCHOR_SOURCE_CHARS]
    return text


def values_in(root: Node) -> list[str]:
    """What a page tells outside its text: the values that its inputs show, and the addresses to write to or call."""
    values = []
    for element in root.select("input[value]"):
        if (element.attr("type") or "").lower() not in _UNREAD_INPUTS:
            values.append(element.attr("value") or "")
    for link in (*root.select("a[href^='mailto:']"), *root.select("a[href^='tel:']")):
        if address := (link.attr("href") or "").partition(":")[2].partition("?")[0]:
            values.append(f"{link.text.strip()} {address}")
    return values


def headings_in(root: Node) -> Iterator[str]:
    for heading in root.iter_elements(HEADINGS):
        if text := " ".join(inner_text(heading).split()):
            yield text


def first_heading(root: Node) -> str:
    return next(headings_in(root), "")


def _spell_out_lines(code: Element) -> None:
    """Highlighters often end a line of code with a tag, in place of a newline."""
    for element in list(code.iter_elements(("br", "div", "p", "li", "tr"))):
        following = element.next_sibling
        if element.tag == "br":
            element.replace_with(Text("\n"))
        elif following is not None and not _starts_line(following) and not _ends_line(element):
            element.insert_after(Text("\n"))


def _starts_line(node: Node) -> bool:
    return isinstance(node, Text) and node.data.startswith("\n")


def _ends_line(node: Node) -> bool:
    while isinstance(node, Element) and node.tag != "br" and len(node):
        node = node[-1]
    if isinstance(node, Text):
        return node.data.endswith("\n")
    return isinstance(node, Element) and node.tag == "br"

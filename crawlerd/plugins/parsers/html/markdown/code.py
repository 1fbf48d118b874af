"""Blocks of code: their lines without the numbers beside them, and their language."""

import re
from itertools import islice

from turbohtml import Element, Node, Text

from crawlerd.plugins.parsers import markdown
from crawlerd.plugins.parsers.html.markdown.inline import BLOCKS, UNSEEN

_LANGUAGE = re.compile(
    r"(?:\b(?:lang|language|highlight-source)-|(?<!\S)(?:highlight-|brush: *|sourceCode |code ))(\S+)"
)
_LANGUAGE_NAME = re.compile(r"[\w+#.-]{1,30}", re.A)
_NO_LANGUAGE = frozenset({"default", "none", "nohighlight", "plain", "plaintext", "text", "undefined"})
_WRAPPERS = 6  # A highlighter's table puts this many elements between the code and the name of its language.
_WRAPPER_TAGS = frozenset({"code", "pre", "div", "figure", "table", "tbody", "tr", "td"})
_CHILDREN_SEEN = 10
_GUTTER_NAME = re.compile(r"line-?_?n(?:o|r|um)|gutter|\bln[t]?\b|blob-num|user-select: *none", re.I)
_NUMBERS = re.compile(r"[\d\s.:|]*")
_LINE_ELEMENTS = BLOCKS - {"td", "th"}
_BLANK_LINES_AT_START = re.compile(r"\A(?:[ \t]*\n)+")


def code_block(element: Element) -> str:
    """Empty if there is no code."""
    code = _BLANK_LINES_AT_START.sub("", code_of(element)).rstrip()
    return markdown.fenced(code, _language_of(element)) if code else ""


def code_of(element: Element) -> str:
    pieces = ["\n"]
    stack: list[Node | None] = [*reversed(element.children)]  # None is the edge of an element that is a line.
    while stack:
        node = stack.pop()
        if node is None:
            if not pieces[-1].endswith("\n"):
                pieces.append("\n")
        elif isinstance(node, Text) and node.data:
            pieces.append(node.data)
        elif isinstance(node, Element) and node.tag not in UNSEEN and node.tag != "button":
            if node.tag == "br":
                pieces.append("\n")
            elif is_named_gutter(node):
                continue
            elif node.tag in _LINE_ELEMENTS:
                stack += (None, *reversed(node.children), None) if len(node) else [Text("\n")]
            else:
                stack += reversed(node.children)
    # Markdown ends a line at a carriage return too, and the next one must be indented with its block.
    return re.sub("\r\n?", "\n", "".join(pieces[1:])).replace("\xa0", " ")


def is_named_gutter(element: Element) -> bool:
    """Whether an element says that it holds line numbers, and holds nothing else."""
    names = f"{element.attr('class', '')} {element.attr('style', '')}"
    return bool(_GUTTER_NAME.search(names) and _NUMBERS.fullmatch(element.text))


def is_gutter_of(cell: Element, code_cell: Element) -> bool:
    """Whether a table's cell only numbers the lines of the code in the cell beside it."""
    if code_cell.select_one("pre, code") is None:
        return False
    if is_named_gutter(cell):
        return True
    numbers = code_of(cell).split()
    if cell.select_one("pre") is None or not all(each.isdecimal() and len(each) < 9 for each in numbers):
        return False
    return all(int(each) == int(numbers[0]) + offset for offset, each in enumerate(numbers))


def _language_of(block: Element) -> str:
    """The language that the block names, or its `code` element, or a wrapper that holds no prose."""
    for element in (block.select_one("code"), block, *islice(block.ancestors, _WRAPPERS)):
        if not isinstance(element, Element):
            continue
        if element.tag not in _WRAPPER_TAGS or _holds_prose(element):
            break
        named = _LANGUAGE.search(element.attr("class") or "")
        name = element.attr("data-language") or element.attr("data-lang") or (named[1] if named else "")
        name = name.rstrip(";").lower()
        if _LANGUAGE_NAME.fullmatch(name):
            return "" if name in _NO_LANGUAGE else name
    return ""


def _holds_prose(wrapper: Element) -> bool:
    """Such a wrapper may name the language of the prose, as in `lang-en`."""
    children = islice(wrapper, _CHILDREN_SEEN)
    return any(isinstance(child, Element) and child.tag in ("p", "h1", "h2", "h3") for child in children)

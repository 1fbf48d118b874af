"""Blocks of code: their lines without the numbers beside them, and their language."""

import re
from collections import defaultdict
from itertools import islice

from turbohtml import Element, Text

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
_BLANK_LINES_AT_START = re.compile(r"\A(?:[ \t]*\n)+")


def clean_code(block: Element) -> None:
    code = block.text
    if not code.strip():
        block.tag = "div"
        return
    if code.lstrip()[0].isdigit():
        for element in block.select("[class], [style]"):
            if _is_named_gutter(element):
                element.extract()
    language = _language_of(block)
    if (code.startswith("\n") or code[-2:].isspace()) and not block.select_one("br, div, p, li, tr"):
        block.text = _BLANK_LINES_AT_START.sub("", block.text).rstrip()
    for element in (block.select_one("code") or block, block):
        element.attrs["class"] = f"language-{language}" if language else ""


def code_in_table(table: Element, rows: list[list[Element]]) -> Element | None:
    """One block of code, if the table only sets line numbers beside code: in one row, or in a row for each line."""
    if not rows or any(len(row) < 2 or row[-1].tag == "th" for row in rows):
        return None
    if not all(_NUMBERS.fullmatch(cell.text) for row in rows for cell in row[:-1]):
        return None
    cells = [row[-1] for row in rows]
    columns: defaultdict[int, list[Element]] = defaultdict(list)
    for row in rows:
        for place, cell in enumerate(row[:-1]):
            columns[place].append(cell)
    others = [column for column in columns.values() if not _is_gutter(column, cells)]
    if len(others) == len(columns) or any(cell.text.strip() for column in others for cell in column):
        return None
    if len(cells) == 1 and cells[0].select_one("pre"):
        return cells[0]
    block = Element("pre")
    table.insert_before(block)
    for cell in cells:
        # These end the lines, with or without a newline.
        for line in cell.select("br, div:not(:has(div)), p"):
            following = line.next_sibling
            if isinstance(following, Text) and following.data.isspace():
                following.extract()
            line.insert_after(Text("\n"))
        lines = cell.text.strip("\n")
        block.append(Text(lines.rstrip() + "\n"))
    block.attrs["class"] = table.attr("class") or ""
    clean_code(block)
    return block


def _is_gutter(column: list[Element], lines: list[Element]) -> bool:
    """Whether a column of numbers only counts the lines beside it. Any other column is data."""
    if any(map(_is_named_gutter, column)):
        return True
    numbers = " ".join([text for cell in column for text in cell.strings]).split()
    if not _counts_up(numbers):
        return False
    if len(numbers) > len(column):
        return True
    if int(numbers[0]) != 1 or not all(map(_is_only_code, lines)):
        return False
    # Single names are constants, and the numbers are their values.
    return not all(line.text.strip().isidentifier() for line in lines)


def _is_named_gutter(element: Element) -> bool:
    """Whether an element says that it holds line numbers, and holds nothing else."""
    names = f"{element.attr('class', '')} {element.attr('style', '')}"
    is_named = _GUTTER_NAME.search(names) or element.attr("data-line-number")
    return bool(is_named and _NUMBERS.fullmatch(element.text))


def _counts_up(numbers: list[str]) -> bool:
    if not numbers or not all(each.isdecimal() and len(each) < 9 for each in numbers):
        return False
    return all(int(each) == int(numbers[0]) + offset for offset, each in enumerate(numbers))


def _is_only_code(cell: Element) -> bool:
    code = cell.select_one("pre, code")
    return "code" in (cell.attr("class") or "") or cell.text.strip() == (code.text.strip() if code else "")


def _language_of(block: Element) -> str:
    """The language that the block names, or its `code` element, or a wrapper that holds no prose."""
    wrappers = []
    for element in (block.select_one("code"), block, *islice(block.ancestors, _WRAPPERS)):
        if not isinstance(element, Element):
            continue
        if element.tag not in _WRAPPER_TAGS:
            break
        if element.tag not in ("pre", "code"):
            wrappers.append(element)
        named = _LANGUAGE.search(element.attr("class") or "")
        name = element.attr("data-language") or element.attr("data-lang") or (named[1] if named else "")
        name = name.rstrip(";").lower()
        if _LANGUAGE_NAME.fullmatch(name):
            return "" if name in _NO_LANGUAGE or any(map(_holds_prose, wrappers)) else name
    return ""


def _holds_prose(wrapper: Element) -> bool:
    """Such a wrapper may name the language of the prose, as in `lang-en`."""
    children = islice(wrapper, _CHILDREN_SEEN)
    return any(isinstance(child, Element) and child.tag in ("p", "h1", "h2", "h3") for child in children)

"""The places that a link can open. Each gets a numbered mark in the tree, which tells its line in the Markdown."""

import re
from itertools import islice

from turbohtml import Element, Node, Text

from crawlerd.plugins.parsers.markdown import as_line

MARK = "\ufdd0"  # Unicode keeps this character for a program's own use.
_MARKED = re.compile(f"{MARK}([0-9]+){MARK} ?")
_FIRST_LINE = re.compile(r"[-+#>=:|0-9](?:.*\S)?")  # One that starts as a block's mark does.
_LIST_AND_QUOTE_MARKS = re.compile(r"[-*+>0-9.) ]*")
_MAX_WRAPPERS = 6


def mark_targets(headings: list[Element], terms: list[Element]) -> list[str]:
    """Returns the fragment that each mark's number stands for."""
    named = [
        (heading, _own_name(heading) or _name_beside(heading)) for heading in headings if heading.text.strip()
    ]
    for term in terms:
        if (name := _own_name(term)) and not term.select_one(
            "h1, h2, h3, h4, h5, h6, pre, table, ul, ol, dl"
        ):
            named.append((term.strip_tags("p, div"), name))
    fragments: list[str] = []
    for element, name in named:
        if name and element.text.strip() and element.tag != "div" and not element.closest("pre, code"):
            element.insert(0, Text(f"{MARK}{len(fragments)}{MARK} "))
            fragments.append(name)
    return fragments


def take_targets(markdown: str, fragments: list[str], first_line: int) -> tuple[str, list[tuple[int, str]]]:
    """The Markdown without the marks, and `Parse.targets`."""
    pieces = _MARKED.split(markdown)
    written = pieces[:1]
    line = first_line
    targets = []
    for number, rest in zip(pieces[1::2], pieces[2::2], strict=True):
        before = written[-1]
        line += before.count("\n")
        targets.append((line, fragments[int(number)]))
        # The mark has kept turbohtml from escaping the start of the line.
        starts_line = _LIST_AND_QUOTE_MARKS.fullmatch(before, before.rfind("\n") + 1)
        if starts_line and (first := _FIRST_LINE.match(rest)):
            rest = as_line(first[0]) + rest[first.end() :]
        written.append(rest)
    return "".join(written), targets


def _own_name(element: Element) -> str:
    named = element if element.attr("id") else element.select_one("[id], a[name]")
    return "" if named is None else _name(named)


def _name(element: Element) -> str:
    return element.attr("id") or (element.tag == "a" and element.attr("name")) or ""


def _name_beside(heading: Element) -> str:
    """The name of a section that starts with the heading, or of an empty anchor just before it."""
    element: Node = heading
    for parent in islice(heading.ancestors, _MAX_WRAPPERS):
        anchor = ""
        for node in element.previous_siblings:
            if isinstance(node, Text | Element) and node.text.strip():
                return anchor
            if isinstance(node, Element):
                anchor = anchor or _own_name(node) or _name(node)
        if name := (_name(parent) if isinstance(parent, Element) else "") or anchor:
            return name
        element = parent
    return ""

"""The names that a page defines, such as a function, an option or a setting. These are pure functions.

A term opens a list item that has a paragraph under it, which is how Markdown holds a definition list. A line with a
fragment is a term too, but a heading only if it is code. A term's names are what stands before its arguments, and its
fragment. They keep their punctuation, so that `--clean` is not the word "clean".
"""

import re
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.sections import has_pages

_MAX_NAME_CHARS = 80
MAX_NAME_WORDS = 4
_MAX_TERMS = 10_000
_TERM = re.compile(
    r"""\n(?P<item>[ ]*+[-*+][ ]) .++
        # Terms that share a definition follow each other, and do not end as sentences do.
        (?P<others> (?: \n\n?[ ]++ (?![-*+][ ]|```|\|) .{1,200}+ (?<![^.][.:!?]) (?=\n) )* )
        (?=\n\n (?P<indent>[ ]++) (?![-*+][ ]))""",
    re.X,
)
_LINE = re.compile(".+")
_TEXT = re.compile(r"[ >]*+(?:[-*+] )?(.+)")
_INDEX_ENTRY = re.compile(r"[^(\[]*, \[")  # A name and a link to where it is defined.
_CALL = re.compile(r"\w\(")
_LINK = re.compile(r"\[[^\[\]]*+\]\(\S*\)")
_NEGATION = re.compile(r"(?<=--)\[(\w+-)\]")  # As in --[no-]verify.
_ARGUMENTS = re.compile(r"[(\[<={:](?<!::)(?!:)| [-–—→] ")
CODE = re.compile(r"[\w)][._:/]+\w|[a-z][A-Z]|^[-_$%@.\\]+\w")


class Term(NamedTuple):
    position: int
    line: str  # As Markdown.
    item: int  # The position of its list item, which may have several terms.

    @property
    def is_heading(self) -> bool:
        return self.line.startswith("#")


def fragments_by_position(markdown: str, targets: list[tuple[int, str]]) -> dict[int, str]:
    """`Parse.targets`, with the position of each line in place of its number. A table's rows are left out."""
    if not targets:
        return {}
    lengths = [0, *accumulate(map(len, markdown.split("\n", targets[-1][0])))]
    starts = {lengths[line] + line: fragment for line, fragment in targets if line < len(lengths) - 1}
    return {
        start: name for start, name in starts.items() if not markdown.startswith("|\n|", max(start - 2, 0))
    }


def terms_in(markdown: str, fragments: Mapping[int, str]) -> list[Term]:
    """In the page's order. The title that opens the page is no term, but the page's own name."""
    items = {position: position for position in fragments if position}
    for found in _TERM.finditer("\n" + markdown):
        if len(found["indent"]) >= len(found["item"]):
            items[found.start()] = found.start()
            for line in _LINE.finditer(found["others"]):
                items[found.start("others") - 1 + line.start()] = found.start()
    terms = []
    for position in sorted(items)[:_MAX_TERMS]:
        text = _TEXT.match(markdown, position)
        if text and not _INDEX_ENTRY.match(text[1]):
            terms.append(Term(position, text[1], items[position]))
    return terms


def defined_in(parse: Parse) -> list[str]:
    """The names of a page's terms in lower case, for the index.

    A heading that is only a name may be about it, as in release notes. So it needs arguments, or a dotted fragment.
    """
    fragments = {} if has_pages(parse) else fragments_by_position(parse.markdown, parse.targets)
    terms = [
        term
        for term in terms_in(parse.markdown, fragments)
        if not term.is_heading or _CALL.search(term.line) or "." in fragments.get(term.position, "")
    ]
    return sorted({name.lower() for term in terms for name in names_of(term, fragments)})


def names_of(term: Term, fragments: Mapping[int, str]) -> set[str]:
    """A dotted fragment names the term by each of its endings too, so `pathlib.Path.stem` gives `Path.stem`."""
    names = set()
    ending = fragments.get(term.position, "")
    while "." in ending:
        names.add(ending)
        ending = ending.partition(".")[2]
    line = _LINK.sub("", term.line).replace("\\", "").replace("`", "").replace("*", "").strip()
    if term.is_heading:
        words = _ARGUMENTS.split(line, 1)[0].split()[1:]
        return names.union(filter(CODE.search, words)) if len(words) == 1 else names
    for spelling in [_NEGATION.sub("", line), _NEGATION.sub(r"\1", line)] if "--[" in line else [line]:
        head = _ARGUMENTS.split(spelling, 1)[0]
        words = head.replace(",", " ").split()
        if len(words) <= MAX_NAME_WORDS:
            names.add(" ".join(words))
            names.update(filter(CODE.search, words))
            if spelling.startswith("(", len(head)) and not head.endswith(" "):  # As in "class range(stop)".
                names.update(words[-1:])
    return {name for name in names if 0 < len(name) <= _MAX_NAME_CHARS}

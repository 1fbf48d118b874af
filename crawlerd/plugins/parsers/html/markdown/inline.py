"""The text within a block: gathered as styled runs, and written as inline Markdown.

Marks are written only once a whole line is known, since their meaning depends on the characters beside them.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from crawlerd.plugins.parsers import markdown
from crawlerd.plugins.parsers.html import tags
from crawlerd.util.words import as_typed

BLOCKS = tags.BLOCKS | {"button", "listing", "plaintext", "td", "th", "xmp"}
UNSEEN = tags.UNSEEN | {"rp"}
_SPACES = re.compile(r"[\s\0]+")


class Style(NamedTuple):
    url: str = ""
    marks: str = ""  # What opens the emphasis, such as "**".
    is_code: bool = False

    def with_mark(self, mark: str) -> "Style":
        """`mark` is "*", "**" or "~~". Code takes none, so that two code spans never touch."""
        stars = self.marks.count("*")
        has_it = {"*": stars in (1, 3), "**": stars >= 2, "~~": "~" in self.marks}[mark]
        if has_it or self.is_code:
            return self
        return self._replace(marks=mark + self.marks if mark == "~~" else self.marks + mark)

    def as_code(self) -> "Style":
        return Style(self.url, "", is_code=True)


class Run(NamedTuple):
    text: str
    style: Style
    image_url: str = ""  # If set, the text is the image's description.


def line_of(runs: list[Run]) -> str:
    pieces: list[str] = []
    for url, group in groupby(_merged(runs), key=lambda run: run.style.url):
        inner = _emphasised(list(group))
        if not (url and inner.strip()):
            pieces.append(inner)
            continue
        before, label, after = _split_edges(inner)
        if not before and pieces and pieces[-1].endswith("!"):  # That would make the link an image.
            pieces[-1] = pieces[-1][:-1] + "\\!"
        pieces.append(before + markdown.link(label, url) + after)
    return "".join(pieces).strip()


def _merged(runs: list[Run]) -> Iterator[Run]:
    """Neighbours of one style become one run, and white space collapses as in a browser."""
    follows_space = True
    for (style, is_image), group in groupby(runs, key=lambda run: (run.style, bool(run.image_url))):
        if is_image:
            yield from (run._replace(text=_collapsed(run.text).strip()) for run in group)
            follows_space = False
            continue
        text = _collapsed("".join([run.text for run in group]))
        if text := text.lstrip() if follows_space else text:
            follows_space = text.endswith(" ")
            yield Run(text, style)


def _collapsed(text: str) -> str:
    return _SPACES.sub(" ", as_typed(text))


def _emphasised(runs: list[Run]) -> str:
    groups = [
        (marks, _unemphasised(list(group))) for marks, group in groupby(runs, key=lambda run: run.style.marks)
    ]
    pieces = [" "]
    for number, (marks, inner) in enumerate(groups):
        before, words, after = _split_edges(inner)
        previous = (before or pieces[-1])[-1]
        following = (after or (groups[number + 1][1] if number + 1 < len(groups) else " "))[0]
        # Markdown cannot put emphasis everywhere. Where it cannot, the words stay and the marks go.
        if (
            marks
            and words
            and _may_flank(previous, words[0], marks)
            and _may_flank(following, words[-1], marks)
        ):
            inner = f"{before}{marks}{words}{marks[::-1]}{after}"
        pieces.append(inner)
    return "".join(pieces[1:])


def _may_flank(outside: str, inside: str, marks: str) -> bool:
    """Whether marks between these two characters open or close emphasis (CommonMark, section 6.2)."""
    if outside in "*~":
        return False
    if outside == " " or unicodedata.category(outside).startswith("P") or outside == "`":
        return True
    return inside.isalnum() and len(set(marks)) == 1


def _unemphasised(runs: list[Run]) -> str:
    pieces = []
    for is_code, group in groupby(runs, key=lambda run: run.style.is_code and not run.image_url):
        if is_code:
            before, code, after = _split_edges("".join(run.text for run in group))
            pieces.append(before + markdown.code_span(code) + after if code else before)
            continue
        for run in group:
            text = markdown.escape(run.text)
            pieces.append("!" + markdown.link(text, run.image_url) if run.image_url else text)
    return "".join(pieces)


def _split_edges(text: str) -> tuple[str, str, str]:
    """The space before, the words, and the space after."""
    words = text.strip()
    if not words:
        return text, "", ""
    before, _, after = text.partition(words)
    return before, words, after

"""The texts that are embedded for a page. These are pure functions.

A passage is the page's title, a section's headings and that section's plain text. A section that is too long for the
model gives several passages. No passage depends on another section, so an edit changes only those of its own.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from crawlerd.model.records import Parse
from crawlerd.plugins.parsers.sections import plain_text, sections_of

_CUTS = (re.compile(r"[.!?]\s+|[。！？।\n]\s*"), re.compile(r"\s+"))  # In order of preference.

CountTokens = Callable[[str], int]


class Passage(NamedTuple):
    section: str  # Its `Section.id`.
    start: int  # In the section's plain text, in characters.
    text: str


def passages_of(parse: Parse, count: CountTokens, max_tokens: int) -> Iterator[Passage]:
    title = next(_fitting(parse.title, count, max_tokens // 4))
    sections = sections_of(parse)
    if title.strip() and not sections:
        yield Passage("", 0, title)
    for section in sections:
        headings = [heading for heading in section.headings if heading not in title]
        subject = next(_fitting("\n".join([title, *headings]), count, max_tokens // 2))
        text = plain_text(section.markdown)
        first_line = text.partition("\n")[0]
        # A section starts with its own heading, and an article often with its title.
        start = len(first_line) if first_line in subject else 0
        for part in _fitting(text[start:], count, max_tokens - count(subject)):
            if words := f"{subject} {part}".split():
                yield Passage(section.id, start, " ".join(words))
            start += len(part)


def _fitting(text: str, count: CountTokens, max_tokens: int) -> Iterator[str]:
    """A text with too many tokens is halved. That leaves no short last part, which would say little."""
    if len(text) < 2 or count(text) <= max_tokens:
        yield text
        return
    cut = _middle(text)
    yield from _fitting(text[:cut], count, max_tokens)
    yield from _fitting(text[cut:], count, max_tokens)


def _middle(text: str) -> int:
    """The end of a sentence near the middle, or else that of a word."""
    middle = len(text) // 2
    for pattern in _CUTS:
        if ends := [found.end() for found in pattern.finditer(text, middle // 2, middle + middle // 2)]:
            return min(ends, key=lambda end: abs(end - middle))
    return middle

"""A page's text, cut into passages that each fit a model."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

# These bound what one page can cost. The text after them is found by its words alone.
MAX_PASSAGES = 32
MAX_TEXT_CHARS = 48_000
MAX_TITLE_CHARS = 200
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？।\n]\s*")

CountTokens = Callable[[str], int]


class Passage(NamedTuple):
    start: int  # In the page's text, in characters.
    text: str


class _Piece(NamedTuple):
    start: int
    end: int
    tokens: int


def passages_of(title: str, text: str, count: CountTokens, max_tokens: int) -> list[Passage]:
    """Runs of whole sentences, of about equal length. Each begins with the title, which gives it its subject."""
    heading = next(_fitting(title, 0, len(title), count, max_tokens // 4), _Piece(0, 0, 0))
    title = title[heading.start : heading.end]
    room = max_tokens - heading.tokens
    bounds = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    pieces = [piece for start, end in pairwise(bounds) for piece in _fitting(text, start, end, count, room)]
    if not pieces:
        return [Passage(0, title)] if title else []
    return [
        Passage(run[0].start, " ".join(f"{title} {text[run[0].start : run[-1].end]}".split()))
        for run in _runs(pieces, room)[:MAX_PASSAGES]
    ]


def _runs(pieces: list[_Piece], room: int) -> list[list[_Piece]]:
    # Equal shares leave no short last passage, which would say little more than the title.
    total = sum(piece.tokens for piece in pieces)
    share = total / min(math.ceil(total / room), MAX_PASSAGES)
    runs: list[list[_Piece]] = [[]]
    used = 0
    for piece in pieces:
        if used >= share or used + piece.tokens > room:
            runs.append([])
            used = 0
        runs[-1].append(piece)
        used += piece.tokens
    return runs


def _fitting(text: str, start: int, end: int, count: CountTokens, room: int) -> Iterator[_Piece]:
    """That part of the text. One that has too many tokens is halved, at a space if it has one."""
    tokens = count(text[start:end])
    if tokens > room and end - start > 1:
        middle = (start + end) // 2
        space = text.rfind(" ", (start + middle) // 2, middle)
        cut = space + 1 if space >= 0 else middle
        yield from _fitting(text, start, cut, count, room)
        yield from _fitting(text, cut, end, count, room)
    elif tokens:
        yield _Piece(start, end, tokens)

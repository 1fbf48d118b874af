"""A unified diff as lines for a reader: the changed words are marked, and the size is bounded. These are pure functions."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Literal, NamedTuple

import regex

from crawlerd.util.diffs import Matcher

# Scripts without spaces are compared by the character.
_WORD = regex.compile(r"(?V1)\s*(?:[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+|\S)")
_SENTENCE = regex.compile(r"[^.。\n]+|[.。\n]+")
_MAX_CHARS_BY_WORD = 200_000  # Longer lines are compared by the sentence, which is quicker.

Kind = Literal["same", "removed", "added", "gap"]


class Piece(NamedTuple):
    text: str
    is_changed: bool = False


class Line(NamedTuple):
    kind: Kind
    pieces: list[Piece]


class Size(NamedTuple):
    lines: int
    chars: int
    # So much unchanged text is shown on each side of a change.
    context_lines: int
    context_chars: int


class ReadableDiff(NamedTuple):
    lines: list[Line]
    is_cut: bool


BRIEF = Size(lines=24, chars=3000, context_lines=1, context_chars=90)
FULL = Size(lines=3000, chars=300_000, context_lines=3, context_chars=1000)


def readable(diff: str, size: Size) -> ReadableDiff:
    shown: list[Line] = []
    is_cut = False
    room = size.chars
    for line in _lines(diff, size):
        is_full = len(shown) >= size.lines or room <= 0
        # An old line without its new one would look like a deletion.
        if is_full and (shown[-1].kind, line.kind) != ("removed", "added"):
            return ReadableDiff(shown, True)
        pieces = _shortened(line.pieces, size.context_chars)
        # No line takes all the room, so that the new text is seen beside the old.
        fitting = _first_chars(pieces, size.chars // 3)
        is_cut = is_cut or fitting != pieces or (line.kind == "gap" and bool(pieces))
        room -= sum(len(piece.text) for piece in fitting)
        shown.append(Line(line.kind, fitting))
    return ReadableDiff(shown, is_cut)


def _lines(diff: str, size: Size) -> Iterator[Line]:
    """Blank lines are left out, and so are all unchanged lines but those next to a change."""
    rows = (row for row in diff.split("\n")[3:] if row[1:].strip() and row[0] != "\\")
    context: list[str] = []
    near = size.context_lines
    is_first = True
    for is_change, run in groupby(rows, lambda row: row[0] in "+-"):
        if not is_change:
            context = list(run)
            continue
        if is_first:
            yield from _unchanged(context[-near:])
        elif len(context) <= 2 * near:
            yield from _unchanged(context)
        else:
            yield from _unchanged([*context[:near], "@", *context[-near:]])
        context = []
        is_first = False
        yield from _changed(list(run), size.lines // 2)
    yield from _unchanged(context[:near])


def _unchanged(rows: list[str]) -> Iterator[Line]:
    return (Line("gap", []) if row[0] == "@" else Line("same", [Piece(row[1:])]) for row in rows)


def _changed(rows: list[str], most: int) -> Iterator[Line]:
    """At most so many lines of each side are shown, unless the lines can be paired."""
    old = [row[1:] for row in rows if row[0] == "-"]
    new = [row[1:] for row in rows if row[0] == "+"]
    if len(old) == len(new):
        for old_line, new_line in zip(old, new, strict=True):
            yield from _compared([old_line], [new_line], most)
    else:
        yield from _compared(old, new, most)


def _compared(old: list[str], new: list[str], most: int) -> Iterator[Line]:
    old_text = "\n".join(old)
    new_text = "\n".join(new)
    old_pieces, new_pieces = (
        _marked(old_text, new_text) if old and new else ([Piece(old_text)], [Piece(new_text)])
    )
    sides: list[tuple[Kind, int, list[Piece]]] = [
        ("removed", len(old), old_pieces),
        ("added", len(new), new_pieces),
    ]
    for kind, count, pieces in sides:
        for line in islice(_split(pieces), min(count, most)):
            # A line that is wholly new is all change, and none of it is context.
            yield Line(kind, line if old and new else [Piece(line[0].text, True)])
        if count > most:
            yield Line("gap", [Piece(f"and {count - most:,} more {kind}")])


def _marked(old: str, new: str) -> tuple[list[Piece], list[Piece]]:
    pattern = _WORD if len(old) + len(new) <= _MAX_CHARS_BY_WORD else _SENTENCE
    old_words = pattern.findall(old.rstrip())
    new_words = pattern.findall(new.rstrip())
    matcher = Matcher([word.strip() for word in old_words], [word.strip() for word in new_words])
    old_pieces: list[Piece] = []
    new_pieces: list[Piece] = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        old_pieces += _pieces("".join(old_words[old_start:old_end]), tag != "equal")
        new_pieces += _pieces("".join(new_words[new_start:new_end]), tag != "equal")
    return old_pieces, new_pieces


def _pieces(text: str, is_changed: bool) -> list[Piece]:
    """The space before changed words is not marked."""
    words = text.lstrip() if is_changed else text
    return [Piece(text[: len(text) - len(words)]), Piece(words, is_changed)]


def _split(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """The pieces of each line."""
    line: list[Piece] = []
    for piece in pieces:
        for number, text in enumerate(piece.text.split("\n")):
            if number:
                yield line
                line = []
            if text:
                line.append(Piece(text, piece.is_changed))
    yield line


def _shortened(pieces: list[Piece], context: int) -> list[Piece]:
    return [
        piece
        if piece.is_changed or len(piece.text) <= 3 * context
        else Piece(f"{_head(piece.text, context)} … {_tail(piece.text, context)}")
        for piece in pieces
    ]


def _head(text: str, chars: int) -> str:
    return text[:chars].rpartition(" ")[0] or text[:chars]


def _tail(text: str, chars: int) -> str:
    return text[-chars:].partition(" ")[2] or text[-chars:]


def _first_chars(pieces: list[Piece], room: int) -> list[Piece]:
    kept: list[Piece] = []
    for piece in pieces:
        if len(piece.text) > room:
            return [*kept, Piece(_head(piece.text, room), piece.is_changed), Piece(" …")]
        kept.append(piece)
        room -= len(piece.text)
    return kept

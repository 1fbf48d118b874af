"""A unified diff as lines for a reader: the changed words are marked, and the size is bounded. These are pure functions."""

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

import regex

from crawlerd.util.diffs import Matcher

# Scripts without spaces are compared by the character.
_WORD = regex.compile(r"(?V1)\s*(?:[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+|\S)")
_SENTENCE = regex.compile(r"[^.。\n]+|[.。\n]+")
# The address of a Markdown link or image, with its parentheses.
_ADDRESS = regex.compile(r"(?<=(?<!\\)\])\([a-z][a-z0-9+.-]*+:(?:\\.|[^\s\\()])*+\)")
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
    for is_change, run in itertools.groupby(rows, lambda row: row[0] in "+-"):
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
    for row in rows:
        yield Line("gap", []) if row[0] == "@" else Line("same", [Piece(_ADDRESS.sub("", row[1:]))])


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
    old_text, new_text = _without_same_addresses("\n".join(old), "\n".join(new))
    old_pieces, new_pieces = (
        _marked(old_text, new_text) if old and new else ([Piece(old_text)], [Piece(new_text)])
    )
    sides: list[tuple[Kind, int, list[Piece]]] = [
        ("removed", len(old), old_pieces),
        ("added", len(new), new_pieces),
    ]
    for kind, count, pieces in sides:
        for line in itertools.islice(_split(pieces), min(count, most)):
            # A line that is wholly new is all change, and none of it is context.
            yield Line(kind, line if old and new else [Piece(line[0].text, True)])
        if count > most:
            yield Line("gap", [Piece(f"and {count - most:,} more {kind}")])


def _without_same_addresses(old: str, new: str) -> tuple[str, str]:
    """A link whose address has not changed keeps only its text, in brackets."""
    old_same: set[int] = set()
    new_same: set[int] = set()
    matcher = Matcher(_ADDRESS.findall(old), _ADDRESS.findall(new))
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            old_same.update(range(old_start, old_end))
            new_same.update(range(new_start, new_end))
    return _without_addresses(old, old_same), _without_addresses(new, new_same)


def _without_addresses(text: str, unwanted: set[int]) -> str:
    """The text's addresses are numbered from 0."""
    numbers = itertools.count()
    return _ADDRESS.sub(lambda address: "" if next(numbers) in unwanted else address[0], text)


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

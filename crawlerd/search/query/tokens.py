"""Text as the words that the index holds. Pages and queries go through the same steps.

Spellings that a reader takes for one word become one: case, accents and a script's optional marks are dropped.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import regex
from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from crawlerd.util.words import UNSPACED, as_typed, outside_ascii, spaced

_MAX_WORD_BYTES = 80
_MAX_SPELLING_CHARS = 1_000_000  # Of a page that is read for the spelling of a word.
_PIECE_CHARS = 1000
ANALYZER = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(_MAX_WORD_BYTES))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .build()
)
_UNSPLIT = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.lowercase()).filter(Filter.ascii_fold()).build()


def _folds() -> dict[str, str]:
    """What tantivy's own filters leave undone."""
    folds = dict(zip("İςёЁѐѝٱىیکة", "IσеЕеиاييكه", strict=True))
    optional_marks = (
        range(0x300, 0x370),  # Accents that compose with no letter, such as Russian stress marks.
        range(0x591, 0x5C8),  # Hebrew points and cantillation.
        range(0x610, 0x800),  # The vowel signs of Arabic, and those of Syriac.
        range(0x8D3, 0x900),
    )
    for code in (code for codes in optional_marks for code in codes):
        is_thaana = 0x780 <= code < 0x7C0  # Its vowel signs are not optional.
        if unicodedata.category(chr(code)) == "Mn" and not is_thaana:
            folds[chr(code)] = ""
    folds |= dict.fromkeys("\u0640\u093c\u09bc\u0a3c", "")  # The Arabic tatweel, and Indic nuktas.
    # Latin letters that tantivy does not know, Greek letters with accents, and Arabic ones with hamza.
    for code in (*range(0x1CD, 0x234), *range(0x386, 0x3D0), *range(0x622, 0x627), *range(0x1F00, 0x1FFD)):
        parts = unicodedata.normalize("NFD", chr(code))
        if len(parts) > 1 and parts[0].isalpha():
            folds[chr(code)] = parts[0]
    for code in range(0x660, 0xDF0):
        if chr(code).isdecimal():
            folds[chr(code)] = str(int(chr(code)))
    return folds


_FOLDS = _folds()
# C++, g++, C# and F#. Each pattern starts with its sign, so that the search for it is quick.
_PLUS_PLUS = re.compile(r"\+\+(?<=\b[A-Za-z]\+\+)(?!\+)")
_SHARP = re.compile(r"#(?<=\b[A-Za-z]#)(?![A-Za-z#])")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_WORD = regex.compile(
    rf"\b\p{{Latin}}(?:[+＋]{{2}}|[#＃](?![A-Za-z]))|[{UNSPACED}]|[[\p{{L}}\p{{N}}\p{{M}}\p{{Cf}}]--[{UNSPACED}]]+",
    regex.V1,
)


def prepared(text: str) -> str:
    """`text` for the index's tokenizer."""
    if not text.isascii():
        others = outside_ascii(text)
        if (changed := spaced(text, others)) is not text:
            text = changed
            others = outside_ascii(text)
        for character in _FOLDS.keys() & others:
            text = text.replace(character, _FOLDS[character])
    if "+" in text:
        text = _PLUS_PLUS.sub("plusplus ", text)
    if "#" in text:
        text = _SHARP.sub("sharp ", text)
    return text


def words(text: str) -> list[str]:
    return ANALYZER.analyze(prepared(text))


def folded(text: str) -> str:
    """`text` with each word spelt as in the index. Line breaks stay."""
    text = prepared(text)
    return text.lower() if text.isascii() else "".join(_UNSPLIT.analyze(text))


def placed_words(text: str) -> Iterator[tuple[int, int, str]]:
    """Each word with its start and end in `text`. This is slow, and is meant for a query or a sentence."""
    is_simple = text.isascii() and "+" not in text and "#" not in text
    for found in (_ASCII_WORD if is_simple else _WORD).finditer(text):
        typed = found[0]
        is_plain = typed.isascii() and typed.isalnum() and len(typed) < _MAX_WORD_BYTES
        for word in [typed.lower()] if is_plain else words(typed):
            yield found.start(), found.end(), word


def is_unspaced(word: str) -> bool:
    return _UNSPACED.match(word) is not None


def units(sequence: Sequence[str]) -> list[str]:
    """What is searched for singly: each word, or in a script without spaces each pair of neighbours, as "a b"."""
    if all(map(str.isascii, sequence)):
        return list(sequence)
    found: list[str] = []
    for unspaced, group in groupby(sequence, is_unspaced):
        run = list(group)
        found += map(" ".join, pairwise(run)) if unspaced and len(run) > 1 else run
    return found


def spelling_in(text: str, word: str) -> str | None:
    """How `text` first writes a word of the index, in lower case."""
    for start in range(0, min(len(text), _MAX_SPELLING_CHARS), _PIECE_CHARS):
        piece = text[start : start + _PIECE_CHARS + _MAX_WORD_BYTES]
        if word not in folded(piece):
            continue
        for chunk in piece.split():
            if word not in folded(chunk):
                continue
            for first, last, _ in placed_words(chunk):
                # Python would give the lower case of İ a second dot.
                spelling = as_typed(chunk[first:last]).replace("İ", "i").lower()
                if words(spelling) == [word]:
                    return spelling
    return None


def readable(word: str) -> str:
    """A word of the index as it is shown to a person, if no page's spelling of it is at hand."""
    return re.sub(r"(?<=^[a-z])plusplus$", "++", re.sub("σ$", "ς", word))

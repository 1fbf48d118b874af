"""Looking for a query's words in a text without splitting it into words, which is far slower. These are pure functions."""

from collections import defaultdict
from functools import lru_cache
from os.path import commonprefix

from crawlerd.search.query import tokens
from crawlerd.search.query.steps import Word
from crawlerd.util.words import outside_ascii

_LOWER_OR_SPACE = bytes(
    code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256)
).lower()
_MAX_REPLACED = 16  # With more kinds of characters outside ASCII, the index's own tokenizer is quicker.
_STEM_CHARS = 3


def searchable(text: str) -> bytes:
    """The words as the index has them, with one or more spaces on each side of each."""
    text = tokens.prepared(text)
    others = () if text.isascii() else set(outside_ascii(text))
    if len(others) > _MAX_REPLACED:
        return sought(" ".join(tokens.ANALYZER.analyze(text)))
    for character in others:
        text = text.replace(character, _folded(character))
    return sought(text).translate(_LOWER_OR_SPACE)


@lru_cache(4096)
def _folded(character: str) -> str:
    return "".join(tokens.ANALYZER.analyze(character)) or " "


def single_spaced(text: bytes) -> bytes:
    return b" %b " % b" ".join(text.split())


def sought(words: str) -> bytes:
    """A word or a phrase, as it stands in a searchable text with single spaces."""
    return f" {words} ".encode()


def stems_of(word: Word) -> list[bytes]:
    """What the word's forms start with, so that one pass over a searchable text counts them all."""
    alike = defaultdict(list)
    for form in word.forms:
        alike[form[:_STEM_CHARS]].append(f" {form} ")
    return [commonprefix(forms).encode() for forms in alike.values()]  # noqa: RUF071

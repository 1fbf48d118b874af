"""Where words begin and end.

Chinese, Japanese and Korean have no spaces to go by, so each of their characters counts as a word.
An invisible mark, such as a soft hyphen, does not end a word. The pieces on each side of it are the word's *parts*.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# Also Thai, Lao, Myanmar and Khmer, which are written the same way.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")

# Together, these are Unicode's default ignorable characters, less the Hangul fillers, which show as blanks.
# The hints say where a line may break and in which direction it runs.
_HINTS = (
    "\xad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
)
# Joiners, variation selectors and tags belong to the spelling of emoji, and of scripts such as Persian.
_SHAPERS = "\u034f\u17b4\u17b5\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0000-\U000e0fff"
_MARKS = _HINTS + _SHAPERS
_MARK = re.compile(f"[{_MARKS}]")
_LATIN_GREEK_CYRILLIC = "A-Za-z\xc0-\u033f\u0370-\u052f\u1e00-\u1fff"
# The marks that nobody types: any after a space or a Latin, Greek or Cyrillic letter; any after other ASCII, unless
# they are part of a keycap, which U+20E3 ends; and hints anywhere.
# The pattern starts with the mark, and only then looks back, so that the search for it is quick.
_NOT_TYPED = re.compile(
    f"[{_MARKS}](?:(?<![^\\s{_LATIN_GREEK_CYRILLIC}].)[{_MARKS}]*"
    f"|(?<=[ -~].)[{_MARKS}]*+(?!\u20e3)|(?<=[{_HINTS}])[{_HINTS}]*)"
)
_BREAK_IN_WORD = re.compile(f"(?<=[^\\s{_MARKS}])[{_MARKS}]++(?=[^\\W{UNSPACED}])")
_CONTEXT_WORDS = 3

# An unspaced character, an invisible mark, or a combining accent, which may merge with the ASCII letter before it.
_NEEDS_WORK = re.compile(f"[\u0300-\u036f{UNSPACED}{_MARKS}]")
_ASCII = bytes(range(128))


def spaced(text: str, others: str | None = None) -> str:
    """`text` for a tokenizer that splits at spaces and punctuation.

    It is composed, has no invisible marks, and has spaces between words. A caller that has `outside_ascii(text)`
    can give that as `others`. If nothing had to change, the result is `text` itself.
    """
    if text.isascii():
        return text
    others = (others or outside_ascii(text)).replace("\xa0", "").replace("…", "")
    if not _NEEDS_WORK.search(others) and unicodedata.is_normalized("NFKC", others):
        return text
    if _MARK.search(others):
        text = _MARK.sub("", text)
    text = unicodedata.normalize("NFKC", text)
    if not _UNSPACED_RUN.search(unicodedata.normalize("NFKC", others)):  # Quicker than searching `text`.
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", spaced(text).lower())


def words_apart(one: Iterable[str], other: Iterable[str]) -> int:
    """How many words must be added, dropped or replaced to make one text of the other, in any order.

    This is the crawl's one measure of whether two pages that are no exact copies are the same page.
    """
    first = Counter(one)
    second = Counter(other)
    return max((first - second).total(), (second - first).total())


def as_typed(text: str) -> str:
    """`text` without the invisible marks that a reader who copied it out by hand would not type."""
    return _NOT_TYPED.sub("", text) if has_marks(text) else text


def word_parts(text: str) -> list[str]:
    """The passages of `text` in which an invisible mark breaks a word, with a space in place of each such mark.

    A passage has a few words on each side of the broken one, so that a phrase which ends or starts in a part is found.
    Passages do not overlap, so together they are no longer than `text`.
    """
    if not has_marks(text):
        return []
    passages = []
    for line in filter(_MARK.search, text.splitlines()):
        words = line.split()
        spans: list[list[int]] = []
        for at, word in enumerate(words):
            if word.isascii() or not _BREAK_IN_WORD.search(word):
                continue
            start = max(0, at - _CONTEXT_WORDS)
            end = at + 1 + _CONTEXT_WORDS
            if spans and start <= spans[-1][1]:
                spans[-1][1] = end
            else:
                spans.append([start, end])
        passages += [" ".join(words[start:end]) for start, end in spans]
    return [_MARK.sub("", _BREAK_IN_WORD.sub(" ", passage)) for passage in dict.fromkeys(passages)]


def has_marks(text: str) -> bool:
    return not text.isascii() and _MARK.search(outside_ascii(text)) is not None


def outside_ascii(text: str) -> str:
    """Most pages have only a few characters outside ASCII, and looking at just those is ten times quicker."""
    return text.encode().translate(None, _ASCII).decode()

"""Whether a page has been replaced rather than edited, and whether two pages were replaced by the same thing. No I/O.

An error or sign-in page shares its menu with the real pages, and may repeat the URL that was asked for. So two such
pages are not compared as wholes. They count as the same if they have lost the words that told the real pages apart.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from crawlerd.store.watches import Replacement
from crawlerd.update.near_duplicates import words_of
from crawlerd.urls.parts import path_of

_MAX_CHARS = 100_000
_MAX_GAINED_WORDS = 200  # An error page has little to say.
_MANY_LOST_WORDS = 15
_LARGE_LOST_SHARE = 0.25
_MAX_DIFFERENCE_LEFT = 0.2
_IDS_AND_TIMES = re.compile(r"\b(?=[\w-]{0,80}\d)[\w-]{8,}|\b\d\d?:\d\d\S*")


class TextChange(NamedTuple):
    old_words: set[str]
    new_words: set[str]

    def looks_like_replacement(self, is_marked: bool) -> bool:
        """`is_marked` says that the title has changed too, or that the page now says noindex."""
        lost = len(self.old_words - self.new_words)
        gained = len([word for word in self.new_words - self.old_words if not word.isdigit()])
        if gained > _MAX_GAINED_WORDS or not lost:
            return False
        if not gained:  # Only numbers have changed, unless the page has gone blank.
            return len(self.new_words) < len(self.old_words) / 2
        return is_marked or lost >= _MANY_LOST_WORDS or lost >= _LARGE_LOST_SHARE * len(self.old_words)

    def replacement(self) -> Replacement:
        return Replacement(_hashes(self.old_words), _hashes(self.new_words))


def text_change(url: str, old_text: str, new_text: str) -> TextChange:
    """The words of both versions. The new one's leave out whatever may differ from one request to the next."""
    old_words = _words(old_text)
    path = path_of(url)
    for echo in (url, unquote(url), path, unquote(path)):
        new_text = new_text.replace(echo, " ")
    url_words = set(words_of(unquote(url)))

    def is_incidental(word: str) -> bool:
        is_counter = len(word) >= 4 and any(map(str.isdigit, word))
        return word not in old_words and (is_counter or word in url_words)

    return TextChange(old_words, {word for word in _words(new_text) if not is_incidental(word)})


def redirect_replacement(location: str) -> Replacement:
    return Replacement(target=location.partition("?")[0])


def are_same(one: Replacement, other: Replacement) -> bool:
    if one.target or other.target:
        return one.target == other.target
    difference_before = len(one.old_words ^ other.old_words)
    difference_now = len(one.new_words ^ other.new_words)
    in_common = len(one.new_words & other.new_words)
    return difference_before > 0 and difference_now <= _MAX_DIFFERENCE_LEFT * min(
        difference_before, in_common
    )


def is_copy_of(new_page: Replacement, other: Replacement) -> bool:
    """As `are_same`, for the first answer of a URL, which has no earlier text to go by."""
    if new_page.target or other.target:
        return new_page.target == other.target
    difference = len(new_page.new_words ^ other.new_words)
    return difference <= _MAX_DIFFERENCE_LEFT * len(other.new_words - other.old_words)


def _words(text: str) -> set[str]:
    return set(words_of(_IDS_AND_TIMES.sub(" ", text[:_MAX_CHARS])))


def _hashes(words: Iterable[str]) -> frozenset[int]:
    return frozenset(zlib.crc32(word.encode()) for word in words)

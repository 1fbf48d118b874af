"""Whether a page has been replaced rather than edited, and whether two pages were replaced by the same thing. No I/O.

An error or sign-in page shares its menu with the real pages, and may repeat the URL that was asked for. So two such
pages are not compared as wholes. They count as the same if they have lost the words that told the real pages apart,
and have gained much the same words or the same title.
"""

import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from crawlerd.model import Parse
from crawlerd.store.watches import Replacement
from crawlerd.update.near_duplicates import words_of
from crawlerd.urls.parts import path_of

_MAX_CHARS = 100_000
_MANY_GAINED_WORDS = 200  # Most error pages have less to say.
_MANY_LOST_WORDS = 15
_LARGE_LOST_SHARE = 0.25
_MAX_DIFFERENCE_LEFT = 0.2
_MAX_OWN_SHARE_KEPT = 0.3  # A sign-in page may keep the page's title, or its first lines.
_MIN_GAINED_SHARE_IN_COMMON = 0.4  # An error page may suggest other pages at random.
_IDS_AND_TIMES = re.compile(r"\b(?=[\w-]{0,80}\d)[\w-]{8,}|\b\d\d?:\d\d\S*")


class TextChange(NamedTuple):
    old_words: set[str]
    new_words: set[str]
    old_title: str
    new_title: str

    def looks_like_replacement(self, says_noindex: bool) -> bool:
        is_marked = says_noindex or self.new_title != self.old_title
        lost = len(self.old_words - self.new_words)
        gained = len([word for word in self.new_words - self.old_words if not word.isdigit()])
        if not lost:
            return False
        if gained > _MANY_GAINED_WORDS:
            return is_marked and lost >= _LARGE_LOST_SHARE * len(self.old_words)
        if not gained:  # Only numbers have changed, unless the page has gone blank.
            return len(self.new_words) < len(self.old_words) / 2
        return is_marked or lost >= _MANY_LOST_WORDS or lost >= _LARGE_LOST_SHARE * len(self.old_words)

    def replacement(self) -> Replacement:
        return Replacement(
            _hashes(self.old_words),
            _hashes(self.new_words),
            old_title=_hash(self.old_title),
            new_title=_hash(self.new_title),
        )


def text_change(url: str, old: Parse, new: Parse) -> TextChange:
    """The words of both versions. The new one's leave out whatever may differ from one request to the next."""
    old_words = _words(_whole_text(old))
    new_text = _whole_text(new)
    path = path_of(url)
    for echo in (url, unquote(url), path, unquote(path)):
        new_text = new_text.replace(echo, " ")
    url_words = set(words_of(unquote(url)))

    def is_incidental(word: str) -> bool:
        is_counter = len(word) >= 4 and any(map(str.isdigit, word))
        return word not in old_words and (is_counter or word in url_words)

    new_words = {word for word in _words(new_text) if not is_incidental(word)}
    return TextChange(old_words, new_words, old.title, new.title)


def redirect_replacement(location: str) -> Replacement:
    return Replacement(target=location.partition("?")[0])


def are_same(one: Replacement, other: Replacement) -> bool:
    if one.target or other.target:
        return one.target == other.target
    return _have_become_alike(one, other) or (
        _have_lost_their_own(one, other) and _have_gained_alike(one, other)
    )


def _have_lost_their_own(one: Replacement, other: Replacement) -> bool:
    own_words = one.old_words ^ other.old_words
    kept = (own_words & one.old_words & one.new_words) | (own_words & other.old_words & other.new_words)
    return len(kept) < _MAX_OWN_SHARE_KEPT * len(own_words)


def _have_gained_alike(one: Replacement, other: Replacement) -> bool:
    if one.old_title != other.old_title and one.new_title == other.new_title:
        return True
    gained = one.new_words - one.old_words
    gained_by_other = other.new_words - other.old_words
    in_common = len(gained & gained_by_other)
    return in_common > 1 and in_common >= _MIN_GAINED_SHARE_IN_COMMON * max(len(gained), len(gained_by_other))


def _have_become_alike(one: Replacement, other: Replacement) -> bool:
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


def _whole_text(parse: Parse) -> str:
    return f"{parse.title} {parse.text} {parse.other_text}"


def _words(text: str) -> set[str]:
    return set(words_of(_IDS_AND_TIMES.sub(" ", text[:_MAX_CHARS])))


def _hashes(words: Iterable[str]) -> frozenset[int]:
    return frozenset(map(_hash, words))


def _hash(text: str) -> int:
    return zlib.crc32(text.encode())

"""Near duplicates, as pure functions.

Wrongly merging two pages loses one from search, so the test is strict: the same title, and only
a handful of words apart. Pages that share a template differ by more than that, however large it is.
"""

import hashlib
import re
import zlib
from collections import Counter
from typing import NamedTuple

from crawlerd.words import spaced

MAX_WORDS_APART = 15
MAX_SHARE_APART = 0.05
_BANDS, _ROWS = 6, 3
_SKETCHED_WORDS = 20_000


class Wording(NamedTuple):
    title: str
    words: list[str]


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", spaced(text).lower())


def bands(title: str, words: list[str]) -> list[bytes]:
    """Pages that are near almost surely share one of these (MinHash over runs of three words)."""
    bins = _BANDS * _ROWS
    least = [1 << 32] * bins
    for run in zip(words[:_SKETCHED_WORDS], words[1:], words[2:], strict=False):
        value = zlib.crc32(" ".join(run).encode())
        if value < least[value % bins]:
            least[value % bins] = value
    return [
        hashlib.sha256(f"{band} {least[band::_BANDS]} {title}".encode()).digest()[:10]
        for band in range(_BANDS)
    ]


def are_near(one: list[str], other: list[str]) -> bool:
    first, second = Counter(one), Counter(other)
    apart = max((first - second).total(), (second - first).total())
    return apart <= min(MAX_WORDS_APART, MAX_SHARE_APART * min(len(one), len(other)))


def may_agree(text: str, other: str) -> bool:
    """A quick test by length, which spares most unlike pages the cost of `agrees_with_canonical`."""
    return abs(len(text) - len(other)) <= 400 + 0.02 * len(text)


def agrees_with_canonical(page: Wording, canonical: Wording) -> bool:
    """Whether a page is near enough to the one that it names as canonical for that claim to be believed.

    The test is looser than `are_near`, since the site vouches for the pair. But some sites name one page everywhere.
    """
    ours, theirs = Counter(page.words), Counter(canonical.words)
    added, lacking = (ours - theirs).total(), (theirs - ours).total()
    shorter = min(len(page.words), len(canonical.words))
    if page.title != canonical.title:
        has_own_words = bool(ours.keys() - theirs.keys())
        return not has_own_words and are_near(page.words, canonical.words)
    only_adds_a_notice = not lacking and added <= min(MAX_WORDS_APART, shorter / 2)
    return only_adds_a_notice or max(added, lacking) <= max(min(20, 0.1 * shorter), 0.01 * shorter)

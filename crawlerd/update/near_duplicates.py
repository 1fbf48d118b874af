"""Near duplicates, as pure functions.

Wrongly merging two pages loses one from search, so the test is strict: the same title, and only
a handful of words apart. Pages that share a template differ by more than that, however large it is.
"""

import hashlib
import re
import zlib
from collections import Counter

from crawlerd.words import spaced

MAX_WORDS_APART = 15
MAX_SHARE_APART = 0.05
_BANDS, _ROWS = 6, 3
_SKETCHED_WORDS = 20_000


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

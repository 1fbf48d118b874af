"""The two ways in which a page that is no exact copy counts as a duplicate. These are pure functions.

By default, the page must name the other as canonical, and add nothing to it.
With `dedup.mode = "near"`, it may also be a handful of words apart from the other.
"""

import hashlib
import re
import zlib
from urllib.parse import unquote

from crawlerd.model.records import Parse
from crawlerd.plugins.urls.parts import origin_of
from crawlerd.plugins.urls.tracking import without_likely_session
from crawlerd.util.words import words_apart, words_of

MAX_WORDS_APART = 15
MAX_SHARE_APART = 0.05
_BANDS, _ROWS = 6, 3
_SKETCHED_WORDS = 20_000
_LINK_TARGET = re.compile(r"\]\(([^\s#)]+)")
_MAX_LABEL_CHARS = 30  # The words around the link in a notice such as "(Redirected from Old name)".


def adds_nothing(page: Parse, canonical: Parse) -> bool:
    """Whether a page has its canonical's title and main content, and no picture, comment or line of text of its own.

    A site's word is not enough, because many sites name one canonical on pages that differ.
    """
    if (page.own_title, page.fields) != (canonical.own_title, canonical.fields):
        return False
    if page.comments not in ("", canonical.comments):
        return False
    if set(page.pictures) - set(canonical.pictures):
        return False
    if _rows_and_deletions(page) - _rows_and_deletions(canonical):
        return False
    main = _lines(page.text, page)
    canonical_main = _lines(canonical.text, canonical)
    own = {*main, *_lines(page.other_text, page)} - {
        *canonical_main,
        *_lines(canonical.other_text, canonical),
    }
    if len(own) > 1 or not all(_is_notice_of_move(line, page) for line in own):
        return False
    if not own and not _offers(page) <= _offers(canonical):
        return False
    return [line for line in main if line not in own] == canonical_main


def _rows_and_deletions(page: Parse) -> set[str]:
    """The lines of Markdown that say more than their words: which cell holds a value, or what is struck out."""
    lines = _LINK_TARGET.sub("", page.markdown).splitlines()
    return {line for line in lines if line.endswith("|") or "~~" in line}


def _offers(page: Parse) -> set[str]:
    """What a page gives beyond its text: where its content links to, and the values of inputs and `mailto:` links."""
    targets = {without_likely_session(url) for url in _LINK_TARGET.findall(page.markdown) if url != page.url}
    values = set(words_of(page.other_unlinked_text or "")) - set(words_of(f"{page.other_text} {page.text}"))
    return {url.removeprefix(origin_of(page.url)) for url in targets} | values


def _lines(text: str, page: Parse) -> list[str]:
    """Where a page prints its own address, the session id in that is left out."""
    address = page.url.rpartition("/")[2]
    text = text.replace(address, without_likely_session(address))
    return [line for line in text.splitlines() if line]


def _is_notice_of_move(line: str, page: Parse) -> bool:
    """Whether the line is only a label and a link, whose text and target both repeat a name in the page's URL."""
    for link in page.outlinks:
        if link.anchor and link.anchor in line and len(line) - len(link.anchor) <= _MAX_LABEL_CHARS:
            name = _letters(link.anchor)
            if name and _letters(page.url).endswith(name) and name in _letters(link.url):
                return True
    return False


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", unquote(text)).lower()


def bands(page: Parse) -> list[bytes]:
    """Pages that are near almost surely share one of these (MinHash over runs of three words)."""
    words = words_of(page.text)
    bins = _BANDS * _ROWS
    least = [1 << 32] * bins
    for run in zip(words[:_SKETCHED_WORDS], words[1:], words[2:], strict=False):
        value = zlib.crc32(" ".join(run).encode())
        if value < least[value % bins]:
            least[value % bins] = value
    return [
        hashlib.sha256(f"{band} {least[band::_BANDS]} {page.own_title}".encode()).digest()[:10]
        for band in range(_BANDS)
    ]


def are_near(page: Parse, other: Parse) -> bool:
    """Pages that share a template differ by more words than this allows, however large the template is."""
    if page.own_title != other.own_title or page.pictures != other.pictures:
        return False
    words = words_of(page.text)
    other_words = words_of(other.text)
    apart = words_apart(words, other_words)
    apart += words_apart(words_of(page.comments), words_of(other.comments))
    apart += words_apart(words_of(page.other_text), words_of(other.other_text))
    return apart <= min(MAX_WORDS_APART, MAX_SHARE_APART * min(len(words), len(other_words)))

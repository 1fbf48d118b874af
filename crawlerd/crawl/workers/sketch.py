"""Hashes of a few of a page's sentences, by which the update thread tells whether the page says anything new. No I/O."""

import heapq
import re
from urllib.parse import unquote_plus
from zlib import crc32

from crawlerd.model.records import Parse
from crawlerd.plugins.urls.shapes import shape_of

_SKETCHED_CHARS = 100_000
_SENTENCES = 12
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
_WORD = re.compile(r"[^\W_]+")
_YEAR = re.compile(r"\b(?:19|20)[0-9]{2}\b")
_COUNTER = re.compile(r"(?<![0-9][.,])\b[0-9]{3,}\b(?![.,][0-9])")


def sketch_of(url: str, parent: str, parse: Parse) -> list[int] | None:
    """None for a document such as a scan, whose content cannot be compared.

    What a site can vary for ever is left out: the words of the URL, and years. If the page was found on one of the
    same shape, as in a list or a calendar, all whole numbers from 100 on are left out.
    """
    if not parse.text and parse.kind == "page" and "html" not in parse.content_type:
        return None
    url_words = {word for word in _WORD.findall(unquote_plus(url).lower()) if not word.isdecimal()}
    is_in_series = bool(parent) and shape_of(parent) == shape_of(url)
    numbers = _COUNTER if is_in_series else _YEAR
    items = {" ".join(parse.pictures)}
    for sentence in (parse.title, *_sampled_sentences(parse.text)):
        words = _WORD.findall(numbers.sub("", sentence.lower()))
        items.add(" ".join([word for word in words if word not in url_words]))
    return sorted(crc32(item.encode()) for item in items if item)


def _sampled_sentences(text: str) -> list[str]:
    """The sentences whose letters have the least hashes, so that pages with much the same text have much the same sample."""
    sentences = set(text[:_SKETCHED_CHARS].encode().replace(b". ", b"\n").splitlines())
    least = heapq.nsmallest(_SENTENCES, sentences, key=_rank)
    return [sentence.decode() for sentence in least]


def _rank(sentence: bytes) -> tuple[int, bytes]:
    # The hash of no letters is 0, and its complement puts such a line last.
    return ~crc32(sentence.translate(None, _NOT_LETTERS)), sentence

"""Hashes of a few of a page's sentences, by which the update thread tells whether the page says anything new. No I/O."""

import heapq
import re
from urllib.parse import unquote_plus
from zlib import crc32

from crawlerd.model.records import Parse, Sketch
from crawlerd.plugins.urls.shapes import shape_of

_SKETCHED_CHARS = 100_000
_SENTENCES = 12
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha()).replace(b"\n", b"")
_SENTENCE_END = re.compile(rb"\. ")  # It is four times as quick as `bytes.replace`.
_WORD = re.compile(r"[^\W_]+")
_YEAR = re.compile(r"\b(?:19|20)[0-9]{2}\b")
_DIGITS = re.compile("[0-9]+")


def sketch_of(url: str, parent: str, parse: Parse) -> Sketch | None:
    """None for a document such as a scan, whose content cannot be compared.

    Years and the words of the URL are left out, since a site can vary them for ever. So can a list or a calendar
    vary a clock or a tracking pixel. So if the page was found on one of its own shape, its figures are kept apart.
    """
    if not parse.text and parse.kind == "page" and "html" not in parse.content_type:
        return None
    is_in_series = bool(parent) and shape_of(parent) == shape_of(url)
    url_words = set(_WORD.findall(unquote_plus(url).lower()))
    if not is_in_series:
        # "Item 7" may be all that a page says.
        url_words = {word for word in url_words if not word.isdecimal()}
    sentences = []
    for sentence in (parse.own_title, *_sampled_sentences(parse.text)):
        words = _WORD.findall(_YEAR.sub("", sentence.lower()))
        sentences.append(" ".join([word for word in words if word not in url_words]))
    pictures = " ".join(parse.pictures)
    if not is_in_series:
        return Sketch(_hashes([*sentences, pictures]))
    figures = crc32(" ".join([*sentences, pictures]).encode())
    return Sketch(_hashes([_DIGITS.sub("#", sentence) for sentence in sentences]), figures)


def _hashes(texts: list[str]) -> list[int]:
    return sorted({crc32(text.encode()) for text in texts if text})


def _sampled_sentences(text: str) -> list[str]:
    """The sentences whose letters have the greatest hashes, so that pages with much the same text have much the same sample.

    A line without letters has the hash 0, and so comes last.
    """
    lines = _SENTENCE_END.sub(b"\n", text[:_SKETCHED_CHARS].encode())
    hashes = map(crc32, lines.translate(None, _NOT_LETTERS).split(b"\n"))
    ranked = set(zip(hashes, lines.split(b"\n"), strict=True))
    return [sentence.decode() for _, sentence in heapq.nlargest(_SENTENCES, ranked)]

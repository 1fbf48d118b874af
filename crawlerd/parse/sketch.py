"""A few hashes of a page's main content, by which the update thread tells whether the page is new. No I/O."""

import re
from urllib.parse import unquote, unquote_plus
from zlib import crc32

from crawlerd.model import CrawlDatum, Parse, Sketch
from crawlerd.urls.parts import host_of, path_of
from crawlerd.urls.shapes import is_step_from, split_parameters, without_tokens

_SKETCHED_CHARS = 100_000
_LEAST_LETTERS = 12
_SAMPLED_BELOW = 2**32 // 8
_MOST_SENTENCES = 32
_SPARE_SENTENCES = 3  # These stand for a text that is too short to have a sample.
_LINES_AS_SENTENCES = bytes.maketrans(b"\n", b".")
_NOT_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha() and chr(byte) not in ".\n")
_SHORT_CHARS = 1000  # With less text than this, a page's pictures may be its content.
_SEARCHED_BYTES = 200_000
_LONG_CHAIN = 100
_NEARBY = 10  # A row of page links names the numbers around the page's own.
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile("(?<![0-9])[0-9]{1,11}(?![0-9])")
_DIGITS = re.compile("[0-9]+")
_NUMBERED_PATH = re.compile(r"[/_-][0-9]+(?:\.\w+|/)?$")
_MEDIA = re.compile(rb"""<(?:img|video|audio|source|embed)\b[^<>]{0,500}?\ssrc=["']?([^"'\s>?]+)""", re.I)
_DATED_URL = re.compile(
    r"(?<![0-9])[0-9]{4}[-/_](?:0?[1-9]|1[0-2])(?![0-9])|[=/][12][0-9]{3}[01][0-9][0-3][0-9](?![0-9])"
    r"|[?&;](?:year|month|week|day|date)="
)
_DATE = re.compile(r"\b[0-9]{4}[-/][0-9]{1,2}(?:[-/][0-9]{1,2})?\b|\b[0-9]{1,2}[./][0-9]{1,2}[./][0-9]{4}\b")
_MONTH_GRID = re.compile(r"\b1\s+2\s+3\s+4\s[\s0-9]{50,300}")


def sketch_of(url: str, datum: CrawlDatum, parse: Parse, body: bytes) -> Sketch | None:
    """None for a document such as a scan, whose content cannot be compared."""
    if not parse.text and parse.kind == "page" and "html" not in parse.content_type:
        return None
    title, _ = _without_echoes(parse.title, url, datum)
    text, prose = _without_echoes(parse.text, url, datum)
    whole = crc32(text.encode(), crc32(f"{title}\0{parse.fields}\0".encode()))
    pictures = 0
    if len(text) < _SHORT_CHARS:
        pictures = crc32(b" ".join(_MEDIA.findall(body, 0, _SEARCHED_BYTES)))
    if parse.kind != "page":
        whole = crc32(" ".join([link.url for link in parse.outlinks]).encode(), whole)
    whole = crc32(b"%d" % pictures, whole)
    sketch = Sketch(
        whole,
        is_raw=parse.content_type == "text/plain",
        is_unwanted=parse.noindex and parse.kind in ("page", "feed"),
    )
    if parse.kind == "page" and not _is_in_series(url):
        sketch.sentences = _sampled_sentences(prose)
        sketch.labels = [label for label in (crc32(title.encode()), pictures) if label]
    return sketch


def _is_in_series(url: str) -> bool:
    """In a dated or numbered series, such as daily readings, a few figures may be all that sets a page apart."""
    place, pairs = split_parameters(url)
    if _DATED_URL.search(url):
        return True
    if not pairs:
        return bool(_NUMBERED_PATH.search(place))
    values = [pair.partition("=")[2] for pair in pairs]
    has_id = any(value.isdecimal() and value not in ("0", "1") for value in values)
    return has_id and len(pairs) < 3 and path_of(place).count("/") < 3


def _sampled_sentences(text: str) -> list[int]:
    """Whether a sentence is sampled depends on that sentence alone. So an excerpt shares its sample with the whole."""
    letters = text[:_SKETCHED_CHARS].encode().translate(_LINES_AS_SENTENCES, _NOT_LETTERS)
    hashes = {crc32(sentence) for sentence in letters.split(b".") if len(sentence) >= _LEAST_LETTERS}
    sampled = [each for each in hashes if each < _SAMPLED_BELOW]
    return sorted(sampled)[:_MOST_SENTENCES] or sorted(hashes)[:_SPARE_SENTENCES]


def _without_echoes(text: str, url: str, datum: CrawlDatum) -> tuple[str, str]:
    """Leave out what a page only repeats from its URL, where a site could go on making such URLs for ever.

    Elsewhere the echo stays, because "Item 7" may be all that a real page says.
    Returns the text twice: without the punctuation that an echo may leave behind, and with its sentences whole.
    """
    parent = datum.parent
    if not parent:
        return text, text
    place, pairs = split_parameters(url)
    path = path_of(place)
    if host_of(url) != host_of(parent):
        text = text.replace(host_of(url), "").replace(host_of(url).partition(".")[0], "")
    if path.count("/") > 2 and place.startswith(parent[: parent.rfind("/") + 1]):
        text = text.replace(path, "").replace(unquote(path), "")
    if url != without_tokens(url) == without_tokens(parent):
        text = _DIGITS.sub("", text)  # The page links to itself under a new id, and may count its visits.
    echoes: set[str] = set()
    if _DATED_URL.search(url):
        text = _MONTH_GRID.sub(" ", _DATE.sub(" ", text))
        echoes.update(_near_numbers(url, 0))
        years = [int(number) for number in echoes if len(number) == 4]
        echoes.update(str(year + step) for year in years for step in (-1, 1))
    elif datum.depth > _LONG_CHAIN and is_step_from(parent, url):
        echoes.update(_near_numbers(url, _NEARBY))
    if len(pairs) > 2 and split_parameters(parent)[0] == place:
        echoes.update(_WORD.findall(unquote_plus(" ".join(pairs))))
    if not echoes:
        return text, text
    prose = _WORD.sub(lambda word: "" if word[0] in echoes else word[0], text)
    return " ".join(_WORD.findall(prose)), prose


def _near_numbers(url: str, distance: int) -> list[str]:
    numbers = _NUMBER.findall(path_of(url))
    steps = range(-distance, distance + 1)
    return numbers + [str(int(number) + step) for number in numbers for step in steps]

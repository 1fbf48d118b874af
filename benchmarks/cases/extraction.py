"""Saved pages with their true main text, and the measures that their publishers use."""

import gzip
import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

_WORD = re.compile(r"\w+")
_RUN_WORDS = 4


@dataclass(frozen=True)
class SavedPage:
    collection: str
    half: str  # "first" or "second".
    url: str
    body: bytes
    gold: str


@dataclass(frozen=True)
class Match:
    precision: float
    recall: float


def saved_pages(folder: Path) -> list[SavedPage]:
    pages = []
    with (folder / "gold.jsonl").open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            is_odd = hashlib.sha256(row["id"].encode()).digest()[0] % 2 == 1
            body = gzip.decompress((folder / row["file"]).read_bytes())
            pages.append(
                SavedPage(row["set"], "second" if is_odd else "first", row["url"], body, row["text"])
            )
    return pages


def match(page: SavedPage, text: str) -> Match:
    """`zyte` compares runs of four words, with their case. Other collections compare lower-case words."""
    tokens = _runs if page.collection == "zyte" else _words
    found = tokens(text)
    gold = tokens(page.gold)
    shared = (found & gold).total()
    precision = shared / found.total() if found else 0.0
    return Match(precision, shared / gold.total() if gold else 1.0)


def f1(collection: str, matches: Sequence[Match]) -> float:
    """`zyte` averages precision and recall first. Other collections average the F1 of each page."""
    if collection == "zyte":
        return _harmonic(fmean(one.precision for one in matches), fmean(one.recall for one in matches))
    return fmean(_harmonic(one.precision, one.recall) for one in matches)


def lost_share(matches: Sequence[Match]) -> float:
    return sum(1 for one in matches if one.recall < 0.5) / len(matches)


def _harmonic(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _words(text: str) -> Counter[object]:
    return Counter(_WORD.findall(text.lower()))


def _runs(text: str) -> Counter[object]:
    words = _WORD.findall(text)
    if not words:
        return Counter()
    starts = range(max(1, len(words) - _RUN_WORDS + 1))
    return Counter(tuple(words[start : start + _RUN_WORDS]) for start in starts)

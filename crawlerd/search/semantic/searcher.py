"""The pages whose passages are nearest in meaning to a query.

Some page is always the nearest, even to nonsense. So a page matches only above a floor, which is higher the less of
the query the model knows, and its score is the height of its best passage above that floor.
"""

from contextlib import closing
from pathlib import Path

import apsw
import regex

from crawlerd.model.errors import DamageError, describe
from crawlerd.search.query.base import Admit, Match
from crawlerd.search.semantic.model import Model, Vector
from crawlerd.search.semantic.vectors import DAMAGE_ERRORS, NearPassage, VectorStore

# On a scale where unrelated sentences have 0, and equal ones have 1.
_FLOOR_OF_KNOWN_WORDS = 0.2
_FLOOR_OF_UNKNOWN_WORDS = 0.5
_MIN_CHARS_PER_TOKEN = 3.5  # A model cuts a word that it does not know into shorter pieces.
_SPELLED_CHARS_PER_TOKEN = 1.25  # A model reads a script that it has not learned letter by letter.
# How many passages are taken by their signs and then scored exactly. The second try is for a narrow filter.
_CANDIDATES = (2000, 50_000)
_ADMIT_BATCH = 1000
_SECTIONS_OF_MATCH = 10
_LIST_SHARE = (
    0.5  # A list means the same as the pages that it quotes, so only this share of its score counts.
)
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")


class SemanticSearcher:
    """Opens the vector store for each search, so it sees all that has been embedded. Any thread may call it."""

    def __init__(self, folder: Path, model: Model) -> None:
        self._folder = folder
        self._model = model

    def find(self, text: str, limit: int, admit: Admit, typed: str) -> list[Match]:
        text = self._meant(text, typed)
        floor = self._floor(text)
        if floor is None or not VectorStore.exists(self._folder):
            return []
        try:
            with closing(VectorStore(self._folder)) as store:
                if store.fingerprint != self._model.fingerprint:
                    return []
                return self._find(store, self._model.embed_query(text), floor, limit, admit)
        except apsw.CantOpenError:  # The writer is just replacing the store.
            return []
        except DAMAGE_ERRORS as error:
            raise DamageError(
                f"the vectors cannot be read ({describe(error)}); run `crawlerd rebuild index`"
            ) from None

    def _meant(self, corrected: str, typed: str) -> str:
        """A word in the model's own vocabulary is no typo, although no page may have it."""
        typed_words = _WORD.findall(typed)
        if len(typed_words) != len(_WORD.findall(corrected)):
            return corrected
        originals = iter(typed_words)

        def choose(match: regex.Match[str]) -> str:
            original = next(originals)
            return original if self._model.count_tokens(original) == 1 else match[0]

        return _WORD.sub(choose, corrected)

    def _floor(self, text: str) -> float | None:
        """None if the model cannot read most of the words. To it, all text in their script would look alike."""
        words = _WORD.findall(text)
        readable = [word for word in words if self._is_readable(word)]
        if 2 * len(readable) <= len(words):
            return None
        known_share = len([word for word in readable if self._is_known(word)]) / len(words)
        return known_share * _FLOOR_OF_KNOWN_WORDS + (1 - known_share) * _FLOOR_OF_UNKNOWN_WORDS

    def _is_readable(self, word: str) -> bool:
        if self._model.has_unknown_token(word):
            return False
        return self._is_known(word) or len(word) > _SPELLED_CHARS_PER_TOKEN * self._model.count_tokens(word)

    def _is_known(self, word: str) -> bool:
        tokens = self._model.count_tokens(word)
        return tokens == 1 or len(word) >= _MIN_CHARS_PER_TOKEN * tokens or bool(_UNSPACED.search(word))

    def _find(self, store: VectorStore, query: Vector, floor: float, limit: int, admit: Admit) -> list[Match]:
        zero = self._model.unrelated_cosine
        min_cosine = zero + floor * (1 - zero)
        for passages in _CANDIDATES:
            nearest = store.nearest(query, passages)
            related = [passage for passage in nearest if passage.cosine > min_cosine]
            found = _admitted(_matches(related, zero, min_cosine), limit, admit)
            # If most of the candidates are unrelated, those that lie further away will be too.
            if len(found) == limit or 2 * len(related) <= len(nearest):
                break
        return found


def _matches(passages: list[NearPassage], zero: float, min_cosine: float) -> list[Match]:
    """The pages of these passages. Both are best first. A page's best section scores 1.

    `zero` is the cosine of unrelated sentences, and `min_cosine` that of the floor.
    """
    matches: dict[str, Match] = {}
    best_heights: dict[str, float] = {}
    for url, is_list, section, start, cosine in passages:
        height = cosine - min_cosine
        if url not in matches:
            best_heights[url] = height
            score = height / (1 - zero) * (_LIST_SHARE if is_list else 1)
            matches[url] = Match(url, score, start, sections={})
        if len(matches[url].sections) < _SECTIONS_OF_MATCH:
            matches[url].sections.setdefault(section, height / best_heights[url])
    return sorted(matches.values(), key=lambda match: -match.score)


def _admitted(matches: list[Match], limit: int, admit: Admit) -> list[Match]:
    """The first `limit` matches that obey the strict parts of the query."""
    found: list[Match] = []
    start = 0
    size = limit
    while start < len(matches) and len(found) < limit:
        batch = matches[start : start + size]
        kept = admit([match.url for match in batch])
        found += [match for match in batch if match.url in kept]
        start += size
        size = _ADMIT_BATCH
    return found[:limit]

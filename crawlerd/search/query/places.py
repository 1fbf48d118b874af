"""Which sections of a page answer a query. No I/O.

The page's parts are scored by BM25, with their headings. A part gains if it has the query's words side by side, and if
the page often links to it. A rough count by the words' stems tells which few parts are worth scoring.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import compress, pairwise, repeat
from os.path import commonprefix
from typing import NamedTuple

from crawlerd.model.results import Section
from crawlerd.search.query.shown_page import ShownPage, searchable
from crawlerd.search.query.steps import Plan, Word

_K1 = 1.2
_B = 0.5
_USUAL_BYTES = 700  # The length of a section that BM25 neither favours nor marks down.
_PAIR = 0.25  # What two neighbours in the query gain by being neighbours in the text, of the lesser weight.
_PHRASE = 2.0  # The factor for a text that has the query word for word.
_MAX_PARTS_SCORED = 40
_STEM_CHARS = 3


class Scored(NamedTuple):
    section: Section
    score: float  # It is about 1 for a section that has each word of the query many times.


class Places:
    """For one plan."""

    def __init__(self, plan: Plan) -> None:
        words = [word for word in plan.words.values() if word.forms]
        self._weights = [word.weight / sum(word.weight for word in words) for word in words]
        self._stems = [_stems(word) for word in words]
        self._forms = [{f" {form} ".encode(): share for form, share in word.forms.items()} for word in words]
        self._phrase = f" {' '.join(plan.sequence)} ".encode() if len(plan.sequence) > 1 else None

    def best(self, page: ShownPage, hints: Mapping[str, float], limit: int) -> list[Scored]:
        """The best of `limit` parts' sections, and those in `hints`, which is `Match.sections`. The best come first."""
        found = [Scored(self._best_in(page, part), score) for score, part in self._best_parts(page, limit)]
        if not hints:
            return found
        hinted = [page.sections[name] for name in hints if name in page.sections]
        scores = {each.id: Scored(each, self._section_score(each)) for each in hinted}
        scores |= {each.section.id: each for each in found}
        most = max((each.score for each in scores.values()), default=0.0) or 1.0
        mixed = [
            Scored(each, (score / most + hints.get(each.id, 0.0)) / 2) for each, score in scores.values()
        ]
        return sorted(mixed, key=lambda each: -each.score)

    def _best_parts(self, page: ShownPage, limit: int) -> list[tuple[float, int]]:
        rough = self._rough_scores(page)
        best: list[tuple[float, int]] = []
        for at in sorted(sorted(rough), key=rough.__getitem__, reverse=True)[:_MAX_PARTS_SCORED]:
            if len(best) == limit and best[-1][0] >= rough[at]:
                break
            if score := self._score(page.parts[at]) * page.standing[at]:
                best = sorted([*best, (score, at)], key=lambda each: -each[0])[:limit]
        return best

    def _rough_scores(self, page: ShownPage) -> dict[int, float]:
        """For each part that may have a word of the query, about the most that it can score."""
        parts = page.parts
        scores: dict[int, float] = defaultdict(float)
        with_every_word = set(range(len(parts)) if self._phrase else ())
        for weight, stems in zip(self._weights, self._stems, strict=True):
            counts: dict[int, int] = {}
            for stem in stems:
                found = list(map(bytes.count, parts, repeat(stem)))
                counts |= compress(enumerate(found), found)
            with_every_word &= counts.keys()
            for at, count in counts.items():
                scores[at] += weight * count / (count + _damping(parts[at])) * page.standing[at]
        for at in with_every_word & scores.keys():
            scores[at] *= _PHRASE
        return scores

    def _best_in(self, page: ShownPage, part: int) -> Section:
        sections = page.outline.sections(part)
        return max(sections, key=self._section_score) if len(sections) > 1 else sections[0]

    def _section_score(self, section: Section) -> float:
        return self._score(searchable("\n".join([*section.headings[1:], section.markdown])))

    def _score(self, text: bytes) -> float:
        damping = _damping(text)
        text = b" %b " % b" ".join(text.split())
        score = 0.0
        present = []
        for forms, weight in zip(self._forms, self._weights, strict=True):
            counts = {form: share * count for form, share in forms.items() if (count := text.count(form))}
            score += weight * sum(counts.values()) / (sum(counts.values()) + damping)
            present.append((counts, weight))
        for (firsts, first_weight), (seconds, second_weight) in pairwise(present):
            if firsts and seconds and any(one + other[1:] in text for one in firsts for other in seconds):
                score += _PAIR * min(first_weight, second_weight)
        return score * _PHRASE if self._phrase and self._phrase in text else score


def _damping(text: bytes) -> float:
    return _K1 * (1 - _B + _B * len(text) / _USUAL_BYTES)


def _stems(word: Word) -> list[bytes]:
    """What the word's forms start with, so that one pass over a page counts them all."""
    alike = defaultdict(list)
    for form in word.forms:
        alike[form[:_STEM_CHARS]].append(f" {form} ")
    return [commonprefix(forms).encode() for forms in alike.values()]  # noqa: RUF071

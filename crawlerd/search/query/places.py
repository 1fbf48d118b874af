"""Which sections of a page answer a query. No I/O.

The page's parts are scored by BM25, with their headings. A part gains if it has the query word for word, and if
the page often links to it. A rough count by the words' stems tells which few parts are worth scoring.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import compress, repeat
from typing import NamedTuple

from crawlerd.model.results import Section
from crawlerd.search.query.scanning import single_spaced, sought, stems_of
from crawlerd.search.query.shown_page import ShownPage, searchable_markdown
from crawlerd.search.query.steps import Plan

_K1 = 1.2
_B = 0.3
_USUAL_BYTES = 700  # The length of a section that BM25 neither favours nor marks down.
_PHRASE = 2.0  # The factor for a text that has the query word for word.
_MAX_PARTS_SCORED = 40
_HINT_SHARE = 0.75  # Within one page most sections have the same words, so their meaning tells more.
_RAREST_SHARE = 0.4  # Of the query's weight.


class Scored(NamedTuple):
    section: Section
    score: float  # It is about 1 for a section that has each word of the query many times.


class Places:
    """For one plan."""

    def __init__(self, plan: Plan) -> None:
        words = sorted((word for word in plan.words.values() if word.forms), key=lambda word: -word.weight)
        self._weights = [word.weight / sum(word.weight for word in words) for word in words]
        self._stems = [stems_of(word) for word in words]
        self._forms = [{sought(form): share for form, share in word.forms.items()} for word in words]
        self._phrase = sought(" ".join(plan.sequence)) if len(plan.sequence) > 1 else None

    def best(self, page: ShownPage, hints: Mapping[str, float], limit: int) -> list[Scored]:
        """The best of `limit` parts' sections, and those in `hints`, which is `Match.sections`. The best come first."""
        found = [Scored(self._best_in(page, part), score) for score, part in self._best_parts(page, limit)]
        if not hints:
            return found
        candidates = [page.sections[name] for name in hints if name in page.sections]
        candidates += [each.section for each in found if each.section.id not in hints]
        by_words = [self._section_score(section) for section in candidates]
        most = max(by_words, default=0.0) or 1.0
        mixed = []
        for section, score in zip(candidates, by_words, strict=True):
            fit = _HINT_SHARE * hints.get(section.id, 0.0) + (1 - _HINT_SHARE) * score / most
            mixed.append(Scored(section, fit * page.standing_of(section.link.partition("#")[2])))
        return sorted(mixed, key=lambda each: -each.score)

    def with_title(self, title: str, section: Section) -> float:
        """The score of a section together with its page's title, which choosing among sections leaves out."""
        lines = [title, title, *section.headings[1:], *section.headings[-1:], section.markdown]
        return self._score(searchable_markdown("\n".join(lines)))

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
        """For each part that may answer, about the most that it can score.

        The rarest words are sought in the whole page, and the others only in the parts that have one of those.
        """
        scores: dict[int, float] = defaultdict(float)
        with_every_word = set(range(len(page.parts)) if self._phrase else ())
        found_weight = 0.0
        for weight, stems in zip(self._weights, self._stems, strict=True):
            numbers = list(scores) if found_weight >= _RAREST_SHARE else range(len(page.parts))
            parts = [page.parts[at] for at in numbers]
            counts: dict[int, int] = {}
            for stem in stems:
                found = list(map(bytes.count, parts, repeat(stem)))
                counts |= compress(zip(numbers, found, strict=True), found)
            found_weight += weight if counts else 0.0
            with_every_word &= counts.keys()
            for at, count in counts.items():
                scores[at] += weight * count / (count + _damping(page.parts[at])) * page.standing[at]
        for at in with_every_word & scores.keys():
            scores[at] *= _PHRASE
        return scores

    def _best_in(self, page: ShownPage, part: int) -> Section:
        sections = page.sections_in(part)
        return max(sections, key=self._section_score) if len(sections) > 1 else sections[0]

    def _section_score(self, section: Section) -> float:
        return self._score(searchable_markdown("\n".join([*section.headings[1:], section.markdown])))

    def _score(self, text: bytes) -> float:
        damping = _damping(text)
        counts = []
        for stems, forms in zip(self._stems, self._forms, strict=True):
            may_have = any(stem in text for stem in stems)
            counts.append(
                sum([share * text.count(form) for form, share in forms.items()]) if may_have else 0.0
            )
        score = sum(
            weight * count / (count + damping) for weight, count in zip(self._weights, counts, strict=True)
        )
        has_phrase = self._phrase and all(counts) and self._phrase in single_spaced(text)
        return score * _PHRASE if has_phrase else score


def _damping(text: bytes) -> float:
    return _K1 * (1 - _B + _B * len(text) / _USUAL_BYTES)

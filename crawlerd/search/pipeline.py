"""A search from the typed query to its hits.

1. Parse the query, and look its words up: their forms, and the corrections of those that no page has.
2. Make a plan of that, and find the pages. If the main content of no page answers, search the rest of the pages.
3. Fuse the rankings of the searchers, and make hits of the best pages.

Each step that reads a crawl goes through `Steps`. Shards add up their answers to each, so that a sharded crawl
corrects, weighs and falls back as one crawl does.
"""

from collections.abc import Mapping
from typing import Protocol

from msgspec.structs import replace

from crawlerd.errors import UsageError
from crawlerd.results import Hit, Results
from crawlerd.search import tokens
from crawlerd.search.base import Match
from crawlerd.search.fusion import DEPTH, fuse
from crawlerd.search.query import Query, narrowed, parse, texts_in
from crawlerd.search.snapshot import inverse_frequency
from crawlerd.search.steps import MAX_HITS, Found, Plan, Usage, Vocabulary, Word

OTHER_FORM = 0.75  # How much a word counts in another form than the typed one.
_MAX_WORDS = (
    48  # Further words of a query count only where they are required, or as part of the whole phrase.
)
_MAX_PASSAGES = 20
_MIN_PREFIX_CHARS = 3
_MAX_ENDINGS = 8
_MAX_WORDS_BEFORE = 3
_MAX_COUNTED_VALUES = 20


class Steps(Protocol):
    def look_up(self, words: dict[str, bool], passages: list[str], query: str) -> Vocabulary:
        """`words` tells of each whether it may take other forms. `passages` are parts of `query`."""

    def endings(self, prefix: str, before: list[str]) -> dict[str, int]:
        """The words that start with `prefix`, and how many pages have each together with the words `before`."""

    def find(self, plan: Plan, limit: int, counts: bool) -> Found: ...

    def hits(self, plan: Plan, matches: list[Match]) -> list[Hit]: ...


def search(
    steps: Steps, text: str, limit: int, offset: int, exact: bool, counts: bool, filters: Mapping[str, str]
) -> Results:
    if limit < 1 or offset < 0 or offset + limit > MAX_HITS:
        raise UsageError(f"a search gives from 1 to {MAX_HITS} hits")
    if not (text.strip() or filters):
        raise UsageError("the query has no word to search for")
    query, vocabulary = _read(steps, text, exact)
    clause = narrowed(query.clause, filters)
    if clause is None or (query.clause is None and text.strip()):
        return Results(0, [])
    spelling = _Spelling(steps, query, vocabulary)
    words = _weighted_words(vocabulary, spelling)
    sequence = tuple(spelling.replacements.get(word, word) for word in query.sequence)
    typed = " ".join(query.text[start:end] for start, end in query.spans)
    plan = Plan(clause, words, sequence, "" if exact else spelling.plain_text(), typed)
    plan, found = _find(steps, plan, offset + limit, counts)

    others = [matches[:DEPTH] for matches in found.others.values()]
    ranking = fuse(found.matches, others)
    added = set(found.added).intersection(match.url for match in ranking)
    corrected = spelling.corrected_query()
    hits = steps.hits(plan, ranking[offset : offset + limit])
    is_outside_content = plan.outside_content or any(word.is_outside_content for word in words.values())
    return Results(
        found.total + len(added),
        [replace(hit, corrected=corrected) for hit in hits],
        corrected,
        spelling.as_typed(spelling.corrections),
        spelling.as_typed(spelling.completions),
        tuple(query.excluded),
        spelling.missing(),
        is_outside_content and found.total > 0,
        {name: _commonest(values, _MAX_COUNTED_VALUES) for name, values in found.counts.items()},
    )


def complete(steps: Steps, text: str, limit: int) -> list[str]:
    """Whole queries that finish the last word of `text`."""
    query = parse(text)
    last = _unfinished_word(query)
    if last is None:
        return []
    start, word = last
    endings = _commonest(_endings(steps, query, word), limit)
    return [text[:start] + tokens.readable(ending) for ending in endings]


def _read(steps: Steps, text: str, exact: bool) -> tuple[Query, Vocabulary]:
    """The crawl may show that the query must be read in another way, and then its words are looked up again."""
    query = parse(text, exact)
    passages = [] if exact else list(dict.fromkeys(query.passages))[:_MAX_PASSAGES]
    vocabulary = steps.look_up(_words_of(query), passages, text)
    split = tokens.format_1_words if vocabulary.is_format_1 else tokens.words
    reread = parse(text, exact, vocabulary.quoted, split)
    if _words_of(reread) != _words_of(query):
        vocabulary = steps.look_up(_words_of(reread), [], text)
    return reread, vocabulary


def _words_of(query: Query) -> dict[str, bool]:
    """In the query's order, each with whether it may take other forms."""
    if query.clause is None:
        return {}
    may_vary: dict[str, bool] = {}
    for text in texts_in(query.clause):
        for unit in tokens.units(text.words):
            may_vary[unit] = may_vary.get(unit, False) or not text.as_typed
    in_order = [
        unit for unit in dict.fromkeys([*tokens.units(query.sequence), *may_vary]) if unit in may_vary
    ]
    return {unit: may_vary[unit] for unit in in_order[:_MAX_WORDS]}


def _unfinished_word(query: Query) -> tuple[int, str] | None:
    """The word at the very end of the query and its place, unless it is quoted, excluded or a filter."""
    if not query.loose_spans or query.loose_spans[-1][1] != len(query.text):
        return None
    *_, (start, end, word) = [(0, 0, ""), *tokens.placed_words(query.text)]
    return (start, word) if end == len(query.text) and not tokens.is_unspaced(word) else None


def _endings(steps: Steps, query: Query, prefix: str) -> dict[str, int]:
    """Those that go with the words before, if any do."""
    before = query.sequence[:-1][-_MAX_WORDS_BEFORE:]
    endings = steps.endings(prefix, before)
    return steps.endings(prefix, []) if before and not endings else endings


def _commonest(counts: Mapping[str, int], limit: int) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:limit])


class _Spelling:
    """Decides what stands in for each word of a query that no page has."""

    def __init__(self, steps: Steps, query: Query, vocabulary: Vocabulary) -> None:
        self._query = query
        self._unknown = {word: usage for word, usage in vocabulary.words.items() if _is_unknown(usage)}
        self.corrections = {
            word: next(iter(_commonest(usage.near, 1))) for word, usage in self._unknown.items() if usage.near
        }
        self.completions: dict[str, str] = {}
        self.endings: list[str] = []
        self._complete(steps)
        self.replacements = self.corrections | self.completions
        self.usages: dict[str, Usage] = {}
        if self.replacements:
            self.usages = steps.look_up(dict.fromkeys(self.replacements.values(), True), [], "").words

    def _complete(self, steps: Steps) -> None:
        _, word = _unfinished_word(self._query) or (0, "")
        if word not in self._unknown or len(word) < _MIN_PREFIX_CHARS or not word.isalpha():
            return
        endings = _commonest(_endings(steps, self._query, word), _MAX_ENDINGS)
        near = self._unknown[word].near
        # A longer word that one page happens to have must not win over a common word that is one slip away.
        others = [pages for other, pages in near.items() if not other.startswith(word) and other != word[:-1]]
        if endings and sum(steps.endings(word, []).values()) >= max(others, default=0):
            self.endings = list(endings)
            self.completions[word] = self.endings[0]
            self.corrections.pop(word, None)

    def _typed(self, spans: list[tuple[int, int]]) -> list[tuple[int, int, str]]:
        return [
            (offset + start, offset + end, word)
            for offset, limit in spans
            for start, end, word in tokens.placed_words(self._query.text[offset:limit])
        ]

    def as_typed(self, replacements: dict[str, str]) -> dict[str, str]:
        text = self._query.text
        typed = self._typed(self._query.loose_spans)
        return {
            text[start:end]: tokens.readable(replacements[word])
            for start, end, word in typed
            if word in replacements
        }

    def missing(self) -> tuple[str, ...]:
        words = self._unknown.keys() - self.replacements
        typed = self._typed(self._query.spans)
        return tuple(
            dict.fromkeys(self._query.text[start:end] for start, end, word in typed if word in words)
        )

    def _corrected(self, start: int, end: int) -> str:
        text = self._query.text[:end]
        if self.replacements:
            spans = [span for span in self._query.loose_spans if start <= span[0] < end]
            for first, last, word in reversed(self._typed(spans)):
                if word in self.replacements:
                    text = text[:first] + tokens.readable(self.replacements[word]) + text[last:]
        return text[start:]

    def corrected_query(self) -> str | None:
        return self._corrected(0, len(self._query.text)) if self.replacements else None

    def plain_text(self) -> str:
        return " ".join(self._corrected(start, end) for start, end in self._query.spans)


def _is_unknown(usage: Usage) -> bool:
    return not (usage.pages or usage.is_outside_content or usage.is_stop_word)


def _weighted_words(vocabulary: Vocabulary, spelling: _Spelling) -> dict[str, Word]:
    has_only_stop_words = all(usage.is_stop_word for usage in vocabulary.words.values())
    words = {}
    for typed, usage in vocabulary.words.items():
        if usage.is_stop_word and not has_only_stop_words:
            continue
        meant = spelling.replacements.get(typed, typed)
        usage = spelling.usages.get(meant, usage)
        forms = dict.fromkeys(_commonest(usage.forms, len(usage.forms)), OTHER_FORM)
        if typed in spelling.completions:
            forms |= dict.fromkeys(spelling.endings, OTHER_FORM)
        if meant in forms or usage.is_outside_content:
            forms = {meant: 1.0} | {form: share for form, share in forms.items() if form != meant}
        words[typed] = Word(inverse_frequency(usage.pages, vocabulary.pages), forms, usage.is_outside_content)
    return words


def _find(steps: Steps, plan: Plan, limit: int, counts: bool) -> tuple[Plan, Found]:
    found = steps.find(plan, limit, counts)
    is_only_outside = found.is_outside_content and not found.has_every_word
    if not plan.words or (found.total and not is_only_outside):
        return plan, found
    wider = replace(plan, outside_content=True, needs_every_word=True)
    found_outside = steps.find(wider, limit, counts)
    return (wider, found_outside) if found_outside.total else (plan, found)

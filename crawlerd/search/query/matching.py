"""A plan as tantivy queries: which pages match, and what each scores before its name and its boost count.

A word scores by BM25 in each field, and the other signals are in the same unit: the weights of the query's words.
"""

from collections.abc import Sequence
from copy import copy
from itertools import pairwise

from tantivy import FieldType, Occur, Query

from crawlerd.model.errors import CrawlerdError
from crawlerd.search.query import tokens
from crawlerd.search.query.language import texts_in
from crawlerd.search.query.schema import SCHEMA
from crawlerd.search.query.snapshot import CONTENT_FIELDS, Snapshot, all_of, any_of, tagged
from crawlerd.search.query.steps import Clause, Either, Group, Period, Plan, Tag, Text, UrlPattern, Word

FIELD_WEIGHTS = {
    "content": 1.0,
    "title": 0.5,
    "heading": 0.25,
    "anchor": 0.25,
    "extra": 0.25,
    "other": 0.5,
    "unlinked": 0.05,
}
# The best of a word's forms in a field counts in full, and each of the others this much.
FURTHER_FORMS = 0.25
NEAR_PAIR = 0.25
EVERY_WORD = 0.25
WHOLE_QUERY = 0.5  # For each of its words, since a longer phrase is less likely to be there by chance.
_NEAR_SLOP = 2
_MAX_PAIRS = 8
# Too little to reorder the hits, but enough for the boost to order a list without words.
_FILTER_SCORE = 0.001


class Matching:
    """For one thread, and one plan."""

    def __init__(self, snapshot: Snapshot, plan: Plan, hidden: Sequence[str] = ()) -> None:
        """The pages at the `hidden` URLs match nothing, though the index still has them."""
        self._hidden = hidden
        self._snapshot = snapshot
        self._plan = plan
        self._fields = (*CONTENT_FIELDS, "other") if plan.outside_content else CONTENT_FIELDS
        # The text outside both the content and links is always searched, at a low weight.
        self._finding_fields: tuple[str, ...] = (*self._fields, "heading", "unlinked")
        self._word_queries: dict[str, Query] = {}
        self._weight = sum(word.weight for word in plan.words.values())
        self.pages = self._shown(self._clause(plan.clause, plan.needs_every_word) or Query.empty_query())

    def _shown(self, pages: Query) -> Query:
        if not self._hidden:
            return pages
        hidden = Query.term_set_query(SCHEMA, "id", self._hidden)
        return Query.boolean_query([(Occur.Must, pages), (Occur.MustNot, hidden)])

    def ranked(self, further_bonuses: Sequence[Query]) -> Query:
        bonuses = [bonus for bonus in (*self._bonuses(), *further_bonuses) if bonus is not None]
        return Query.boolean_query([(Occur.Must, self.pages), *((Occur.Should, bonus) for bonus in bonuses)])

    def with_every_word(self) -> Query:
        return self._clause(self._plan.clause, needs_every_word=True) or Query.empty_query()

    def side_by_side_outside_content(self) -> Query:
        return self._snapshot.phrase("other", self._plan.sequence, _NEAR_SLOP)

    def admitted(self) -> Query:
        """The pages that obey the strict parts of the query, whatever other words they have."""
        return self._shown(self._strict(self._plan.clause))

    def _strict(self, clause: Clause) -> Query:
        match clause:
            case Either(choices):
                return any_of(map(self._strict, choices))
            case Group(required, _, excluded):
                needed = [(Occur.Must, self._strict(part)) for part in required]
                return Query.boolean_query(
                    [(Occur.Must, Query.all_query()), *needed, *self._without(excluded)]
                )
        return self._required(clause, needs_every_word=False)

    def _bonuses(self) -> list[Query | None]:
        snapshot = self._snapshot
        words = list(self._plan.words.values())
        if not words:
            return []
        # This also brings the pages that the query may name among those whose names are looked at.
        bonuses: list[Query | None] = [self._every_word(("title",))]
        # A part of a joined name finds no page by itself, but adds to the score of a page that is found.
        parts = dict.fromkeys(part for name in self._plan.joined for part in name.split())
        bonuses += [self._word(self._plan.words[part]) for part in parts if part in self._plan.words]
        if len(words) > 1:
            bonuses.append(self._every_word(self._fields))
        pairs = pairwise(word for word in words if word.forms)
        for first, second in sorted(pairs, key=lambda pair: -pair[0].weight - pair[1].weight)[:_MAX_PAIRS]:
            pair = [_best_form(first), _best_form(second)]
            weight = NEAR_PAIR * min(first.weight, second.weight)
            bonuses.append(snapshot.weighted("content", pair, weight, _NEAR_SLOP))
        if len(self._plan.sequence) > 1:
            weight = WHOLE_QUERY * len(self._plan.sequence) * self._weight
            for field in (*self._fields, "heading"):
                phrase = snapshot.phrase(field, self._plan.sequence)
                bonuses.append(Query.const_score_query(phrase, FIELD_WEIGHTS[field] * weight))
        return bonuses

    def _every_word(self, fields: tuple[str, ...]) -> Query:
        words = self._plan.words.values()
        query = all_of(self._snapshot.having(word.forms, fields) for word in words)
        return Query.const_score_query(query, EVERY_WORD * self._weight)

    def _clause(self, clause: Clause, needs_every_word: bool) -> Query | None:
        """None for a clause of stop words alone."""
        match clause:
            case Text() if clause.as_typed:
                return self._as_typed(clause)
            case Text(words) if name := self._plan.joined.get(" ".join(words)):
                return self._word(name)
            case Text(words):
                known = [self._plan.words[unit] for unit in tokens.units(words) if unit in self._plan.words]
                combined = all_of if needs_every_word else any_of
                return combined(map(self._word, known)) if known else None
            case Either(choices):
                queries = self._clauses(choices, needs_every_word)
                return any_of(queries) if queries else None
            case Group():
                return self._group(clause, needs_every_word)
        return Query.const_score_query(self._filter(clause), _FILTER_SCORE)

    def _clauses(self, clauses: list[Clause], needs_every_word: bool) -> list[Query]:
        queries = (self._clause(clause, needs_every_word) for clause in _distinct(clauses))
        return [query for query in queries if query is not None]

    def _group(self, group: Group, needs_every_word: bool) -> Query | None:
        parts = [(Occur.Must, self._required(part, needs_every_word)) for part in _distinct(group.required)]
        if optional := self._clauses(group.optional, needs_every_word):
            if needs_every_word:
                parts.append((Occur.Must, all_of(optional)))
            else:
                has_required_words = any(texts_in(Group(group.required)))
                parts.append((Occur.Should if has_required_words else Occur.Must, any_of(optional)))
        return Query.boolean_query(parts + self._without(group.excluded)) if parts else None

    def _required(self, clause: Clause, needs_every_word: bool) -> Query:
        if (
            isinstance(clause, Text)
            and len(clause.words) > 1
            and " ".join(clause.words) not in self._plan.joined
        ):
            return self._as_typed(clause)
        if query := self._clause(clause, needs_every_word):
            return query
        return any_of(map(self._as_typed, texts_in(clause)))

    def _without(self, excluded: list[Clause]) -> list[tuple[Occur, Query]]:
        """A word in a menu or a footer excludes no page, unless menus are being searched."""
        if not excluded:
            return []
        own = copy(self)
        own._finding_fields = (*self._fields, "heading")
        own._word_queries = {}
        return [(Occur.MustNot, own._required(clause, needs_every_word=True)) for clause in excluded]

    def _as_typed(self, text: Text) -> Query:
        known = [self._plan.words[unit] for unit in tokens.units(text.words) if unit in self._plan.words]
        weight = sum(word.weight for word in known) or _FILTER_SCORE
        fields = (text.field,) if text.field else self._finding_fields
        queries = (
            self._snapshot.weighted(field, text.words, weight * FIELD_WEIGHTS[field]) for field in fields
        )
        return any_of(query for query in queries if query is not None)

    def _word(self, word: Word) -> Query:
        """A search asks for each word several times, and building its query takes many look-ups in the index."""
        key = repr(word)
        if key not in self._word_queries:
            self._word_queries[key] = self._in_any_field(word)
        return self._word_queries[key]

    def _in_any_field(self, word: Word) -> Query:
        in_fields = []
        for field in ("other", "unlinked") if word.is_outside_content else self._finding_fields:
            weight = word.weight * FIELD_WEIGHTS[field]
            queries = [
                self._snapshot.weighted(field, form.split(), weight * share)
                for form, share in word.forms.items()
            ]
            forms = [query for query in queries if query is not None]
            if len(forms) > 1:
                forms = [Query.disjunction_max_query(forms, FURTHER_FORMS)]
            in_fields += forms
        if word.defined_as and self._snapshot.has("defined"):
            in_fields.append(Query.const_score_query(tagged("defined", word.defined_as), word.weight))
        return any_of(in_fields)

    def _filter(self, clause: Tag | UrlPattern | Period) -> Query:
        if isinstance(clause, UrlPattern):
            return Query.regex_query(SCHEMA, "id", clause.pattern)
        if not self._snapshot.has(clause.field if isinstance(clause, Tag) else "date"):
            raise CrawlerdError(
                "the index is of an earlier release, and has no languages or dates yet; "
                "a running crawl or `crawlerd rebuild index` adds them"
            )
        if isinstance(clause, Tag):
            return tagged(clause.field, clause.value)
        last = None if clause.end is None else clause.end - 1
        return Query.range_query(SCHEMA, "date", FieldType.Integer, clause.start, last)


def _distinct(clauses: list[Clause]) -> list[Clause]:
    return list({repr(clause): clause for clause in clauses}.values())


def _best_form(word: Word) -> str:
    """Of a pair of characters in a script without spaces, the first."""
    return next(iter(word.forms)).split()[0]

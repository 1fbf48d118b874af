"""A search from the typed query to its hits.

1. Parse the query, and look its words up: their forms, and the corrections of those that no page has.
2. Make a plan of that, and find the pages. If the main content of no page answers, search the rest of the pages.
3. If that finds nothing, search again with plain words for each quoted phrase that no page has, or else say why.
4. Fuse the rankings of the searchers, and make hits of the best pages, each at its best section.

A query that is the URL of a page finds that page, and then those that quote the URL.

Each step that reads a crawl goes through `Steps`. Shards add up their answers to each, so that a sharded crawl
corrects, weighs and falls back as one crawl does.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from crawlerd.model.errors import BadQuery
from crawlerd.model.results import Results
from crawlerd.search.query import notes, tokens
from crawlerd.search.query.base import Match
from crawlerd.search.query.fusion import DEPTH, fuse
from crawlerd.search.query.hits import best_hits
from crawlerd.search.query.language import Query, narrowed, parse, texts_in
from crawlerd.search.query.pasted_url import page_at
from crawlerd.search.query.snapshot import inverse_frequency
from crawlerd.search.query.steps import (
    MAX_HITS,
    Detail,
    Either,
    Found,
    Plan,
    Steps,
    Tag,
    Text,
    Usage,
    Vocabulary,
    Word,
    commonest,
)
from crawlerd.search.query.vocabulary import hyphens, joined, languages
from crawlerd.search.query.vocabulary.spelling import OTHER_FORM, Spelling

# Further words of a query count only where they are required, or as part of the whole phrase.
_MAX_WORDS = 48
_MAX_PASSAGES = 30
_MAX_PASTED_FILTERS = 3
_MAX_COUNTED_VALUES = 20


@dataclass(frozen=True)
class _Reading:
    """A query as the crawl understands it."""

    query: Query
    spelling: Spelling
    plan: Plan
    loosened_names: list[str]  # The joined names that no page has so, as typed.


def search(
    steps: Steps,
    text: str,
    limit: int,
    offset: int,
    exact: bool,
    counts: bool,
    filters: Mapping[str, str],
    detail: Detail,
    fixed_filters: bool = False,
) -> Results:
    if limit < 1 or offset < 0 or offset + limit > MAX_HITS:
        raise BadQuery(f"a search gives from 1 to {MAX_HITS} hits")
    if not (text.strip() or filters):
        raise BadQuery("the query has no word to search for")
    if url := page_at(steps, text):
        results = _search_for_url(steps, text, url, limit, offset, counts, filters, detail)
        if results is not None:
            return results
    reading = _read(steps, text, exact, filters)
    if reading is None:
        return Results(0, [], notes=(notes.without_words(text),))
    plan, found = _find(steps, reading, offset + limit, counts)
    absent = [] if found.total or found.added else _absent_phrases(steps, reading.query)
    if absent:
        reading = _read(steps, text, exact, filters, absent) or reading
        plan, found = _find(steps, reading, offset + limit, counts)
    query = reading.query
    spelling = reading.spelling

    others = [matches[:DEPTH] for matches in found.others.values()]
    ranking = fuse(found.matches, others)
    added = set(found.added).intersection(match.url for match in ranking)
    corrected = spelling.corrected_query()
    if corrected and spelling.corrections:
        corrected = joined.as_pages_have_it(steps, query, corrected)
    if any(others):  # Their scores are those of sections already.
        hits = steps.hits(plan, ranking[offset : offset + limit], detail)
    else:
        hits = best_hits(steps, plan, ranking, offset, limit, detail)
    is_outside_content = plan.outside_content or any(word.is_outside_content for word in plan.words.values())
    total = found.total + len(added)
    said = [*notes.loosened_phrases(absent), *map(notes.loosened_name, reading.loosened_names)]
    if not total:
        said += notes.no_hits(steps, query, plan, filters, fixed_filters, exact)
    return Results(
        total,
        [replace(hit, corrected=corrected) for hit in hits],
        corrected,
        spelling.as_typed(spelling.corrections),
        spelling.as_typed(spelling.completions),
        tuple(typed for typed, _ in query.excluded),
        spelling.missing(),
        is_outside_content and found.total > 0,
        _commonest_values(found),
        tuple(dict.fromkeys(query.bad_filters)),
        tuple(said),
    )


def _search_for_url(
    steps: Steps,
    text: str,
    url: str,
    limit: int,
    offset: int,
    counts: bool,
    filters: Mapping[str, str],
    detail: Detail,
) -> Results | None:
    """None if the page at `url` is not in the index yet, or does not pass the filters."""
    page = Tag("id", url)
    if not steps.find(Plan(narrowed(page, filters) or page, {}, ()), 1, False).total:
        return None
    quote = Text(tuple(tokens.words(text)[:_MAX_WORDS] or [url]), as_typed=True)
    query = Query(text, quote, sequence=list(quote.words))
    vocabulary = steps.look_up(_words_of(query), [], text)
    words = _weighted_words(vocabulary, Spelling(steps, query, vocabulary))
    # A word that only menus have would put a menu in the page's snippet.
    words = {typed: word for typed, word in words.items() if not word.is_outside_content}
    plan = Plan(narrowed(Either([page, quote]), filters) or page, words, quote.words)
    found = steps.find(plan, offset + limit, counts)
    score = max([1.0, *(match.score for match in found.matches)])
    ranking = [Match(url, score), *(match for match in found.matches if match.url != url)]
    hits = steps.hits(plan, ranking[offset : offset + limit], detail)
    return Results(found.total, hits, counts=_commonest_values(found))


def _commonest_values(found: Found) -> dict[str, dict[str, int]]:
    return {name: commonest(values, _MAX_COUNTED_VALUES) for name, values in found.counts.items()}


def _read(
    steps: Steps, text: str, exact: bool, filters: Mapping[str, str], loosened: Collection[str] = ()
) -> _Reading | None:
    """None if the text has no word to search for."""
    query, vocabulary = _parse(steps, text, exact, loosened)
    clause = narrowed(query.clause, filters)
    if clause is None or (query.clause is None and text.strip()):
        return None
    compounds = hyphens.compounds([query.text[start:end] for start, end in query.loose_spans])
    solid = steps.look_up(dict.fromkeys(compounds, True), [], "").words if compounds else {}
    usages = vocabulary.words | _false_stop_words(steps, query, vocabulary)
    for word, usage in solid.items():
        for part in usages.keys() & compounds[word]:
            usages[part] = hyphens.with_solid_forms(usages[part], usage)
    vocabulary = replace(vocabulary, words=usages)
    spelling = Spelling(steps, query, vocabulary)
    words = _weighted_words(vocabulary, spelling)
    names, loosened_names = joined.look_up(steps, query, spelling, words, solid)
    sequence = tuple(spelling.replacements.get(word, word) for word in query.sequence)
    typed = " ".join(query.text[start:end] for start, end in query.spans)
    plan = Plan(clause, words, sequence, "" if exact else spelling.plain_text(), typed, joined=names)
    return _Reading(query, spelling, plan, loosened_names)


def _parse(steps: Steps, text: str, exact: bool, loosened: Collection[str]) -> tuple[Query, Vocabulary]:
    """The crawl may show that the query must be read in another way, and then its words are looked up again."""
    query = parse(text, exact, loosened=loosened)
    passages = [] if exact else list(dict.fromkeys(query.passages))[:_MAX_PASSAGES]
    vocabulary = steps.look_up(_words_of(query), passages, text)
    quoted = [] if exact else [*vocabulary.quoted, *_pasted_filters(steps, query)]
    if not quoted:
        return query, vocabulary
    reread = parse(text, exact, quoted, loosened)
    if _words_of(reread) != _words_of(query):
        vocabulary = steps.look_up(_words_of(reread), [], text)
    return reread, vocabulary


def _false_stop_words(steps: Steps, query: Query, vocabulary: Vocabulary) -> dict[str, Usage]:
    """The true usage of each word that became a stop word only by losing its accents."""
    accented = {} if query.text.isascii() else languages.set_apart_by_accents(query.text)
    stopped = [word for word, usage in vocabulary.words.items() if usage.is_stop_word and word in accented]
    if not stopped:
        return {}
    may_vary = _words_of(query)
    usages = steps.look_up({accented[word]: may_vary[word] for word in stopped}, [], "").words
    return {word: usages[accented[word]] for word in stopped}


def _absent_phrases(steps: Steps, query: Query) -> list[str]:
    """The quoted phrases that no page has. A query of one quoted word asks for nothing but that spelling."""
    if len(query.text.split()) == 1 and not any(map(tokens.is_unspaced, query.sequence)):
        return []
    phrases = {typed: " ".join(words[:_MAX_WORDS]) for typed, words in query.phrases.items()}
    present = joined.pages_with(steps, phrases.values())
    return [typed for typed, phrase in phrases.items() if phrase not in present]


def _pasted_filters(steps: Steps, query: Query) -> list[str]:
    """Those that no page passes and some page has word for word, such as `host:port`."""
    typed = list(query.filters)[:_MAX_PASTED_FILTERS]
    quoted = steps.look_up({}, typed, query.text).quoted if typed else []
    return [text for text in quoted if not steps.find(Plan(query.filters[text], {}, ()), 1, False).total]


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


def _weighted_words(vocabulary: Vocabulary, spelling: Spelling) -> dict[str, Word]:
    has_only_stop_words = all(usage.is_stop_word for usage in vocabulary.words.values())
    words = {}
    for typed, usage in vocabulary.words.items():
        if usage.is_stop_word and not has_only_stop_words and typed not in spelling.completions:
            continue
        meant = spelling.replacements.get(typed, typed)
        usage = spelling.usages.get(meant, usage)
        forms = dict.fromkeys(commonest(usage.forms), OTHER_FORM)
        endings = spelling.endings.get(typed, {})
        if meant in forms or usage.is_outside_content:
            forms = {meant: 1.0} | {form: share for form, share in forms.items() if form != meant}
        forms |= {ending: share for ending, share in endings.items() if ending not in forms}
        weight = inverse_frequency(usage.pages, vocabulary.pages)
        words[typed] = Word(weight, forms, usage.is_outside_content and not endings)
    return words


def _find(steps: Steps, reading: _Reading, limit: int, counts: bool) -> tuple[Plan, Found]:
    plan = reading.plan
    if reading.loosened_names and len(reading.query.spans) == 1:
        # A query of one name is loosened in two steps, and the first still needs all of its parts.
        narrow = replace(plan, needs_every_word=True)
        if (found := steps.find(narrow, limit, counts)).total:
            return narrow, found
    found = steps.find(plan, limit, counts)
    is_only_outside = found.is_outside_content and not found.has_every_word
    if not plan.words or (found.total and not is_only_outside):
        return plan, found
    wider = replace(plan, outside_content=True, needs_every_word=True)
    found_outside = steps.find(wider, limit, counts)
    return (wider, found_outside) if found_outside.total else (plan, found)

"""The sentences that say how a query was loosened, or why it found nothing and what would find something.

They are plain text for every interface, so they name no option and no command. The cause of no hits is found by
trial: the search is made again without each filter and each exclusion, and then with nothing required.
"""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from crawlerd.search.query.filters import EVERY_PAGE, parse_filter
from crawlerd.search.query.language import Query, narrowed, texts_in
from crawlerd.search.query.steps import Clause, Either, Found, Group, Plan, Steps, Text, commonest

_MAX_PHRASES = 3
_MAX_SHOWN_CHARS = 80
_MAX_TRIALS = 6
_MAX_VALUES = 5
# For each filter, the count in `Found.counts` that has other values for it.
_COUNTED_AS = {"host": "host", "site": "host", "url": "host", "type": "type", "lang": "lang"}


def loosened_phrases(phrases: list[str]) -> list[str]:
    notes = [
        f"No page has the phrase {_quoted(phrase)}, so its words were searched for separately."
        for phrase in phrases[:_MAX_PHRASES]
    ]
    if len(phrases) > _MAX_PHRASES:
        notes.append(f"The same goes for {len(phrases) - _MAX_PHRASES} more of the phrases.")
    return notes


def loosened_name(name: str) -> str:
    return f"No page has {_quoted(name.rstrip('.,;:?!'))}, so its parts were searched for separately."


def without_words(text: str) -> str:
    return (
        f"Search ignores punctuation and symbols, so {_quoted(text)} leaves nothing to search for. "
        "Try its name in words, or a word that stands near it."
    )


def no_hits(
    steps: Steps, query: Query, plan: Plan, given: Mapping[str, str], are_fixed: bool, exact: bool
) -> list[str]:
    """`given` are the filters that came apart from the query. If they `are_fixed`, every trial keeps them."""
    fixed = given if are_fixed else {}

    def find(clause: Clause) -> Found:
        return steps.find(replace(plan, clause=narrowed(clause, fixed) or clause, text=""), 1, True)

    if not steps.look_up({}, [], "").pages:
        return ["There are no pages to search yet. A page can be found a few seconds after it is crawled."]
    filters = dict(query.filters)
    if not are_fixed:
        filters |= {f"{name}:{value}": parse_filter(name, value) for name, value in given.items()}
    limits = [*filters.items(), *((f"-{typed}", clause) for typed, clause in query.excluded)]
    unlimited = _without(plan.clause, [clause for _, clause in limits])
    if limits and (found := find(unlimited)).total:
        trials = ((typed, find(_without(plan.clause, [clause]))) for typed, clause in limits[:_MAX_TRIALS])
        if causes := [_removed_by(typed, each) for typed, each in trials if each.total]:
            return causes
        names = ", ".join(_quoted(typed) for typed, _ in limits[:_MAX_TRIALS])
        return [f"Together, {names} removed {_all(found.total)}. Search with fewer of them."]
    words = [Text((word,)) for text in texts_in(unlimited) for word in text.words]
    if words and (total := find(Either([*texts_in(unlimited), *words])).total):
        having = "1 page has" if total == 1 else f"{total:,} pages have"
        if exact:
            return [f"An exact search needs every word as typed. {having} some of the words."]
        return [
            f"No page has all that the query requires, but {having} some of its words. "
            "Search without AND, +, quotation marks and field names."
        ]
    pages = "No page in this part of the site" if fixed else "No page"
    return [f"{pages} has any of the words. Check the spelling, or try other words."]


def _removed_by(typed: str, found: Found) -> str:
    """`found` is what the search gives without this filter or exclusion."""
    kind = "exclusion" if typed.startswith("-") else "filter"
    cause = f"The {kind} {_quoted(typed)} removed {_all(found.total)}."
    name = _COUNTED_AS.get(typed.removeprefix("+").partition(":")[0], "")
    values = commonest(found.counts.get(name, {}), _MAX_VALUES)
    if not values:
        return f"{cause} Search without it."
    choices = ", ".join(f"{name}:{_shown(value)} ({count:,})" for value, count in values.items())
    return f"{cause} Search without it, or with {choices}."


def _without(clause: Clause, dropped: Collection[Clause]) -> Clause:
    def kept(parts: list[Clause]) -> list[Clause]:
        return [_without(part, dropped) for part in parts if part not in dropped]

    match clause:
        case Either(choices):
            return Either(kept(choices))
        case Group(required, optional, excluded):
            required = kept(required)
            excluded = [part for part in excluded if part not in dropped]
            return Group(required if required or optional else [EVERY_PAGE], optional, excluded)
    return clause


def _all(hits: int) -> str:
    return "the only hit" if hits == 1 else f"all {hits:,} hits"


def _quoted(text: str) -> str:
    return f"“{_shown(text)}”"


def _shown(text: str) -> str:
    """Typed or crawled text as one short line, without the characters that would control a terminal."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= _MAX_SHOWN_CHARS else f"{line[:_MAX_SHOWN_CHARS]}…"

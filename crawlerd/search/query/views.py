"""Keeping the views of one page from filling the results. These are pure functions.

Software often shows one thing at several URLs: a file, its raw text, an earlier revision, its history. Such pages
form a family, which keeps two places among the best hits. One of those goes to its head, the thing's own page.
The other members are moved down, and none is left out.

Two pages are of one family only if their URLs name the same thing, and their content or shape bears that out. So pages
that merely share a template keep their places, and most searches read nothing more.
"""

import re
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from crawlerd.model.records import Parse
from crawlerd.plugins.urls.parts import host_of
from crawlerd.plugins.urls.shapes import has_token, page_name, split_parameters, without_tokens
from crawlerd.search.query.base import Match

WINDOW = 50  # The best matches, within which views move. It is fixed, so that no place depends on `limit`.
_PLACES = 2
# A page of these types is raw text, though it has a title. Its formatted page's title is usually another.
_SOURCE_TYPES = ("text/markdown", "text/x-rst", "text/prs.fallenstein.rst")
_COMPARED_CHARS = 30_000
_LEAST_CHARS = 12
# These are shares of the shorter page's sentences that the other page has too.
_SHARED_BY_COPY = 0.9
_SHARED_BY_VIEW = 0.6
_SENTENCE_END = re.compile(r"\n|\. ")
_LINE_MARKS = " \t+-0123456789"  # A diff or a listing puts these before each line.


class Candidate(NamedTuple):
    url: str
    title: str
    heading: str  # The first heading or, without one, the first line.
    sentences: frozenset[str]


def candidate(url: str, parse: Parse) -> Candidate:
    heading = parse.headings[0] if parse.headings else parse.text.partition("\n")[0]
    title = "" if parse.content_type in _SOURCE_TYPES else parse.own_title
    return Candidate(url, title, heading, _sentences_of(parse.text))


def _sentences_of(text: str) -> frozenset[str]:
    sentences = (each.lstrip(_LINE_MARKS).rstrip() for each in _SENTENCE_END.split(text[:_COMPARED_CHARS]))
    return frozenset(each for each in sentences if len(each) >= _LEAST_CHARS)


def suspects(ranking: list[Match]) -> list[str]:
    """The URLs among the best matches that name the same thing as too many others do."""
    subjects = {match.url: _subjects(match.url) for match in ranking[:WINDOW]}
    counts = Counter(subject for own in subjects.values() for subject in own)
    return [url for url, own in subjects.items() if any(counts[subject] > _PLACES for subject in own)]


def _subjects(url: str) -> set[tuple[str, str]]:
    """What a URL may be about, on its host: the name in its path or, without one, each of its parameters."""
    name = page_name(url)
    return {(host_of(url), subject) for subject in ([name] if name else split_parameters(url)[1])}


def families(candidates: list[Candidate]) -> list[list[str]]:
    """Each family's URLs, its head first. A page is compared only with heads, so that no chain joins unlike pages."""
    found: list[list[Candidate]] = []
    for page in sorted(candidates, key=_claim_to_be_head):
        # Of two files with one name, a revision belongs to the one that has its path.
        nearest_first = sorted(found, key=lambda each: _folders_apart(page.url, each[0].url) != 0)
        family = next((each for each in nearest_first if _is_view_of(page, each[0])), None)
        if family is None:
            found.append([page])
        else:
            family.append(page)
    return [[page.url for page in family] for family in found if len(family) > _PLACES]


def _claim_to_be_head(page: Candidate) -> tuple[int, bool]:
    """The least is the best. Among equals, the better hit stays first."""
    return len(split_parameters(page.url)[1]), not page.title


def _is_view_of(page: Candidate, head: Candidate) -> bool:
    if not _subjects(page.url) & _subjects(head.url):
        return False
    apart = _folders_apart(page.url, head.url)
    if _only_adds_to(page.url, head.url):
        # Pages with titles of their own are about things of their own, however much text they share.
        if page.title and head.title and page.title != head.title:
            return False
        return _share(page, head) >= _SHARED_BY_VIEW
    # From here on the URLs may well name two things, as "/users/ann/posts" and "/users/bob/posts?page=2" do.
    if apart == 1 and _names_revision(page.url) and not split_parameters(head.url)[1]:
        return True
    return _is_copy_of(page, head)


def _only_adds_to(url: str, head: str) -> bool:
    """Whether the URL says all that the head's does. Beside a name, a long id only picks a revision."""
    if not page_name(url):
        return set(split_parameters(url)[1]) >= set(split_parameters(head)[1])
    place, pairs = split_parameters(url)
    head_place, head_pairs = split_parameters(without_tokens(head))
    return place == head_place and set(pairs) >= set(head_pairs)


def _names_revision(url: str) -> bool:
    return any(has_token(pair) for pair in split_parameters(url)[1])


def _is_copy_of(page: Candidate, head: Candidate) -> bool:
    """Raw text has neither the title nor the headings of its formatted page, so only like pages must agree in those."""
    are_alike = bool(page.title) == bool(head.title)
    if are_alike and (page.title, page.heading) != (head.title, head.heading):
        return False
    return _share(page, head) >= _SHARED_BY_COPY


def _share(page: Candidate, other: Candidate) -> float:
    """How much of the shorter page's sentences the other has."""
    shorter = min(len(page.sentences), len(other.sentences))
    return len(page.sentences & other.sentences) / shorter if shorter else 0.0


def _folders_apart(url: str, other: str) -> int | None:
    """In how many folders two paths with one name differ. None if they have no name, or differ in depth."""
    parts = split_parameters(url)[0].split("/")
    others = split_parameters(other)[0].split("/")
    if not page_name(url) or len(parts) != len(others):
        return None
    return sum(part != theirs for part, theirs in zip(parts, others, strict=True))


def thinned(ranking: list[Match], found: list[list[str]]) -> list[Match]:
    """The ranking, with each family's surplus at the end of the window. The scores still fall."""
    best = ranking[:WINDOW]
    surplus = []
    for family in found:
        places = [place for place, match in enumerate(best) if match.url in family]
        head = next(place for place in places if best[place].url == family[0])
        last_kept = places[_PLACES - 1]
        if head > last_kept:
            view = best[last_kept]
            best[last_kept] = replace(best[head], score=view.score)
            best[head] = view
        surplus += places[_PLACES:]
    kept = [match for place, match in enumerate(best) if place not in surplus]
    moved = [replace(best[place], score=ranking[len(best) - 1].score) for place in sorted(surplus)]
    return kept + moved + ranking[WINDOW:]

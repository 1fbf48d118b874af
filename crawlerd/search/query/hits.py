"""A hit, made from a stored page. No I/O.

A hit opens where the page defines the name that was sought, at the top if the query is the page's own name, and
otherwise at the section that answers best. All that it shows of the page obeys the page's rules for snippets.
"""

from typing import NamedTuple

from msgspec.structs import replace

from crawlerd.model.results import Hit, Place, Section
from crawlerd.plugins.parsers.markdown import from_text
from crawlerd.plugins.parsers.sections import has_pages, plain_text
from crawlerd.plugins.parsers.terms import Term, names_of
from crawlerd.search.query import snippets
from crawlerd.search.query.base import Match
from crawlerd.search.query.names import Naming
from crawlerd.search.query.places import Places
from crawlerd.search.query.shown_page import ShownPage
from crawlerd.search.query.sought import Sought, sought_by
from crawlerd.search.query.steps import Detail, Plan, Steps

_GOOD_PLACE = 0.5  # A further place needs this share of the best section's score.
_MIN_OPENING_CHARS = 25
_OPENING_PARTS = 4
_RESCORED = 10  # This is fixed, so that a hit's place does not depend on `limit`.
_SECTION_GAIN = 10.0  # The most that one of those pages gains by its best section, in multiples of its score.


class _Choice(NamedTuple):
    section: Section
    markdown: str  # What the snippet is taken from.
    is_definition: bool = False  # The snippet starts where `markdown` does.


def best_hits(
    steps: Steps, plan: Plan, ranking: list[Match], offset: int, limit: int, detail: Detail
) -> list[Hit]:
    """The best pages are put in order again, since words that stand in one section answer better than scattered ones."""
    hits = []
    if offset < _RESCORED:
        best = steps.hits(plan, ranking[:_RESCORED], replace(detail, rescored=True))
        hits = sorted(best, key=lambda hit: -hit.score)[offset : offset + limit]
    rest = ranking[max(offset, _RESCORED) : offset + limit]
    return hits + steps.hits(plan, rest, detail) if rest else hits


def bare_hit(match: Match, snippet: str = "") -> Hit:
    """The hit for a page that cannot be read."""
    return Hit(match.url, "", snippet, match.score, (), None, match.url, [])


class HitMaker:
    """For one plan."""

    def __init__(self, plan: Plan, detail: Detail) -> None:
        self._plan = plan
        self._detail = detail
        self._places = Places(plan)
        self._naming = Naming(plan)
        self._sought = sought_by(plan)

    def hit(self, page: ShownPage, match: Match) -> Hit:
        scored = self._places.best(page, match.sections, 1 + 2 * self._detail.other_places)
        good = [
            _Choice(each, each.markdown) for each, score in scored if score >= _GOOD_PLACE * scored[0].score
        ]
        best = self._named_place(page, match.url) or next(iter(good), None) or _top(page, match.url)
        place = self._place(page, best)
        best_hint = max(match.sections, key=match.sections.__getitem__, default=None)
        if best.section.id == best_hint and not place.highlights:
            place = self._place(page, best, match.start)
        if self._plan.outside_content or not (place.highlights or match.sections):
            place = self._elsewhere(page, match.url) or place
        others: dict[str, Place] = {}
        for choice in good:
            is_new = (
                choice.section.link not in (best.section.link, *others)
                and choice.markdown not in best.markdown
            )
            if is_new and len(others) < self._detail.other_places:
                others[choice.section.link] = self._place(page, choice)
        score = match.score
        if self._detail.rescored:
            fits = [self._places.with_title(page.parse.title, best.section), *(each.score for each in scored)]
            score *= 1 + _SECTION_GAIN * (1.0 if match.is_named else min(max(fits), 1.0))
        return Hit(
            match.url,
            page.parse.title,
            place.snippet,
            score,
            place.highlights,
            page.parse.language or None,
            place.link,
            place.headings,
            markdown=_markdown(page, best.section, place.snippet) if self._detail.markdown else None,
            other_places=tuple(others.values()),
        )

    def _named_place(self, page: ShownPage, url: str) -> _Choice | None:
        """A plain word that names both the page and one of its terms stands for the page."""
        is_own_name = self._naming.is_title(page.parse.title, page.parse.headings)
        for sought in self._sought:
            may_be_term = sought.is_code or not (is_own_name or sought.owner)
            if may_be_term and (term := _term_named(page, sought)):
                return _definition(page, term)
        return _top(page, url) if is_own_name else None

    def _place(self, page: ShownPage, choice: _Choice, start: int = 0) -> Place:
        link = _link(page, choice.section)
        if page.parse.nosnippet:
            return Place(link, [], "", ())
        text = page.quotable(plain_text(choice.markdown))[start:]
        shown = (snippets.opening if choice.is_definition else snippets.snippet)(text, self._plan)
        headings = [" ".join(page.quotable(heading).split()) for heading in choice.section.headings]
        allowed = [heading[: page.parse.max_snippet_chars or None] for heading in headings if heading]
        return Place(link, allowed, *self._shortened(page, *shown))

    def _elsewhere(self, page: ShownPage, url: str) -> Place | None:
        """For a page that was found by something other than its main content, if that can be shown."""
        parse = page.parse
        if parse.nosnippet:
            return None
        if self._plan.outside_content:
            texts = [parse.other_text]
        else:
            texts = [parse.description, parse.author]
            if any(word.is_outside_content for word in self._plan.words.values()):
                texts.append(parse.other_text)
            # Fields, and lines without their links, are no longer the lines that were marked.
            if not parse.unquotable:
                texts[2:2] = _lines(parse.fields)
                texts.append(
                    parse.other_text if parse.other_unlinked_text is None else parse.other_unlinked_text
                )
        shown, highlights = snippets.snippet(page.blanked("\n\n".join(texts)), self._plan)
        return Place(url, [], *self._shortened(page, shown, highlights)) if highlights else None

    def _shortened(
        self, page: ShownPage, shown: str, highlights: tuple[snippets.Span, ...]
    ) -> tuple[str, tuple[snippets.Span, ...]]:
        chars = page.parse.max_snippet_chars
        return snippets.shortened(shown, self._plan, chars) if chars else (shown, highlights)


def _link(page: ShownPage, section: Section) -> str:
    """The text under the page's own title is at the top, so it needs no fragment. A document's page always does."""
    is_opening = section.markdown.startswith("# ") and page.outline.markdown.startswith(section.markdown)
    return page.parse.url if is_opening and not has_pages(page.parse) else section.link


def _top(page: ShownPage, url: str) -> _Choice:
    """The page up to its first section with some text. A title and a byline say too little for a snippet."""
    parts = range(min(_OPENING_PARTS, len(page.parts)))
    sections = [section.markdown for part in parts for section in page.sections_in(part)[:1]]
    texts = [markdown.partition("\n")[2] if markdown.startswith("#") else markdown for markdown in sections]
    with_text = next(
        (at for at, text in enumerate(texts) if len(text) >= _MIN_OPENING_CHARS), len(sections) - 1
    )
    markdown = "\n\n".join(sections[: with_text + 1])
    return _Choice(Section("", url, [], markdown), markdown)


def _term_named(page: ShownPage, sought: Sought) -> Term | None:
    """The first that has the name in just this case, since `-c` is not `-C`, or else in any."""
    name = sought.name.lower()
    last_word = name.replace("_", ".").replace("-", ".").strip(".").rpartition(".")[2]
    in_other_case = None
    for term in page.terms:
        if last_word in term.line.lower():
            names = names_of(term, page.outline.fragments)
            if sought.name in names:
                return term
            if name in map(str.lower, names):
                in_other_case = in_other_case or term
    return in_other_case


def _definition(page: ShownPage, term: Term) -> _Choice:
    """The term's list item, with the link of the section that it is in. Only a term with a fragment starts one."""
    outline = page.outline
    if term.is_heading:
        section = outline.sections(outline.starts.index(term.position))[0]
        return _Choice(section, section.markdown, is_definition=True)
    place = outline.sections_between(term.position, outline.end_of_line(term.position))[0]
    last = max(each.position for each in page.terms if each.item == term.item)
    markdown = outline.item(term.item, last)
    headings = (
        place.headings
        if term.position in outline.fragments
        else [*place.headings, plain_text(term.line.strip())]
    )
    return _Choice(Section("", place.link, headings, markdown), markdown, is_definition=True)


def _markdown(page: ShownPage, section: Section, snippet: str) -> str:
    """A section that may not be shown whole gives what may be shown, as plain paragraphs."""
    limit = page.parse.max_snippet_chars
    if page.parse.nosnippet or 0 < limit < len(section.markdown):
        return from_text(snippet)
    text = plain_text(section.markdown) if page.parse.unquotable else ""
    allowed = page.quotable(text)
    return section.markdown if allowed == text else from_text(allowed)


def _lines(fields: dict[str, str | list[str]]) -> list[str]:
    return [
        f"{name}: {value if isinstance(value, str) else ', '.join(value)}" for name, value in fields.items()
    ]

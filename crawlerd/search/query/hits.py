"""A hit, made from a stored page. These are pure functions."""

from msgspec.structs import replace

from crawlerd.model.records import Parse
from crawlerd.model.results import Hit
from crawlerd.search.query import snippets
from crawlerd.search.query.base import Match
from crawlerd.search.query.steps import Detail, Plan


def hit_for(parse: Parse, plan: Plan, match: Match, detail: Detail) -> Hit:
    shown, highlights = _snippet(parse, plan, match.start)
    if parse.max_snippet_chars:
        shown, highlights = snippets.shortened(shown, plan, parse.max_snippet_chars)
    return Hit(match.url, parse.title, shown, match.score, highlights, parse.language or None, match.url, [])


def bare_hit(match: Match, snippet: str = "") -> Hit:
    """The hit for a page that cannot be read."""
    return Hit(match.url, "", snippet, match.score, (), None, match.url, [])


def _snippet(parse: Parse, plan: Plan, start: int) -> tuple[str, tuple[snippets.Span, ...]]:
    """From the main content, unless the page was found by something else that can be shown."""
    if parse.nosnippet:
        return "", ()
    if parse.unquotable:
        parse = _quotable(parse)
    own = f"{parse.text}\n\n{parse.comments}" if parse.comments else parse.text
    if plan.outside_content:
        return snippets.snippet(f"{parse.other_text}\n\n{own}", plan)
    shown, highlights = snippets.snippet(own, plan, start)
    if highlights:
        return shown, highlights
    unlinked = parse.other_text if parse.other_unlinked_text is None else parse.other_unlinked_text
    elsewhere = [parse.description, parse.author, *_lines(parse.fields), unlinked]
    if any(word.is_outside_content for word in plan.words.values()):
        elsewhere.insert(-1, parse.other_text)
    other, highlights = snippets.snippet("\n\n".join(elsewhere), plan)
    return (other, highlights) if highlights else (shown, ())


def _quotable(parse: Parse) -> Parse:
    """Spaces take the place of what may not be quoted, so that each position in the text stays as it is."""

    def blanked(text: str) -> str:
        for line in parse.unquotable:
            text = text.replace(line, " " * len(line))
        return text

    return replace(
        parse,
        text=blanked(parse.text),
        comments=blanked(parse.comments),
        other_text=blanked(parse.other_text),
        other_unlinked_text="",  # Without their links, its lines are no longer those that were marked.
        description=blanked(parse.description),
        fields={},
    )


def _lines(fields: dict[str, str | list[str]]) -> list[str]:
    return [
        f"{name}: {value if isinstance(value, str) else ', '.join(value)}" for name, value in fields.items()
    ]

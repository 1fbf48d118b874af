"""Words that are written both solid and with a hyphen, as "email" and "e-mail". These are pure functions.

The index has no punctuation, so it holds "e-mail" as two words in a row. As a form of "email", that is "e mail".
"""

import re
from collections.abc import Collection, Iterator

from crawlerd.search.query import tokens
from crawlerd.search.query.steps import Usage

_WORD_CHARS = range(4, 31)
_MAX_COMPOUNDS = 8
_MAX_TEXT_CHARS = 500_000
_HYPHEN = "[-\u2010\u2011]"
_COMPOUND = re.compile(rf"(?<![^\W_])[^\W_]+(?:{_HYPHEN}[^\W_]+)+")


def splits(word: str) -> Iterator[tuple[str, str]]:
    """Each way in which a hyphen could divide a solid word. One between two digits would make two numbers."""
    if len(word) in _WORD_CHARS and not tokens.is_unspaced(word):
        for at in range(1, len(word)):
            if not word[at - 1 : at + 1].isdigit():
                yield word[:at], word[at:]


def is_hyphenated_in(text: str, form: str) -> bool:
    """Whether `text` joins the two words of `form` with a hyphen. So "not able" is no form of "notable"."""
    head, tail = form.split()
    # Folding a whole page is slow, so only the hyphens before a word that is short enough are looked at.
    before_tail = re.compile(rf"{_HYPHEN}[^\W_]{{1,{len(tail)}}}(?![^\W_])")
    places = before_tail.finditer(text, 0, _MAX_TEXT_CHARS)
    pieces = {text[max(place.start() - len(head) - 1, 0) : place.end()] for place in places}
    pattern = rf"(?<![^\W_]){re.escape(head)}-{re.escape(tail)}$"
    return re.search(pattern, tokens.folded("\n".join(pieces)), re.M) is not None


def compounds(typed: Collection[str]) -> dict[str, list[str]]:
    """The solid spelling of each hyphenated word in these pieces of a query, with the word's parts."""
    found = {}
    for compound in (compound for piece in typed for compound in _COMPOUND.findall(piece)):
        parts = tokens.words(compound)
        solid = "".join(parts)
        if len(parts) > 1 and (parts[0], solid.removeprefix(parts[0])) in splits(solid):
            found[solid] = parts
    return dict(list(found.items())[:_MAX_COMPOUNDS])


def with_solid_forms(part: Usage, solid: Usage) -> Usage:
    """The usage of one part of a hyphenated word. A page that has the solid word counts as having each part."""
    forms = {form: pages for form, pages in solid.forms.items() if " " not in form}
    if not forms or part.is_stop_word or solid.is_stop_word:
        return part
    pages = max(part.pages, solid.pages)
    return Usage(pages, forms | part.forms, is_outside_content=not pages)

"""Names that were typed in joined parts, such as `os.path.join`, `--dry-run` and `4.10.2`.

While some page has the parts in a row, the name is searched for as one word. Its forms are the name with each form of
its last part, and its solid spelling, so "e-mail" finds "e-mails" and "email". Otherwise its parts are plain words.

A page also has a dotted name that it defines, since it may write only `get(key)` for `dict.get`.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from string import punctuation

from crawlerd.search.query.language import Query, parse
from crawlerd.search.query.steps import MAX_QUERY_CHARS, Steps, Usage, Word
from crawlerd.search.query.vocabulary.spelling import OTHER_FORM, Spelling

_DOTTED = re.compile(r"\W*(\w+(?:\.\w+)+)\W*")
_MAX_NAMES = 8
_TOGETHER = 0.5  # What a name scores on top of its parts, in weights of its rarest part.


def look_up(
    steps: Steps, query: Query, spelling: Spelling, words: Mapping[str, Word], solid: Mapping[str, Usage]
) -> tuple[dict[str, Word], list[str]]:
    """`Plan.joined`, and the names that no page has, as typed. `solid` has the solid spellings of hyphenated words."""
    typed_names = [(typed, parts) for typed, parts in query.joined.items() if words.keys() & parts]
    spellings = {typed: _forms(parts, spelling, words, solid) for typed, parts in typed_names[:_MAX_NAMES]}
    dotted = {typed: found[1] for typed in spellings if (found := _DOTTED.fullmatch(typed.lower()))}
    present = pages_with(steps, chain(*spellings.values(), dotted.values()))
    names = {}
    absent = []
    for typed, forms in spellings.items():
        parts = query.joined[typed]
        used = {form: share for form, share in forms.items() if form in present}
        defined_as = dotted[typed] if dotted.get(typed) in present else ""
        if used or defined_as:
            weight = _TOGETHER * max(words[part].weight for part in parts if part in words)
            is_outside_content = not (defined_as or any(present[form] for form in used))
            names[" ".join(parts)] = Word(weight, used, is_outside_content, defined_as)
        else:
            absent.append(typed)
    return names, absent


def as_pages_have_it(steps: Steps, typed: Query, corrected: str) -> str:
    """The corrected query, with spaces between the parts of each new name that no page writes or defines."""
    names = [
        name.strip(punctuation)
        for name in parse(corrected[:MAX_QUERY_CHARS]).joined
        if name not in typed.joined
    ]
    defined = pages_with(steps, [name.lower() for name in names if _DOTTED.fullmatch(name)])
    quoted = steps.look_up({}, names, corrected).quoted if names else []
    for name in names:
        if name not in quoted and name.lower() not in defined:
            corrected = corrected.replace(name, re.sub(r"[\W_]+", " ", name))
    return corrected


def pages_with(steps: Steps, phrases: Iterable[str]) -> dict[str, int]:
    """Those of `phrases` that some page has, each with the number of pages that have it in their main content."""
    asked = {phrase: False for phrase in phrases if len(phrase) <= MAX_QUERY_CHARS}
    usages = steps.look_up(asked, [], "").words if asked else {}
    return {
        phrase: usage.pages for phrase, usage in usages.items() if usage.pages or usage.is_outside_content
    }


def _forms(
    parts: tuple[str, ...], spelling: Spelling, words: Mapping[str, Word], solid: Mapping[str, Usage]
) -> dict[str, float]:
    *head, last = (spelling.replacements.get(part, part) for part in parts)
    last_forms = words[parts[-1]].forms if parts[-1] in words else {}
    forms = {" ".join([*head, form]): share for form, share in ({last: 1.0} | last_forms).items()}
    return forms | {
        form: OTHER_FORM for form in solid.get("".join(parts), Usage()).forms if form not in forms
    }

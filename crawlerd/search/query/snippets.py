"""The passage of a page that a hit shows: whole sentences, unless one is too long. These are pure functions."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from crawlerd.search.query import tokens
from crawlerd.search.query.scanning import searchable, single_spaced, sought
from crawlerd.search.query.steps import Plan

_CHARS = 200
_WHOLE_SENTENCE_CHARS = 320
_SOURCE_CHARS = 100_000
_PHRASE = 2.0  # The factor for a passage that has the query word for word.
# The factor for a paragraph that ends as a sentence does, unlike a heading or a line of a list.
_PROSE = 1.25
_STOPS = (".", "!", "?", ":", "。")
_LEAD_CHARS = 50  # What a cut sentence shows before its first match.
# A full stop ends no sentence after an initial or a short title, as in "J. Smith", "e.g. Paris" and "Dr. Jones",
# nor where it stands alone, as in "find . -name".
_FULL_STOP = r"\.(?<!\s\.)(?<!\b[^\W\d]\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)(?<!\bProf\.)"
_SENTENCE_END = re.compile(
    rf"""(?=[.!?…؟।。！？])(?:(?:{_FULL_STOP}|[!?…؟।])["'”’)\]]*\s+(?![a-z0-9])|[。！？]\s*)"""
)
_ELLIPSIS = "…"
Span = tuple[int, int]


def snippet(text: str, plan: Plan) -> tuple[str, tuple[Span, ...]]:
    """The snippet, and where the query's words lie in it. If `text` has none, the snippet is its opening."""
    paragraphs = text[:_SOURCE_CHARS].split("\n\n")
    scores = _scores(paragraphs, plan)
    for at, paragraph in enumerate(paragraphs):
        if paragraph.rstrip().endswith(_STOPS):
            scores[at] *= _PROSE
    at = scores.index(max(scores))
    sentences = _sentences(paragraphs[at])
    return _shown(sentences[_best(sentences, plan) :], paragraphs[at + 1 :], plan)


def opening(text: str, plan: Plan) -> tuple[str, tuple[Span, ...]]:
    """The snippet that starts where `text` does."""
    return _shown([], text.split("\n\n"), plan)


def _shown(sentences: list[str], paragraphs: list[str], plan: Plan) -> tuple[str, tuple[Span, ...]]:
    shown = _joined(chain(sentences, chain.from_iterable(map(_sentences, paragraphs))), plan)
    return shown, tuple(_highlights(shown, plan))


def shortened(shown: str, plan: Plan, chars: int) -> tuple[str, tuple[Span, ...]]:
    """A snippet cut to the length that a page allows, from its first match on if that would be cut off."""
    start, end = next(iter(_highlights(shown, plan)), (0, 0))
    if len(shown) > chars and end >= chars:
        shown = _ELLIPSIS + shown[start:]
    shown = _head(shown, chars)
    return shown, tuple(_highlights(shown, plan))


def _sentences(paragraph: str) -> list[str]:
    ends = [found.end() for found in _SENTENCE_END.finditer(paragraph)]
    pieces = (paragraph[start:end] for start, end in zip([0, *ends], [*ends, len(paragraph)], strict=True))
    return [" ".join(piece.split()) for piece in pieces if piece.strip()]


def _best(passages: Sequence[str], plan: Plan) -> int:
    """The first of those that have the most of the query."""
    if len(passages) < 2:
        return 0
    scores = _scores(passages, plan)
    return scores.index(max(scores))


def _scores(passages: Sequence[str], plan: Plan) -> list[float]:
    """How much of the query each passage has."""
    texts = [single_spaced(searchable(passage)) for passage in passages]
    whole = b"".join(texts)
    scores = [0.0] * len(texts)
    for word in plan.words.values():
        shares: dict[int, float] = {}
        for form, share in word.forms.items():
            if (spaced := sought(form)) in whole:
                shares = {at: share for at, text in enumerate(texts) if spaced in text} | shares
        for at, share in shares.items():
            scores[at] += share * word.weight
    phrase = sought(" ".join(plan.sequence))
    if len(plan.sequence) > 1 and phrase in whole:
        return [
            score * _PHRASE if phrase in text else score for score, text in zip(scores, texts, strict=True)
        ]
    return scores


def _joined(sentences: Iterator[str], plan: Plan) -> str:
    shown = next(sentences, "")
    if len(shown) > _WHOLE_SENTENCE_CHARS:
        return _cut(shown, plan)
    for sentence in sentences:
        longer = shown + sentence if shown.endswith(("。", "！", "？")) else f"{shown} {sentence}"
        is_short = len(shown) < _CHARS // 3  # Such as a heading, which says little by itself.
        if len(longer) > (_WHOLE_SENTENCE_CHARS if is_short else _CHARS):
            return _head(longer, _CHARS) if is_short else shown
        shown = longer
    return shown


def _cut(sentence: str, plan: Plan) -> str:
    """The part of a long sentence that has the most of the query."""
    pieces = re.findall(rf".{{1,{_CHARS - _LEAD_CHARS}}}(?: |$)|.{{1,{_CHARS - _LEAD_CHARS}}}", sentence)
    at = _best(pieces, plan)
    first_match = next(iter(_highlights(pieces[at], plan)), (0, 0))[0] + sum(map(len, pieces[:at]))
    start = first_match - _LEAD_CHARS
    if start <= 0:
        return _head(sentence, _CHARS)
    start = max(start, sentence.find(" ", start, first_match) + 1)
    return _ELLIPSIS + _head(sentence[start:], _CHARS - 1)


def _head(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    space = text.rfind(" ", chars // 2, chars)
    return text[: space if space > 0 else chars - 1] + _ELLIPSIS


def _highlights(text: str, plan: Plan) -> list[Span]:
    forms = {form for word in plan.words.values() for form in word.forms}
    spans: list[Span] = []
    before = ""
    before_start = 0
    for start, end, word in tokens.placed_words(text):
        is_pair = f"{before} {word}" in forms
        if is_pair or word in forms:
            first = before_start if is_pair else start
            if spans and first <= spans[-1][1]:
                first = spans.pop()[0]
            spans.append((first, end))
        before = word
        before_start = start
    return spans

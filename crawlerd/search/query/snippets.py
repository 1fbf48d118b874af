"""The passage of a page that a hit shows: whole sentences, unless one is too long. These are pure functions."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

from crawlerd.search.query import tokens
from crawlerd.search.query.language import texts_in
from crawlerd.search.query.steps import Plan

_CHARS = 200
_WHOLE_SENTENCE_CHARS = 320
_SOURCE_CHARS = 500_000
_EARLY_CHARS = 20_000
_MAX_READ_FOR_PHRASE = 50
_PHRASE = 2.0  # The factor for a passage that has the query word for word.
# The factor for a paragraph that ends as a sentence does, unlike a heading or a line of a list.
_PROSE = 1.25
_STOPS = (".", "!", "?", ":", "。")
_LEAD_CHARS = 50  # What a cut sentence shows before its first match.
_MAX_PLACES = 200  # Of one form in one text.
# A full stop ends no sentence after an initial or a short title, as in "J. Smith", "e.g. Paris" and "Dr. Jones",
# nor where it stands alone, as in "find . -name".
_FULL_STOP = r"\.(?<!\s\.)(?<!\b[^\W\d]\.)(?<!\b[A-Z][a-z]\.)(?<!\bMrs\.)(?<!\bProf\.)"
_SENTENCE_END = re.compile(rf"""(?:(?:{_FULL_STOP}|[!?…؟।])["'”’)\]]*\s+(?![a-z0-9])|[。！？]\s*)""")
_ELLIPSIS = "…"
Span = tuple[int, int]


def snippet(text: str, plan: Plan, start: int = 0) -> tuple[str, tuple[Span, ...]]:
    """The snippet, and where the query's words lie in it. If `text` has none, the snippet is from `start` on."""
    paragraphs = text[:_SOURCE_CHARS].split("\n\n")
    at = _best_paragraph(paragraphs, plan)
    if at is None:
        at = text.count("\n\n", 0, start)
        start -= sum(len(paragraph) + 2 for paragraph in paragraphs[:at])
        paragraphs = text.split("\n\n")
    sentences = _sentences(paragraphs[at])
    first = _best(sentences, plan)
    if first is None:
        first = max(len(_sentences(paragraphs[at][: start + 1])) - 1, 0)
    following = (sentence for paragraph in paragraphs[at + 1 :] for sentence in _sentences(paragraph))
    shown = _joined(chain(sentences[first:], following), plan)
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


def _best_paragraph(paragraphs: list[str], plan: Plan) -> int | None:
    """The rest of a long page is read only if no early paragraph has all that is searched for."""
    early = bisect_right(list(accumulate(map(len, paragraphs))), _EARLY_CHARS) + 1
    scores = _scores(paragraphs[:early], plan)
    enough = sum(word.weight for word in plan.words.values() if word.forms)
    if any(text.as_typed and len(text.words) > 1 for text in texts_in(plan.clause)):
        enough *= _PHRASE
    if early < len(paragraphs) and max(scores.values(), default=0.0) < enough:
        scores |= {early + at: score for at, score in _scores(paragraphs[early:], plan).items()}
    for at in scores:
        if paragraphs[at].rstrip().endswith(_STOPS):
            scores[at] *= _PROSE
    return _first_of_the_best(scores)


def _best(passages: Sequence[str], plan: Plan) -> int | None:
    """None if the passages have nothing of the query."""
    return _first_of_the_best(_scores(passages, plan))


def _first_of_the_best(scores: dict[int, float]) -> int | None:
    return min(scores, key=lambda at: (-scores[at], at), default=None)


def _scores(passages: Sequence[str], plan: Plan) -> dict[int, float]:
    """How much of the query each passage has, if any."""
    text = tokens.folded("\0".join(passage.replace("\0", " ") for passage in passages))
    text = text.replace("-", " ")  # The form "e mail" stands for "e-mail".
    lines = text.split("\0")
    ends = list(accumulate(len(line) + 1 for line in lines))
    scores: dict[int, float] = defaultdict(float)
    for word in plan.words.values():
        shares: dict[int, float] = {}
        for form, share in word.forms.items():
            for place in _places(form, text):
                shares.setdefault(bisect_right(ends, place), share)
        for at, share in shares.items():
            scores[at] += share * word.weight
    if len(plan.sequence) > 1:
        phrase = " ".join(plan.sequence)
        for at in sorted(scores, key=lambda at: -scores[at])[:_MAX_READ_FOR_PHRASE]:
            has_its_words = all(word in lines[at] for word in plan.sequence)
            if has_its_words and phrase in " ".join(tokens.ANALYZER.analyze(lines[at])):
                scores[at] *= _PHRASE
    return scores


def _places(form: str, text: str) -> list[int]:
    places = []
    at = text.find(form)
    for _ in range(_MAX_PLACES):
        if at < 0:
            break
        end = at + len(form)
        if not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum()):
            places.append(at)
        at = text.find(form, end)
    return places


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
    at = _best(pieces, plan) or 0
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

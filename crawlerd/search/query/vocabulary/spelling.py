"""What stands in for a mistyped word or an unfinished one.

A word that no page has as typed gives way to the likeliest near word. The last word may also be unfinished. If no
page has it, or none has it joined as it was typed, its likeliest ending takes its place. Otherwise it stays, and
the endings that are far likelier than the word itself are searched for too.
"""

import re
from collections.abc import Collection

from crawlerd.search.query import tokens
from crawlerd.search.query.language import Query, parse
from crawlerd.search.query.steps import MAX_QUERY_CHARS, Steps, Usage, Vocabulary, commonest
from crawlerd.search.query.vocabulary.lexicon import SIDE_BY_SIDE

OTHER_FORM = 0.75  # How much a word counts in another form than the typed one.
# How much an ending counts if only its frequency speaks for it. A page with the typed word must still come first.
_COMMON_ENDING = 0.3
_FAR_LIKELIER = 10
_MIN_PREFIX_CHARS = 3  # A shorter word is only completed to what follows the word before it on some page.
_MAX_ENDINGS = 8
_MAX_WORDS_BEFORE = 3
_LEADING_PUNCTUATION = re.compile(r"^[\W_]+")


def complete(steps: Steps, text: str, limit: int) -> list[str]:
    """Whole queries that finish the last word of `text`, and that some page has."""
    query = parse(text)
    last = _unfinished_word(query)
    if last is None:
        return []
    start, word = last
    endings = _endings(steps, query, word)
    endings = _at_least(endings, SIDE_BY_SIDE) or endings
    if _joined_before(query):
        written = _joined_as_typed(steps, query, start, commonest(endings, 2 * limit))
    else:
        written = _as_written(steps, commonest(endings, limit))
    return [text[:start] + ending for ending in written.values()][:limit]


def _joined_as_typed(steps: Steps, query: Query, start: int, endings: Collection[str]) -> dict[str, str]:
    """As `_as_written`, for the endings that some page joins to the text before `start` as that was typed.

    The index has no punctuation, so only a page's stored text can show this.
    """
    head = _LEADING_PUNCTUATION.sub("", query.text[query.loose_spans[-1][0] : start])
    written = _as_written(steps, endings)
    names = [(head + ending)[-MAX_QUERY_CHARS:] for ending in written.values()]
    quoted = steps.look_up({}, names, head).quoted
    if len(names) > 1 and names[0] not in quoted:
        # Most pages with "user name" do not write `user.name`, and more pages are read for a single passage.
        quoted += steps.look_up({}, names[:1], head).quoted
    return {word: ending for word, ending in written.items() if head + ending in quoted}


def _as_written(steps: Steps, words: Collection[str]) -> dict[str, str]:
    """The index has no accents, so a word is shown as some page writes it."""
    spellings = steps.spellings(list(words)) if words else {}
    return {word: spellings.get(word) or tokens.readable(word) for word in words}


def _unfinished_word(query: Query) -> tuple[int, str] | None:
    """The word at the very end of the query and its place, unless it is quoted, excluded or a filter."""
    if not query.loose_spans or query.loose_spans[-1][1] != len(query.text):
        return None
    *_, (start, end, word) = [(0, 0, ""), *tokens.placed_words(query.text)]
    return (start, word) if end == len(query.text) and not tokens.is_unspaced(word) else None


def _joined_before(query: Query) -> tuple[str, ...]:
    """The parts to which the last word was typed joined."""
    return query.joined.get(query.text[query.loose_spans[-1][0] :], ())[:-1]


def _endings(steps: Steps, query: Query, prefix: str) -> dict[str, int]:
    """Those that go with the words before. The last part of a joined name must follow the other parts."""
    parts = _joined_before(query)
    if not parts:
        return steps.endings(prefix, query.sequence[:-1][-_MAX_WORDS_BEFORE:])
    return _at_least(steps.endings(prefix, [" ".join(parts)]), SIDE_BY_SIDE)


def _at_least(likelihoods: dict[str, int], least: int) -> dict[str, int]:
    return {word: likelihood for word, likelihood in likelihoods.items() if likelihood >= least}


def _sure_enough(prefix: str, endings: dict[str, int]) -> dict[str, int]:
    return endings if len(prefix) >= _MIN_PREFIX_CHARS else _at_least(endings, SIDE_BY_SIDE)


class Spelling:
    """Decides what stands in for each mistyped or unfinished word of a query."""

    def __init__(self, steps: Steps, query: Query, vocabulary: Vocabulary) -> None:
        self._query = query
        self._unknown = {word for word, usage in vocabulary.words.items() if _is_unknown(usage)}
        loose = {word for _, _, word in self._typed(query.loose_spans)}
        likeliest = {
            word: next(iter(commonest(usage.near, 1)), word)
            for word, usage in vocabulary.words.items()
            if word in loose and word not in usage.forms and not usage.is_outside_content
        }
        self.corrections = {word: meant for word, meant in likeliest.items() if meant != word}
        self.completions: dict[str, str] = {}
        # For an unfinished word, the endings that are searched for, and how much each counts.
        self.endings: dict[str, dict[str, float]] = {}
        start, last = _unfinished_word(query) or (0, "")
        if last.isalpha() and last in vocabulary.words:
            self._complete(steps, start, last, vocabulary)
        self.replacements = self.corrections | self.completions
        self._written = _as_written(steps, set(self.replacements.values()))
        self.usages: dict[str, Usage] = {}
        if self.replacements:
            self.usages = steps.look_up(dict.fromkeys(self.replacements.values(), True), [], "").words

    def _complete(self, steps: Steps, start: int, word: str, vocabulary: Vocabulary) -> None:
        usage = vocabulary.words[word]
        before = vocabulary.words.get("".join(self._query.sequence[-2:-1]))
        if _joined_before(self._query):
            endings = _endings(steps, self._query, word)
            if word in endings:
                self._extend(word, endings, [word])
            else:
                used = _joined_as_typed(steps, self._query, start, commonest(endings, _MAX_ENDINGS))
                self._replace(word, {ending: endings[ending] for ending in used})
        elif word in self._unknown or word in self.corrections:
            endings = _endings(steps, self._query, word) or steps.endings(word, [])
            # A longer word that one page happens to have must not win over a likelier word that is one slip away.
            meant = self.corrections.get(word, word)
            is_slip = not (meant.startswith(word) or meant == word[:-1])
            if not is_slip or sum(endings.values()) >= usage.near[meant]:
                self._replace(word, _sure_enough(word, endings))
        elif usage.longer and word not in usage.forms:
            # Pages have only words of the same stem, which may be chance, as "one" is for "oneli".
            self._replace(word, _at_least(_endings(steps, self._query, word), _FAR_LIKELIER))
        elif usage.is_stop_word and before and not before.is_stop_word:
            # A stop word counts for nothing, so its endings can count only in its place, as in `npm in`.
            endings = _endings(steps, self._query, word)
            least = max(2 * endings.get(word, 0), _FAR_LIKELIER * SIDE_BY_SIDE)
            self._replace(word, _at_least(endings, least))
        elif usage.longer >= max(usage.pages, 1):
            self._extend(word, _endings(steps, self._query, word), [word, *usage.forms])

    def _replace(self, word: str, endings: dict[str, int]) -> None:
        if endings:
            self.endings[word] = dict.fromkeys(commonest(endings, _MAX_ENDINGS), OTHER_FORM)
            self.completions[word] = next(iter(self.endings[word]))
            self.corrections.pop(word, None)

    def _extend(self, word: str, endings: dict[str, int], forms: list[str]) -> None:
        own = sum(endings.get(form, 0) for form in set(forms))
        likelier = _at_least(_sure_enough(word, endings), _FAR_LIKELIER * max(own, 1))
        self.endings[word] = {
            ending: OTHER_FORM if likelihood >= SIDE_BY_SIDE else _COMMON_ENDING
            for ending, likelihood in commonest(likelier, _MAX_ENDINGS).items()
        }

    def _typed(self, spans: list[tuple[int, int]]) -> list[tuple[int, int, str]]:
        return [
            (offset + start, offset + end, word)
            for offset, limit in spans
            for start, end, word in tokens.placed_words(self._query.text[offset:limit])
        ]

    def as_typed(self, replacements: dict[str, str]) -> dict[str, str]:
        text = self._query.text
        typed = self._typed(self._query.loose_spans)
        return {
            text[start:end]: self._written[replacements[word]]
            for start, end, word in typed
            if word in replacements
        }

    def missing(self) -> tuple[str, ...]:
        words = self._unknown - self.replacements.keys()
        typed = self._typed(self._query.spans)
        return tuple(
            dict.fromkeys(self._query.text[start:end] for start, end, word in typed if word in words)
        )

    def _corrected(self, start: int, end: int) -> str:
        text = self._query.text[:end]
        if self.replacements:
            spans = [span for span in self._query.loose_spans if start <= span[0] < end]
            for first, last, word in reversed(self._typed(spans)):
                if word in self.replacements:
                    text = text[:first] + self._written[self.replacements[word]] + text[last:]
        return text[start:]

    def corrected_query(self) -> str | None:
        return self._corrected(0, len(self._query.text)) if self.replacements else None

    def plain_text(self) -> str:
        return " ".join(self._corrected(start, end) for start, end in self._query.spans)


def _is_unknown(usage: Usage) -> bool:
    return not (usage.pages or usage.is_outside_content or usage.is_stop_word)

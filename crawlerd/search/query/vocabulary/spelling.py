"""What stands in for a word that no page has: a correction, or the rest of an unfinished word."""

from collections.abc import Collection

from crawlerd.search.query import tokens
from crawlerd.search.query.language import Query, parse
from crawlerd.search.query.steps import Steps, Usage, Vocabulary, commonest

_MIN_PREFIX_CHARS = 3
_MAX_ENDINGS = 8
_MAX_WORDS_BEFORE = 3


def complete(steps: Steps, text: str, limit: int) -> list[str]:
    """Whole queries that finish the last word of `text`."""
    query = parse(text)
    last = _unfinished_word(query)
    if last is None:
        return []
    start, word = last
    endings = commonest(_endings(steps, query, word), limit)
    return [text[:start] + ending for ending in _as_written(steps, endings).values()]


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


def _endings(steps: Steps, query: Query, prefix: str) -> dict[str, int]:
    """Those that go with the words before, if any do."""
    before = query.sequence[:-1][-_MAX_WORDS_BEFORE:]
    endings = steps.endings(prefix, before)
    return steps.endings(prefix, []) if before and not endings else endings


class Spelling:
    """Decides what stands in for each word of a query that no page has."""

    def __init__(self, steps: Steps, query: Query, vocabulary: Vocabulary) -> None:
        self._query = query
        self._unknown = {word: usage for word, usage in vocabulary.words.items() if _is_unknown(usage)}
        loose = {word for _, _, word in self._typed(query.loose_spans)}
        self.corrections = {
            word: next(iter(commonest(usage.near, 1)))
            for word, usage in self._unknown.items()
            if usage.near and word in loose
        }
        self.completions: dict[str, str] = {}
        self.endings: list[str] = []
        self._complete(steps)
        self.replacements = self.corrections | self.completions
        self._written = _as_written(steps, set(self.replacements.values()))
        self.usages: dict[str, Usage] = {}
        if self.replacements:
            self.usages = steps.look_up(dict.fromkeys(self.replacements.values(), True), [], "").words

    def _complete(self, steps: Steps) -> None:
        _, word = _unfinished_word(self._query) or (0, "")
        if word not in self._unknown or len(word) < _MIN_PREFIX_CHARS or not word.isalpha():
            return
        endings = commonest(_endings(steps, self._query, word), _MAX_ENDINGS)
        near = self._unknown[word].near
        # A longer word that one page happens to have must not win over a common word that is one slip away.
        others = [pages for other, pages in near.items() if not other.startswith(word) and other != word[:-1]]
        if endings and sum(steps.endings(word, []).values()) >= max(others, default=0):
            self.endings = list(endings)
            self.completions[word] = self.endings[0]
            self.corrections.pop(word, None)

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
        words = self._unknown.keys() - self.replacements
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

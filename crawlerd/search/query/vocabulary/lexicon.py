"""The words of the embedded index: a word's forms, the words near a mistyped one, and the endings of a prefix.

All of this is worked out when a query comes, so the crawl pays nothing for it. Every expansion has a bound.
"""

import string
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain

import regex

from crawlerd.search.query import tokens
from crawlerd.search.query.snapshot import CONTENT_FIELDS, Snapshot, all_of, tagged
from crawlerd.search.query.steps import Usage, commonest
from crawlerd.search.query.vocabulary import hyphens, languages

_MAX_LANGUAGES = 8
_MAX_FORMS = 8
_MAX_CANDIDATES = 500  # Of the words with one prefix, the commonest are looked at.
_MIN_STEM_CHARS = 3
_MAX_CORRECTED_WORDS = 8
_ONE_TYPO_CHARS = range(4, 31)
_TWO_TYPOS_CHARS = range(8, 31)
_MAX_NEAR_WORDS = 5
_MAX_ENDINGS = 50
_MAX_ENDINGS_IN_A_ROW = 20
_IN_A_ROW = 10  # A page counts this many times more if the ending follows the word before it.


class Lexicon:
    """For one thread, and one query."""

    def __init__(self, snapshot: Snapshot, is_hyphenated: Callable[[str, Sequence[str]], bool]) -> None:
        """`is_hyphenated` tells whether a page writes a form of two words with a hyphen, in one of some fields."""
        self._is_hyphenated = is_hyphenated
        self._snapshot = snapshot
        self._corrections_left = _MAX_CORRECTED_WORDS
        self._query_languages = set(languages.NAMES)

    @cached_property
    def _languages(self) -> dict[str, int]:
        """The pages of each language that has a stemmer. Those of no known language are taken to be English."""
        pages = {tag: count for tag, count in self._snapshot.terms("lang").items() if "-" not in tag}
        if (unknown := self._snapshot.pages - sum(pages.values())) > 0:
            pages["en"] = pages.get("en", 0) + unknown
        known = sorted(pages.keys() & languages.NAMES, key=lambda tag: (-pages[tag], tag))
        return {tag: pages[tag] for tag in known[:_MAX_LANGUAGES]}

    def stop_words(self, words: Collection[str]) -> set[str]:
        """Those of the crawl's main language, unless `words` has more of another's. So "man" alone is not German."""
        chosen: set[str] = set()
        for number, language in enumerate(self._languages):
            found = {word for word in words if languages.is_stop_word(word, language)}
            if number == 0 or len(found) > max(len(chosen), 1):
                chosen = found
        return chosen

    def usages(self, words: Mapping[str, bool]) -> dict[str, Usage]:
        """`words` tells of each whether it may take other forms."""
        stop_words = self.stop_words(words)
        if len(self._languages) > 1:
            self._query_languages = languages.possible_for(words)
        return {
            word: self._stop_word(word) if word in stop_words else self._usage(word, may_vary)
            for word, may_vary in words.items()
        }

    def _stop_word(self, word: str) -> Usage:
        pages = max(self._snapshot.frequency(field, word) for field in CONTENT_FIELDS)
        return Usage(pages, {word: pages}, is_stop_word=True)

    def _usage(self, word: str, may_vary: bool) -> Usage:
        snapshot = self._snapshot
        may_inflect = may_vary and word.isalpha() and not tokens.is_unspaced(word)
        forms = self._forms(word) if may_inflect else {}
        if may_vary:
            forms |= self._hyphenated_forms(word, CONTENT_FIELDS, forms)
        if pages := snapshot.count(snapshot.having({word, *forms})):
            is_used = " " in word or any(snapshot.frequency(field, word) for field in CONTENT_FIELDS)
            return Usage(pages, {word: pages} | forms if is_used else forms)
        forms = self._hyphenated_forms(word, ["other"], forms) if may_vary else {}
        if pages := snapshot.count(snapshot.having([word], ["other"])):
            forms[word] = pages
        if forms:
            return Usage(forms=forms, is_outside_content=True)
        return Usage(near=self._near(word) if may_inflect else {})

    def _hyphenated_forms(self, word: str, fields: Sequence[str], known: Collection[str]) -> dict[str, int]:
        """Such as "e mail" and "e mails" for "email". `known` are the word's solid forms.

        The stem is divided too, so that "emails" has the same forms.
        """
        snapshot = self._snapshot
        stems = [languages.stems([word], language)[0] for language in list(self._languages)[:1]]
        wholes = dict.fromkeys([word, *stems])
        frequency = cache(snapshot.frequency)  # The word and its stem have the same heads.
        for head, tail in chain.from_iterable(map(hyphens.splits, wholes)):
            # After a form of the word, the tail is only an ending. The index has those from words such as "package's".
            if head in known:
                continue
            has_both = [field for field in fields if frequency(field, head) and frequency(field, tail)]
            if has_both and self._is_hyphenated(f"{head} {tail}", has_both):
                forms = [f"{head} {form}" for form in dict.fromkeys([tail, *self._forms(tail)])]
                return commonest({form: snapshot.count(snapshot.having([form], fields)) for form in forms})
        return {}

    def _starting_with(self, prefix: str, limit: int = _MAX_CANDIDATES) -> dict[str, int]:
        found: dict[str, int] = {}
        for field in CONTENT_FIELDS:
            found = self._snapshot.terms(field, prefix, limit=limit) | found
        return found

    def _forms(self, word: str) -> dict[str, int]:
        """By the rules of the crawl's main language, and of each other one that the query may be in."""
        forms: dict[str, int] = {}
        starting_with = cache(self._starting_with)
        for number, language in enumerate(self._languages):
            if number > 0 and language not in self._query_languages:
                continue
            article = languages.JOINED_ARTICLES.get(language, "")
            bare = word.removeprefix(article)
            (stem,) = languages.stems([bare], language)
            if len(stem) < _MIN_STEM_CHARS:
                continue
            # A stem's last letter may not be that of its forms: "studi" is the stem of "study".
            prefix = stem[: max(len(stem) - 1, _MIN_STEM_CHARS)]
            while not bare.startswith(prefix):
                prefix = prefix[:-1]
            if len(prefix) < _MIN_STEM_CHARS:
                continue
            candidates = starting_with(prefix) | starting_with(article + prefix)
            stems = languages.stems([form.removeprefix(article) for form in candidates], language)
            for form, its_stem in zip(candidates, stems, strict=True):
                is_new_form = its_stem == stem and form not in forms
                if is_new_form and (number == 0 or self._is_used_in(form, language)):
                    forms[form] = candidates[form]
        return commonest(forms, _MAX_FORMS)

    def _is_used_in(self, word: str, language: str) -> bool:
        """One language's rules must not join the words of another."""
        if language == "en" and not self._snapshot.frequency("lang", "en"):
            return True  # The pages are only taken to be English.
        return self._snapshot.count(all_of([tagged("lang", language), self._snapshot.having([word])])) > 0

    def _near(self, word: str) -> dict[str, int]:
        """The words that are one slip away, or failing that two."""
        if len(word) not in _ONE_TYPO_CHARS or not self._corrections_left:
            return {}
        self._corrections_left -= 1
        near: dict[str, int] = {}
        for field in ("content", "title"):
            for edit in _edits(word, self._known_start(field, word)):
                near[edit] = near.get(edit) or self._snapshot.frequency(field, edit)
        if not any(near.values()) and len(word) in _TWO_TYPOS_CHARS:
            pattern = regex.compile(f"(?:{word}){{e<=2}}")
            near = {
                other: pages
                for other, pages in self._starting_with(word[:3]).items()
                if pattern.fullmatch(other)
            }
        return self._counted(commonest(near, _MAX_NEAR_WORDS))

    def _known_start(self, field: str, word: str) -> int:
        """How many letters of `word` start some word of the field. Its slip cannot lie further on."""
        for length in range(len(word), _MIN_STEM_CHARS, -1):
            if self._snapshot.terms(field, word[:length], limit=1):
                return length
        return _MIN_STEM_CHARS  # Too many words have a shorter prefix for a look-up to be quick.

    def endings(self, prefix: str, before: Sequence[str]) -> dict[str, int]:
        """The words that start with `prefix`, and how many pages have each together with the words `before`."""
        snapshot = self._snapshot
        found = commonest(self._starting_with(prefix, _MAX_ENDINGS), _MAX_ENDINGS)
        counts = self._counted(found.keys() - before, set(before) - self.stop_words(before))
        if before:
            for word in commonest(counts, _MAX_ENDINGS_IN_A_ROW):
                counts[word] += _IN_A_ROW * snapshot.count(snapshot.phrase("content", [before[-1], word]))
        return counts

    def _counted(self, words: Iterable[str], beside: Collection[str] = ()) -> dict[str, int]:
        """Counts only the pages that are still there, so that no word of a deleted page is ever shown."""
        snapshot = self._snapshot
        context = [snapshot.having([word]) for word in beside]
        counts = {word: snapshot.count(all_of([snapshot.having([word]), *context])) for word in words}
        return {word: count for word, count in counts.items() if count}


def _edits(word: str, last_place: int) -> set[str]:
    """Each spelling that has one letter more, less or different, or two neighbours swapped, up to `last_place`."""
    letters = _alphabet(ord(max(word)) // 128)
    edits = set()
    for at in range(last_place + 1):
        head, tail = word[:at], word[at:]
        edits |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        edits.update(head + letter + rest for letter in letters for rest in (tail, tail[1:]))
    return edits - {word}


@cache
def _alphabet(block: int) -> str:
    """The letters that the index can hold among 128 code points. A script's common letters lie in one such block."""
    if block == 0:
        return string.ascii_lowercase
    characters = map(chr, range(block * 128, (block + 1) * 128))
    return "".join(letter for letter in characters if letter.isalpha() and tokens.words(letter) == [letter])

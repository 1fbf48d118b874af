"""The words of the embedded index: a word's forms, the words near a mistyped one, and the endings of a prefix.

All of this is worked out when a query comes, so the crawl pays nothing for it. Every expansion has a bound.

How likely a word is, as a correction or an ending, is one number, so that shards can add it up: the pages that have
the word, plus `SIDE_BY_SIDE` for each page that has it next to its neighbour in the query.
"""

import string
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain

import regex
from msgspec.structs import replace
from tantivy import Query

from crawlerd.search.query import tokens
from crawlerd.search.query.snapshot import CONTENT_FIELDS, Snapshot, all_of, tagged
from crawlerd.search.query.steps import Usage, commonest
from crawlerd.search.query.vocabulary import hyphens, languages

_RUNNING_TEXT = ("content", "title")
_MAX_LANGUAGES = 8
_FOREIGN = (
    2  # A word is foreign if another language has it on over this many times as many pages as the main one.
)
_MAX_FORMS = 8
_MAX_KEPT_USAGES = 5000
_MAX_CANDIDATES = 500  # Of the words with one prefix, the commonest are looked at.
_MIN_STEM_CHARS = 3
_MAX_CORRECTED_WORDS = 8
_ONE_TYPO_CHARS = range(4, 31)
_TWO_TYPOS_CHARS = range(8, 31)
_MAX_NEAR_WORDS = 5
_MAX_ENDINGS = 50
_MAX_ENDINGS_AFTER_WORDS = 150  # The word that follows a name may be rare beside others on the name's pages.
SIDE_BY_SIDE = 1_000_000
_SLIP_ODDS = 100  # A word is this many times likelier to be a form that no page uses than to be a slip.


class Lexicon:
    """For one thread, and one query."""

    def __init__(
        self, snapshot: Snapshot, is_hyphenated: Callable[[str, Sequence[str]], bool | None]
    ) -> None:
        """`is_hyphenated` tells whether a page writes a form of two words with a hyphen, in one of some fields.

        It gives None once the query has read as many pages as it may.
        """
        self._is_hyphenated = is_hyphenated
        self._is_out_of_reads = False
        self._snapshot = snapshot
        self._corrections_left = _MAX_CORRECTED_WORDS
        self._query_languages: list[str] = []
        self._starting_with = cache(self._words_starting_with)
        self._pages_by_language = cache(self._count_by_language)

    @cached_property
    def _languages(self) -> dict[str, int]:
        """The pages of each language that has a stemmer, the main language first."""
        pages = _by_language(self._snapshot.terms("lang"), self._snapshot.pages)
        return commonest({tag: pages[tag] for tag in pages.keys() & languages.NAMES}, _MAX_LANGUAGES)

    @cached_property
    def _main_language(self) -> str:
        return next(iter(self._languages), "en")

    def _count_by_language(self, word: str) -> Counter[str]:
        pages = self._snapshot.having([word])
        return _by_language(self._snapshot.terms("lang", among=pages), self._snapshot.count(pages))

    def _lead(self, word: str, language: str) -> int:
        """How many more pages have the word in this language than in the main one."""
        pages = self._pages_by_language(word)
        return pages[language] - pages[self._main_language]

    def _belongs_to(self, word: str, language: str) -> bool:
        """Pages in every language quote the main one, so a word that is commoner there is the main language's."""
        if len(self._languages) == 1:
            return True
        return self._pages_by_language(word)[language] > 0 and self._lead(word, language) >= 0

    def stop_words(self, words: Collection[str]) -> set[str]:
        """Those of the crawl's main language, unless `words` has more of another's, and a word that is commoner there.

        So neither "man" nor "man bin" is German.
        """
        chosen: set[str] = set()
        for language in self._languages:
            found = {word for word in words if languages.is_stop_word(word, language)}
            has_more = len(found) > max(len(chosen), 1)
            if language == self._main_language or (
                has_more and any(self._lead(word, language) > 0 for word in words)
            ):
                chosen = found
        return chosen

    def _is_written_in(self, words: Collection[str], language: str) -> bool:
        """Whether the language's pages have each word that any page has, and one far more often than the main's."""
        counts = [pages for pages in map(self._pages_by_language, words) if pages.total()]
        return all(pages[language] for pages in counts) and any(
            pages[language] > _FOREIGN * pages[self._main_language] + 1 for pages in counts
        )

    def usages(self, words: Mapping[str, bool]) -> dict[str, Usage]:
        """`words` are in the query's order, and tell of each whether it may take other forms."""
        main = list(self._languages)[:1]
        possible = languages.possible_for(words, self._languages)
        others = [] if possible == main else list(self._languages)[1:]
        foreign = [language for language in others if self._is_written_in(words, language)]
        self._query_languages = foreign or main + [language for language in others if language in possible]
        if foreign:
            stop_words = {word for word in words for tag in foreign if languages.is_stop_word(word, tag)}
        else:
            stop_words = self.stop_words(words)
        usages = {word: self._stop_word(word) for word in stop_words}
        kept = [word for word in words if word not in stop_words]
        for at, asked in enumerate(kept):
            # A word may be asked for with its accents, to tell it from a stop word.
            word = tokens.folded(asked) if _may_inflect(asked) else asked
            usage = usages[asked] = self._usage(word, words[asked])
            if not (words[asked] and _may_inflect(word)):
                continue
            if word not in usage.forms and not usage.is_outside_content:
                usage.near = self._near(word, usage.forms, kept[:at][-1:], kept[at + 1 :][:1])
            if asked == kept[-1]:
                longer = self._snapshot.terms("content", word, limit=_MAX_FORMS + 1)
                usage.longer = max((longer[other] for other in longer.keys() - usage.forms), default=0)
        return {word: usages[word] for word in words}

    def _stop_word(self, word: str) -> Usage:
        pages = max(self._snapshot.frequency(field, word) for field in CONTENT_FIELDS)
        return Usage(pages, {word: pages}, is_stop_word=True)

    def _usage(self, word: str, may_vary: bool) -> Usage:
        """It is kept with the snapshot, since queries share words, and a search box sends each word many times."""
        known = self._snapshot.usages
        key = (word, may_vary, tuple(self._query_languages))
        if (usage := known.get(key)) is None:
            if len(known) >= _MAX_KEPT_USAGES:
                known.clear()
            usage = self._looked_up(word, may_vary)
            if not self._is_out_of_reads:
                known[key] = usage
        return replace(usage, forms=dict(usage.forms))

    def _looked_up(self, word: str, may_vary: bool) -> Usage:
        snapshot = self._snapshot
        if "." in word:  # No word of a text has a dot, so this is a name that pages may define.
            return Usage(snapshot.count(tagged("defined", word)) if snapshot.has("defined") else 0)
        forms = self._forms(word) if may_vary and _may_inflect(word) else {}
        if may_vary:
            forms |= self._hyphenated_forms(word, CONTENT_FIELDS, forms)
        if pages := snapshot.count(snapshot.having({word, *forms})):
            is_used = " " in word or any(snapshot.frequency(field, word) for field in CONTENT_FIELDS)
            return Usage(pages, {word: pages} | forms if is_used else forms)
        forms = self._hyphenated_forms(word, ["other"], forms) if may_vary else {}
        if pages := snapshot.count(snapshot.having([word], ["other"])):
            forms[word] = pages
        return Usage(forms=forms, is_outside_content=bool(forms))

    def _hyphenated_forms(self, word: str, fields: Sequence[str], known: Collection[str]) -> dict[str, int]:
        """Such as "e mail" and "e mails" for "email". `known` are the word's solid forms.

        The stem is divided too, so that "emails" has the same forms.
        """
        snapshot = self._snapshot
        stems = [languages.stems([word], language)[0] for language in list(self._languages)[:1]]
        wholes = dict.fromkeys([word, *stems])
        frequency = snapshot.frequency
        for head, tail in chain.from_iterable(map(hyphens.splits, wholes)):
            # After a form of the word, the tail is only an ending. The index has those from words such as "package's".
            if head in known:
                continue
            has_both = [field for field in fields if frequency(field, head) and frequency(field, tail)]
            is_hyphenated = bool(has_both) and self._is_hyphenated(f"{head} {tail}", has_both)
            self._is_out_of_reads |= is_hyphenated is None
            if is_hyphenated:
                forms = [f"{head} {form}" for form in dict.fromkeys([tail, *self._forms(tail)])]
                return commonest({form: snapshot.count(snapshot.having([form], fields)) for form in forms})
        return {}

    def _words_starting_with(
        self, prefix: str, limit: int = _MAX_CANDIDATES, among: Query | None = None
    ) -> dict[str, int]:
        found: dict[str, int] = {}
        for field in CONTENT_FIELDS:
            found = self._snapshot.terms(field, prefix, among, limit) | found
        return found

    def _forms(self, word: str) -> dict[str, int]:
        """By the rules of each language that the query may be in. One language's rules give no word of another."""
        forms: dict[str, int] = {}
        for language in self._query_languages:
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
            candidates = self._starting_with(prefix) | self._starting_with(article + prefix)
            stems = languages.stems([form.removeprefix(article) for form in candidates], language)
            for form, its_stem in zip(candidates, stems, strict=True):
                if its_stem != stem or form in forms:
                    continue
                is_stop_word = form != word and languages.is_stop_word(form, language)
                if not is_stop_word and self._belongs_to(form, language):
                    forms[form] = candidates[form]
        return commonest(forms, _MAX_FORMS)

    def _near(self, word: str, forms: Collection[str], before: list[str], after: list[str]) -> dict[str, int]:
        """The words that are one slip away, or failing that two. `word` itself stands for its `forms`."""
        if len(word) not in _ONE_TYPO_CHARS or not self._corrections_left:
            return {}
        near: set[str] = set()
        for field in _RUNNING_TEXT:
            edits = _edits(word, self._known_start(field, word)) - near
            near.update(edit for edit in edits if self._snapshot.frequency(field, edit))
        if not (near or forms) and len(word) in _TWO_TYPOS_CHARS:
            pattern = regex.compile(f"(?:{word}){{e<=2}}")
            near = set(filter(pattern.fullmatch, self._starting_with(word[:3])))
        self._corrections_left -= bool(near or not forms)
        likelihoods = {other: self._likelihood([other], before, after) for other in near.difference(forms)}
        likelihoods[word] = _SLIP_ODDS * self._likelihood(forms, before, after)
        return commonest(likelihoods, _MAX_NEAR_WORDS)

    def _likelihood(self, forms: Collection[str], before: list[str], after: list[str]) -> int:
        """Only pages that are still there count, so that no word of a deleted page is ever shown."""
        snapshot = self._snapshot
        pairs = [f"{word} {form}" for word in before for form in forms]
        pairs += [f"{form} {word}" for word in after for form in forms]
        side_by_side = snapshot.count(snapshot.having(pairs, _RUNNING_TEXT))
        return snapshot.count(snapshot.having(forms)) + SIDE_BY_SIDE * side_by_side

    def _known_start(self, field: str, word: str) -> int:
        """How many letters of `word` start some word of the field. Its slip cannot lie further on."""
        for length in range(len(word), _MIN_STEM_CHARS, -1):
            if self._snapshot.terms(field, word[:length], limit=1):
                return length
        return _MIN_STEM_CHARS  # Too many words have a shorter prefix for a look-up to be quick.

    def endings(self, prefix: str, before: Sequence[str]) -> dict[str, int]:
        """The words that start with `prefix`, and how likely each is on the pages with the words or phrases `before`."""
        snapshot = self._snapshot
        context = [snapshot.having([word]) for word in set(before) - self.stop_words(before)]
        limit = _MAX_ENDINGS_AFTER_WORDS if before else _MAX_ENDINGS
        found = commonest(
            self._words_starting_with(prefix, limit, all_of(context) if context else None), limit
        )
        likelihoods = {}
        for place, word in enumerate(found):
            pairs = [f"{last} {word}" for last in before[-1:]]
            side_by_side = snapshot.count(snapshot.having(pairs, _RUNNING_TEXT)) if pairs else 0
            if side_by_side or (place < _MAX_ENDINGS and word not in before):
                pages = snapshot.count(all_of([snapshot.having([word]), *context]))
                likelihoods[word] = pages + SIDE_BY_SIDE * side_by_side if pages else 0
        return commonest(likelihoods)


def _may_inflect(word: str) -> bool:
    return word.isalpha() and not tokens.is_unspaced(word)


def _by_language(tags: Mapping[str, int], pages: int) -> Counter[str]:
    """How many of some `pages` are in each language. Those of no known language are taken to be English."""
    counts = Counter({tag: count for tag, count in tags.items() if "-" not in tag})
    counts["en"] += max(pages - counts.total(), 0)
    return counts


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

"""What search knows of each language: its stop words, and which words are forms of one another."""

from collections.abc import Collection
from functools import cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from crawlerd.search.query import tokens

# The languages that have a Snowball stemmer in tantivy, by their tags.
NAMES = {
    "ar": "arabic", "da": "danish", "de": "german", "el": "greek", "en": "english", "es": "spanish",
    "fi": "finnish", "fr": "french", "hu": "hungarian", "it": "italian", "nb": "norwegian", "nl": "dutch",
    "nn": "norwegian", "no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian",
    "sv": "swedish", "ta": "tamil", "tr": "turkish",
}  # fmt: skip
JOINED_ARTICLES = {"ar": "ال"}  # Such an article is written as the start of its noun.
_WITHOUT_STOP_WORDS = frozenset({"ar", "el", "ro", "ta", "tr"})
_MIN_TELLING_STOP_WORDS = 2  # One may be a word of another language too, as "man" and "die" are.
# tantivy's English list, unlike its others, lacks the words that questions are made of.
_ENGLISH_QUESTION_WORDS = (
    "am been can could did do does from had has have how i its me my should were what when where which who why "
    "would you your"
)
# The index has no accents, but the lists of stop words have. These are the common words that this affects.
_UNACCENTED_STOP_WORDS = {
    "da": "pa nar ogsa",
    "de": "fur uber konnen wahrend wurde",
    "es": "mas tambien cual donde",
    "fr": "a ou ete etre meme",
    "pt": "nao sao ja tambem voce",
    "sv": "pa ar for fran nar",
}


@cache
def _stemmer(language: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer(NAMES[language])).build()


@cache
def _stop_filter(language: str) -> TextAnalyzer:
    more = _ENGLISH_QUESTION_WORDS if language == "en" else _UNACCENTED_STOP_WORDS.get(language, "")
    builder = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stopword(NAMES[language]))
    return builder.filter(Filter.custom_stopword(more.split())).build()


def is_stop_word(word: str, language: str) -> bool:
    return language not in _WITHOUT_STOP_WORDS and not _stop_filter(language).analyze(word)


def set_apart_by_accents(query: str) -> dict[str, str]:
    """The typed spelling of each word that has accents and, with them, is no stop word, as "ändern" and "thé"."""
    typed = {word: query[start:end].lower() for start, end, word in tokens.placed_words(query)}
    return {
        word: spelling
        for word, spelling in typed.items()
        if spelling != word and not any(is_stop_word(spelling, language) for language in NAMES)
    }


def possible_for(words: Collection[str], among: Collection[str]) -> list[str]:
    """The languages that a query may be in: those with the most of its stop words, or all if it has too few."""
    counts = {language: sum(is_stop_word(word, language) for word in words) for language in among}
    most = max(counts.values(), default=0)
    if most < _MIN_TELLING_STOP_WORDS:
        return list(among)
    return [language for language, count in counts.items() if count == most]


def stems(words: list[str], language: str) -> list[str]:
    stemmer = _stemmer(language)
    found = stemmer.analyze(" ".join(words))
    if language in ("es", "fr", "it", "pt"):
        # An ending that has lost its accent comes off in two steps: chantees, chante, chant.
        found = stemmer.analyze(" ".join(found))
    if len(found) != len(words):  # A word was all ending.
        return ["".join(stemmer.analyze(word)) for word in words]
    return found

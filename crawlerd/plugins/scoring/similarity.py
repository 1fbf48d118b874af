"""Similarity: fetch first the links of pages that resemble a sample text."""

import math
import zlib
from collections import Counter

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from crawlerd.model.errors import UsageError
from crawlerd.model.records import Content, CrawlDatum, Link, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import ScoringFilter, trusted
from crawlerd.settings.file import read_text
from crawlerd.util.words import spaced

# In a parse's metadata, the page's own similarity. In a record's state, the mean over the pages that link
# to it. The maximum would favour any page with many inlinks, whatever it is about.
KEY = "similarity"
_GOLD = "similarity_gold"  # A checksum of the sample text (the "gold" text) that KEY was measured against.
_SOURCES = "similarity_sources"  # How many inlinks the mean is over.
_MAX_SOURCES = 20
_FEW_TERMS = 50  # A shorter page counts as this long, so that a few words cannot earn a high density.
_FLOOR = 1e-6  # The lowest factor. With 0, other filters could not order the links of unrelated pages.


@trusted
class Similarity(ScoringFilter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        settings = context.settings.scoring.similarity
        if settings.gold_file is None:
            raise UsageError(
                "scoring.similarity.gold_file: the similarity filter needs a file of text on your topic"
            )
        self._measure = settings.measure
        self._sizes = range(settings.min_ngram, max(settings.min_ngram, settings.max_ngram) + 1)
        self._gives_score = {"opic", "linkrank"}.isdisjoint(context.settings.scoring.chain)
        builder = TextAnalyzerBuilder(Tokenizer.simple()).filter(Filter.lowercase())
        try:
            if settings.min_ngram == 1:  # Phrases need their small words.
                builder = builder.filter(Filter.stopword(settings.language))
                if settings.stopword_file:
                    extra = read_text(settings.stopword_file, "scoring.similarity.stopword_file")
                    builder = builder.filter(Filter.custom_stopword(extra.lower().replace(",", " ").split()))
            self._analyzer = builder.filter(Filter.stemmer(settings.language)).build()
        except ValueError:
            raise UsageError(
                f"scoring.similarity.language: {settings.language!r} is not a supported language"
            ) from None
        self._gold = self._terms(read_text(settings.gold_file, "scoring.similarity.gold_file"))
        self._gold_norm = math.hypot(*self._gold.values())
        self._gold_id = f"{zlib.crc32(str((self._measure, sorted(self._gold.items()))).encode()):08x}"
        if not self._gold:
            raise UsageError(
                f"scoring.similarity.gold_file: {settings.gold_file} has no words to compare with"
            )

    def _terms(self, text: str) -> Counter[str]:
        words = self._analyzer.analyze(spaced(text))
        terms = Counter(words if 1 in self._sizes else ())
        for size in self._sizes:
            if size > 1:
                terms.update(map(" ".join, zip(*(words[start:] for start in range(size)), strict=False)))
        return terms

    def similarity(self, text: str) -> float:
        terms = self._terms(text)
        shared = sum(terms[term] * self._gold[term] for term in terms.keys() & self._gold.keys())
        if not shared:
            return 0.0
        if self._measure == "cosine":
            return shared / (math.hypot(*terms.values()) * self._gold_norm)
        # A text's density is how often its average term occurs in the gold text. Unlike the cosine, it
        # does not mark a short page down.
        density = shared / max(terms.total(), _FEW_TERMS)
        gold_density = self._gold_norm**2 / self._gold.total()
        return min(1.0, density / gold_density)

    def pass_score_after_parsing(self, url: str, content: Content, parse: Parse) -> None:
        metatags = (parse.metadata.get(f"metatag.{name}", "") for name in ("description", "keywords"))
        parse.metadata[_GOLD] = self._gold_id
        parse.metadata[KEY] = f"{self.similarity(' '.join((parse.title, parse.text, *metatags))):.6f}"

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        # A redirect, or a page parsed without this filter, passes on the estimate that its inlinks gave it.
        cosine = float(parse.metadata.get(KEY, self._estimate(datum)))
        gold_id = parse.metadata.get(_GOLD, datum.state.get(_GOLD))
        for link in targets:
            link.state[KEY] = cosine
            link.state[_GOLD] = gold_id
            if self._gives_score:
                link.score = cosine

    def update_db_score(self, url: str, old: CrawlDatum | None, datum: CrawlDatum, links: list[Link]) -> None:
        for link in links:
            if KEY in link.state:
                self._add_to_mean(datum, link)

    def _add_to_mean(self, datum: CrawlDatum, link: Link) -> None:
        """A value that was measured against the present gold text replaces any that were not."""
        record_is_current = datum.state.get(_GOLD) == self._gold_id
        link_is_current = link.state.get(_GOLD) == self._gold_id
        if record_is_current and not link_is_current:
            return
        starts_afresh = link_is_current and not record_is_current
        count = 1 if starts_afresh else min(datum.state.get(_SOURCES, 0) + 1, _MAX_SOURCES)
        mean = datum.state.get(KEY, 0.0)
        datum.state[KEY] = mean + (link.state[KEY] - mean) / count
        datum.state[_GOLD] = link.state[_GOLD]
        datum.state[_SOURCES] = count
        if self._gives_score and not datum.seed:
            datum.score = datum.state[KEY]

    def generator_sort_value(self, url: str, datum: CrawlDatum, value: float) -> float:
        return value * max(self._estimate(datum), _FLOOR)

    @staticmethod
    def _estimate(datum: CrawlDatum) -> float:
        """How similar a page is expected to be, judging by the pages that link to it."""
        return 1.0 if datum.seed else float(datum.state.get(KEY, 0.5))

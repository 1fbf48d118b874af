"""URLMeta: tags on a seed travel to the pages that it leads to, across hosts too.

Until a page is first fetched, the update stage gives it the metadata of the link that paid it most.
"""

from collections.abc import Iterable, Mapping, Sequence

from crawlerd.model.records import Content, CrawlDatum, Inlink, Link, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import Fields, ScoringFilter, trusted


def picked(keys: Iterable[str], metadata: Mapping[str, str]) -> dict[str, str]:
    return {key: metadata[key] for key in keys if key in metadata}


@trusted
class UrlMeta(ScoringFilter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._tags = context.settings.scoring.urlmeta.tags

    def pass_score_before_parsing(self, url: str, datum: CrawlDatum, content: Content) -> None:
        content.metadata.update(picked(self._tags, datum.metadata))

    def pass_score_after_parsing(self, url: str, content: Content, parse: Parse) -> None:
        parse.metadata.update(picked(self._tags, content.metadata))

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        # The record's tags outrank the parse's: a redirect has no parse, and a stored parse may be old.
        if self._tags and (tags := picked(self._tags, parse.metadata | datum.metadata)):
            for link in targets:
                link.metadata.update(tags)

    def indexer_score(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink], value: float
    ) -> float:
        doc.update(picked(self._tags, datum.metadata))
        return value

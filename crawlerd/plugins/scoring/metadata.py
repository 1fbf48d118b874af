"""Metadata: like URLMeta, with a list of keys for each hop: record, content, parse, outlinks."""

from collections.abc import Iterable

from crawlerd.model.records import Content, CrawlDatum, Link, Parse
from crawlerd.plugins.loading import Context
from crawlerd.plugins.scoring.base import ScoringFilter, trusted
from crawlerd.plugins.scoring.urlmeta import picked


def from_content(keys: Iterable[str], content: Content) -> dict[str, str]:
    """As in Nutch, a response's headers count as its content's metadata."""
    found = ((key, content.metadata.get(key, content.headers.get(key.lower()))) for key in keys)
    return {key: value for key, value in found if value is not None}


@trusted
class Metadata(ScoringFilter):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._keys = context.settings.scoring.metadata

    def pass_score_before_parsing(self, url: str, datum: CrawlDatum, content: Content) -> None:
        content.metadata.update(picked(self._keys.db_keys, datum.metadata))

    def pass_score_after_parsing(self, url: str, content: Content, parse: Parse) -> None:
        # Only the parse is stored, so it takes now whatever its outlinks may need from the content.
        fallback = from_content(self._keys.parse_keys, content)
        parse.metadata = fallback | parse.metadata | from_content(self._keys.content_keys, content)

    def distribute_score_to_outlinks(
        self, url: str, datum: CrawlDatum, parse: Parse, targets: list[Link], all_count: int
    ) -> None:
        if values := picked(self._keys.parse_keys, datum.metadata if datum.moved_to else parse.metadata):
            for link in targets:
                link.metadata.update(values)

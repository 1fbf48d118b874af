"""A page as an index document, under Nutch's field names."""

import logging
from collections import Counter
from collections.abc import Sequence

from crawlerd.model.errors import describe
from crawlerd.model.records import CrawlDatum, Inlink, Parse, rfc3339
from crawlerd.plugins.loading import Context, Kind, Plugin, load
from crawlerd.plugins.parsers.dates import last_modified_at
from crawlerd.plugins.protocols.dates import http_date
from crawlerd.plugins.scoring.base import Fields
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.scoring.urlmeta import picked
from crawlerd.plugins.urls.parts import host_of
from crawlerd.search.indexing.base import IndexingFilter

log = logging.getLogger(__name__)
# The embedded index ranks by these. A server is not sent them, since it would store and return them.
LOCAL_FIELDS = (
    "headings",
    "word_parts",
    "other_text",
    "other_word_parts",
    "other_unlinked_text",
    "is_list",
    "defined_names",
)
_OWN_FIELDS = frozenset(
    {
        *("id", "url", "host", "title", "content", "comments", "anchor", "type", "contentLength", "boost"),
        *("lang", "description", "author", "tstamp", "date", "lastModified", "publishedDate"),
        *("segment", "digest", "epoch", "version", "crawlerd_owner", "crawlerd_epoch"),
        *LOCAL_FIELDS,
    }
)


class BasicFields(Plugin):
    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields:
        doc.update(url=url, host=host_of(url), title=parse.title, content=parse.text)
        if datum.page and (tstamp := rfc3339(datum.page.fetched_at)):
            doc["tstamp"] = tstamp
        unlinked = parse.other_unlinked_text
        optional = {
            "comments": parse.comments,
            "lang": parse.language,
            "description": parse.description,
            "author": parse.author,
            "publishedDate": rfc3339(parse.published_at),
            "headings": parse.headings,
            "is_list": parse.is_list,
            "defined_names": parse.defined_names,
            "word_parts": parse.word_parts,
            "other_text": parse.other_text,
            "other_word_parts": parse.other_word_parts,
            "other_unlinked_text": parse.other_text if unlinked is None else unlinked,
        }
        doc.update({name: value for name, value in optional.items() if value})
        for name, value in parse.fields.items():
            doc[f"field_{name}" if name in _OWN_FIELDS else name] = value
        return doc


class AnchorFields(Plugin):
    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields:
        doc["anchor"] = [inlink.anchor for inlink in inlinks]
        return doc


class MoreFields(Plugin):
    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields:
        doc["type"] = [parse.content_type, *parse.content_type.split("/")]
        doc["contentLength"] = parse.content_length
        header = datum.page.last_modified if datum.page else ""
        if modified := rfc3339(http_date(header) or 0.0):
            doc["lastModified"] = modified
        if date := rfc3339(parse.modified_at or parse.published_at or last_modified_at(parse, datum)):
            doc["date"] = date
        return doc


class MetadataFields(Plugin):
    def filter(
        self, url: str, doc: Fields, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]
    ) -> Fields:
        keys = self.context.settings.index.metadata
        from_parse = picked((*keys.content_keys, *keys.parse_keys), parse.metadata)
        from_record = picked(keys.db_keys, datum.metadata)
        return {**from_parse, **from_record, **doc}


class DocumentMaker:
    """Owns the indexing filters, and applies the scoring chain's boost and then each of them.

    It calls the scoring chain, so it must stay on the thread that owns that chain.
    """

    def __init__(self, context: Context, chain: ScoringChain) -> None:
        self._chain = chain
        self._filters: dict[str, IndexingFilter] = load(Kind.INDEXING_FILTER, context)
        self.errors: Counter[str] = Counter()

    def make(self, url: str, datum: CrawlDatum, parse: Parse, inlinks: Sequence[Inlink]) -> Fields | None:
        """None if a filter refused the page, or failed on it."""
        doc: Fields = {}
        boost = self._chain.indexer_score(url, doc, datum, parse, inlinks)
        if boost is None:
            return None
        doc |= {"id": url, "boost": boost}
        if datum.page:
            doc |= {"segment": datum.page.content.segment, "digest": datum.page.signature}
        for name, indexing_filter in self._filters.items():
            try:
                filtered = indexing_filter.filter(url, doc, datum, parse, inlinks)
            except Exception as error:
                self.errors[name] += 1
                if self.errors[name].bit_count() == 1:  # The 1st, 2nd, 4th, 8th time, and so on.
                    log.warning("indexing filter %s failed on %s: %s", name, url, describe(error))
                return None
            if filtered is None:
                return None
            doc = filtered
        doc["id"] = url
        return doc

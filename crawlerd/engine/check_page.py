"""One page through fetch, parse, the scoring chain and the indexing filters."""

from dataclasses import dataclass
from typing import Any

import msgspec
import uvloop

from crawlerd.engine.check_url import Checker
from crawlerd.model import lifecycle
from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import CrawlDatum, Parse, rfc3339
from crawlerd.model.results import declared_by
from crawlerd.plugins.loading import Context
from crawlerd.plugins.parsers.dates import last_modified_at
from crawlerd.plugins.parsers.markdown import markdown_of
from crawlerd.plugins.scoring.chain import ScoringChain
from crawlerd.plugins.setup import check_plugins
from crawlerd.plugins.urls.seeds.lines import with_scheme
from crawlerd.search.indexing.fields import DocumentMaker
from crawlerd.store.lasting_settings import SettingsSource


@dataclass(frozen=True)
class _Visit:
    context: Context
    chain: ScoringChain
    datum: CrawlDatum
    parse: Parse


def _visit(source: SettingsSource, text: str) -> _Visit:
    loaded = source.resolve()
    loaded.require_complete(fetches=True)
    context = Context(loaded.settings, source.directory)
    check_plugins(context)
    url = with_scheme(text) or text
    chain = ScoringChain.load(context)
    datum = CrawlDatum(score=context.settings.scoring.injected, seed=True)
    chain.injected_score(url, datum)

    async def check() -> _Visit:
        outcome, parse = await Checker(context).check(url, datum)
        assert outcome.page is not None
        lifecycle.accept_page(datum, outcome.page)
        datum.http_status = outcome.http_status
        datum.fetched_at = datum.modified_at = outcome.at
        return _Visit(context, chain, datum, parse)

    return uvloop.run(check())


def parse_row(source: SettingsSource, url: str) -> dict[str, Any]:
    visit = _visit(source, url)
    parse = visit.parse
    datum = visit.datum
    return {
        "url": parse.url,
        "http_status": datum.http_status,
        "signature": datum.page and datum.page.signature,
        "content_type": parse.content_type,
        "title": parse.title,
        **declared_by(parse),
        "modified_at": rfc3339(last_modified_at(parse, datum)),
        "metadata": parse.metadata,
        "noindex": parse.noindex,
        "nofollow": parse.nofollow,
        "note": parse.note,
        "site": msgspec.to_builtins(visit.context.settings.site_for(parse.url)),
        "unmatched": parse.unmatched,
        "headings": parse.headings,
        "text": parse.text,
        "other_text": parse.other_text,
        "comments": parse.comments,
        "is_list": parse.is_list,
        "markdown": markdown_of(parse),
        "outlinks": [{"url": link.url, "anchor": link.anchor} for link in parse.outlinks],
    }


def document_row(source: SettingsSource, url: str) -> dict[str, Any]:
    visit = _visit(source, url)
    parse = visit.parse
    if parse.noindex:
        raise CrawlerdError(f"{parse.url} would not be indexed: it asks not to be (noindex)")
    doc = DocumentMaker(visit.context, visit.chain).make(parse.url, visit.datum, parse, [])
    if doc is None:
        raise CrawlerdError(f"{parse.url} would not be indexed: a filter refused it")
    return doc

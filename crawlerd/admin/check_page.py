"""One page through fetch, parse, the scoring chain and the indexing filters."""

from typing import Any

import uvloop

from crawlerd import lifecycle
from crawlerd.admin.check_url import Checker
from crawlerd.errors import CrawlerdError
from crawlerd.index.fields import DocumentMaker
from crawlerd.lasting_settings import SettingsSource
from crawlerd.model import CrawlDatum, Parse
from crawlerd.plugin_setup import check_plugins
from crawlerd.plugins import Context
from crawlerd.scoring.chain import ScoringChain
from crawlerd.urls.seed_lines import with_scheme


def _visit(source: SettingsSource, text: str) -> tuple[Context, ScoringChain, CrawlDatum, Parse]:
    context = Context(source.load(), source.directory)
    check_plugins(context)
    url = with_scheme(text) or text
    chain = ScoringChain.load(context)
    datum = CrawlDatum(score=context.settings.scoring.injected, seed=True)
    chain.injected_score(url, datum)

    async def check() -> Parse:
        outcome, parse = await Checker(context).check(url, datum)
        assert outcome.page is not None
        lifecycle.accept_page(datum, outcome.page)
        datum.http_status = outcome.http_status
        datum.fetched_at = datum.modified_at = outcome.at
        return parse

    return context, chain, datum, uvloop.run(check())


def parse_row(source: SettingsSource, url: str) -> dict[str, Any]:
    _, _, datum, parse = _visit(source, url)
    row = {
        "url": parse.url,
        "http_status": datum.http_status,
        "signature": datum.page and datum.page.signature,
    }
    fields = ("content_type", "title", "metadata", "noindex", "nofollow", "note", "text")
    outlinks = [{"url": link.url, "anchor": link.anchor} for link in parse.outlinks]
    return row | {name: getattr(parse, name) for name in fields} | {"outlinks": outlinks}


def document_row(source: SettingsSource, url: str) -> dict[str, Any]:
    context, chain, datum, parse = _visit(source, url)
    if parse.noindex:
        raise CrawlerdError(f"{parse.url} would not be indexed: it asks not to be (noindex)")
    doc = DocumentMaker(context, chain).make(parse.url, datum, parse, [])
    if doc is None:
        raise CrawlerdError(f"{parse.url} would not be indexed: a filter refused it")
    return doc

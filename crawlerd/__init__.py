"""crawlerd's public API: `crawl`, `acrawl`, `open_crawl`, and what a plugin needs. Other modules may change at any time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawlerd.api.crawling import AsyncPages, acrawl, crawl
    from crawlerd.api.opened import Crawl, CrawlDbView, LinkDbView, Segment, StoredResponse, open_crawl
    from crawlerd.api.pages import Changes, CrawledPage, NoPage
    from crawlerd.model.errors import CrawlerdError, UsageError
    from crawlerd.model.records import (
        Change,
        Content,
        CrawlDatum,
        History,
        Inlink,
        Link,
        Outlink,
        Page,
        Parse,
        Ref,
        Slot,
        Status,
        Visit,
    )
    from crawlerd.model.results import Hit, PageDiff, PageVersion, Place, Record, Results, Section
    from crawlerd.plugins.loading import Context, Plugin
    from crawlerd.plugins.parsers.base import ParseError, ParseFilter, Parser
    from crawlerd.plugins.parsers.signatures import Signature
    from crawlerd.plugins.protocols.base import FetchError, Protocol, Rendering, Request, Response, Trouble
    from crawlerd.plugins.protocols.cookies import CookieJar
    from crawlerd.plugins.protocols.download import Download
    from crawlerd.plugins.schedules import Schedule
    from crawlerd.plugins.scoring.base import Fields, ScoringFilter
    from crawlerd.plugins.urls.filters import UrlFilter
    from crawlerd.plugins.urls.normalise import UrlNormaliser
    from crawlerd.search.indexing.base import Backlog, IndexingFilter, IndexLost, IndexWriter
    from crawlerd.search.query.base import Admit, Match, Searcher
    from crawlerd.search.query.word_index import WordIndex
    from crawlerd.settings.schema import Settings

__all__ = [
    "Admit",
    "AsyncPages",
    "Backlog",
    "Change",
    "Changes",
    "Content",
    "Context",
    "CookieJar",
    "Crawl",
    "CrawlDatum",
    "CrawlDbView",
    "CrawledPage",
    "CrawlerdError",
    "Download",
    "FetchError",
    "Fields",
    "History",
    "Hit",
    "IndexLost",
    "IndexWriter",
    "IndexingFilter",
    "Inlink",
    "Link",
    "LinkDbView",
    "Match",
    "NoPage",
    "Outlink",
    "Page",
    "PageDiff",
    "PageVersion",
    "Parse",
    "ParseError",
    "ParseFilter",
    "Parser",
    "Place",
    "Plugin",
    "Protocol",
    "Record",
    "Ref",
    "Rendering",
    "Request",
    "Response",
    "Results",
    "Schedule",
    "ScoringFilter",
    "Searcher",
    "Section",
    "Segment",
    "Settings",
    "Signature",
    "Slot",
    "Status",
    "StoredResponse",
    "Trouble",
    "UrlFilter",
    "UrlNormaliser",
    "UsageError",
    "Visit",
    "WordIndex",
    "acrawl",
    "crawl",
    "open_crawl",
]  # fmt: skip

# The module of each name. It is imported on first use, so that the command line starts quickly.
_HOMES = {
    "Admit": "crawlerd.search.query.base",
    "AsyncPages": "crawlerd.api.crawling",
    "Backlog": "crawlerd.search.indexing.base",
    "Change": "crawlerd.model.records",
    "Changes": "crawlerd.api.pages",
    "Content": "crawlerd.model.records",
    "Context": "crawlerd.plugins.loading",
    "CookieJar": "crawlerd.plugins.protocols.cookies",
    "Crawl": "crawlerd.api.opened",
    "CrawlDatum": "crawlerd.model.records",
    "CrawlDbView": "crawlerd.api.opened",
    "CrawledPage": "crawlerd.api.pages",
    "CrawlerdError": "crawlerd.model.errors",
    "Download": "crawlerd.plugins.protocols.download",
    "FetchError": "crawlerd.plugins.protocols.base",
    "Fields": "crawlerd.plugins.scoring.base",
    "History": "crawlerd.model.records",
    "Hit": "crawlerd.model.results",
    "PageDiff": "crawlerd.model.results",
    "PageVersion": "crawlerd.model.results",
    "Section": "crawlerd.model.results",
    "IndexLost": "crawlerd.search.indexing.base",
    "IndexWriter": "crawlerd.search.indexing.base",
    "IndexingFilter": "crawlerd.search.indexing.base",
    "Inlink": "crawlerd.model.records",
    "Link": "crawlerd.model.records",
    "LinkDbView": "crawlerd.api.opened",
    "Match": "crawlerd.search.query.base",
    "NoPage": "crawlerd.api.pages",
    "Outlink": "crawlerd.model.records",
    "Page": "crawlerd.model.records",
    "Parse": "crawlerd.model.records",
    "ParseError": "crawlerd.plugins.parsers.base",
    "ParseFilter": "crawlerd.plugins.parsers.base",
    "Parser": "crawlerd.plugins.parsers.base",
    "Place": "crawlerd.model.results",
    "Plugin": "crawlerd.plugins.loading",
    "Protocol": "crawlerd.plugins.protocols.base",
    "Record": "crawlerd.model.results",
    "Ref": "crawlerd.model.records",
    "Rendering": "crawlerd.plugins.protocols.base",
    "Request": "crawlerd.plugins.protocols.base",
    "Response": "crawlerd.plugins.protocols.base",
    "Results": "crawlerd.model.results",
    "Schedule": "crawlerd.plugins.schedules",
    "ScoringFilter": "crawlerd.plugins.scoring.base",
    "Searcher": "crawlerd.search.query.base",
    "Segment": "crawlerd.api.opened",
    "Settings": "crawlerd.settings.schema",
    "Signature": "crawlerd.plugins.parsers.signatures",
    "Slot": "crawlerd.model.records",
    "Status": "crawlerd.model.records",
    "StoredResponse": "crawlerd.api.opened",
    "Trouble": "crawlerd.plugins.protocols.base",
    "UrlFilter": "crawlerd.plugins.urls.filters",
    "UrlNormaliser": "crawlerd.plugins.urls.normalise",
    "UsageError": "crawlerd.model.errors",
    "Visit": "crawlerd.model.records",
    "WordIndex": "crawlerd.search.query.word_index",
    "acrawl": "crawlerd.api.crawling",
    "crawl": "crawlerd.api.crawling",
    "open_crawl": "crawlerd.api.opened",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crawlerd' has no attribute {name!r}")
    if _HOMES[name] != "crawlerd.model.errors":  # A program must be able to catch the refusal.
        import_module("crawlerd.util.installation").require_linux()
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return sorted({*globals(), *__all__})

"""crawlerd's public API: `crawl`, `acrawl`, `open_crawl`, and what a plugin needs. Other modules may change at any time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawlerd.api.crawling import AsyncPages, acrawl, crawl
    from crawlerd.api.opened import Crawl, CrawlDbView, LinkDbView, Segment, StoredResponse, open_crawl
    from crawlerd.api.pages import Changes, CrawledPage, NoPage
    from crawlerd.config import Settings
    from crawlerd.errors import CrawlerdError, UsageError
    from crawlerd.index.base import Backlog, IndexingFilter, IndexLost, IndexWriter
    from crawlerd.model import (
        Content,
        CrawlDatum,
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
    from crawlerd.parsers.base import ParseError, ParseFilter, Parser
    from crawlerd.parsers.signatures import Signature
    from crawlerd.plugins import Context, Plugin
    from crawlerd.protocols.base import FetchError, Protocol, Rendering, Request, Response, Trouble
    from crawlerd.protocols.cookies import CookieJar
    from crawlerd.protocols.download import Download
    from crawlerd.results import Hit, Record, Results
    from crawlerd.schedules import Schedule
    from crawlerd.scoring.base import Fields, ScoringFilter
    from crawlerd.search.base import Admit, Match, Searcher
    from crawlerd.search.word_index import WordIndex
    from crawlerd.urls.filters import UrlFilter
    from crawlerd.urls.normalise import UrlNormaliser

__all__ = [
    "Admit",
    "AsyncPages",
    "Backlog",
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
    "Parse",
    "ParseError",
    "ParseFilter",
    "Parser",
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
    "Admit": "crawlerd.search.base",
    "AsyncPages": "crawlerd.api.crawling",
    "Backlog": "crawlerd.index.base",
    "Changes": "crawlerd.api.pages",
    "Content": "crawlerd.model",
    "Context": "crawlerd.plugins",
    "CookieJar": "crawlerd.protocols.cookies",
    "Crawl": "crawlerd.api.opened",
    "CrawlDatum": "crawlerd.model",
    "CrawlDbView": "crawlerd.api.opened",
    "CrawledPage": "crawlerd.api.pages",
    "CrawlerdError": "crawlerd.errors",
    "Download": "crawlerd.protocols.download",
    "FetchError": "crawlerd.protocols.base",
    "Fields": "crawlerd.scoring.base",
    "Hit": "crawlerd.results",
    "IndexLost": "crawlerd.index.base",
    "IndexWriter": "crawlerd.index.base",
    "IndexingFilter": "crawlerd.index.base",
    "Inlink": "crawlerd.model",
    "Link": "crawlerd.model",
    "LinkDbView": "crawlerd.api.opened",
    "Match": "crawlerd.search.base",
    "NoPage": "crawlerd.api.pages",
    "Outlink": "crawlerd.model",
    "Page": "crawlerd.model",
    "Parse": "crawlerd.model",
    "ParseError": "crawlerd.parsers.base",
    "ParseFilter": "crawlerd.parsers.base",
    "Parser": "crawlerd.parsers.base",
    "Plugin": "crawlerd.plugins",
    "Protocol": "crawlerd.protocols.base",
    "Record": "crawlerd.results",
    "Ref": "crawlerd.model",
    "Rendering": "crawlerd.protocols.base",
    "Request": "crawlerd.protocols.base",
    "Response": "crawlerd.protocols.base",
    "Results": "crawlerd.results",
    "Schedule": "crawlerd.schedules",
    "ScoringFilter": "crawlerd.scoring.base",
    "Searcher": "crawlerd.search.base",
    "Segment": "crawlerd.api.opened",
    "Settings": "crawlerd.config",
    "Signature": "crawlerd.parsers.signatures",
    "Slot": "crawlerd.model",
    "Status": "crawlerd.model",
    "StoredResponse": "crawlerd.api.opened",
    "Trouble": "crawlerd.protocols.base",
    "UrlFilter": "crawlerd.urls.filters",
    "UrlNormaliser": "crawlerd.urls.normalise",
    "UsageError": "crawlerd.errors",
    "Visit": "crawlerd.model",
    "WordIndex": "crawlerd.search.word_index",
    "acrawl": "crawlerd.api.crawling",
    "crawl": "crawlerd.api.crawling",
    "open_crawl": "crawlerd.api.opened",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crawlerd' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    """For completion in a notebook."""
    return sorted({*globals(), *__all__})

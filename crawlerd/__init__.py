"""crawlerd's public API: `open_crawl`, and what a plugin needs. Other modules may change at any time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawlerd.api import Crawl, Segment, open_crawl
    from crawlerd.config import Settings
    from crawlerd.errors import CrawlerdError, UsageError
    from crawlerd.index.base import IndexingFilter, IndexLost, IndexWriter
    from crawlerd.model import Content, CrawlDatum, Inlink, Link, Outlink, Page, Parse, Slot, Status
    from crawlerd.parsers.base import ParseError, ParseFilter, Parser
    from crawlerd.parsers.signatures import Signature
    from crawlerd.plugins import Context, Plugin
    from crawlerd.protocols.base import FetchError, Protocol, Request, Response, Trouble
    from crawlerd.results import Hit, Record
    from crawlerd.schedules import Schedule
    from crawlerd.scoring.base import Fields, ScoringFilter
    from crawlerd.urls.filters import UrlFilter
    from crawlerd.urls.normalise import UrlNormaliser

__all__ = [
    "Content", "Context", "Crawl", "CrawlDatum", "CrawlerdError", "FetchError", "Fields", "Hit",
    "IndexLost", "IndexWriter", "IndexingFilter", "Inlink", "Link", "Outlink", "Page", "Parse",
    "ParseError", "ParseFilter", "Parser", "Plugin", "Protocol", "Record", "Request", "Response",
    "Schedule", "ScoringFilter", "Segment", "Settings", "Signature", "Slot", "Status", "Trouble", "UrlFilter",
    "UrlNormaliser", "UsageError", "open_crawl",
]  # fmt: skip

# The module of each name. It is imported on first use, so that the command line starts quickly.
_HOMES = {
    "Content": "crawlerd.model",
    "Context": "crawlerd.plugins",
    "Crawl": "crawlerd.api",
    "CrawlDatum": "crawlerd.model",
    "CrawlerdError": "crawlerd.errors",
    "FetchError": "crawlerd.protocols.base",
    "Fields": "crawlerd.scoring.base",
    "Hit": "crawlerd.results",
    "IndexLost": "crawlerd.index.base",
    "IndexWriter": "crawlerd.index.base",
    "IndexingFilter": "crawlerd.index.base",
    "Inlink": "crawlerd.model",
    "Link": "crawlerd.model",
    "Outlink": "crawlerd.model",
    "Page": "crawlerd.model",
    "Parse": "crawlerd.model",
    "ParseError": "crawlerd.parsers.base",
    "ParseFilter": "crawlerd.parsers.base",
    "Parser": "crawlerd.parsers.base",
    "Plugin": "crawlerd.plugins",
    "Protocol": "crawlerd.protocols.base",
    "Record": "crawlerd.results",
    "Request": "crawlerd.protocols.base",
    "Response": "crawlerd.protocols.base",
    "Schedule": "crawlerd.schedules",
    "ScoringFilter": "crawlerd.scoring.base",
    "Segment": "crawlerd.api",
    "Settings": "crawlerd.config",
    "Signature": "crawlerd.parsers.signatures",
    "Slot": "crawlerd.model",
    "Status": "crawlerd.model",
    "Trouble": "crawlerd.protocols.base",
    "UrlFilter": "crawlerd.urls.filters",
    "UrlNormaliser": "crawlerd.urls.normalise",
    "UsageError": "crawlerd.errors",
    "open_crawl": "crawlerd.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crawlerd' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

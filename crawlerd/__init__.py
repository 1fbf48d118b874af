"""crawlerd's public API: `open_crawl`, and what a plugin needs. Other modules may change at any time."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawlerd.api import Crawl, Hit, Record, Segment, open_crawl
    from crawlerd.errors import CrawlerdError, UsageError
    from crawlerd.index.base import IndexingFilter, IndexWriter
    from crawlerd.model import Content, CrawlDatum, Inlink, Link, Outlink, Parse, Status
    from crawlerd.parsers.base import ParseError, Parser
    from crawlerd.parsers.signatures import Signature
    from crawlerd.plugins import Context, Plugin
    from crawlerd.protocols.base import FetchError, Protocol, Request, Response, Trouble
    from crawlerd.schedules import Schedule
    from crawlerd.scoring.base import Fields, ScoringFilter
    from crawlerd.urls.filters import UrlFilter
    from crawlerd.urls.normalise import UrlNormaliser

__all__ = [
    "Content", "Context", "Crawl", "CrawlDatum", "CrawlerdError", "FetchError", "Fields", "Hit", "IndexWriter",
    "IndexingFilter", "Inlink", "Link", "Outlink", "Parse", "ParseError", "Parser", "Plugin", "Protocol",
    "Record", "Request", "Response", "Schedule", "ScoringFilter", "Segment", "Signature", "Status", "Trouble",
    "UrlFilter", "UrlNormaliser", "UsageError", "open_crawl",
]  # fmt: skip

# Lightest first. They are imported on first use, so that the command line starts quickly.
_MODULES = (
    "errors", "model", "plugins", "scoring.base", "protocols.base", "index.base", "parsers.base",
    "parsers.signatures", "schedules", "urls.normalise", "urls.filters", "api",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    for module in (import_module(f"crawlerd.{path}") for path in (_MODULES if name in __all__ else ())):
        if getattr(getattr(module, name, None), "__module__", "") in (module.__name__, "builtins"):
            return getattr(module, name)
    raise AttributeError(f"module 'crawlerd' has no attribute {name!r}")

"""Where a feature may take part in a parse worker's reading of a page."""

from collections.abc import Callable
from typing import Protocol

from crawlerd.core.messages import ParseTask, VisitReport
from crawlerd.core.workers.digests import Digests
from crawlerd.model.records import Content, Parse

Amendment = Callable[[VisitReport], None]


class NoPage(Exception):
    """The response is a success, but there is no page at its URL. The message is the reason."""


class PageHook(Protocol):
    """Each worker makes one from its `Settings` and `UrlRules`. The methods are called in this order."""

    def before_links(self, task: ParseTask, parse: Parse) -> None:
        """The links and assets that this adds to `parse` are resolved with the others."""

    def after_links(self, task: ParseTask, content: Content, parse: Parse) -> list[str]:
        """May add resolved links to `parse`. Returns those of them that the URL filters refuse."""

    def review(self, task: ParseTask, content: Content, parse: Parse, digests: Digests) -> Amendment | None:
        """What to change in the report once that has its page, and the text is no longer at hand. Raises NoPage."""

"""URL filters: verdicts that need nothing but the URL."""

from typing import Protocol

from crawlerd.plugins.loading import Context
from crawlerd.plugins.urls.patterns import Pattern


class UrlFilter(Protocol):
    def refusal(self, url: str, seed: bool) -> str | None:
        """Why the URL must not be crawled, naming the rule; None if this filter does not object."""


class PatternFilter:
    """`scope.exclude` and `scope.include`. A seed need not match `include`, since it may only link to pages that do."""

    def __init__(self, context: Context) -> None:
        scope = context.settings.scope
        self._include = [Pattern(text, "scope.include") for text in scope.include]
        self._exclude = [Pattern(text, "scope.exclude") for text in scope.exclude]

    def refusal(self, url: str, seed: bool) -> str | None:
        for pattern in self._exclude:
            if pattern.search(url):
                return f"matches scope.exclude {pattern.text}"
        if self._include and not seed and not any(pattern.search(url) for pattern in self._include):
            return "matches nothing in scope.include"
        return None

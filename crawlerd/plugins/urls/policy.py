"""Whether a URL belongs to the crawl: the bans, the scope and the URL filters together."""

from typing import NamedTuple

from crawlerd.model.records import CrawlDatum
from crawlerd.plugins.urls.bans import Bans
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.plugins.urls.scope import Scope


class Verdict(NamedTuple):
    refusal: str | None = None  # Why the URL is no part of the crawl.
    not_fetched: str | None = None  # Why its record stays, but is not fetched again.


class UrlPolicy:
    """Judges URLs. It belongs to the thread that made it, but any thread may call `ban_on`."""

    def __init__(self, rules: UrlRules, scope: Scope, bans: Bans) -> None:
        self.rules = rules
        self.scope = scope
        self.bans = bans

    def ban_on(self, url: str) -> str | None:
        ban = self.bans.match(url) if self.bans else None
        return str(ban) if ban else None

    def erases(self, url: str) -> bool:
        """Whether a purge covers the URL."""
        return self.bans.erases(url)

    def refusal(self, url: str, seed: bool = False) -> str | None:
        """Why a URL that has no record would not get one. A seed is exempt from the scope and from `scope.include`."""
        if ban := self.ban_on(url):
            return ban
        if not seed and (outside := self.scope.refusal(url)):
            return outside
        return self.rules.refusal(url, seed)

    def scope_refusal(self, url: str, datum: CrawlDatum) -> str | None:
        """A seed makes its own scope, and a sitemap shares that of the site which named it. An asset needs none."""
        if datum.seed or datum.sets_scope or datum.is_asset:
            return None
        return self.scope.refusal(datum.sitemap_of or url)

    def filter_refusal(self, url: str, datum: CrawlDatum) -> str | None:
        """An asset, or a URL that the operator or a robots.txt named, is filtered as a seed is."""
        was_named = datum.seed or datum.sets_scope or datum.kept or bool(datum.sitemap_of)
        return self.rules.refusal(url, was_named or datum.is_asset)

    def verdict(self, url: str, datum: CrawlDatum) -> Verdict:
        """Judge a URL that has a record."""
        if ban := self.ban_on(url):
            return Verdict(ban)
        outside = self.scope_refusal(url, datum)
        if outside and not datum.kept:
            return Verdict(outside)
        return Verdict(self.filter_refusal(url, datum), outside and f"it is not fetched again: {outside}")

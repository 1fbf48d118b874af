"""The URLs that a crawl lacks only because the pages that link to them say `nofollow`."""

from functools import cache, cached_property

from crawlerd.model.errors import DamageError
from crawlerd.model.records import CrawlDatum
from crawlerd.model.results import UnfollowedPage
from crawlerd.plugins.loading import Context
from crawlerd.plugins.setup import enabled_schemes
from crawlerd.plugins.urls.bans import Bans
from crawlerd.plugins.urls.parts import domain_of, host_of
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.plugins.urls.rules import UrlRules
from crawlerd.plugins.urls.scope import Scope
from crawlerd.store.store import Store


class UnfollowedLinks:
    """Remembers its answer for each link, so make one for each slice of records."""

    def __init__(self, store: Store, context: Context) -> None:
        self._store = store
        self._context = context
        self._is_lacking = cache(self._look_up)

    def of(self, url: str, datum: CrawlDatum) -> UnfollowedPage | None:
        """None unless the page's unfollowed links lead to URLs of its own domain that are known nowhere else."""
        if not (datum.live and datum.page and datum.page.nofollow):
            return None
        try:
            with self._store.segment_reader() as reader:
                targets = reader.parse_data(datum.page).unfollowed
        except DamageError:
            return None
        domain = domain_of(host_of(url))  # Another shard may have the records of another domain.
        lacking = [each for each in targets if domain_of(host_of(each)) == domain and self._is_lacking(each)]
        if not lacking:
            return None
        # A URL with a query is mostly another view of a page, so it makes a poor example.
        plain = [each for each in lacking if "?" not in each] or lacking
        return UnfollowedPage(url, len(lacking), plain[len(plain) // 2])

    def _look_up(self, url: str) -> bool:
        return self._store.crawldb.get(url) is None and not self.policy.refusal(url)

    @cached_property
    def policy(self) -> UrlPolicy:
        return stored_policy(self._store, self._context)


def stored_policy(store: Store, context: Context) -> UrlPolicy:
    """The scope, the bans and the URL filters, as they are committed. For one thread."""
    scope = Scope(context.settings.scope.mode, store.crawldb.is_marked)
    return UrlPolicy(UrlRules(context, enabled_schemes(context)), scope, Bans(store.crawldb.bans()))

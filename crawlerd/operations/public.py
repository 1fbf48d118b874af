"""Search as the public gets it. Its steps are handed a store in which the private pages do not exist."""

from collections.abc import Callable, Iterator
from typing import Any, cast

from crawlerd.model.errors import CrawlerdError
from crawlerd.model.records import CrawlDatum
from crawlerd.operations.base import Read
from crawlerd.operations.read import Reads
from crawlerd.operations.routes import ToAll
from crawlerd.plugins.loading import Context
from crawlerd.search.indexing.public import WHOLE_FILE, public_folder
from crawlerd.search.query.local import LocalSteps
from crawlerd.search.query.word_index import WordIndex
from crawlerd.store.privacy import Privacy
from crawlerd.store.store import Store


class AsPublic(Read[Any], frozen=True):
    """A search, or a step of one, which a daemon runs on its `PublicReads`. The control socket does not take it."""

    operation: Read[Any]

    def run(self, reads: Reads) -> Any:
        assert isinstance(reads, PublicReads)
        return self.operation.run(reads)


class HasPagesInDoubt(Read[bool], frozen=True):
    """Whether any page is still hidden only because an earlier format fetched it."""

    route = ToAll(any)
    privacy: Privacy

    def run(self, reads: Reads) -> bool:
        return reads.has_record(lambda url, datum: bool(datum.page) and self.privacy.needs_fetch(url, datum))


class PublicReads(Reads):
    """Only its search is public. Any thread may call it."""

    def __init__(self, store: Store, context: Callable[[], Context]) -> None:
        super().__init__(store, context)
        self._steps: _PublicSteps | None = None

    def search_steps(self) -> LocalSteps:
        context = self._context()
        privacy = self._store.privacy(context.settings)
        if privacy is None:
            return super().search_steps()
        if not (public_folder(self._store.directory, privacy) / WHOLE_FILE).exists():
            raise CrawlerdError("the index of the public pages is not built yet")
        steps = self._steps
        if steps is None or steps.context is not context or steps.privacy != privacy:
            steps = self._steps = _PublicSteps(self._store, context, self._spelling, privacy)
        return steps


class _PublicSteps(LocalSteps):
    """Other searchers know every page, but may offer only those that the index of words admits."""

    def __init__(
        self, store: Store, context: Context, stored_url: Callable[[str], str], privacy: Privacy
    ) -> None:
        super().__init__(cast(Store, _PublicStore(store, privacy)), context, stored_url)
        self.privacy = privacy
        self._words = WordIndex(public_folder(store.directory, privacy))


class _PublicStore:
    """The little of a store and its crawldb that search uses."""

    def __init__(self, store: Store, privacy: Privacy) -> None:
        self.directory = store.directory
        self.meta = store.meta
        self.crawldb = self
        self._store = store
        self._privacy = privacy

    def get(self, url: str) -> CrawlDatum | None:
        datum = self._store.crawldb.get(url)
        return datum if datum and self._privacy.shows(url, datum) else None

    def expired(self, now: float) -> Iterator[str]:
        return self._store.crawldb.expired(now)

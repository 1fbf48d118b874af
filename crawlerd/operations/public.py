"""Search as the public gets it: from a whole index, and as if the private pages did not exist."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from crawlerd.model.errors import CrawlerdError
from crawlerd.operations.base import Read
from crawlerd.operations.read import Reads
from crawlerd.operations.routes import ToAll
from crawlerd.plugins.loading import Context
from crawlerd.search.indexing.embedded import WHOLE_FILE
from crawlerd.search.indexing.public import public_folder
from crawlerd.search.query.local import LocalSteps
from crawlerd.store.privacy import Privacy
from crawlerd.store.store import Store


class AsPublic(Read[Any], frozen=True):
    """A search, or a step of one, which a daemon runs on its `PublicReads`. The control socket does not take it."""

    operation: Read[Any]
    shows_private: bool = False

    def run(self, reads: Reads) -> Any:
        assert isinstance(reads, PublicReads) and reads.shows_private == self.shows_private
        return self.operation.run(reads)


class HasPagesInDoubt(Read[bool], frozen=True):
    """Whether any page is still hidden only because an earlier format fetched it."""

    route = ToAll(any)
    privacy: Privacy

    def run(self, reads: Reads) -> bool:
        return reads.has_record(lambda url, datum: bool(datum.page) and self.privacy.needs_fetch(url, datum))


class PublicReads(Reads):
    """Only its search is public. Any thread may call it."""

    def __init__(self, store: Store, context: Callable[[], Context], shows_private: bool) -> None:
        super().__init__(store, context)
        self.shows_private = shows_private
        self._latest: tuple[Privacy, LocalSteps] | None = None

    def search_steps(self) -> LocalSteps:
        context = self._context()
        privacy = None if self.shows_private else self._store.privacy(context.settings)
        if privacy is None:
            _require_whole(self._store.directory.indexes)
            return super().search_steps()
        folder = public_folder(self._store.directory, privacy)
        _require_whole(folder)
        latest = self._latest
        if latest is None or latest[0] != privacy or latest[1].context is not context:
            steps = LocalSteps(self._store, context, self._spelling, folder, privacy.shows)
            latest = self._latest = (privacy, steps)
        return latest[1]


def _require_whole(index: Path) -> None:
    """A visitor could not tell a missing page from one that the index has yet to get."""
    if not (index / WHOLE_FILE).exists():
        raise CrawlerdError("the index is not built yet")

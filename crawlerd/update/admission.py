"""What seeds open the crawl to: their sites, and the private addresses that they name. All shards are told."""

from collections.abc import Callable, Iterable

from crawlerd.cluster.outbox import Outbox
from crawlerd.model import Status
from crawlerd.protocols.addresses import grants_of
from crawlerd.store import keys
from crawlerd.store.transaction import Transaction
from crawlerd.urls.scope import Scope, marks

_REMEMBERED_PLACES = 10_000


class Admission:
    def __init__(
        self, tx: Transaction, scope: Scope, post: Outbox | None, ask_review: Callable[[], None]
    ) -> None:
        self.grants = tx.store.crawldb.grants()
        self._tx, self._scope, self._post, self._ask_review = tx, scope, post, ask_review
        self._widened: set[str] = set()  # Folders whose marks are all in place.

    def widen_scope(self, url: str) -> None:
        """Take in a seed's site."""
        folder, _, name = url.partition("?")[0].rpartition("/")
        place = folder if not name or "." in name else f"{folder}/{name}"
        if place in self._widened:
            return
        if len(self._widened) >= _REMEMBERED_PLACES:
            self._widened.clear()
        self._widened.add(place)
        self._admit_everywhere(marks(url).values(), ())

    def grant(self, url: str) -> None:
        """Allow the private address that the operator named in a URL, if it names one."""
        if addresses := grants_of(url):
            self._admit_everywhere((), addresses)

    def _admit_everywhere(self, scope_marks: Iterable[str], grants: Iterable[str]) -> None:
        new_marks, new_grants = self.admit(scope_marks, grants)
        for letter in self._post.letters_to_all() if self._post and (new_marks or new_grants) else ():
            letter.marks += new_marks
            letter.grants += new_grants

    def admit(self, scope_marks: Iterable[str], grants: Iterable[str]) -> tuple[list[str], list[str]]:
        """Returns those of each that are new."""
        tx = self._tx
        new_marks = [mark for mark in scope_marks if tx.raw(keys.SCOPE + mark.encode()) is None]
        new_grants = [address for address in grants if address not in self.grants]
        for prefix, names in ((keys.SCOPE, new_marks), (keys.GRANT, new_grants)):
            for name in names:
                tx.put_raw(prefix + name.encode(), b"")
        self.grants.update(new_grants)
        if wider := any(map(self._scope.goes_by, new_marks)):
            self._scope.widened()
        # A shard may have refused a URL that came in the mail before its site's mark did.
        if (wider or new_grants) and (tx.meta.visits or Status.BLOCKED in tx.meta.by_status):
            self._ask_review()
        return new_marks, new_grants

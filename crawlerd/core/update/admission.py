"""Changes to what the crawl admits: the sites of seeds, the private addresses that seeds name, and bans."""

from collections.abc import Callable, Iterable

from crawlerd.core.update.peers import Peers
from crawlerd.core.update.widening import NEW_GRANT, order_widening
from crawlerd.model.records import Status
from crawlerd.plugins.protocols.addresses import grants_of
from crawlerd.plugins.urls.bans import Ban, Bans
from crawlerd.plugins.urls.policy import UrlPolicy
from crawlerd.plugins.urls.scope import marks, marks_after_move
from crawlerd.store.tables import BANS, GRANTS, SCOPE_MARKS
from crawlerd.store.transaction import Transaction

_REMEMBERED_PLACES = 10_000


class Admission:
    """Writes the scope's marks, the grants and the bans, and keeps the `UrlPolicy` in step. For the update thread.

    The event loop reads `grants`, which only ever grows.
    """

    def __init__(self, tx: Transaction, policy: UrlPolicy, peers: Peers, grants: set[str]) -> None:
        self.grants = grants
        self.on_new_marks: Callable[[list[str]], None] = lambda marks: None
        self._tx = tx
        self._policy = policy
        self._peers = peers
        self._widened: set[str] = set()  # The folders whose marks and grants are all in place.

    def widen_scope(self, url: str) -> None:
        """Take in a seed's site, and any private address that the seed names."""
        folder, _, name = url.partition("?")[0].rpartition("/")
        place = folder if not name or "." in name else f"{folder}/{name}"
        if place in self._widened:
            return
        if len(self._widened) >= _REMEMBERED_PLACES:
            self._widened.clear()
        self._widened.add(place)
        self._admit_everywhere(marks(url).values(), grants_of(url))

    def follow_moved_seed(self, target: str) -> None:
        """Take in the place that a seed has moved to. Its host may be shared with strangers, as on a code forge."""
        self._admit_everywhere(marks_after_move(target), ())

    def narrow_scope(self, scope_marks: Iterable[str]) -> None:
        """Drop the marks of removed seeds, and have every record judged again. Each peer is told by itself."""
        for mark in scope_marks:
            SCOPE_MARKS.delete(self._tx, mark)
        self._widened.clear()
        self._policy.scope.widened()
        self._tx.meta.request_rescan(full=True)

    def grant(self, url: str) -> None:
        """Allow the private address that the operator named in a URL, if the URL names one."""
        if addresses := grants_of(url):
            self._admit_everywhere((), addresses)

    def _admit_everywhere(self, scope_marks: Iterable[str], grants: Iterable[str]) -> None:
        new_marks, new_grants = self.admit(scope_marks, grants)
        if new_marks or new_grants:
            self._peers.share_admissions(new_marks, new_grants)

    def admit(self, scope_marks: Iterable[str], grants: Iterable[str]) -> tuple[list[str], list[str]]:
        """Returns the marks and the grants that are new."""
        scope = self._policy.scope
        meta = self._tx.meta
        new_marks = [mark for mark in scope_marks if not SCOPE_MARKS.has(self._tx, mark)]
        new_grants = [address for address in grants if address not in self.grants]
        for mark in new_marks:
            SCOPE_MARKS.add(self._tx, mark)
        for address in new_grants:
            GRANTS.add(self._tx, address)
        self.grants.update(new_grants)
        if new_marks:
            self.on_new_marks(new_marks)
        widening = [mark for mark in new_marks if scope.goes_by(mark)]
        if widening:
            scope.widened()
        # Even before the first visit, a URL may have been refused: a peer's link can arrive before its site's mark.
        may_have_refused = bool(meta.visits) or Status.BLOCKED in meta.by_status
        if may_have_refused:
            for mark in widening:
                order_widening(self._tx, mark)
        if new_grants and Status.BLOCKED in meta.by_status:
            order_widening(self._tx, NEW_GRANT)
        return new_marks, new_grants

    def set_bans(self, bans: Iterable[Ban], lifted: bool) -> None:
        """Add these bans, or lift them. A purge is never weakened into an exclusion."""
        present = {ban.name: ban for ban in self._policy.bans.all}
        for ban in bans:
            if lifted:
                for name in [
                    name for name, other in present.items() if ban.name in (name, other.duplicate_of)
                ]:
                    del present[name]
                    BANS.delete(self._tx, name)
            elif ban.name not in present or not present[ban.name].erases:
                present[ban.name] = ban
                BANS.put(self._tx, ban.name, ban)
        self._policy.bans = Bans(present.values())

    def has_ban(self, ban: Ban) -> bool:
        return BANS.has(self._tx, ban.name)

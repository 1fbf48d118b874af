"""A redirect's `reason`, and the one extra visit that a redirect loop gets if it sets a cookie.

Some sites redirect a new visitor away, set a cookie, and redirect back. The extra visit follows the
redirects itself, and so comes back with the cookie. See core/fetch/cookie_walls.py.
"""

from crawlerd.core.messages import REVISITED_AT
from crawlerd.core.update.peers import Peers
from crawlerd.core.update.records import Records
from crawlerd.model import lifecycle
from crawlerd.model.reasons import Reason
from crawlerd.model.records import DAY_S, MAX_HOPS, CrawlDatum, Outcome, Slot, Status
from crawlerd.plugins.urls.policy import UrlPolicy

_SETS_COOKIE = "sets_cookie"  # A key of `CrawlDatum.state`.
_REDIRECTS = (Status.REDIR_PERM, Status.REDIR_TEMP)


class Redirects:
    """Follows chains of known redirects through the records. It keeps no state. For the update thread."""

    def __init__(self, records: Records, policy: UrlPolicy, peers: Peers) -> None:
        self._records = records
        self._policy = policy
        self._peers = peers

    def settle(self, url: str, datum: CrawlDatum, outcome: Outcome, followed: bool) -> None:
        """`url` has just redirected, and the caller is about to write `datum` as its record."""
        if outcome.set_cookie:
            datum.state[_SETS_COOKIE] = True
        chain = self._chain(url, datum)
        is_loop = chain[-1].moved_to == url
        # A visit deals by itself with a URL that redirects to itself.
        if len(chain) > 1 and (is_loop or self._leads_to_peer(chain)) and _sets_cookie(chain):
            _allow_revisit(datum, outcome.at)
            self._revisit(datum.moved_to, outcome.at)
        datum.reason = f"redirects to {datum.moved_to}"
        if is_loop:
            datum.reason = f"redirect loop, by way of {datum.moved_to}"
        elif datum.hops >= MAX_HOPS:
            datum.reason += f", which is not followed: more than {MAX_HOPS} redirects in a row"
        elif not followed and (refusal := self._policy.refusal(datum.moved_to)):
            datum.reason += f", which is not followed: {refusal}"
        else:
            return
        datum.stored_cause = Reason.DEAD_END

    def arrived_from_peer(self, url: str, now: float) -> None:
        """A peer's URL redirects to this one. If this one leads back to a peer, the two may be a loop."""
        datum = self._records.get(url)
        if datum and datum.status in _REDIRECTS:
            chain = self._chain(url, datum)
            if self._leads_to_peer(chain) and _sets_cookie(chain):
                self._revisit(url, now)

    def _chain(self, url: str, datum: CrawlDatum) -> list[CrawlDatum]:
        """The records of the known redirects in a row from `url`, until they come back to it."""
        chain = [datum]
        while chain[-1].moved_to != url and len(chain) <= MAX_HOPS:
            hop = self._records.get(chain[-1].moved_to)
            if hop is None or hop.status not in _REDIRECTS:
                break
            chain.append(hop)
        return chain

    def _leads_to_peer(self, chain: list[CrawlDatum]) -> bool:
        end = chain[-1].moved_to
        return bool(end) and not self._peers.owns(end)

    def _revisit(self, url: str, now: float) -> None:
        if old := self._records.get(url):
            datum = old.copy()
            if _allow_revisit(datum, now):
                self._records.put(url, old, datum)


def _sets_cookie(chain: list[CrawlDatum]) -> bool:
    return any(_SETS_COOKIE in member.state for member in chain)


def _allow_revisit(datum: CrawlDatum, now: float) -> bool:
    """Have the URL fetched again at once, unless it has had its extra visit lately. Returns whether it will be."""
    if datum.slot is not Slot.DUE or abs(now - datum.state.get(REVISITED_AT, 0.0)) < DAY_S / 2:
        return False
    lifecycle.retry_soon(datum, now)
    datum.state[REVISITED_AT] = now
    return True
